package proc

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// WithBlocked runs start with just these signals blocked, which is what the processes that it starts inherit.
func WithBlocked(signals []syscall.Signal, start func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, before unix.Sigset_t
	for _, s := range signals {
		blocked.Val[0] |= 1 << (s - 1) // all are standard signals, which the first word holds
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &blocked, &before); err != nil {
		return err
	}
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }() // the same call has just worked
	return start()
}
