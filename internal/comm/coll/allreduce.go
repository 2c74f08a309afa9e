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
	rank, c := t.Rank(), newCube(t)
	if t.Size() == 1 {
		copy(dst, src)
		return nil
	}
	if len(dst)/t.Size() >= longPart && (c.pairs > 0 || !op.Commutative) {
		// No rank sits out, and the operands stay in order.
		cuts := evenly(len(dst), elem, t.Size())
		if err := ReduceScatter(t, cuts.Part(dst, rank), src, cuts, op); err != nil {
			return err
		}
		return Allgather(t, dst, cuts)
	}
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
		src = dst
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

// cube is a power of two of a team's ranks. The first ranks pair up, and the odd one
// of each pair sits out. Pairing neighbours keeps the operands in order.
type cube struct {
	Team
	place, size int
	pairs       int // the first places each stand for two ranks
}

func newCube(t Team) cube {
	c := cube{Team: t, size: 1 << (bits.Len(uint(t.Size())) - 1)}
	c.pairs = t.Size() - c.size
	c.place = t.Rank() - min((t.Rank()+1)/2, c.pairs)
	return c
}

// rankAt returns the first rank of a place.
func (c cube) rankAt(place int) int { return place + min(place, c.pairs) }

// across returns the rank whose place differs from this one's in bit.
func (c cube) across(bit int) int { return c.rankAt(c.place ^ bit) }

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

// ReduceScatter leaves in each rank's dst its part of the ranks' src, combined. dst
// may lie in src. Short parts go by recursive halving, which needs a commutative op.
func ReduceScatter(t Team, dst, src []byte, cuts Cuts, op reduce.Op) error {
	if !op.Commutative || cuts.mean() >= longPart {
		return pairwise(t, dst, src, cuts, op)
	}
	rank, c := t.Rank(), newCube(t)
	paired := rank < 2*c.pairs
	if paired && rank%2 == 1 {
		if err := t.Send(src, rank-1); err != nil {
			return err
		}
		return t.Recv(dst, rank-1)
	}
	sum, theirs := clone(t, src), t.Scratch(len(src))
	if paired {
		if err := t.Recv(theirs, rank+1); err != nil {
			return err
		}
		op.Combine(sum, theirs)
	}
	for bit := c.size / 2; bit > 0; bit /= 2 {
		lo := c.place &^ (bit - 1)
		keep := cuts.span(sum, c.rankAt(lo), c.rankAt(lo+bit))
		give := cuts.span(sum, c.rankAt(lo^bit), c.rankAt((lo^bit)+bit))
		if err := t.Exchange(theirs[:len(keep)], c.across(bit), give, c.across(bit)); err != nil {
			return err
		}
		op.Combine(keep, theirs)
	}
	copy(dst, cuts.Part(sum, rank))
	if paired {
		return t.Send(cuts.Part(sum, rank+1), rank+1)
	}
	return nil
}

// pairwise sends each part straight to its rank. Operands arrive in falling order,
// first those below this rank and then those above, so each run has a sum of its own.
func pairwise(t Team, dst, src []byte, cuts Cuts, op reduce.Op) error {
	rank := t.Rank()
	low, high, theirs := clone(t, cuts.Part(src, rank)), t.Scratch(len(dst)), t.Scratch(len(dst))
	for step := 1; step < t.Size(); step++ {
		from, to := around(t, step)
		if err := t.Exchange(theirs, from, cuts.Part(src, to), to); err != nil {
			return err
		}
		sum := &high
		if from < rank {
			sum = &low
		}
		if from != t.Size()-1 {
			op.Combine(theirs, *sum)
		}
		*sum, theirs = theirs, *sum
	}
	if rank != t.Size()-1 {
		op.Combine(low, high)
	}
	copy(dst, low)
	return nil
}

// Scan leaves in dst the src of the lower ranks, combined, and if inclusive this
// rank's too. Otherwise rank 0's dst is untouched. It is recursive doubling.
func Scan(t Team, dst, src []byte, op reduce.Op, inclusive bool) error {
	rank := t.Rank()
	block, theirs := clone(t, src), t.Scratch(len(src)) // block sums the ranks that differ in the bits so far
	spare, started := t.Scratch(len(src)), inclusive
	if inclusive {
		copy(dst, src)
	}
	for bit := 1; bit < t.Size(); bit *= 2 {
		partner := rank ^ bit
		if partner >= t.Size() {
			continue
		}
		if err := t.Exchange(theirs, partner, block, partner); err != nil {
			return err
		}
		if partner < rank {
			if copy(spare, theirs); started {
				op.Combine(spare, dst)
			}
			copy(dst, spare)
			block, theirs, started = theirs, block, true
		}
		op.Combine(block, theirs)
	}
	return nil
}
