//go:build !race

package datatype

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// beyondCaches is the length from which the built-in does better, with stores that pass the caches by.
const beyondCaches = 16 << 20

// copyLong uses REP MOVSB, which Go does only on Intel's processors. It writes whole cache lines without first fetching
// them from the core that has read them, which halves the time of a copy into shared memory.
func copyLong(dst, src []byte) int {
	n := min(len(dst), len(src))
	ahead := uintptr(unsafe.Pointer(unsafe.SliceData(dst))) - uintptr(unsafe.Pointer(&src[0]))
	// It only goes forwards, and Zen 3 and 4 crawl if dst is just ahead of src in its page.
	if !cpu.X86.HasERMS || n < longCopy || n >= beyondCaches || ahead < uintptr(n) || -ahead < uintptr(n) || (ahead-1)%4096 < 63 {
		return copy(dst, src)
	}
	for at := 0; at < n; at += stretch {
		repeatMove(&dst[at], &src[at], min(n-at, stretch))
	}
	return n
}

//go:noescape
func repeatMove(dst, src *byte, n int)
