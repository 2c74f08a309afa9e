package shm

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

const (
	// directSlots is how many short rings are polled one by one. A bit in the directory would cost each of
	// their packets a second cache miss.
	directSlots = 16
)

var (
	longRing  = geometry{cells: 256, bytes: 256 << 10, batch: 16 << 10}
	shortRing = geometry{cells: 32, bytes: 2 * transport.MinEager, batch: lineSize}
)

// maxSlots fills the directory's first page, less a word that stays zero for Poll to look at.
const maxSlots = 32 * ((4096-4*lineSize)/8 - 1)

// directory is the head of a segment.
type directory struct {
	armed     atomic.Uint32 // 1 while the owner wants its bell rung
	_         [lineSize - 4]byte
	claimed   atomic.Uint32 // slots given out
	_         [lineSize - 4]byte
	asked     atomic.Uint32                  // 1 if some peer has offered the owner another ring
	announced [maxSlots/32 + 1]atomic.Uint32 // a bit for each slot whose ring exists
	_         [2*lineSize - 4]byte
	pending   [maxSlots/32 + 1]atomic.Uint32 // and one for each that may have a packet, unless it is polled
	lasting   lastingList
}

const directorySize = int(unsafe.Sizeof(directory{}))

func (d *directory) announce(slot int)  { d.announced[slot/32].Or(1 << (slot % 32)) }
func (d *directory) has(slot uint) bool { return d.announced[slot/32].Load()>>(slot%32)&1 != 0 }

// shortOffset returns where in a segment a slot's own ring starts. Each of the first is followed by a long one.
func shortOffset(slot int) int {
	return wholePages(directorySize) + slot*wholePages(shortRing.size()) + min(slot, LongRings)*wholePages(longRing.size())
}

func longOffset(long int) int { return shortOffset(long) + wholePages(shortRing.size()) }

// populate fills in the page table for a long ring. Otherwise a pair's first thousands of messages meet a fault each
// 4 KiB, which doubles the time of a short one.
func populate(ring []byte) {
	_ = unix.Madvise(ring, unix.MADV_POPULATE_WRITE) // which Linux has from 5.14 on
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

func (t *Transport) mapShortRing(fd int, dir *directory, slot int) (r ring, err error) {
	mem, err := t.mapRange(fd, shortOffset(slot), shortRing.size())
	if err != nil {
		return r, err
	}
	if r = newRing(mem, shortRing); slot >= directSlots {
		r.pending, r.bit = &dir.pending[slot/32], 1<<(slot%32)
	}
	return r, nil
}
