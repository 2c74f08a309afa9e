package comm

import (
	"fmt"
	"math"
)

// Team carries the messages of a group's collectives, one collective at a time. It
// is the coll.Team of a real job.
type Team struct {
	group   Group
	tag     int // numbers the collectives, so that one cannot take another's messages
	typ     Type
	scratch []byte
}

// NewTeam returns the team for g's collectives. A group has only one.
func NewTeam(g *Group) *Team {
	t := &Team{group: *g}
	t.group.context++
	return t
}

// Begin starts the next collective, on elements of the given type.
func (t *Team) Begin(typ Type) { t.tag, t.typ = (t.tag+1)&math.MaxInt32, typ }

// Rank returns this rank's place in the team.
func (t *Team) Rank() int { return t.group.Rank() }

// Size returns the number of ranks.
func (t *Team) Size() int { return t.group.Size() }

// Scratch returns n bytes, aligned for any element, that last until the next call.
func (t *Team) Scratch(n int) []byte {
	if cap(t.scratch) < n {
		t.scratch = make([]byte, (n+63)&^63)
	}
	return t.scratch[:n]
}

// Send sends src.
func (t *Team) Send(src []byte, to int) error {
	return t.group.Send(Buffer{src, t.typ}, to, t.tag, false)
}

// Recv fills dst.
func (t *Team) Recv(dst []byte, from int) error {
	s, err := t.group.Recv(Buffer{dst, t.typ}, from, t.tag)
	return t.filled(dst, s, err)
}

// Exchange fills dst and sends src at once.
func (t *Team) Exchange(dst []byte, from int, src []byte, to int) error {
	s, err := t.group.Sendrecv(Buffer{dst, t.typ}, from, t.tag, Buffer{src, t.typ}, to, t.tag)
	return t.filled(dst, s, err)
}

func (t *Team) filled(dst []byte, s Status, err error) error {
	if err == nil && s.Count*int(t.typ.Size) != len(dst) {
		return fmt.Errorf("%w: rank %d sent %d elements where %d were due; all ranks must pass the same length",
			ErrArgument, s.Source, s.Count, t.typ.count(len(dst)))
	}
	return err
}
