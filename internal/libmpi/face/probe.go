package face

import (
	"os"

	"golang.org/x/sys/unix"
)

// maxProbes bounds the pages of a buffer that are tried. A longer one is tried at even distances, and at its end.
const maxProbes = 128

// probe returns how many of n bytes at an address can be read, or written. It asks the kernel, since the handler for
// a fault is the program's.
func probe(at uintptr, n int, write bool) int {
	page := uintptr(os.Getpagesize())
	end := at + uintptr(n)
	if end < at {
		return 0
	}
	step := (uintptr(n)/maxProbes/page + 1) * page
	for good, next := at, at; ; good, next = next, min(next&^(page-1)+step, end-1) {
		// To try a write gives the page memory, so that is done only at the two ends.
		if !touch(next, write && (next == at || next == end-1)) {
			for next-good > page { // the first page that fails lies between the two
				if middle := good + (next-good)/2; touch(middle, false) {
					good = middle
				} else {
					next = middle
				}
			}
			return int(max(next&^(page-1), at) - at)
		} else if next == end-1 || next == at && at/page == (end-1)/page {
			return n
		}
	}
}

// touch has a futex call read the word at an address, or atomically OR it with 0. Neither changes it.
func touch(at uintptr, write bool) bool {
	const compareAndRequeue, wakeOp, private, orZero = 4, 5, 128, 2 << 28
	op, operand := uintptr(compareAndRequeue), uintptr(0)
	if write {
		op, operand = wakeOp, orZero
	}
	word := at &^ 3
	_, _, errno := unix.RawSyscall6(unix.SYS_FUTEX, word, op|private, 0, 0, word, operand)
	return errno != unix.EFAULT
}
