//go:build amd64 || arm64

package tally

func readCounter() uint64

// returnAddress follows the frame pointers, which takes a few nanoseconds where runtime.Callers takes hundreds. At
// depth 0 it gives the address that its caller will return to, and beyond the goroutine's first frame 0.
func returnAddress(depth int) uintptr
