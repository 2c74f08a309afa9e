package output

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Blocking is a standard stream that waits, even once another process that shares it
// has made it non-blocking, as ssh and Node.js do.
type Blocking struct{ File *os.File }

func (b Blocking) Write(p []byte) (written int, err error) {
	for {
		n, err := b.File.Write(p[written:])
		if written += n; !errors.Is(err, unix.EAGAIN) {
			return written, err
		}
		b.await(unix.POLLOUT)
	}
}

func (b Blocking) Read(p []byte) (int, error) {
	for {
		n, err := b.File.Read(p)
		if !errors.Is(err, unix.EAGAIN) {
			return n, err
		}
		b.await(unix.POLLIN)
	}
}

// widen gives a pipe more room, so that its reader and the launcher need not take turns. Any other file refuses, and
// so does a pipe once the user has too many; that is only slower.
func (b Blocking) widen() {
	const room = 1 << 20
	if has, err := unix.FcntlInt(b.File.Fd(), unix.F_GETPIPE_SZ, 0); err == nil && has < room {
		_, _ = unix.FcntlInt(b.File.Fd(), unix.F_SETPIPE_SZ, room)
	}
}

func (b Blocking) await(event int16) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(b.File.Fd()), Events: event}}, -1) // the next try tells how it went
}
