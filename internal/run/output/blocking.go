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

func (b Blocking) await(event int16) {
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(b.File.Fd()), Events: event}}, -1) // the next try tells how it went
}
