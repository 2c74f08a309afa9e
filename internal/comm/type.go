package comm

import (
	"fmt"
	"hash/fnv"
	"io"
	"math/bits"
	"reflect"
	"sync"
	"unsafe"
)

// Type identifies an element type by its layout, not its name, so that different
// programs in one job can agree on it.
type Type struct {
	ID   uint32 // a reflect.Kind, or a hash with the composite bit set
	Size uint32
}

const composite = 1 << 31

// String names the type as far as its identity allows.
func (t Type) String() string {
	if t.ID&composite != 0 {
		return fmt.Sprintf("a %d-byte struct or array (layout %08x)", t.Size, t.ID)
	}
	return reflect.Kind(t.ID).String()
}

// count returns how many elements fill n bytes.
func (t Type) count(n int) int {
	if t.Size&(t.Size-1) == 0 {
		return n >> bits.TrailingZeros32(t.Size) // a division is a tenth of a small message's work
	}
	return n / int(t.Size)
}

var composites sync.Map // memo of compositeType: reflect.Type to Type

// View returns s as bytes, and fails if its elements cannot be sent.
func View[T any](s []T) (b Buffer, err error) {
	t, size := reflect.TypeFor[T](), unsafe.Sizeof(s[0])
	if k := t.Kind(); scalar(k) {
		b.Type = Type{uint32(k), uint32(size)}
	} else if b.Type, err = compositeType(t); err != nil {
		return Buffer{}, err
	}
	if size == 0 && len(s) > 0 {
		return Buffer{}, fmt.Errorf("%w: %v has no size, so it cannot be counted; use an empty slice", ErrType, t)
	}
	b.Bytes = unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(size))
	return b, nil
}

func compositeType(t reflect.Type) (Type, error) {
	if known, ok := composites.Load(t); ok {
		return known.(Type), nil
	}
	h := fnv.New32a()
	if bad := describe(h, t); bad != nil {
		return Type{}, fmt.Errorf("%w: %v cannot be sent, since a %v holds a pointer", ErrType, t, bad)
	}
	typ := Type{h.Sum32() | composite, uint32(t.Size())}
	if uintptr(typ.Size) != t.Size() {
		return Type{}, fmt.Errorf("%w: one %v is 4 GiB or more", ErrType, t)
	}
	composites.Store(t, typ)
	return typ, nil
}

func scalar(k reflect.Kind) bool { return reflect.Bool <= k && k <= reflect.Complex128 }

// describe writes t's layout, and returns the first part of t that has a pointer.
func describe(w io.Writer, t reflect.Type) reflect.Type {
	fmt.Fprintf(w, "%v/%d ", t.Kind(), t.Size())
	switch {
	case scalar(t.Kind()):
		return nil
	case t.Kind() == reflect.Array:
		return describe(w, t.Elem())
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			if bad := describe(w, t.Field(i).Type); bad != nil {
				return bad
			}
		}
		return nil
	}
	return t
}

// Buffer is a slice of elements, seen as bytes.
type Buffer struct {
	Bytes []byte
	Type  Type
}

// Raw returns a buffer of plain bytes.
func Raw(b []byte) Buffer { return Buffer{b, Type{uint32(reflect.Uint8), 1}} }
