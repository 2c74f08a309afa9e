package pmi

import (
	"time"

	"golang.org/x/sys/unix"
)

// drainTime bounds how long a slow reader can hold up an abort.
const drainTime = 250 * time.Millisecond

// drainErrors waits for the launcher to read the pipe of standard error. Hydra drops what is there when a rank aborts,
// and that is the reason.
func drainErrors() {
	var file unix.Stat_t
	if unix.Fstat(unix.Stderr, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFIFO {
		return
	}
	for start := time.Now(); time.Since(start) < drainTime; time.Sleep(time.Millisecond) {
		if unread, err := unix.IoctlGetUint32(unix.Stderr, unix.TIOCINQ); err != nil || unread == 0 {
			return
		}
	}
}
