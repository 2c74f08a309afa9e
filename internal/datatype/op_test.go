package datatype

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/muster-mpi/muster/internal/errclass"
)

// compare checks k against f at many lengths and alignments. The values around dst guard against overruns.
func compare[T comparable](t *testing.T, k Kernel, f func(a, b T) T, random func() T) {
	lengths := []int{300_001}
	for n := range 300 {
		lengths = append(lengths, n)
	}
	for _, n := range lengths {
		const guard = 2 * vectorBlock
		dst, src, want := make([]T, n+2*guard), make([]T, n+2*guard), make([]T, n+2*guard)
		at, from := guard-n%5, n%7
		for i := range dst {
			dst[i], src[i] = random(), random()
		}
		copy(want, dst)
		for i := range n {
			want[at+i] = f(dst[at+i], src[from+i])
		}
		k(BytesOf(dst[at:][:n]), BytesOf(src[from:][:n]))
		for i, got := range dst {
			if w := want[i]; got != w && (got == dst[i] || w == want[i]) { // two NaNs agree
				t.Fatalf("%d elements of %T: element %d is %v, want %v", n, got, i-at, got, w)
			}
		}
	}
}

func testNumbers[T number](t *testing.T, b Basic, random func() T) {
	compare(t, Sum.Kernel(b), func(a, b T) T { return a + b }, random)
	compare(t, Prod.Kernel(b), func(a, b T) T { return a * b }, random)
}

func testReals[T ordered](t *testing.T, b Basic, random func() T) {
	testNumbers(t, b, random)
	compare(t, Min.Kernel(b), func(a, b T) T { return min(a, b) }, random)
	compare(t, Max.Kernel(b), func(a, b T) T { return max(a, b) }, random)
}

func testIntegers[T integer](t *testing.T, b Basic, r *rand.Rand) {
	random := func() T { return T(r.Uint64() * r.Uint64N(3)) }
	truth := map[bool]T{true: 1}
	testReals(t, b, random)
	compare(t, BitAnd.Kernel(b), func(a, b T) T { return a & b }, random)
	compare(t, BitOr.Kernel(b), func(a, b T) T { return a | b }, random)
	compare(t, BitXor.Kernel(b), func(a, b T) T { return a ^ b }, random)
	compare(t, LogicalAnd.Kernel(b), func(a, b T) T { return truth[a != 0 && b != 0] }, random)
	compare(t, LogicalOr.Kernel(b), func(a, b T) T { return truth[a != 0 || b != 0] }, random)
	compare(t, LogicalXor.Kernel(b), func(a, b T) T { return truth[a != 0 != (b != 0)] }, random)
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
	testReals(t, Float64, float)
	testReals(t, Float32, func() float32 { return float32(float()) })
	testNumbers(t, Complex64, func() complex64 { return complex(float32(r.IntN(99)), float32(r.IntN(99))) })
	testNumbers(t, Complex128, func() complex128 { return complex(float64(r.IntN(99)), float64(r.IntN(99))) })
	testIntegers[int8](t, Int8, r)
	testIntegers[uint16](t, Uint16, r)
	testIntegers[int32](t, Int32, r)
	testIntegers[int64](t, Int64, r)
}

func TestPairsOfC(t *testing.T) {
	type doubleInt struct {
		value float64
		index int32
	}
	typ := ValueIndex(Scalar(Float64), WithInt32)
	if _, extent := typ.Extent(); typ.Size() != 12 || extent != int(unsafe.Sizeof(doubleInt{})) {
		t.Fatalf("MPI_DOUBLE_INT has size %d and extent %d", typ.Size(), extent)
	}
	pack := func(s ...doubleInt) []byte {
		b, flat := must(Items(unsafe.Pointer(&s[0]), len(s), typ)), make([]byte, 12*len(s))
		b.Pack(flat, 0)
		return flat
	}
	nan := math.NaN()
	a, b := pack(doubleInt{1, 5}, doubleInt{2, 5}, doubleInt{nan, 5}), pack(doubleInt{2, 3}, doubleInt{2, 3}, doubleInt{0, 3})
	for op, want := range map[Op][]byte{
		MinLoc: pack(doubleInt{1, 5}, doubleInt{2, 3}, doubleInt{nan, 5}),
		MaxLoc: pack(doubleInt{2, 3}, doubleInt{2, 3}, doubleInt{nan, 5}),
	} {
		for _, order := range [][2][]byte{{a, b}, {b, a}} {
			got := bytes.Clone(order[0])
			if op.Kernel(typ.Element().Basic())(got, order[1]); !bytes.Equal(got, want) {
				t.Errorf("%v gave %v, want %v", op, got, want)
			}
		}
	}
}

