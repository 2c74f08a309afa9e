package reduce

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"
)

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// compare checks k against f at many lengths and alignments. The values around dst guard against overruns.
func compare[T comparable](t *testing.T, k Kernel, f func(a, b T) T, random func() T) {
	lengths := []int{300_001}
	for n := range 300 {
		lengths = append(lengths, n)
	}
	for _, n := range lengths {
		const guard = 2 * block
		dst, src, want := make([]T, n+2*guard), make([]T, n+2*guard), make([]T, n+2*guard)
		at, from := guard-n%5, n%7
		for i := range dst {
			dst[i], src[i] = random(), random()
		}
		copy(want, dst)
		for i := range n {
			want[at+i] = f(dst[at+i], src[from+i])
		}
		k.Combine(bytesOf(dst[at:][:n]), bytesOf(src[from:][:n]))
		for i, got := range dst {
			if w := want[i]; got != w && (got == dst[i] || w == want[i]) { // two NaNs agree
				t.Fatalf("%T of %d elements: element %d is %v, want %v", k, n, i-at, got, w)
			}
		}
	}
}

func numbers[T Number](t *testing.T, random func() T) {
	compare(t, Sum[T]{}, func(a, b T) T { return a + b }, random)
	compare(t, Prod[T]{}, func(a, b T) T { return a * b }, random)
}

func integers[T Integer](t *testing.T, r *rand.Rand) {
	random := func() T { return T(r.Uint64()) }
	numbers(t, random)
	compare(t, And[T]{}, func(a, b T) T { return a & b }, random)
	compare(t, Or[T]{}, func(a, b T) T { return a | b }, random)
	compare(t, Xor[T]{}, func(a, b T) T { return a ^ b }, random)
}

func TestKernelsMatchPlainLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	odd := []float64{0, math.Inf(1), math.Inf(-1), math.NaN(), math.MaxFloat64, math.SmallestNonzeroFloat64}
	float := func() float64 {
		if r.IntN(20) == 0 {
			return odd[r.IntN(len(odd))]
		}
		return r.NormFloat64()
	}
	type celsius float32
	numbers(t, float)
	numbers(t, func() celsius { return celsius(float()) })
	numbers(t, func() complex64 { return complex(float32(r.IntN(99)), float32(r.IntN(99))) })
	numbers(t, func() complex128 { return complex(float64(r.IntN(99)), float64(r.IntN(99))) })
	integers[int8](t, r)
	integers[uint16](t, r)
	integers[int32](t, r)
	integers[int](t, r)
}
