package mpi

import "github.com/muster-mpi/muster/internal/comm/reduce"

// Op is a way to combine elements. Pass a built-in one without calling it, as in
// Allreduce(c, dst, src, mpi.Sum), or make one with [NewOp].
type Op[T any] func() Reducer[T]

// Reducer is what an [Op] yields. Programs have no use for one.
type Reducer[T any] struct{ op reduce.Op }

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
// f may get any piece of the buffers, must leave src alone, and must keep neither.
func NewOp[T any](f func(dst, src []T), commutative bool) Op[T] {
	if f == nil {
		return nil
	}
	r := Reducer[T]{reduce.Op{Kernel: reduce.Func[T](f), Commutative: commutative, Name: reduce.NameUser}}
	if commutative {
		r.op.Name = reduce.NameUserCommutative
	}
	return func() Reducer[T] { return r }
}

func builtin[T any](k reduce.Kernel, name reduce.Name) Reducer[T] {
	return Reducer[T]{reduce.Op{Kernel: k, Commutative: true, Builtin: true, Name: name}}
}

// Sum adds.
func Sum[T Number]() Reducer[T] { return builtin[T](reduce.Sum[T]{}, reduce.NameSum) }

// Prod multiplies.
func Prod[T Number]() Reducer[T] { return builtin[T](reduce.Prod[T]{}, reduce.NameProd) }

// Min keeps the least value, or a NaN.
func Min[T Real]() Reducer[T] { return builtin[T](reduce.Min[T]{}, reduce.NameMin) }

// Max keeps the greatest value, or a NaN.
func Max[T Real]() Reducer[T] { return builtin[T](reduce.Max[T]{}, reduce.NameMax) }

// And is bitwise and.
func And[T Integer]() Reducer[T] { return builtin[T](reduce.And[T]{}, reduce.NameAnd) }

// Or is bitwise or.
func Or[T Integer]() Reducer[T] { return builtin[T](reduce.Or[T]{}, reduce.NameOr) }

// Xor is bitwise exclusive or.
func Xor[T Integer]() Reducer[T] { return builtin[T](reduce.Xor[T]{}, reduce.NameXor) }

// All is true where all ranks have true.
func All[T ~bool]() Reducer[T] { return builtin[T](reduce.All[T]{}, reduce.NameAll) }

// Any is true where any rank has true.
func Any[T ~bool]() Reducer[T] { return builtin[T](reduce.Any[T]{}, reduce.NameAny) }

// MinLoc keeps the least Value, and among equals the lowest Index.
func MinLoc[T Real]() Reducer[Loc[T]] { return builtin[Loc[T]](reduce.MinLoc[T]{}, reduce.NameMinLoc) }

// MaxLoc keeps the greatest Value, and among equals the lowest Index.
func MaxLoc[T Real]() Reducer[Loc[T]] { return builtin[Loc[T]](reduce.MaxLoc[T]{}, reduce.NameMaxLoc) }

// Replace keeps the new value. It is only for windows; collectives refuse it.
func Replace[T any]() Reducer[T] {
	return Reducer[T]{reduce.Op{Kernel: reduce.Replace{}, Builtin: true}}
}
