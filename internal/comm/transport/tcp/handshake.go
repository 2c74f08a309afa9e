package tcp

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// Each message of the handshake has a fixed size.
const (
	magic     = "muster\x00\x01"
	nonceSize = 16
	macSize   = sha256.Size
	helloSize = len(magic) + 4 + 4 + nonceSize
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

// introduce is the dialer's side of the handshake.
func introduce(c io.ReadWriter, secret *[secretSize]byte, from, to int) error {
	hello := binary.LittleEndian.AppendUint32([]byte(magic), uint32(from))
	hello = append(binary.LittleEndian.AppendUint32(hello, uint32(to)), newNonce()...)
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

// challenge is the listener's side of the handshake. It returns the dialer's rank.
func challenge(c io.ReadWriter, secret *[secretSize]byte, rank, size int) (int, error) {
	hello := make([]byte, helloSize)
	if _, err := io.ReadFull(c, hello); err != nil {
		return 0, err
	}
	from, to := binary.LittleEndian.Uint32(hello[len(magic):]), binary.LittleEndian.Uint32(hello[len(magic)+4:])
	if string(hello[:len(magic)]) != magic || to != uint32(rank) || from == to || from >= uint32(size) {
		return 0, errStranger
	}
	if err := expect(c, sign(secret, stepHello, hello, nil)...); err != nil {
		return 0, err
	}
	nonce := newNonce()
	if _, err := c.Write(slices.Concat(nonce, sign(secret, stepAnswer, hello, nonce))); err != nil {
		return 0, err
	}
	return int(from), expect(c, sign(secret, stepProof, hello, nonce)...)
}