func TestUndefinedOpsAreRefused(t *testing.T) {
	for op, b := range map[Op]Basic{Sum: Byte, Min: Complex64, BitAnd: Float32, MinLoc: Int32, Replace: Int32, Max: Mixed} {
		r := Reduction{Op: op}
		if err := r.Resolve(Scalar(b).Element()); errclass.Of(err) != errclass.Op {
			t.Errorf("%v on %v gave %v", op, b, err)
		}
	}
}

// itemsAt goes from a number to memory, as C does.
//
//go:nocheckptr
func itemsAt(address uintptr, count int) [][2]int64 {
	return unsafe.Slice((*[2]int64)(unsafe.Add(nil, address)), count)
}

// The standard's function leaves its result in the higher ranks' operand, and sees items with their gaps.
func TestForeignOp(t *testing.T) {
	second := must(Resized(must(Hindexed([]int{1}, []int{8}, Scalar(Int64))), 0, 16))
	r := Foreign(func(in, inout uintptr, count int) {
		low, high := itemsAt(in, count), itemsAt(inout, count)
		for i := range count {
			high[i][1] = 10*low[i][1] + high[i][1]
		}
	}, false, second)
	dst, src := []int64{1, 2}, []int64{3, 4}
	if r.Kernel(BytesOf(dst), BytesOf(src)); !slices.Equal(dst, []int64{13, 24}) || !slices.Equal(src, []int64{3, 4}) {
		t.Errorf("got %v, and src became %v", dst, src)
	}
}

func TestLongDoublesAreTheSameInHardwareAndSoftware(t *testing.T) {
	var software [numOps]Kernel
	extended.realKernels(&software)
	random := rand.New(rand.NewPCG(3, 4))
	numbers := func() []byte {
		b := make([]byte, 3000*extended.size)
		for at := 0; at < len(b); at += extended.size {
			x := new(big.Float).SetInt64(int64(random.Uint64() >> random.IntN(64)))
			extended.encode(b[at:], x.SetMantExp(x, []int{0, 0, 0, -16440, -8220, 8160, 16320}[random.IntN(7)]-random.IntN(70)))
			b[at+12] = 0xff // in the padding
		}
		return b
	}
	for _, op := range []Op{Sum, Prod} {
		got, src := numbers(), numbers()
		want := bytes.Clone(got)
		op.Kernel(Float80)(got, src)
		if software[op](want, src); !bytes.Equal(got, want) {
			t.Errorf("the results of %v differ", op)
		}
	}
}

// The formats that Go lacks share their code, so one that it has can judge that.
func TestWideArithmeticRoundsAsHardwareDoes(t *testing.T) {
	single := format{size: 4, exponentBits: 8, precision: 24}
	var table [numBasics][numOps]Kernel
	single.kernels(&table, Float32, Complex64)
	rapid.Check(t, func(t *rapid.T) {
		operand := rapid.OneOf(rapid.Float32(), rapid.Map(rapid.Uint32(), math.Float32frombits), rapid.Just(float32(math.Inf(1))))
		x, y := operand.Draw(t, "x"), operand.Draw(t, "y")
		for op, want := range map[Op]float32{Sum: x + y, Prod: x * y} {
			got := []float32{x}
			table[Float32][op](BytesOf(got), BytesOf([]float32{y}))
			if math.Float32bits(got[0]) != math.Float32bits(want) && !(isNaN(want) && isNaN(got[0])) {
				t.Fatalf("%v of %x and %x is %x, not %x", op, x, y, got[0], want)
			}
		}
	})
}
