package tcp

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// Each message of the handshake has a fixed size.
const (
	magic     = "muster\x00\x03"
	nameSize  = 12
	nonceSize = 16
	macSize   = sha256.Size
	helloSize = len(magic) + 2*nameSize + nonceSize
)

// Each HMAC covers its step, so that none can be played back as another.
const (
	stepHello byte = iota + 1
	stepAnswer
	stepProof
	stepReady
	stepChosen
)

var errStranger = errors.New("something else answers there")

func sign(secret *[secretSize]byte, step byte, hello, nonce []byte) []byte {
	h := hmac.New(sha256.New, secret[:])
	h.Write(slices.Concat([]byte{step}, hello, nonce))
	return h.Sum(nil)
}

func newNonce() []byte {
	b := make([]byte, nonceSize)
	_, _ = rand.Read(b) // it never fails
	return b
}

// expect reads what must be want.
func expect(r io.Reader, want ...byte) error {
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil {
		return err
	}
	if !hmac.Equal(got, want) {
		return errStranger
	}
	return nil
}

func appendName(b []byte, n transport.Name) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(b, n.Job), uint32(n.Rank))
}

func decodeName(b []byte) transport.Name {
	return transport.Name{Job: binary.LittleEndian.Uint64(b), Rank: int32(binary.LittleEndian.Uint32(b[8:]))}
}

// introduce is the dialer's side of the handshake.
func introduce(c io.ReadWriter, secret *[secretSize]byte, from, to transport.Name) error {
	hello := append(appendName(appendName([]byte(magic), from), to), newNonce()...)
	if _, err := c.Write(slices.Concat(hello, sign(secret, stepHello, hello, nil))); err != nil {
		return err
	}
	nonce := make([]byte, nonceSize)
	if _, err := io.ReadFull(c, nonce); err != nil {
		return err
	}
	if err := expect(c, sign(secret, stepAnswer, hello, nonce)...); err != nil {
		return err
	}
	_, err := c.Write(sign(secret, stepProof, hello, nonce))
	return err
}

// challenge is the listener's side of the handshake. It returns the dialer's name.
func challenge(c io.ReadWriter, secret *[secretSize]byte, own transport.Name) (from transport.Name, err error) {
	hello := make([]byte, helloSize)
	if _, err := io.ReadFull(c, hello); err != nil {
		return from, err
	}
	from, to := decodeName(hello[len(magic):]), decodeName(hello[len(magic)+nameSize:])
	if string(hello[:len(magic)]) != magic || to != own || from == to {
		return from, errStranger
	}
	if err := expect(c, sign(secret, stepHello, hello, nil)...); err != nil {
		return from, err
	}
	nonce := newNonce()
	if _, err := c.Write(slices.Concat(nonce, sign(secret, stepAnswer, hello, nonce))); err != nil {
		return from, err
	}
	return from, expect(c, sign(secret, stepProof, hello, nonce)...)
}
