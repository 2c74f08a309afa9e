package datatype

import "sync/atomic"

// Loop is count copies of something, stride bytes apart.
type Loop struct{ Count, Stride int }

// Cache remembers the latest few types that are nested loops. It serves a language that
// describes its buffer anew in each call, which then need not allocate. The zero value is empty.
type Cache struct {
	types [16]atomic.Pointer[Type]
	next  atomic.Uint32
}

// Loops returns bytes in loops, the outermost first. No count may be below 1, and all must fit in memory.
func (c *Cache) Loops(loops ...Loop) *Type {
	for i := range c.types {
		if t := c.types[i].Load(); t != nil && t.is(loops) {
			return t
		}
	}
	var m maker
	t := Scalar(Byte)
	for i := len(loops) - 1; i >= 0; i-- {
		t = m.repeat(loops[i].Count, loops[i].Stride, t)
	}
	c.types[c.next.Add(1)%uint32(len(c.types))].Store(t)
	return t
}

func (t *Type) is(loops []Loop) bool {
	for _, l := range loops {
		if t.count != l.Count || t.stride != l.Stride {
			return false
		}
		t = t.inner
	}
	return t.inner == nil
}
