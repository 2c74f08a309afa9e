package mpi

import "github.com/muster-mpi/muster/internal/datatype"

// Op is a way to combine elements. Pass a built-in one without calling it, as in
// Allreduce(c, dst, src, mpi.Sum), or make one with [NewOp].
type Op[T any] func() Reducer[T]

// Reducer is what an [Op] yields. Programs have no use for one.
type Reducer[T any] struct {
	op     datatype.Op
	kernel *datatype.Kernel // only from NewOp
}

// reduction returns nothing for a nil Op.
func (op Op[T]) reduction() (r datatype.Reduction) {
	if op == nil {
		return r
	}
	reducer := op()
	if r.Op = reducer.op; reducer.kernel != nil {
		r.Kernel = *reducer.kernel
	}
	return r
}

// Integer is any integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is any integer or floating-point type.
type Real interface{ Integer | ~float32 | ~float64 }

// Number is any integer, floating-point or complex type.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Loc is a value and where it was found, for [MinLoc] and [MaxLoc].
type Loc[T Real] struct {
	Value T
	Index int
}

// NewOp returns an Op that calls f, which must be associative and set
// dst[i] = dst[i] op src[i]. Unless commutative, dst is the lower ranks' part.
// f may get any piece of the buffers, must leave src alone, and must keep neither. For a
// nonblocking collective it runs on any goroutine that is in a call of this package, or on one of its own.
// If it panics, the collective stays half done, so all the rank's later calls fail even if it recovers.
// Ranks cannot compare their functions: only that all commute, or none, is checked.
func NewOp[T any](f func(dst, src []T), commutative bool) Op[T] {
	if f == nil {
		return nil
	}
	kernel := datatype.Kernel(func(dst, src []byte) {
		if len(dst) > 0 {
			f(datatype.SliceOf[T](dst), datatype.SliceOf[T](src[:len(dst)]))
		}
	})
	r := Reducer[T]{datatype.User, &kernel}
	if commutative {
		r.op = datatype.UserCommutative
	}
	return func() Reducer[T] { return r }
}

// Sum adds.
func Sum[T Number]() Reducer[T] { return Reducer[T]{op: datatype.Sum} }

// Prod multiplies.
func Prod[T Number]() Reducer[T] { return Reducer[T]{op: datatype.Prod} }

// Min keeps the least value, or a NaN.
func Min[T Real]() Reducer[T] { return Reducer[T]{op: datatype.Min} }

// Max keeps the greatest value, or a NaN.
func Max[T Real]() Reducer[T] { return Reducer[T]{op: datatype.Max} }

// And is bitwise and.
func And[T Integer]() Reducer[T] { return Reducer[T]{op: datatype.BitAnd} }

// Or is bitwise or.
func Or[T Integer]() Reducer[T] { return Reducer[T]{op: datatype.BitOr} }

// Xor is bitwise exclusive or.
func Xor[T Integer]() Reducer[T] { return Reducer[T]{op: datatype.BitXor} }

// All is true where all ranks have true.
func All[T ~bool]() Reducer[T] { return Reducer[T]{op: datatype.LogicalAnd} }

// Any is true where any rank has true.
func Any[T ~bool]() Reducer[T] { return Reducer[T]{op: datatype.LogicalOr} }

// MinLoc keeps the least Value, or a NaN, and among equals the lowest Index.
func MinLoc[T Real]() Reducer[Loc[T]] { return Reducer[Loc[T]]{op: datatype.MinLoc} }

// MaxLoc keeps the greatest Value, or a NaN, and among equals the lowest Index.
func MaxLoc[T Real]() Reducer[Loc[T]] { return Reducer[Loc[T]]{op: datatype.MaxLoc} }

// Replace keeps the new value. It is only for windows; collectives refuse it.
func Replace[T any]() Reducer[T] { return Reducer[T]{op: datatype.Replace} }

// NoOp leaves an element as it is. With it, [Win.FetchOp] and [Win.GetAccumulate] read atomically.
func NoOp[T any]() Reducer[T] { return Reducer[T]{op: datatype.NoOp} }
