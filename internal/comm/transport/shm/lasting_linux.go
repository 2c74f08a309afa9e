package shm

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// The kernel copies between processes at a third of the speed of a plain copy, since it pins each page. So a process
// lists the regions that it keeps for good, and a peer that copies to or from one of them maps it instead.

// mostLasting is enough for a heap whose regions grow by half.
const mostLasting = 32

// lastingList is in a segment's directory. Only its owner writes it, and an entry never changes once it is counted.
type lastingList struct {
	count   atomic.Uint32
	regions [mostLasting]struct {
		start  uint64 // in the owner's memory
		handle transport.Handle
	}
}

// Publish lists a region that stays mapped for as long as the process lives.
func (t *Transport) Publish(r transport.Region) {
	list := &t.dir.lasting
	if n := list.count.Load(); n < mostLasting {
		list.regions[n].start, list.regions[n].handle = uint64(uintptr(unsafe.Pointer(&r.Bytes()[0]))), r.Handle()
		list.count.Store(n + 1)
	}
}

// mappingCopier is a copier that maps what its peer has published. It is safe for concurrent use.
type mappingCopier struct {
	copier
	list   *lastingList
	mapped [mostLasting]struct {
		once   sync.Once
		region transport.Region // nil if it would not open
	}
}

// bytesAt returns n bytes of the peer's, or nil if they are not mapped here.
func (c *mappingCopier) bytesAt(addr uint64, n int) []byte {
	for i := range c.list.count.Load() {
		r, m := &c.list.regions[i], &c.mapped[i]
		if offset, size := addr-r.start, uint64(r.handle.Size); offset < size && uint64(n) <= size-offset {
			m.once.Do(func() { m.region, _ = Memory{}.OpenRegion(r.handle) }) // the kernel can still copy
			if m.region != nil {
				return m.region.Bytes()[offset:][:n]
			}
		}
	}
	return nil
}

func (c *mappingCopier) Read(dst []byte, addr uint64) error {
	if src := c.bytesAt(addr, len(dst)); src != nil {
		datatype.Copy(dst, src)
		return nil
	}
	return c.copier.Read(dst, addr)
}

func (c *mappingCopier) Write(addr uint64, src []byte) error {
	if dst := c.bytesAt(addr, len(src)); dst != nil {
		datatype.Copy(dst, src)
		return nil
	}
	return c.copier.Write(addr, src)
}

func (c *mappingCopier) unmap() {
	for i := range c.mapped {
		if r := c.mapped[i].region; r != nil {
			_ = r.Close() // it is a whole mapping, so this cannot fail
		}
	}
}
