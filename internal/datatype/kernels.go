package datatype

import (
	"runtime"
	"unsafe"
)

// kernels is the one table of ops: for each basic type, those that the standard defines on it.
var kernels = func() (table [numBasics][numOps]Kernel) {
	for b := range table {
		table[b][Replace] = func(dst, src []byte) { copy(dst, src) }
		table[b][NoOp] = func(_, _ []byte) {}
	}
	bitwise[uint8](&table[Byte])
	logical[uint8](&table[Bool])
	integers[int8](&table, Int8, add8)
	integers[int16](&table, Int16, add16)
	integers[int32](&table, Int32, add32)
	integers[int64](&table, Int64, add64)
	integers[uint8](&table, Uint8, add8)
	integers[uint16](&table, Uint16, add16)
	integers[uint32](&table, Uint32, add32)
	integers[uint64](&table, Uint64, add64)
	byteExtremes[int8](&table[Int8]) // before Char gets its copy
	byteExtremes[uint8](&table[Uint8])
	reals[float32](&table, Float32, addFloat32, mulFloat32)
	reals[float64](&table, Float64, addFloat64, mulFloat64)
	arithmetic[complex64](&table[Complex64], addFloat32, noLoop)
	arithmetic[complex128](&table[Complex128], addFloat64, noLoop)
	if table[Char] = table[Uint8]; runtime.GOARCH == "amd64" {
		table[Char] = table[Int8]
	}
	wideKernels(&table)
	return table
}()

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	ordered interface {
		integer | int | float32 | float64
	}
	number interface {
		ordered | complex64 | complex128
	}
)

func integers[T integer](table *[numBasics][numOps]Kernel, b Basic, add loop) {
	reals[T](table, b, add, noLoop)
	bitwise[T](&table[b])
	logical[T](&table[b])
}

// operands runs a vector loop if there is one, and returns the elements that are left.
func operands[T number](l loop, dst, src []byte) (d, s []T) {
	if len(dst) >= vectorBlock {
		dst, src = vector(l, dst, src)
	}
	d = SliceOf[T](dst)
	return d, SliceOf[T](src)[:len(d)]
}

func arithmetic[T number](ops *[numOps]Kernel, add, mul loop) {
	ops[Sum] = func(dst, src []byte) {
		d, s := operands[T](add, dst, src)
		for i := range d {
			d[i] += s[i]
		}
	}
	ops[Prod] = func(dst, src []byte) {
		d, s := operands[T](mul, dst, src)
		for i := range d {
			d[i] *= s[i]
		}
	}
}

func reals[T ordered](table *[numBasics][numOps]Kernel, b Basic, add, mul loop) {
	arithmetic[T](&table[b], add, mul)
	table[b][Min] = func(dst, src []byte) {
		d, s := operands[T](noLoop, dst, src)
		for i := range d {
			d[i] = min(d[i], s[i])
		}
	}
	table[b][Max] = func(dst, src []byte) {
		d, s := operands[T](noLoop, dst, src)
		for i := range d {
			d[i] = max(d[i], s[i])
		}
	}
	var pair struct {
		value T
		index int
	}
	size := unsafe.Sizeof(pair.value)
	located[T, int](&table[b.Paired(WithInt)], unsafe.Offsetof(pair.index))
	located[T, int32](&table[b.Paired(WithInt32)], size)
	located[T, T](&table[b.Paired(WithSame)], size)
}

// byteExtremes compares in a wider type, since on bytes the compiler branches, and takes ten times as long.
func byteExtremes[T int8 | uint8](ops *[numOps]Kernel) {
	ops[Min] = func(dst, src []byte) {
		for i, s := range src[:len(dst)] {
			dst[i] = byte(min(int32(T(dst[i])), int32(T(s))))
		}
	}
	ops[Max] = func(dst, src []byte) {
		for i, s := range src[:len(dst)] {
			dst[i] = byte(max(int32(T(dst[i])), int32(T(s))))
		}
	}
}

func bitwise[T integer](ops *[numOps]Kernel) {
	ops[BitAnd] = func(dst, src []byte) {
		d, s := operands[T](andBits, dst, src)
		for i := range d {
			d[i] &= s[i]
		}
	}
	ops[BitOr] = func(dst, src []byte) {
		d, s := operands[T](orBits, dst, src)
		for i := range d {
			d[i] |= s[i]
		}
	}
	ops[BitXor] = func(dst, src []byte) {
		d, s := operands[T](xorBits, dst, src)
		for i := range d {
			d[i] ^= s[i]
		}
	}
}

func logical[T integer](ops *[numOps]Kernel) {
	// A truth table has the result for operands a and b at 2a+b.
	for op, truth := range map[Op][4]T{LogicalAnd: {0, 0, 0, 1}, LogicalOr: {0, 1, 1, 1}, LogicalXor: {0, 1, 1, 0}} {
		ops[op] = func(dst, src []byte) {
			d, s := operands[T](noLoop, dst, src)
			for i := range d {
				d[i] = truth[2*min(uint64(d[i]), 1)+min(uint64(s[i]), 1)]
			}
		}
	}
}

// located fills in MinLoc and MaxLoc for pairs whose index is at an offset. Of equal values the
// lower index wins. So does a NaN, as in Min and Max, or the order of the operands would matter.
func located[V, I ordered](ops *[numOps]Kernel, indexAt uintptr) {
	size := int(indexAt + unsafe.Sizeof(I(0)))
	for op, least := range map[Op]bool{MinLoc: true, MaxLoc: false} {
		ops[op] = func(dst, src []byte) {
			for ; len(dst) >= size; dst, src = dst[size:], src[size:] {
				d, s := unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[:size][0])
				ours, theirs := *(*V)(d), *(*V)(s)
				wins := *(*I)(unsafe.Add(s, indexAt)) < *(*I)(unsafe.Add(d, indexAt))
				if ours < theirs || theirs < ours {
					wins = theirs < ours == least
				} else if isNaN(ours) != isNaN(theirs) {
					wins = isNaN(theirs)
				}
				if wins {
					*(*V)(d), *(*I)(unsafe.Add(d, indexAt)) = theirs, *(*I)(unsafe.Add(s, indexAt))
				}
			}
		}
	}
}

func isNaN[T ordered](x T) bool { return x != x }
