package fileio

import (
	"math/bits"
	"slices"
)

// cover has a bit for each byte of a chunk that a rank has sent. Counting would not do, since ranks may overlap.
type cover []uint64

// reset clears it for n bytes. At least one more bit stays clear.
func (c *cover) reset(n int) {
	*c = slices.Grow((*c)[:0], n/64+1)[:n/64+1]
	clear(*c)
}

func (c cover) mark(at, n int) {
	first, last := at/64, (at+n-1)/64
	head, tail := ^uint64(0)<<(at%64), ^uint64(0)>>(63-(at+n-1)%64)
	if first == last {
		c[first] |= head & tail
		return
	}
	c[first], c[last] = c[first]|head, c[last]|tail
	for i := first + 1; i < last; i++ {
		c[i] = ^uint64(0)
	}
}

// next returns the first byte from some one on that is marked, or that is not. If there is none it is past the end.
func (c cover) next(from int, marked bool) int {
	flip, skipped := ^uint64(0), from%64
	if marked {
		flip = 0
	}
	for i := from / 64; i < len(c); i, skipped = i+1, 0 {
		if word := (c[i] ^ flip) >> skipped; word != 0 {
			return 64*i + skipped + bits.TrailingZeros64(word)
		}
	}
	return 64 * len(c)
}
