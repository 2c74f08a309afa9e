package datatype

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
)

// Type is a type map. Every constructor comes down to a tree with three kinds of node: a
// scalar, copies of an inner type at a stride, and a list of blocks at displacements.
type Type struct {
	size     int // of the packed form
	elements int // scalars in the map
	basic    Basic
	dense    bool // the packed form lies in memory as it is, from data.lo on
	resized  bool // bounds were set by Resized, and types built on this one inherit them
	align    int
	external int  // of a scalar, its size in external32 if that is less
	bounds   span // the standard's lower and upper bound
	data     span // the true ones

	inner         *Type
	count, stride int

	blocks []block
	runs   bool // each block is one run of bytes
}

type span struct{ lo, hi int }

func (s span) union(t span) span { return span{min(s.lo, t.lo), max(s.hi, t.hi)} }

// block is count items of a type, at a displacement in bytes.
type block struct {
	typ          *Type
	count        int
	displacement int
	start        int // in the packed form
}

// first returns the displacement of the block's first byte.
func (b *block) first() int { return b.displacement + b.typ.data.lo }

func (b *block) size() int { return b.count * b.typ.size }

// Size returns the bytes of one item when it is packed.
func (t *Type) Size() int { return t.size }

// Extent returns the lower bound, and the distance from one item to the next.
func (t *Type) Extent() (lb, extent int) { return t.bounds.lo, t.extent() }

// TrueExtent returns where an item's first byte is, and how far its bytes reach.
func (t *Type) TrueExtent() (lb, extent int) { return t.data.lo, t.data.hi - t.data.lo }

func (t *Type) extent() int { return t.bounds.hi - t.bounds.lo }

// Element returns what describes t to a peer, and to a predefined op.
func (t *Type) Element() Element {
	switch t.basic.pair() {
	case WithInt32:
		return Element{uint32(t.basic), uint32(scalars[t.basic.scalar()].size + 4)}
	case WithSame:
		return Element{uint32(t.basic), uint32(2 * scalars[t.basic.scalar()].size)}
	}
	return Element{uint32(t.basic), uint32(scalars[t.basic].size)}
}

// Elements returns how many scalars n packed bytes hold, and false if they end inside one.
func (t *Type) Elements(n int) (int, bool) {
	if t.size == 0 || n == 0 {
		return 0, n == 0
	}
	whole, rest := n/t.size*t.elements, n%t.size
	if rest == 0 {
		return whole, true
	}
	if t.inner != nil {
		part, ok := t.inner.Elements(rest)
		return whole + part, ok
	}
	for _, b := range t.blocks {
		if rest <= b.count*b.typ.size {
			part, ok := b.typ.Elements(rest)
			return whole + part, ok
		}
		whole, rest = whole+b.count*b.typ.elements, rest-b.count*b.typ.size
	}
	return whole, false
}

// ElementsSize undoes Elements: it returns the packed bytes of n scalars.
func (t *Type) ElementsSize(n int) int {
	if t.size == 0 {
		return 0
	}
	size, rest := n/t.elements*t.size, n%t.elements
	if rest > 0 && t.inner != nil {
		return size + t.inner.ElementsSize(rest)
	}
	for _, b := range t.blocks {
		part := min(rest, b.count*b.typ.elements)
		size, rest = size+b.typ.ElementsSize(part), rest-part
	}
	return size
}

// Scalar returns the type of one scalar.
func Scalar(b Basic) *Type {
	s := scalars[b]
	whole := span{0, s.size}
	return &Type{size: s.size, elements: 1, basic: b, dense: true, align: s.align, bounds: whole, data: whole}
}

// ValueIndex returns one of C's or Fortran's pairs of a scalar and an index, for MinLoc and MaxLoc.
func ValueIndex(v *Type, p Pair) *Type {
	index := v
	if p == WithInt32 {
		index = Scalar(Int32)
	}
	var m maker // which cannot fail with these
	t := m.list([]block{{typ: v, count: 1}, {typ: index, count: 1, displacement: max(v.size, index.align)}})
	t.basic = v.basic.Paired(p)
	return m.pad(t)
}

// maker builds a type, and keeps the first fault in the arguments. After one, what it builds is rubbish.
type maker struct{ err error }

func (m *maker) refuse(class errclass.Class, format string, args ...any) {
	if m.err == nil {
		m.err = class.Errorf(format, args...)
	}
}

func (m *maker) result(t *Type) (*Type, error) {
	if m.err != nil {
		return nil, m.err
	}
	return t, nil
}

