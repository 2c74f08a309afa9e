package datatype

import "unsafe"

type way uint8

const (
	packing way = iota
	unpacking
	listing
)

// cursor walks a stretch of a type map. It finds its start by division and binary search,
// so beginning in the middle costs no more than the depth of the tree. Its methods take
// origin, the displacement of what they walk, and skip, the packed bytes of it to pass over.
type cursor struct {
	base unsafe.Pointer
	way  way
	left int    // packed bytes still to visit
	flat []byte // the packed side, from here on

	visit   func(displacement, length int)
	pending span // listed, and not yet visited, since the next run may adjoin it
}

func (c *cursor) item(t *Type, origin, skip int) {
	switch {
	case t.dense:
		c.run(origin+t.data.lo+skip, min(t.size-skip, c.left))
	case t.inner != nil:
		c.repeat(t.inner, t.count, t.stride, origin, skip)
	default:
		i := 0
		if skip > 0 {
			i = t.blockAt(skip)
			skip -= t.blocks[i].start
		}
		for ; i < len(t.blocks) && c.left > 0; i, skip = i+1, 0 {
			if t.runs && skip == 0 && c.way != listing {
				if i += c.wholeRuns(t.blocks[i:], origin); i == len(t.blocks) || c.left == 0 {
					break
				}
			}
			b := &t.blocks[i]
			c.repeat(b.typ, b.count, b.typ.extent(), origin+b.displacement, skip)
		}
	}
}

func (c *cursor) repeat(t *Type, count, stride, origin, skip int) {
	if t.dense && (count == 1 || stride == t.size) {
		c.run(origin+t.data.lo+skip, min(count*t.size-skip, c.left))
		return
	}
	i := 0
	if skip > 0 {
		if i = skip / t.size; skip > i*t.size {
			c.item(t, origin+i*stride, skip-i*t.size)
			i++
		}
	}
	if t.dense && c.way != listing {
		whole := min(count-i, c.left/t.size)
		c.runs(origin+i*stride+t.data.lo, t.size, whole, stride)
		i += whole
	}
	for ; i < count && c.left > 0; i++ {
		c.item(t, origin+i*stride, 0)
	}
}

// wholeRuns copies blocks that are one run each, for as long as all of the next is wanted, and returns how many.
// Most are so short that the calls for a block would take longer than its copy.
func (c *cursor) wholeRuns(blocks []block, origin int) (count int) {
	flat, done := c.flat[:c.left], 0
	for count < len(blocks) {
		at, n := blocks[count].first(), 0
		for ; count < len(blocks) && blocks[count].first() == at+n && blocks[count].size() <= len(flat)-done-n; count++ {
			n += blocks[count].size() // the fields of a struct often adjoin
		}
		if n == 0 {
			break
		}
		dst, src := flat[done:][:n], unsafe.Slice((*byte)(unsafe.Add(c.base, origin+at)), n)
		if c.way == unpacking {
			dst, src = src, dst
		}
		if done += n; n == 8 {
			*(*[8]byte)(dst) = [8]byte(src)
		} else {
			Copy(dst, src)
		}
	}
	c.flat, c.left = c.flat[done:], c.left-done
	return count
}

// run visits n bytes at a displacement.
func (c *cursor) run(at, n int) {
	c.left -= n
	switch c.way {
	case packing:
		c.flat = c.flat[Copy(c.flat, unsafe.Slice((*byte)(unsafe.Add(c.base, at)), n)):]
	case unpacking:
		c.flat = c.flat[Copy(unsafe.Slice((*byte)(unsafe.Add(c.base, at)), n), c.flat):]
	default:
		if c.pending.hi != at {
			c.flush()
			c.pending.lo = at
		}
		c.pending.hi = at + n
	}
}

func (c *cursor) flush() {
	if n := c.pending.hi - c.pending.lo; n > 0 {
		c.visit(c.pending.lo, n)
	}
}

// runs copies count runs of n bytes, stride apart. For the sizes of scalars a loop of
// plain loads and stores is several times as fast as a call to copy for each.
func (c *cursor) runs(at, n, count, stride int) {
	if count == 0 {
		return
	}
	first, flat := unsafe.Add(c.base, at), c.flat[:n*count]
	switch n {
	case 4:
		strided[[4]byte](first, stride, flat, c.way)
	case 8:
		strided[[8]byte](first, stride, flat, c.way)
	case 16:
		strided[[16]byte](first, stride, flat, c.way)
	default:
		for i := range count {
			c.run(at+i*stride, n)
		}
		return
	}
	c.flat, c.left = c.flat[len(flat):], c.left-len(flat)
}

func strided[T [4]byte | [8]byte | [16]byte](first unsafe.Pointer, stride int, flat []byte, w way) {
	packed, at := SliceOf[T](flat), 0
	if w == packing {
		for i := range packed {
			packed[i] = *(*T)(unsafe.Add(first, at))
			at += stride
		}
		return
	}
	for i := range packed {
		*(*T)(unsafe.Add(first, at)) = packed[i]
		at += stride
	}
}
