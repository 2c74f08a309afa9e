package coll

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/comm/reduce"
)

// halvingLimit is the length from which moving less data repays twice the rounds.
const halvingLimit = 16 << 10

// Allreduce leaves in every rank's dst the same bits: the ranks' src, combined.
// The two are the same slice or do not overlap, and hold elements of elem bytes.
func Allreduce(t Team, dst, src []byte, elem int, op reduce.Op) error {
	if len(dst) == 0 || t.Size() == 1 {
		copy(dst, src)
		return nil
	}
	// The algorithms want a power of two, so the first ranks pair up and the odd
	// one of each pair sits out. Pairing neighbours keeps the operands in order.
	rank := t.Rank()
	c := cube{Team: t, size: 1 << (bits.Len(uint(t.Size())) - 1)}
	c.pairs = t.Size() - c.size
	c.place = rank - c.pairs
	paired := rank < 2*c.pairs
	if paired && rank%2 == 1 {
		if err := t.Send(src, rank-1); err != nil {
			return err
		}
		return t.Recv(dst, rank-1)
	}
	if paired {
		theirs := t.Scratch(len(dst))
		if err := t.Recv(theirs, rank+1); err != nil {
			return err
		}
		copy(dst, src)
		op.Combine(dst, theirs)
		src, c.place = dst, rank/2
	}
	var err error
	if op.Commutative && len(dst) >= halvingLimit && len(dst)/elem >= c.size {
		err = c.halving(dst, src, elem, op, 1)
	} else {
		err = c.doubling(dst, src, op)
	}
	if err == nil && paired {
		err = t.Send(dst, rank+1)
	}
	return err
}

// cube is a power of two of a team's ranks.
type cube struct {
	Team
	place, size int
	pairs       int // the first places each stand for two ranks
}

// across returns the rank whose place differs from this one's in bit.
func (c cube) across(bit int) int {
	place := c.place ^ bit
	return place + min(place, c.pairs)
}

// doubling is recursive doubling. Both partners put the lower ranks' operand
// first, so they get the same bits.
func (c cube) doubling(dst, src []byte, op reduce.Op) error {
	copy(dst, src)
	mine, theirs := dst, c.Scratch(len(dst))
	for bit := 1; bit < c.size; bit *= 2 {
		partner := c.across(bit)
		if err := c.Exchange(theirs, partner, mine, partner); err != nil {
			return err
		}
		if c.place&bit != 0 {
			mine, theirs = theirs, mine
		}
		op.Combine(mine, theirs)
	}
	copy(dst, mine)
	return nil
}

// halving is Rabenseifner's algorithm: partners each reduce one half, with the
// remaining bits' partners, and then swap results. Only one rank computes each element.
func (c cube) halving(dst, src []byte, elem int, op reduce.Op, bit int) error {
	if bit == c.size {
		return nil
	}
	half := len(dst) / elem / 2 * elem
	keep, give, mine, yours := dst[:half], dst[half:], src[:half], src[half:]
	if c.place&bit != 0 {
		keep, give, mine, yours = give, keep, yours, mine
	}
	into, operand := keep, mine // receiving straight into dst saves copying src there
	if &dst[0] == &src[0] {
		into = c.Scratch(len(keep))
		operand = into
	}
	partner := c.across(bit)
	if err := c.Exchange(into, partner, yours, partner); err != nil {
		return err
	}
	op.Combine(keep, operand)
	if err := c.halving(keep, keep, elem, op, 2*bit); err != nil {
		return err
	}
	return c.Exchange(give, partner, keep, partner)
}
