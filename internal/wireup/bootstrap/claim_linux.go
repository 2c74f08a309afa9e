package bootstrap

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// claim reports whether this is the first use of an identity on this host. It binds an abstract
// socket that is named after it, which the kernel frees when the process ends. Where it cannot
// make one there is no claim, and the rank may still run.
func claim(identity string) (release func(), first bool) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return func() {}, true
	}
	err = unix.Bind(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("@muster-rank/%x", sha256.Sum256([]byte(identity)))})
	if errors.Is(err, unix.EADDRINUSE) {
		unix.Close(fd)
		return nil, false
	}
	return func() { unix.Close(fd) }, true
}
