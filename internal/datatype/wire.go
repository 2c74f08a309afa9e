package datatype

import "encoding/binary"

// AppendLayout encodes where t's bytes lie, for a process that is to pack or unpack on this one's behalf.
// A node that the tree has several times is written once, so the length follows that of the constructors' arguments.
func (t *Type) AppendLayout(b []byte) []byte {
	e := layoutEncoder{bytes: b, numbers: map[*Type]int{}}
	e.node(t)
	return e.bytes
}

// The kinds of node. Each comes after those that it refers to, which it names by their place.
const (
	denseNode = iota
	repeatNode
	listNode
)

type layoutEncoder struct {
	bytes   []byte
	numbers map[*Type]int
}

func (e *layoutEncoder) put(values ...int) {
	for _, v := range values {
		e.bytes = binary.AppendVarint(e.bytes, int64(v))
	}
}

func (e *layoutEncoder) node(t *Type) int {
	if number, ok := e.numbers[t]; ok {
		return number
	}
	switch {
	case t.dense:
		e.put(denseNode)
	case t.inner != nil:
		e.put(repeatNode, e.node(t.inner), t.count, t.stride)
	default:
		e.list(t.blocks)
	}
	e.put(t.size, t.data.lo, t.data.hi, t.bounds.lo, t.bounds.hi)
	number := len(e.numbers)
	e.numbers[t] = number
	return number
}

func (e *layoutEncoder) list(blocks []block) {
	var last block
	for _, b := range blocks {
		if b.typ != last.typ {
			e.node(b.typ)
		}
		last = b
	}
	e.put(listNode, len(blocks))
	last = block{}
	number := 0
	for _, b := range blocks {
		if b.typ != last.typ {
			number = e.numbers[b.typ]
		}
		e.put(number, b.count, b.displacement-last.displacement) // differences are short
		last = b
	}
}

// DecodeLayout undoes AppendLayout. The type is only good as a Buffer's Layout: it has forgotten its scalars.
func DecodeLayout(b []byte) *Type {
	next := func() int {
		v, n := binary.Varint(b)
		b = b[n:]
		return int(v)
	}
	var nodes []*Type
	for len(b) > 0 {
		t := &Type{align: 1}
		switch next() {
		case denseNode:
			t.dense = true
		case repeatNode:
			t.inner, t.count, t.stride = nodes[next()], next(), next()
		case listNode:
			t.blocks, t.runs = make([]block, next()), true
			displacement, start := 0, 0
			for i := range t.blocks {
				typ, count := nodes[next()], next()
				displacement += next()
				t.blocks[i] = block{typ: typ, count: count, displacement: displacement, start: start}
				start, t.runs = start+count*typ.size, t.runs && typ.adjoins(count)
			}
		}
		t.size, t.data, t.bounds = next(), span{next(), next()}, span{next(), next()}
		nodes = append(nodes, t)
	}
	return nodes[len(nodes)-1]
}
