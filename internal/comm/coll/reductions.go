package coll

import "github.com/muster-mpi/muster/internal/datatype"

// allreduce leaves in every rank's dst the same bits: the ranks' src, combined.
// The two are the same slice or do not overlap.
func allreduce(t *team, dst, src []byte, op *datatype.Reduction) {
	c := newCube(t.rank, t.size)
	use := allreduceRules.choose(t.size, len(dst),
		when(op.Commutative(), commutative)|when(c.pairs == 0, powerOfTwo)|when(len(dst) >= c.size*op.Unit, divisible))
	switch {
	case t.size == 1:
		t.Copy(dst, src)
		return
	case use == reduceScatterGather:
		parts := evenly(len(dst), op.Unit, t.size)
		reduceScatter(t, parts.part(dst, t.rank), src, &parts, op)
		allgather(t, dst, &parts)
		return
	case c.paired && t.rank%2 == 1:
		t.send(src, t.rank-1)
		t.recv(dst, t.rank-1)
		return
	case c.paired:
		theirs := t.Scratch(len(dst))
		t.recv(theirs, t.rank+1)
		t.Copy(dst, src)
		t.Combine(dst, theirs)
		src = dst
	}
	if use == recursiveHalving {
		rabenseifner(t, c, dst, src, op.Unit, 1)
	} else {
		doubling(t, c, dst, src)
	}
	if c.paired {
		t.send(dst, t.rank+1)
	}
}

// doubling is recursive doubling. Both partners put the lower ranks' operand first, so they get the same bits.
func doubling(t *team, c cube, dst, src []byte) {
	sum, free := src, dst // free is where the next sum can go, without a copy if the partner is the lower
	spare := t.Scratch(len(dst))
	for bit := 1; bit < c.size; bit *= 2 {
		partner := c.across(bit)
		if same(sum, free) {
			free, spare = spare, free
		}
		switch {
		case c.place&bit != 0:
			t.exchange(free, partner, sum, partner)
			t.Combine(free, sum)
			sum = free
		case bit == 1 && !same(src, dst):
			t.exchange(spare, partner, sum, partner)
			t.Copy(free, sum)
			t.Combine(free, spare)
			sum = free
		default:
			t.exchange(free, partner, sum, partner)
			t.Combine(sum, free)
		}
	}
	t.Copy(dst, sum)
}

// rabenseifner has partners each reduce one half, with the remaining bits' partners, and then
// swap results. Only one rank computes each element.
func rabenseifner(t *team, c cube, dst, src []byte, unit, bit int) {
	if bit == c.size {
		return
	}
	middle := len(dst) / unit / 2 * unit
	keep, give, mine, yours := dst[:middle], dst[middle:], src[:middle], src[middle:]
	if c.place&bit != 0 {
		keep, give, mine, yours = give, keep, yours, mine
	}
	into, operand := keep, mine // receiving straight into dst saves copying src there
	if same(dst, src) {
		into = t.Scratch(len(keep))
		operand = into
	}
	partner := c.across(bit)
	t.exchange(into, partner, yours, partner)
	t.Combine(keep, operand)
	rabenseifner(t, c, keep, keep, unit, 2*bit)
	t.exchange(give, partner, keep, partner)
}

// scan leaves in dst the src of the lower ranks, combined, and if inclusive this rank's too. Otherwise rank 0's dst is
// untouched. It is recursive doubling, less the messages that only ranks beyond the last would need.
func scan(t *team, dst, src []byte, inclusive bool) {
	block, started := src, inclusive // block sums the ranks that differ in the bits so far
	var theirs, spare []byte
	if t.size > 2 {
		block, spare = t.clone(src), t.Scratch(len(src))
	}
	if t.size > 2 || t.rank > 0 {
		theirs = t.Scratch(len(src))
	}
	if inclusive {
		t.Copy(dst, src)
	}
	for bit := 1; bit < t.size; bit *= 2 {
		partner, last := t.rank^bit, t.rank|(2*bit-1) >= t.size-1 // no rank wants the last block's sum
		if partner >= t.size {
			continue
		}
		if partner > t.rank || !last {
			t.post(block, partner)
		}
		if partner < t.rank || !last {
			t.expect(theirs, partner)
		}
		t.Wait()
		if partner < t.rank {
			lower := theirs
			if !last {
				lower = spare[:t.Copy(spare, theirs)]
				block, theirs = theirs, block
			}
			if started {
				t.Combine(lower, dst)
			}
			t.Copy(dst, lower)
			started = true
		}
		if !last {
			t.Combine(block, theirs)
		}
	}
}
