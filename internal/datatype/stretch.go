package datatype

// Stretch returns the type of n packed bytes, from an offset on, of items of t that follow one another from a
// displacement. It shares what it can with t, so its cost is the depth of the tree and the blocks that it cuts out.
// t must have a size, and the items must not reach beyond what an int holds.
func (t *Type) Stretch(displacement, offset, n int) *Type {
	var m maker
	return m.list(m.cutCopies(nil, t, displacement, t.extent(), offset, n))
}

// Slice returns n bytes of the packed form from an offset on, as a buffer of plain bytes that stay where they are.
func (b Buffer) Slice(offset, n int) Buffer {
	if n == 0 {
		return Raw(nil)
	} else if b.Layout == nil {
		return Raw(b.Bytes()[offset:][:n])
	}
	s, _ := Items(b.Base, 1, b.Layout.Stretch(0, offset, n)) // a part of a buffer cannot overflow
	s.Element = Raw(nil).Element
	return s
}

// cutCopies appends n packed bytes, after skip, of copies of t that are stride bytes apart.
func (m *maker) cutCopies(blocks []block, t *Type, origin, stride, skip, n int) []block {
	origin, skip = origin+skip/t.size*stride, skip%t.size
	if skip > 0 {
		part := min(n, t.size-skip)
		blocks, origin, n = m.cut(blocks, t, origin, skip, part), origin+stride, n-part
	}
	if whole := n / t.size; whole > 0 {
		blocks = append(blocks, block{typ: m.repeat(whole, stride, t), count: 1, displacement: origin})
		origin += whole * stride
	}
	return m.cut(blocks, t, origin, 0, n%t.size)
}

// cut is cutCopies within one item. What it takes of a scalar is plain bytes.
func (m *maker) cut(blocks []block, t *Type, origin, skip, n int) []block {
	switch {
	case n == 0:
		return blocks
	case t.inner != nil:
		return m.cutCopies(blocks, t.inner, origin, t.stride, skip, n)
	case t.blocks == nil:
		return append(blocks, block{typ: Scalar(Byte), count: n, displacement: origin + t.data.lo + skip})
	}
	first := t.blockAt(skip)
	skip -= t.blocks[first].start
	for i := first; n > 0; i, skip = i+1, 0 {
		b := t.blocks[i]
		size := b.count * b.typ.size
		part := min(n, size-skip)
		if b.displacement, n = b.displacement+origin, n-part; part == size {
			blocks = append(blocks, b)
		} else {
			blocks = m.cutCopies(blocks, b.typ, b.displacement, b.typ.extent(), skip, part)
		}
	}
	return blocks
}

// Opaque returns a scalar of which only the size is known, and that needs no alignment, as one in a file does.
func Opaque(size int) *Type {
	whole := span{0, size}
	return &Type{size: size, elements: 1, dense: true, align: 1, bounds: whole, data: whole}
}

// Scalars returns how many scalars one item has.
func (t *Type) Scalars() int { return t.elements }
