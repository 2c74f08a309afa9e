package shm

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// Memory makes regions that are memfds.
type Memory struct{}

type region struct {
	pages     []byte // nil once it is closed
	handle    transport.Handle
	published bool // this process holds handle.FD
}

// NewRegion implements transport.Memory.
func (Memory) NewRegion(size int) (transport.Region, error) { return newRegion(size, mapRange) }

// NewSparseRegion implements transport.Memory.
func (Memory) NewSparseRegion(size int) (transport.Region, error) { return newRegion(size, mapSparse) }

func newRegion(size int, mapFile func(fd, offset, size int) ([]byte, error)) (transport.Region, error) {
	h, err := newFile("muster-region")
	if err != nil {
		return nil, err
	}
	h.Size = int64(size)
	r := &region{handle: h, published: true}
	if r.pages, err = mapFile(int(h.FD), 0, size); err != nil {
		r.Withdraw()
		return nil, err
	}
	return r, nil
}

// OpenRegion implements transport.Memory.
func (Memory) OpenRegion(h transport.Handle) (transport.Region, error) {
	fd, err := openFile(h)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	pages, err := mapSparse(fd, 0, int(h.Size))
	if err != nil {
		return nil, err
	}
	return &region{pages: pages, handle: h}, nil
}

func (r *region) Bytes() []byte            { return r.pages[:r.handle.Size] }
func (r *region) Handle() transport.Handle { return r.handle }

func (r *region) Withdraw() {
	if r.published {
		unix.Close(int(r.handle.FD))
		r.published = false
	}
}

func (r *region) Close() error {
	r.Withdraw()
	pages := r.pages
	r.pages = nil
	return os.NewSyscallError("munmap", unix.Munmap(pages))
}
