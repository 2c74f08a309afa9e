package comm

import (
	"time"

	"golang.org/x/sys/unix"
)

// SleepUnseen sleeps without a timer of Go's, which a survey would take for one that may wake the program.
func SleepUnseen(d time.Duration) {
	length := unix.NsecToTimespec(d.Nanoseconds())
	_ = unix.Nanosleep(&length, nil) // a signal only makes it shorter
}
