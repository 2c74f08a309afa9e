package datatype

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
)

// Buffer is the data of a message, where the program keeps it.
type Buffer struct {
	Base    unsafe.Pointer
	Size    int   // of the packed form
	Layout  *Type // of the items that start at Base; nil if the packed form lies there as it is
	Element Element
}

// Items returns count items of t at base.
func Items(base unsafe.Pointer, count int, t *Type) (Buffer, error) {
	var m maker
	b := Buffer{Base: base, Size: m.mul(count, t.size), Layout: t, Element: t.Element()}
	if count < 0 {
		m.refuse(errclass.Count, "the count %d is negative", count)
	}
	if m.mul(count, t.extent()); b.Size == 0 {
		b.Layout = nil
	} else if t.adjoins(count) {
		b.Base, b.Layout = unsafe.Add(base, t.data.lo), nil
	}
	return b, m.err
}

// Raw returns a buffer of plain bytes.
func Raw(b []byte) Buffer {
	return Buffer{Base: unsafe.Pointer(unsafe.SliceData(b)), Size: len(b), Element: Element{uint32(Byte), 1}}
}

// EncodedBytes returns a buffer of bytes that stand for a value.
func EncodedBytes(b []byte) Buffer {
	buffer := Raw(b)
	buffer.Element = Encoded()
	return buffer
}

// Bytes returns the memory of a buffer that has no Layout.
func (b Buffer) Bytes() []byte { return unsafe.Slice((*byte)(b.Base), b.Size) }

// Count returns the number of elements.
func (b Buffer) Count() int { return b.Element.Count(b.Size) }

// Overlaps reports whether two buffers are known to share a byte. Those with a Layout may
// interleave, and are taken to be apart.
func (b Buffer) Overlaps(c Buffer) bool {
	x, y := uintptr(b.Base), uintptr(c.Base)
	return x < y+uintptr(c.Size) && y < x+uintptr(b.Size) && b.Size > 0 && c.Size > 0 && b.Layout == nil && c.Layout == nil
}

// BeginsWith reports whether two buffers have the same first byte, whatever their layouts.
func (b Buffer) BeginsWith(c Buffer) bool { return b.Size > 0 && c.Size > 0 && b.first() == c.first() }

func (b Buffer) first() uintptr {
	if b.Layout == nil {
		return uintptr(b.Base)
	}
	var at int
	b.Pieces(0, 1, func(displacement, _ int) { at = displacement })
	return uintptr(b.Base) + uintptr(at)
}

// Same reports whether two buffers are the same bytes in the same order.
func (b Buffer) Same(c Buffer) bool {
	return b.Base == c.Base && b.Size == c.Size && b.Layout == c.Layout
}

// Takes reports whether b may receive n bytes of another element. They must not end within a number that lies among
// gaps.
func (b *Buffer) Takes(e Element, n int) bool {
	return e.Matches(b.Element) && (b.Layout == nil || b.Element.Basic().pair() != 0 || n%int(b.Element.Size) == 0)
}

// Pack fills dst with the packed form from an offset on, which must reach that far.
func (b Buffer) Pack(dst []byte, offset int) {
	b.move(&cursor{way: packing, flat: dst}, offset, len(dst))
}

// Clone returns a copy of the packed form.
func (b Buffer) Clone() Buffer {
	c := Raw(Aligned(b.Size))
	b.Pack(c.Bytes(), 0)
	c.Element = b.Element
	return c
}

// Unpack stores src as the packed form from an offset on.
func (b Buffer) Unpack(src []byte, offset int) {
	b.move(&cursor{way: unpacking, flat: src}, offset, len(src))
}

// Pieces calls visit for the runs of bytes that make up n bytes of the packed form from an
// offset on, in order. Each is given by its displacement from Base, and none adjoins the last.
func (b Buffer) Pieces(offset, n int, visit func(displacement, length int)) {
	c := cursor{way: listing, visit: visit}
	b.move(&c, offset, n)
	c.flush()
}

func (b Buffer) move(c *cursor, offset, n int) {
	if offset < 0 || n < 0 || n > b.Size-offset {
		panic("datatype: beyond the end of a buffer")
	}
	c.base, c.left = b.Base, n
	switch {
	case n == 0:
	case b.Layout == nil:
		c.run(offset, n)
	default:
		c.repeat(b.Layout, (offset+n-1)/b.Layout.size+1, b.Layout.extent(), 0, offset)
	}
}

// BytesOf returns the memory of elements that hold no pointers.
func BytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// SliceOf undoes BytesOf. The bytes must be aligned for T, which must have a size.
func SliceOf[T any](b []byte) []T {
	var zero T
	if len(b) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/int(unsafe.Sizeof(zero)))
}

// Aligned returns n zeroed bytes that are aligned for any element.
func Aligned(n int) []byte { return make([]byte, n, (n+15)&^15) }
