package mpi

import (
	"fmt"
	"hash/fnv"
	"io"
	"math/bits"
	"reflect"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// wide is 1 where an int has 64 bits, and 0 where it has 32.
const wide = bits.UintSize / 64

var basics = [...]datatype.Basic{
	reflect.Bool: datatype.Bool,
	reflect.Int:  datatype.Int32 + wide, reflect.Uint: datatype.Uint32 + wide, reflect.Uintptr: datatype.Uint32 + wide,
	reflect.Int8: datatype.Int8, reflect.Int16: datatype.Int16,
	reflect.Int32: datatype.Int32, reflect.Int64: datatype.Int64,
	reflect.Uint8: datatype.Uint8, reflect.Uint16: datatype.Uint16,
	reflect.Uint32: datatype.Uint32, reflect.Uint64: datatype.Uint64,
	reflect.Float32: datatype.Float32, reflect.Float64: datatype.Float64,
	reflect.Complex64: datatype.Complex64, reflect.Complex128: datatype.Complex128,
}

func scalar(k reflect.Kind) bool { return reflect.Bool <= k && k <= reflect.Complex128 }

// view returns s as a buffer, and fails if its elements cannot be sent. Their type is identified
// by its layout, not its name, so that different programs in one job can agree on it.
func view[T any](s []T) (b datatype.Buffer, err error) {
	size := unsafe.Sizeof(s[0])
	b.Base, b.Size = unsafe.Pointer(unsafe.SliceData(s)), len(s)*int(size)
	switch any((*T)(nil)).(type) { // the commonest, for which reflection would be a tenth of a short message's time
	case *byte:
		b.Element = datatype.GoElement(datatype.Uint8, reflect.Uint8, 1)
		return b, nil
	case *float64:
		b.Element = datatype.GoElement(datatype.Float64, reflect.Float64, 8)
		return b, nil
	}
	t := reflect.TypeFor[T]()
	if k := t.Kind(); scalar(k) {
		b.Element = datatype.GoElement(basics[k], k, size)
		return b, nil
	}
	if b.Element, err = composite(t); err == nil && size == 0 && len(s) > 0 {
		err = errclass.Type.Errorf("%v has no size, so it cannot be counted; use an empty slice", t)
	}
	return b, err
}

// room returns a slice that is just long enough for a message, and its buffer. T has passed view.
func room[T any](size int, sent, element datatype.Element) ([]T, datatype.Buffer) {
	s := []T{}
	if sent.Matches(element) && element.Size > 0 {
		s = make([]T, element.Count(size))
	}
	b := datatype.Raw(datatype.BytesOf(s))
	b.Element = element
	return s, b
}

var composites sync.Map // memo of composite: reflect.Type to datatype.Element

func composite(t reflect.Type) (datatype.Element, error) {
	if known, ok := composites.Load(t); ok {
		return known.(datatype.Element), nil
	}
	h := fnv.New32a()
	if bad := describe(h, t); bad != nil {
		return datatype.Element{}, errclass.Type.Errorf(
			"%v cannot be sent as it is, since a %v holds a pointer; "+
				"SendValue, BcastValue and the like encode such values", t, bad)
	}
	e := datatype.Composite(h.Sum32(), uint32(t.Size()))
	if uintptr(e.Size) != t.Size() {
		return datatype.Element{}, errclass.Type.Errorf("one %v is 4 GiB or more", t)
	}
	if t.Kind() == reflect.Struct && t.NumField() == 2 && t.Field(1).Type.Kind() == reflect.Int {
		if k := t.Field(0).Type.Kind(); reflect.Int <= k && k <= reflect.Float64 { // it has the layout of a Loc
			e = datatype.GoElement(basics[k].Paired(datatype.WithInt), k, t.Size())
		}
	}
	composites.Store(t, e)
	return e, nil
}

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

// filled returns how many of t's bytes belong to a value, and not to padding.
func filled(t reflect.Type) (n uintptr) {
	switch t.Kind() {
	case reflect.Array:
		return uintptr(t.Len()) * filled(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if f := t.Field(i); f.Name != "_" {
				n += filled(f.Type)
			}
		}
		return n
	}
	return t.Size()
}
