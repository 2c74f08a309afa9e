//go:build !amd64 || race

package datatype

// vector leaves everything to the plain loops, which the race detector can see.
func vector(_ loop, dst, src []byte) (restDst, restSrc []byte) { return dst, src }
