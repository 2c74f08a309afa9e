package datatype

import (
	"encoding/binary"
	"slices"
)

// This file converts between the packed form and external32, which is big-endian and has sizes of its own.

// Narrowed returns an integer that has fewer bytes in external32, as C's long has.
func Narrowed(b Basic, external int) *Type {
	t := Scalar(b)
	t.external = external
	return t
}

// leaves calls visit for the runs of scalars in count items of t, in their order.
func (t *Type) leaves(count int, visit func(scalar *Type, count int)) {
	switch {
	case t.size == 0 || count == 0:
	case t.inner != nil:
		t.inner.leaves(count*t.count, visit)
	case t.blocks == nil:
		visit(t, count)
	default:
		for range count {
			for _, b := range t.blocks {
				b.typ.leaves(b.count, visit)
			}
		}
	}
}

func (t *Type) scalarExternal() int {
	if t.external != 0 {
		return t.external
	}
	return t.size
}

// ExternalSize returns the bytes of one item in external32.
func (t *Type) ExternalSize() (size int) {
	t.leaves(1, func(scalar *Type, count int) { size += count * scalar.scalarExternal() })
	return size
}

// ToExternal fills external with count packed items.
func (t *Type) ToExternal(external, packed []byte, count int) {
	t.eachNumber(external, packed, count, reverseEach, func(b Basic, external, packed []byte) {
		if b == Float80 || b == Complex160 {
			binary128.encode(external, extended.decode(packed))
		} else {
			copy(external, packed)
		}
		slices.Reverse(external)
	})
}

// FromExternal undoes ToExternal.
func (t *Type) FromExternal(packed, external []byte, count int) {
	back := func(external, packed []byte, size int) { reverseEach(packed, external, size) }
	t.eachNumber(external, packed, count, back, func(b Basic, external, packed []byte) {
		n := copy(packed, external)
		slices.Reverse(packed[:n])
		if b == Float80 || b == Complex160 {
			extended.encode(packed, binary128.decode(packed))
		}
		for i := n; i < len(packed); i++ {
			if packed[i] = 0; b <= Int64 && packed[n-1] >= 0x80 {
				packed[i] = 0xff
			}
		}
	})
}

// eachNumber calls convert with the two forms of each scalar, or of each half of a complex one. Runs of the
// usual numbers, which only change their byte order, go to bulk.
func (t *Type) eachNumber(external, packed []byte, count int,
	bulk func(external, packed []byte, size int), convert func(b Basic, external, packed []byte),
) {
	t.leaves(count, func(scalar *Type, count int) {
		theirs, ours := scalar.scalarExternal(), scalar.size
		if b := scalar.basic; b == Complex64 || b == Complex128 || b >= Complex32 {
			theirs, ours, count = theirs/2, ours/2, 2*count
		}
		if n := count * ours; theirs == ours && (ours == 4 || ours == 8) {
			bulk(external[:n], packed[:n], ours)
			external, packed = external[n:], packed[n:]
			return
		}
		for range count {
			convert(scalar.basic, external[:theirs], packed[:ours])
			external, packed = external[theirs:], packed[ours:]
		}
	})
}

// reverseEach copies numbers of 4 or 8 bytes into the other byte order.
func reverseEach(dst, src []byte, size int) {
	for i := 0; size == 4 && i < len(src); i += 4 {
		binary.BigEndian.PutUint32(dst[i:], binary.LittleEndian.Uint32(src[i:]))
	}
	for i := 0; size == 8 && i < len(src); i += 8 {
		binary.BigEndian.PutUint64(dst[i:], binary.LittleEndian.Uint64(src[i:]))
	}
}
