package shm

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/errclass"
)

// newFile makes an empty memfd. The handle has its inode, in case this process goes and its id becomes another's.
func newFile(name string) (transport.Handle, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return transport.Handle{}, errclass.NoMem.Errorf("memfd_create: %w", err)
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		unix.Close(fd)
		return transport.Handle{}, errclass.NoMem.Errorf("fstat: %w", err)
	}
	return transport.Handle{PID: int32(os.Getpid()), FD: int32(fd), ID: st.Ino}, nil
}

// openFile opens another process's memfd.
func openFile(h transport.Handle) (int, error) {
	fd, err := openIn(h.PID, h.FD)
	if err != nil {
		return 0, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Ino != h.ID {
		unix.Close(fd)
		return 0, errclass.ProcAborted.Errorf("process %d has left the job", h.PID)
	}
	return fd, nil
}

// openIn opens what another process holds as descriptor fd.
func openIn(pid, fd int32) (int, error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
	// Holding a pipe for reading too means that writing to it cannot raise SIGPIPE.
	f, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err == unix.EMFILE || err == unix.ENFILE {
		return 0, errclass.NoMem.Errorf("open %s: %w", path, err)
	} else if err != nil {
		return 0, errclass.ProcAborted.Errorf("open %s: %w", path, err)
	}
	return f, nil
}

func wholePages(n int) int {
	page := os.Getpagesize()
	return (n + page - 1) / page * page
}

// mapRange allocates part of a file, if that is still to do, and maps it in whole pages.
// Munmap wants that very slice back.
func mapRange(fd, offset, size int) ([]byte, error) {
	return mapAllocating(fd, offset, size, wholePages(max(size, 1)))
}

// mapSparse is mapRange that allocates only the last page, which gives the file its length.
func mapSparse(fd, offset, size int) ([]byte, error) {
	return mapAllocating(fd, offset, size, wholePages(1))
}

func mapAllocating(fd, offset, size, tail int) ([]byte, error) {
	size = wholePages(max(size, 1))
	err := unix.Fallocate(fd, 0, int64(offset+size-tail), int64(tail))
	for err == unix.EINTR {
		err = unix.Fallocate(fd, 0, int64(offset+size-tail), int64(tail))
	}
	if err != nil {
		return nil, shortage(offset, size, err)
	}
	mem, err := unix.Mmap(fd, int64(offset), size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, shortage(offset, size, err)
	}
	return mem, nil
}

func shortage(offset, size int, err error) error {
	have := fmt.Sprintf("only %d could be had", offset)
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && limit.Cur < uint64(offset+size) {
		have = fmt.Sprintf("ulimit -f allows %d", limit.Cur)
	}
	return errclass.NoMem.Errorf("%d bytes of shared memory are needed, and %s: %w", offset+size, have, err)
}
