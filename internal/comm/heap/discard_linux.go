package heap

import "golang.org/x/sys/unix"

// discard gives whole pages back to the system. Where that fails they only stay in use.
func discard(pages []byte) { _ = unix.Madvise(pages, unix.MADV_REMOVE) }
