package datatype

// longCopy is the length from which the processor's own copy is the quicker one.
const longCopy = 3 << 10

// Copy is the built-in, for a program's data.
func Copy(dst, src []byte) int {
	if len(src) < longCopy {
		return copy(dst, src)
	}
	return copyLong(dst, src)
}
