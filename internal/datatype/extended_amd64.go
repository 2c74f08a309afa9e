//go:build !race

package datatype

// inHardware puts the x87 unit's sums and products of C's long double in place of the slow ones.
func inHardware(ops *[numOps]Kernel) {
	by := func(loop func(dst, src *byte, n int)) Kernel {
		return func(dst, src []byte) {
			for at, end := 0, len(src[:len(dst)])&^15; at < end; at += stretch {
				loop(&dst[at], &src[at], min(end-at, stretch))
			}
		}
	}
	ops[Sum], ops[Prod] = by(addExtended), by(mulExtended)
}

// These take n bytes, a positive multiple of 16.

//go:noescape
func addExtended(dst, src *byte, n int)

//go:noescape
func mulExtended(dst, src *byte, n int)