func (m *maker) overflow() int {
	m.refuse(errclass.Count, "the type would reach beyond %d bytes", math.MaxInt)
	return 0
}

func (m *maker) add(a, b int) int {
	if sum := a + b; sum > a == (b > 0) {
		return sum
	}
	return m.overflow()
}

func (m *maker) mul(a, b int) int {
	if product := a * b; uint(a|b) < 1<<(bits.UintSize/2-1) || a == 0 || product/a == b && (a != -1 || b != math.MinInt) {
		return product
	}
	return m.overflow()
}

// sweep returns what s covers as it moves from one offset by some distance.
func (m *maker) sweep(s span, offset, distance int) span {
	return span{m.add(m.add(s.lo, offset), min(distance, 0)), m.add(m.add(s.hi, offset), max(distance, 0))}
}

// repeat returns count copies of inner, stride bytes apart.
func (m *maker) repeat(count, stride int, inner *Type) *Type {
	t := &Type{basic: inner.basic, align: inner.align, dense: true}
	if count < 0 {
		m.refuse(errclass.Count, "the count %d is negative", count)
	}
	if count <= 0 || inner.size == 0 && !inner.resized {
		return t
	}
	distance := m.mul(count-1, stride)
	t.inner, t.count, t.stride = inner, count, stride
	t.size, t.elements = m.mul(count, inner.size), count*inner.elements
	t.bounds, t.resized = m.sweep(inner.bounds, 0, distance), inner.resized
	if t.size > 0 {
		t.data = m.sweep(inner.data, 0, distance)
		t.dense = inner.dense && (count == 1 || stride == inner.size)
	}
	return m.measurable(t)
}

func (m *maker) measurable(t *Type) *Type {
	m.add(t.bounds.hi, -t.bounds.lo)
	m.add(t.data.hi, -t.data.lo)
	return t
}

// list returns the blocks in their order. It keeps the slice.
func (m *maker) list(blocks []block) *Type {
	t := &Type{align: 1, dense: true, runs: true, blocks: blocks[:0]}
	var bounded bool
	for _, b := range blocks {
		if b.count < 0 {
			m.refuse(errclass.Count, "the block length %d is negative", b.count)
		}
		if b.count <= 0 || b.typ.size == 0 && !b.typ.resized {
			continue
		}
		distance := m.mul(b.count-1, b.typ.extent())
		// Bounds that were set take precedence over those that follow from the data.
		switch bounds := m.sweep(b.typ.bounds, b.displacement, distance); {
		case !bounded || b.typ.resized && !t.resized:
			t.bounds, t.resized, bounded = bounds, b.typ.resized, true
		case b.typ.resized == t.resized:
			t.bounds = t.bounds.union(bounds)
		}
		if b.typ.size == 0 {
			continue
		}
		data := m.sweep(b.typ.data, b.displacement, distance)
		if t.size == 0 {
			t.data, t.basic = span{data.lo, data.lo}, b.typ.basic
		} else if t.basic != b.typ.basic {
			t.basic = Mixed
		}
		t.runs = t.runs && b.typ.adjoins(b.count)
		t.dense = t.dense && t.runs && data.lo == t.data.hi
		t.data, t.align = t.data.union(data), max(t.align, b.typ.align)
		b.start, t.size = t.size, m.add(t.size, m.mul(b.count, b.typ.size))
		t.elements, t.blocks = t.elements+b.count*b.typ.elements, append(t.blocks, b)
	}
	return m.measurable(t)
}

// adjoins reports whether count items of t are one run of bytes.
func (t *Type) adjoins(count int) bool { return t.dense && (count <= 1 || t.extent() == t.size) }

// pad gives t the trailing padding that a C compiler gives a struct.
func (m *maker) pad(t *Type) *Type {
	if over := t.extent() % t.align; over != 0 && !t.resized {
		t.bounds.hi = m.add(t.bounds.hi, t.align-over)
	}
	return t
}

func (m *maker) resize(t *Type, lb, extent int) *Type {
	resized := *t
	resized.bounds, resized.resized = span{lb, m.add(lb, extent)}, true
	return &resized
}

// blockAt returns the index of the block that holds an offset of the packed form.
func (t *Type) blockAt(offset int) int {
	i, exact := slices.BinarySearchFunc(t.blocks, offset, func(b block, at int) int { return cmp.Compare(b.start, at) })
	if exact {
		return i
	}
	return i - 1
}
