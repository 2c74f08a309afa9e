package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// A rank's first few peers get rings that are long enough to pipeline through. The
// rest get short ones, so that hearing from hundreds of peers stays affordable.
const longRings = 8

var (
	longRing  = geometry{cells: 256, bytes: 256 << 10}
	shortRing = geometry{cells: 32, bytes: 2 * transport.MinEager}
)

// maxSlots fills the rest of the directory's page, less a word that stays zero for Poll to look at.
const maxSlots = 8 * (4096 - 2*lineSize - 4)

// directory is the head of a segment.
type directory struct {
	armed     atomic.Uint32 // 1 while the owner wants its bell rung
	_         [lineSize - 4]byte
	claimed   atomic.Uint32 // slots given out
	_         [lineSize - 4]byte
	announced [maxSlots/32 + 1]atomic.Uint32 // a bit for each slot whose ring exists
}

const directorySize = int(unsafe.Sizeof(directory{}))

func (d *directory) announce(slot int)  { d.announced[slot/32].Or(1 << (slot % 32)) }
func (d *directory) has(slot uint) bool { return d.announced[slot/32].Load()>>(slot%32)&1 != 0 }

// locate returns where in a segment a slot's ring starts, and its geometry.
func locate(slot int) (offset int, g geometry) {
	long := min(slot, longRings)
	offset = wholePages(directorySize) + long*wholePages(longRing.size()) + (slot-long)*wholePages(shortRing.size())
	if slot < longRings {
		return offset, longRing
	}
	return offset, shortRing
}

// mapRange maps part of a segment until Close.
func (t *Transport) mapRange(fd, offset, size int) ([]byte, error) {
	mem, err := mapRange(fd, offset, size)
	if err == nil {
		t.mapped = append(t.mapped, mem)
	}
	return mem, err
}

func (t *Transport) mapDirectory(fd int) (*directory, error) {
	mem, err := t.mapRange(fd, 0, directorySize)
	return (*directory)(unsafe.Pointer(unsafe.SliceData(mem))), err
}

func (t *Transport) mapRing(fd, slot int) (ring, error) {
	offset, g := locate(slot)
	mem, err := t.mapRange(fd, offset, g.size())
	if err != nil {
		return ring{}, err
	}
	return newRing(mem, g), nil
}
