package tally

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate gives a file its blocks. With holes in it, a disk that fills up would kill the rank with SIGBUS.
func allocate(f *os.File, size int64) error {
	err := unix.Fallocate(int(f.Fd()), 0, 0, size)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINTR) {
		_, err = f.WriteAt(make([]byte, size), 0)
	}
	return err
}
