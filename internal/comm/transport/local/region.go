package local

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/errclass"
)

// region is memory on Go's heap.
type region struct {
	network *Network
	bytes   []byte
	id      uint64 // 0 unless this is its maker's
}

// NewRegion implements transport.Memory.
func (n *Network) NewRegion(size int) (transport.Region, error) {
	const line = 64
	mem := make([]byte, size+2*line)
	r := &region{n, mem[line-uintptr(unsafe.Pointer(&mem[0]))%line:][:size], n.lastRegion.Add(1)}
	n.regions.Store(r.id, r.bytes)
	return r, nil
}

// NewSparseRegion implements transport.Memory.
func (n *Network) NewSparseRegion(size int) (transport.Region, error) { return n.NewRegion(size) }

// OpenRegion implements transport.Memory.
func (n *Network) OpenRegion(h transport.Handle) (transport.Region, error) {
	mem, ok := n.regions.Load(h.ID)
	if !ok {
		return nil, errclass.ProcAborted.Errorf("the region is gone")
	}
	return &region{network: n, bytes: mem.([]byte)}, nil
}

func (r *region) Bytes() []byte { return r.bytes }
func (r *region) Withdraw()     { r.network.regions.Delete(r.id) }

func (r *region) Handle() transport.Handle {
	return transport.Handle{ID: r.id, Size: int64(len(r.bytes))}
}

func (r *region) Close() error {
	r.Withdraw()
	r.bytes = nil
	return nil
}
