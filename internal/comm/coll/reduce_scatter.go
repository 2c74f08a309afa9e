package coll

import (
	"math/bits"
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
)

// reduceScatter leaves in each rank's dst its part of the ranks' src, combined. dst may lie in src.
func reduceScatter(t *team, dst, src []byte, parts *layout, op *datatype.Reduction) {
	if reduceScatterRules.choose(t.size, len(src), 0) == pairwise {
		reducePairwise(t, dst, src, parts, op.Commutative())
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
// A commutative op's sum grows in dst unless other ranks' parts lie there, and then nothing is copied.
func reducePairwise(t *team, dst, src []byte, parts *layout, commutes bool) {
	own := parts.part(src, t.rank)
	waiting, free := append(make([]partial, 0, 16), partial{t.rank, t.rank + 1, own}), make([][]byte, 0, 16)
	if !datatype.Raw(dst).Overlaps(datatype.Raw(src)) {
		free = append(free, dst)
	}
	room := func() (b []byte) {
		if len(free) == 0 {
			return t.Scratch(len(dst))
		}
		b, free = free[len(free)-1], free[:len(free)-1]
		return b
	}
	readOnly := func(b []byte) bool { return len(b) > 0 && same(b, own) && !same(b, dst) }
	combine := func(lower, upper []byte) []byte {
		if commutes && (readOnly(lower) || same(upper, dst)) {
			lower, upper = upper, lower
		} else if readOnly(lower) {
			lower = room()
			t.Copy(lower, own)
		}
		if t.Combine(lower, upper); !readOnly(upper) {
			free = append(free, upper)
		}
		return lower
	}
	for step := 1; step < t.size; step++ {
		from, to := t.around(step)
		p := partial{from, from + 1, room()}
		t.exchange(p.sum, from, parts.part(src, to), to)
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
			p.hi, p.sum = q.hi, combine(p.sum, q.sum)
		}
		waiting = append(waiting, p)
	}
	t.Copy(dst, waiting[0].sum)
}
