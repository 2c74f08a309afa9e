package comm

import (
	"cmp"
	"fmt"
	"math"
	"unsafe"
)

// Team carries the messages of one collective at a time. Each comes in an envelope
// with the sender's Signature, so no rank takes data that was meant for another call.
// Teams of one group may work at once, on collectives with different numbers.
type Team struct {
	group     *Group
	signature Signature
	out, in   *letter
	letters   []*letter // for Post
	posted    int       // how many of them are in use
	sends     []Request
	scratch   []byte
	needed    int // scratch that this collective has asked for
}

type envelope struct {
	signature Signature
	size      int64
}

const (
	envelopeSize = int(unsafe.Sizeof(envelope{}))
	enclosed     = eagerLimit - envelopeSize // anything longer follows as a message of its own
)

type letter struct {
	envelope
	body [enclosed]byte
}

// buffer returns the envelope and n bytes of the body.
func (l *letter) buffer(n int) Buffer {
	return Raw(unsafe.Slice((*byte)(unsafe.Pointer(l)), envelopeSize+n))
}

// NewTeam returns a team for g's collectives.
func NewTeam(g *Group) *Team { return &Team{group: g.Tagged(), out: new(letter), in: new(letter)} }

// Begin starts a collective, and takes back the scratch memory of the last.
func (t *Team) Begin(s *Signature) {
	if t.needed > len(t.scratch) {
		t.scratch = make([]byte, t.needed)
	}
	t.signature, t.needed = *s, 0
}

// Rank returns this rank's place in the team.
func (t *Team) Rank() int { return t.group.Rank() }

// Size returns the number of ranks.
func (t *Team) Size() int { return t.group.Size() }

// Scratch returns n bytes, aligned for any element, that last until Begin.
func (t *Team) Scratch(n int) []byte {
	start, room := t.needed, (n+63)&^63
	if t.needed += room; t.needed > len(t.scratch) {
		return make([]byte, n, room)
	}
	return t.scratch[start:][:n]
}

func (t *Team) tag() int { return int(t.signature.Number & math.MaxInt32) }

// seal returns the first, and perhaps only, message that carries src.
func (t *Team) seal(l *letter, src []byte) Buffer {
	l.envelope = envelope{t.signature, int64(len(src))}
	if len(src) > enclosed {
		return l.buffer(0)
	}
	return l.buffer(copy(l.body[:], src))
}

// open checks the letter that has come, and fills dst.
func (t *Team) open(dst []byte, from int) error {
	err := t.signature.Check(&t.in.signature, from)
	if size := int(t.in.size); err == nil && size != len(dst) {
		err = fmt.Errorf("%w: rank %d sent %d elements where %d were due",
			ErrArgument, from, t.signature.Type.count(size), t.signature.Type.count(len(dst)))
	}
	if err != nil {
		dst = nil // a long message is still received, to free its sender
	}
	if t.in.size <= int64(enclosed) {
		copy(dst, t.in.body[:])
	} else if _, recvErr := t.group.Recv(Raw(dst), from, t.tag()); err == nil {
		err = recvErr
	}
	return err
}

// Send sends src.
func (t *Team) Send(src []byte, to int) error {
	if err := t.group.Send(t.seal(t.out, src), to, t.tag(), false); err != nil || len(src) <= enclosed {
		return err
	}
	return t.group.Send(Raw(src), to, t.tag(), false)
}

// Recv fills dst.
func (t *Team) Recv(dst []byte, from int) error {
	if _, err := t.group.Recv(t.in.buffer(enclosed), from, t.tag()); err != nil {
		return err
	}
	return t.open(dst, from)
}

// Exchange fills dst and sends src at once.
func (t *Team) Exchange(dst []byte, from int, src []byte, to int) error {
	g, tag := t.group, t.tag()
	if len(src) <= enclosed {
		if _, err := g.Sendrecv(t.in.buffer(enclosed), from, tag, t.seal(t.out, src), to, tag); err != nil {
			return err
		}
		return t.open(dst, from)
	}
	t.Post(src, to)
	err := t.Recv(dst, from)
	return cmp.Or(err, t.Settle())
}

// Post starts to send src, which must stay as it is until Settle.
func (t *Team) Post(src []byte, to int) {
	if t.posted == len(t.letters) {
		t.letters = append(t.letters, new(letter))
	}
	t.sends = append(t.sends, t.group.Isend(t.seal(t.letters[t.posted], src), to, t.tag()))
	if t.posted++; len(src) > enclosed {
		t.sends = append(t.sends, t.group.Isend(Raw(src), to, t.tag()))
	}
}

// Settle waits for all that has been posted.
func (t *Team) Settle() error {
	_, err := t.group.engine.WaitAll(len(t.sends), func(i int) Request { return t.sends[i] })
	t.sends, t.posted = t.sends[:0], 0
	return err
}
