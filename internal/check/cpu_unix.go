//go:build unix

package check

import (
	"time"

	"golang.org/x/sys/unix"
)

// processCPU returns the time that this process has run.
func processCPU() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it cannot fail for these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
