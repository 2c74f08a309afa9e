package shm

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// NewRegion makes zeroed shared memory. Others can open it by its address until release is called.
func NewRegion(size int) (mem []byte, a Address, release func(), err error) {
	fd, err := unix.MemfdCreate("muster-region", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, a, nil, fmt.Errorf("%w: memfd_create: %w", transport.ErrResource, err)
	}
	var st unix.Stat_t
	if err = unix.Fstat(fd, &st); err == nil {
		mem, err = mapRange(fd, 0, max(size, 1))
	}
	if err != nil {
		unix.Close(fd)
		return nil, a, nil, err
	}
	return mem[:size], Address{PID: int32(os.Getpid()), Segment: int32(fd), Inode: st.Ino}, func() {
		_ = unix.Munmap(mem) // fails only for what is not mapped
		unix.Close(fd)
	}, nil
}

// OpenRegion maps the region of another process.
func OpenRegion(a Address, size int) (mem []byte, release func(), err error) {
	fd, err := openSegment(a)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(fd)
	if mem, err = mapRange(fd, 0, max(size, 1)); err != nil {
		return nil, nil, err
	}
	return mem[:size], func() { _ = unix.Munmap(mem) }, nil
}
