package coll

import (
	"math/bits"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
)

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
		reduceScatter(t, parts.part(dst, t.rank), src, &parts)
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

// reduceScatter leaves in each rank's dst its part of the ranks' src, combined. dst may lie in src.
func reduceScatter(t *team, dst, src []byte, parts *layout) {
	if reduceScatterRules.choose(t.size, len(src), 0) == pairwise {
		reducePairwise(t, dst, src, parts)
		return
	}
	c := newCube(t.rank, t.size)
	if c.paired && t.rank%2 == 1 {
		t.send(src, t.rank-1)
		t.recv(dst, t.rank-1)
		return
	}
	sum, theirs := t.Scratch(len(src)), t.Scratch(len(src))
	if c.paired {
		t.recv(sum, t.rank+1)
		t.Copy(theirs, src)
		t.Combine(theirs, sum)
		src = theirs
	}
	// This is recursive halving. Near partners must come first, to bracket as all others do, so the
	// places' parts are laid out in the order of their bits reversed: each half is then in one piece.
	offsets := t.offsets(c.size)
	for i := range c.size {
		place := int(bits.Reverse(uint(i)) >> (bits.UintSize + 1 - bits.Len(uint(c.size))))
		offsets[i+1] = offsets[i] + t.Copy(sum[offsets[i]:], parts.span(src, c.rankAt(place), c.rankAt(place+1)))
	}
	turned, lo, hi := atOffsets(offsets), 0, c.size
	for bit := 1; bit < c.size; bit *= 2 {
		middle, upper := (lo+hi)/2, c.place&bit != 0
		give := turned.span(sum, middle, hi)
		if upper {
			give, lo = turned.span(sum, lo, middle), middle
		} else {
			hi = middle
		}
		t.exchange(turned.span(theirs, lo, hi), c.across(bit), give, c.across(bit))
		if upper {
			sum, theirs = theirs, sum
		}
		t.Combine(turned.span(sum, lo, hi), turned.span(theirs, lo, hi))
	}
	result := turned.part(sum, lo)
	t.Copy(dst, result)
	if c.paired {
		t.send(result[len(dst):], t.rank+1)
	}
}

// partial is the operands of some ranks, combined.
type partial struct {
	lo, hi int
	sum    []byte
}

// reducePairwise sends each part straight to its rank. An operand waits until the one that it
// is bracketed with is complete; they arrive in two falling runs, so only a few wait at once.
func reducePairwise(t *team, dst, src []byte, parts *layout) {
	waiting, free := make([]partial, 0, 16), make([][]byte, 0, 16)
	for step := range t.size {
		from, to := t.around(step)
		if len(free) == 0 {
			free = append(free, t.Scratch(len(dst)))
		}
		p := partial{from, from + 1, free[len(free)-1]}
		if free = free[:len(free)-1]; step == 0 {
			t.Copy(p.sum, parts.part(src, to))
		} else {
			t.exchange(p.sum, from, parts.part(src, to), to)
		}
		// In a tree with this operand at the root, the children are the ranges that it is bracketed with.
		for _, sibling := range (branch{from, 0, t.size}).smallestFirst(make([]branch, 0, usualDepth)) {
			i := slices.IndexFunc(waiting, func(w partial) bool { return w.lo == sibling.lo && w.hi == sibling.hi })
			if i < 0 {
				break
			}
			q := waiting[i]
			if waiting = slices.Delete(waiting, i, i+1); q.lo < p.lo {
				p, q = q, p
			}
			t.Combine(p.sum, q.sum)
			p.hi, free = q.hi, append(free, q.sum)
		}
		waiting = append(waiting, p)
	}
	t.Copy(dst, waiting[0].sum)
}

// scan leaves in dst the src of the lower ranks, combined, and if inclusive this
// rank's too. Otherwise rank 0's dst is untouched. It is recursive doubling.
func scan(t *team, dst, src []byte, inclusive bool) {
	block, theirs := t.clone(src), t.Scratch(len(src)) // block sums the ranks that differ in the bits so far
	spare, started := t.Scratch(len(src)), inclusive
	if inclusive {
		t.Copy(dst, src)
	}
	for bit := 1; bit < t.size; bit *= 2 {
		partner := t.rank ^ bit
		if partner >= t.size {
			continue
		}
		t.exchange(theirs, partner, block, partner)
		if partner < t.rank {
			t.Copy(spare, theirs)
			if started {
				t.Combine(spare, dst)
			}
			t.Copy(dst, spare)
			block, theirs, started = theirs, block, true
		}
		t.Combine(block, theirs)
	}
}
