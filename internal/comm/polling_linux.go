package comm

import (
	"time"

	"golang.org/x/sys/unix"
)

// sleepUnseen sleeps without a timer of Go's, which a survey would take for one that may wake the program.
func sleepUnseen(d time.Duration) {
	length := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&length, nil) // a signal only makes it shorter
}
