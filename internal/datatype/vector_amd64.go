//go:build !race

package datatype

import "golang.org/x/sys/cpu"

// stretch bounds one call, since assembly cannot be preempted.
const stretch = 256 << 10

// vector combines the whole blocks if the processor can, and returns what is left.
func vector(l loop, dst, src []byte) (restDst, restSrc []byte) {
	src = src[:len(dst)]
	for l != noLoop && cpu.X86.HasAVX2 && len(dst) >= vectorBlock {
		n := min(len(dst)&^(vectorBlock-1), stretch)
		d, s := &dst[0], &src[0]
		switch l {
		case addFloat32:
			addFloat32AVX2(d, s, n)
		case addFloat64:
			addFloat64AVX2(d, s, n)
		case add8:
			add8AVX2(d, s, n)
		case add16:
			add16AVX2(d, s, n)
		case add32:
			add32AVX2(d, s, n)
		case add64:
			add64AVX2(d, s, n)
		case mulFloat32:
			mulFloat32AVX2(d, s, n)
		case mulFloat64:
			mulFloat64AVX2(d, s, n)
		case andBits:
			andBitsAVX2(d, s, n)
		case orBits:
			orBitsAVX2(d, s, n)
		case xorBits:
			xorBitsAVX2(d, s, n)
		}
		dst, src = dst[n:], src[n:]
	}
	return dst, src
}

// Each of these takes n bytes, a positive multiple of vectorBlock.

//go:noescape
func addFloat32AVX2(dst, src *byte, n int)

//go:noescape
func addFloat64AVX2(dst, src *byte, n int)

//go:noescape
func add8AVX2(dst, src *byte, n int)

//go:noescape
func add16AVX2(dst, src *byte, n int)

//go:noescape
func add32AVX2(dst, src *byte, n int)

//go:noescape
func add64AVX2(dst, src *byte, n int)

//go:noescape
func mulFloat32AVX2(dst, src *byte, n int)

//go:noescape
func mulFloat64AVX2(dst, src *byte, n int)

//go:noescape
func andBitsAVX2(dst, src *byte, n int)

//go:noescape
func orBitsAVX2(dst, src *byte, n int)

//go:noescape
func xorBitsAVX2(dst, src *byte, n int)
