// Package reduce holds the kernels that combine two buffers element by element.
//
// A kernel is a type without fields, not a function, because making a value of a
// generic function can allocate.
package reduce

import (
	"reflect"
	"unsafe"
)

// Kernel computes dst[i] = dst[i] op src[i] on buffers of equal length, aligned for its elements.
type Kernel interface{ Combine(dst, src []byte) }

// Op is a reduction.
type Op struct {
	Kernel
	Commutative bool
	Builtin     bool // not a user's function
	Name        Name
}

// Name tells the reductions of collectives apart, so that ranks can compare theirs.
type Name uint8

// The names. An Op without one is only for windows.
const (
	NameUser Name = iota + 1
	NameUserCommutative
	NameSum
	NameProd
	NameMin
	NameMax
	NameAnd
	NameOr
	NameXor
	NameAll
	NameAny
	NameMinLoc
	NameMaxLoc
)

// Replace keeps the second operand.
type Replace struct{}

// Combine implements Kernel.
func (Replace) Combine(dst, src []byte) { copy(dst, src) }

// Integer is any integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is any number type that has an order.
type Real interface{ Integer | ~float32 | ~float64 }

// Number is any number type.
type Number interface {
	Real | ~complex64 | ~complex128
}

// located has the layout of mpi.Loc.
type located[T Real] struct {
	value T
	index int
}

func elements[T any](dst, src []byte) (d, s []T) {
	var zero T
	n := len(dst) / int(unsafe.Sizeof(zero))
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(dst))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(src[:len(dst)]))), n)
}

// Func is a kernel made of a user's function.
type Func[T any] func(dst, src []T)

// Combine calls f, if there are any elements.
func (f Func[T]) Combine(dst, src []byte) {
	if len(dst) > 0 {
		f(elements[T](dst, src))
	}
}

// Sum adds.
type Sum[T Number] struct{}

// Combine implements Kernel.
func (Sum[T]) Combine(dst, src []byte) {
	if len(dst) >= block {
		dst, src = vector(sumOf(reflect.TypeFor[T]()), dst, src)
	}
	d, s := elements[T](dst, src)
	for i, x := range s {
		d[i] += x
	}
}

// Prod multiplies.
type Prod[T Number] struct{}

// Combine implements Kernel.
func (Prod[T]) Combine(dst, src []byte) {
	if len(dst) >= block {
		dst, src = vector(prodOf(reflect.TypeFor[T]()), dst, src)
	}
	d, s := elements[T](dst, src)
	for i, x := range s {
		d[i] *= x
	}
}

// Min keeps the lesser.
type Min[T Real] struct{}

// Combine implements Kernel.
func (Min[T]) Combine(dst, src []byte) {
	d, s := elements[T](dst, src)
	for i, x := range s {
		d[i] = min(d[i], x)
	}
}

// Max keeps the greater.
type Max[T Real] struct{}

// Combine implements Kernel.
func (Max[T]) Combine(dst, src []byte) {
	d, s := elements[T](dst, src)
	for i, x := range s {
		d[i] = max(d[i], x)
	}
}

// And keeps the bits set in both.
type And[T Integer] struct{}

// Combine implements Kernel.
func (And[T]) Combine(dst, src []byte) {
	if len(dst) >= block {
		dst, src = vector(andBits, dst, src)
	}
	d, s := elements[T](dst, src)
	for i, x := range s {
		d[i] &= x
	}
}

// Or keeps the bits set in either.
type Or[T Integer] struct{}

// Combine implements Kernel.
func (Or[T]) Combine(dst, src []byte) {
	if len(dst) >= block {
		dst, src = vector(orBits, dst, src)
	}
	d, s := elements[T](dst, src)
	for i, x := range s {
		d[i] |= x
	}
}

// Xor keeps the bits that differ.
type Xor[T Integer] struct{}

// Combine implements Kernel.
func (Xor[T]) Combine(dst, src []byte) {
	if len(dst) >= block {
		dst, src = vector(xorBits, dst, src)
	}
	d, s := elements[T](dst, src)
	for i, x := range s {
		d[i] ^= x
	}
}

// All is logical and.
type All[T ~bool] struct{}

// Combine implements Kernel.
func (All[T]) Combine(dst, src []byte) {
	d, s := elements[T](dst, src)
	for i, x := range s {
		d[i] = d[i] && x
	}
}

// Any is logical or.
type Any[T ~bool] struct{}

// Combine implements Kernel.
func (Any[T]) Combine(dst, src []byte) {
	d, s := elements[T](dst, src)
	for i, x := range s {
		d[i] = d[i] || x
	}
}

// MinLoc keeps the lesser value, and of equals the lower index.
type MinLoc[T Real] struct{}

// Combine implements Kernel.
func (MinLoc[T]) Combine(dst, src []byte) {
	d, s := elements[located[T]](dst, src)
	for i, x := range s {
		if x.value < d[i].value || x.value == d[i].value && x.index < d[i].index {
			d[i] = x
		}
	}
}

// MaxLoc keeps the greater value, and of equals the lower index.
type MaxLoc[T Real] struct{}

// Combine implements Kernel.
func (MaxLoc[T]) Combine(dst, src []byte) {
	d, s := elements[located[T]](dst, src)
	for i, x := range s {
		if x.value > d[i].value || x.value == d[i].value && x.index < d[i].index {
			d[i] = x
		}
	}
}
