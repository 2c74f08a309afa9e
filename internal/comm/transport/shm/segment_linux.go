package shm

import (
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// A rank's first few peers get rings that are long enough to pipeline through. The
// rest get short ones, so that hearing from hundreds of peers stays affordable.
const longRings = 8

var (
	longRing  = geometry{cells: 256, bytes: 256 << 10}
	shortRing = geometry{cells: 32, bytes: 2 * transport.MinPayload}
)

// directory is the head of a segment.
type directory struct {
	armed   *atomic.Uint32  // 1 while the owner wants its bell rung
	claimed *atomic.Uint32  // slots given out
	writers []atomic.Uint32 // by slot: the writer's rank + 1, once its ring exists
}

func directorySize(ranks int) int { return wholePages(2*lineSize + 4*ranks) }

func newDirectory(mem []byte, ranks int) directory {
	word := func(at int) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&mem[at])) }
	return directory{armed: word(0), claimed: word(lineSize), writers: unsafe.Slice(word(2*lineSize), ranks)}
}

// locate returns where in a segment a slot's ring starts, and its geometry.
func locate(slot, ranks int) (offset int, g geometry) {
	long := min(slot, longRings)
	offset = directorySize(ranks) + long*wholePages(longRing.size()) + (slot-long)*wholePages(shortRing.size())
	if slot < longRings {
		return offset, longRing
	}
	return offset, shortRing
}

func wholePages(n int) int {
	page := os.Getpagesize()
	return (n + page - 1) / page * page
}

// mapRange maps part of a segment until Close.
func (t *Transport) mapRange(fd, offset, size int) ([]byte, error) {
	mem, err := mapRange(fd, offset, size)
	if err == nil {
		t.mapped = append(t.mapped, mem)
	}
	return mem, err
}

// mapRange allocates part of a file, if that is still to do, and maps it.
func mapRange(fd, offset, size int) ([]byte, error) {
	size = wholePages(size)
	err := unix.Fallocate(fd, 0, int64(offset), int64(size))
	for err == unix.EINTR {
		err = unix.Fallocate(fd, 0, int64(offset), int64(size))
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
	return fmt.Errorf("%w: %d bytes of shared memory are needed, and %s: %w", transport.ErrResource, offset+size, have, err)
}

// openIn opens what another process holds as descriptor fd.
func openIn(pid, fd int32) (int, error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
	// Holding a pipe for reading too means that writing to it cannot raise SIGPIPE.
	f, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		kind := transport.ErrPeerLost
		if err == unix.EMFILE || err == unix.ENFILE {
			kind = transport.ErrResource
		}
		return 0, fmt.Errorf("%w: open %s: %w", kind, path, err)
	}
	return f, nil
}

func openSegment(a Address) (int, error) {
	fd, err := openIn(a.PID, a.Segment)
	if err != nil {
		return 0, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Ino != a.Inode {
		unix.Close(fd)
		return 0, fmt.Errorf("%w: process %d has left the job", transport.ErrPeerLost, a.PID)
	}
	return fd, nil
}
