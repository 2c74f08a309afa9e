package datatype

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"slices"
)

// This file has the ops on the scalars that Go lacks. They are exact, and some hundred times slower than the others.

// format is a binary floating-point format, little-endian in size bytes.
type format struct {
	size, exponentBits, precision int
	explicit                      bool // the leading bit of the significand is stored
}

var (
	binary16  = format{2, 5, 11, false}
	bfloat16  = format{2, 8, 8, false}
	extended  = format{16, 15, 64, true}
	binary128 = format{16, 15, 113, false}
)

// wide is a number of any format. NaN is nil, since big.Float has none.
type wide = *big.Float

func (f format) fractionBits() uint {
	if f.explicit {
		return uint(f.precision)
	}
	return uint(f.precision - 1)
}

// unitExponent is that of the least number above zero.
func (f format) unitExponent() int { return 3 - 1<<(f.exponentBits-1) - f.precision }

func littleEndian(b []byte) *big.Int {
	reversed := bytes.Clone(b)
	slices.Reverse(reversed)
	return new(big.Int).SetBytes(reversed)
}

func lowBits(x *big.Int, n uint) *big.Int {
	return new(big.Int).Mod(x, new(big.Int).Lsh(big.NewInt(1), n))
}

func (f format) decode(b []byte) wide {
	bits, top := littleEndian(b[:f.size]), 1<<f.exponentBits-1
	significand, head := lowBits(bits, uint(f.precision-1)), int(lowBits(new(big.Int).Rsh(bits, f.fractionBits()), 16).Int64())
	x, exponent := new(big.Float), head&top
	switch {
	case exponent == top && significand.Sign() != 0:
		return nil
	case exponent == top:
		x.SetInf(false)
	case exponent == 0:
		x.SetMantExp(x.SetInt(significand), f.unitExponent())
	default:
		x.SetMantExp(x.SetInt(significand.SetBit(significand, f.precision-1, 1)), f.unitExponent()+exponent-1)
	}
	if head>>f.exponentBits&1 != 0 {
		x.Neg(x)
	}
	return x
}

// encode rounds x to the nearest number, or of two to the even one.
func (f format) encode(b []byte, x wide) {
	significand, exponent, top := new(big.Int), 0, 1<<f.exponentBits-1
	switch {
	case x == nil:
		significand.SetBit(significand, f.precision-2, 1)
		exponent = top
	case x.IsInf():
		exponent = top
	case x.Sign() != 0:
		unit := max(x.MantExp(nil)-f.precision, f.unitExponent())
		scaled := new(big.Float).SetMantExp(new(big.Float).Abs(x), -unit)
		scaled.Int(significand)
		if c := scaled.Sub(scaled, new(big.Float).SetInt(significand)).Cmp(big.NewFloat(0.5)); c > 0 || c == 0 && significand.Bit(0) == 1 {
			significand.Add(significand, big.NewInt(1))
		}
		// The leading bit, and any carry into the next, count in the exponent.
		exponent = unit - f.unitExponent() + int(new(big.Int).Rsh(significand, uint(f.precision-1)).Int64())
		if significand = lowBits(significand, uint(f.precision-1)); exponent >= top {
			significand, exponent = new(big.Int), top
		}
	}
	if f.explicit && exponent > 0 {
		significand.SetBit(significand, f.precision-1, 1)
	}
	if x != nil && x.Signbit() {
		exponent |= top + 1
	}
	significand.Or(significand, new(big.Int).Lsh(big.NewInt(int64(exponent)), f.fractionBits())).FillBytes(b[:f.size])
	slices.Reverse(b[:f.size])
}

// working is enough bits that rounding to them first does not change how a sum or a product rounds to any format.
const working = 2*113 + 2

func addWide(x, y wide) wide {
	if x == nil || y == nil || x.IsInf() && y.IsInf() && x.Signbit() != y.Signbit() {
		return nil
	}
	return new(big.Float).SetPrec(working).Add(x, y)
}

func mulWide(x, y wide) wide {
	if x == nil || y == nil || x.IsInf() && y.Sign() == 0 || y.IsInf() && x.Sign() == 0 {
		return nil
	}
	return new(big.Float).SetPrec(working).Mul(x, y)
}

// beats reports whether y takes x's place in a minimum or a maximum. A NaN does, as for the other types.
func beats(y, x wide, least bool) bool {
	if x == nil || y == nil {
		return x != nil
	}
	return y.Cmp(x) != 0 && y.Cmp(x) < 0 == least
}

// elementwise returns a kernel that applies f to each element of some size.
func elementwise(size int, f func(dst, src []byte)) Kernel {
	return func(dst, src []byte) {
		for ; len(dst) >= size; dst, src = dst[size:], src[size:] {
			f(dst[:size], src[:size])
		}
	}
}

func wideKernels(table *[numBasics][numOps]Kernel) {
	bfloat16.realKernels(&table[BFloat16])
	binary16.kernels(table, Float16, Complex32)
	extended.kernels(table, Float80, Complex160)
	inHardware(&table[Float80])
	table[Complex160][Sum] = table[Float80][Sum]
	binary128.kernels(table, Float128, Complex256)
	bitwise[uint8](&table[Int128])
	for op, f := range map[Op]func(z, x, y *big.Int) *big.Int{Sum: (*big.Int).Add, Prod: (*big.Int).Mul} {
		table[Int128][op] = elementwise(16, func(d, s []byte) {
			lowBits(f(new(big.Int), littleEndian(d), littleEndian(s)), 128).FillBytes(d)
			slices.Reverse(d)
		})
	}
	signed := func(b []byte) wide {
		x := littleEndian(b)
		return new(big.Float).SetInt(x.Sub(x, new(big.Int).Lsh(big.NewInt(int64(b[15]>>7)), 128)))
	}
	extremes(&table[Int128], 16, signed)
}

func extremes(ops *[numOps]Kernel, size int, decode func([]byte) wide) {
	for op, least := range map[Op]bool{Min: true, Max: false} {
		ops[op] = elementwise(size, func(d, s []byte) {
			if beats(decode(s), decode(d), least) {
				copy(d, s)
			}
		})
	}
}

func (f format) realKernels(ops *[numOps]Kernel) {
	ops[Sum] = elementwise(f.size, func(d, s []byte) { f.encode(d, addWide(f.decode(d), f.decode(s))) })
	ops[Prod] = elementwise(f.size, func(d, s []byte) { f.encode(d, mulWide(f.decode(d), f.decode(s))) })
	extremes(ops, f.size, f.decode)
}

func (f format) kernels(table *[numBasics][numOps]Kernel, plain, pair Basic) {
	f.realKernels(&table[plain])
	table[pair][Sum] = table[plain][Sum]
	table[pair][Prod] = elementwise(2*f.size, func(d, s []byte) {
		a, b, x, y := f.decode(d), f.decode(d[f.size:]), f.decode(s), f.decode(s[f.size:])
		f.encode(d, addWide(mulWide(a, x), mulWide(mulWide(b, y), big.NewFloat(-1))))
		f.encode(d[f.size:], addWide(mulWide(a, y), mulWide(b, x)))
	})
	index := func(b []byte) int32 { return int32(binary.NativeEndian.Uint32(b[f.size:])) }
	for op, least := range map[Op]bool{MinLoc: true, MaxLoc: false} {
		table[plain.Paired(WithInt32)][op] = elementwise(f.size+4, func(d, s []byte) {
			if ours, theirs := f.decode(d), f.decode(s); beats(theirs, ours, least) || !beats(ours, theirs, least) && index(s) < index(d) {
				copy(d, s)
			}
		})
	}
}
