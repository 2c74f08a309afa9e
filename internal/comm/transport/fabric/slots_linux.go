package fabric

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport/fabric/ofi"
)

const (
	slotSize = 16 << 10 // the longest message that rxm sends in one piece

	numReceives = 64
	numSends    = 128
	numSlots    = numReceives + numSends

	// A peer that takes nothing holds only some of the slots, and transfers leave half to packets.
	packetsPerLink   = 32
	transfersPerLink = 32
	transfersInAll   = numSends / 2
)

// slot is a context for one operation, and registered memory that this may use.
type slot struct {
	context uintptr
	bytes   []byte

	// While it sends:
	link     *link     // nil for a slot that receives
	transfer *transfer // nil for a packet
	copyTo   []byte    // where a read that goes through the slot belongs
}

// slots is all of a rank's. Their memory is outside Go's heap, since the provider keeps pointers to it.
type slots struct {
	memory    []byte
	region    ofi.Region
	all       [numSlots]slot
	spare     []*slot // to send from
	unposted  []*slot // to receive into
	transfers int     // how many are in use for those
}

func (s *slots) open(e *ofi.Endpoint) (err error) {
	const buffers = numSlots * slotSize
	s.memory, err = unix.Mmap(-1, 0, buffers+numSlots*ofi.ContextSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return fmt.Errorf("mapping buffers: %w", err)
	}
	for i := range s.all {
		slot := &s.all[i]
		slot.bytes, slot.context = s.memory[i*slotSize:][:slotSize], uintptr(unsafe.Pointer(&s.memory[buffers+i*ofi.ContextSize]))
		if i < numReceives {
			s.unposted = append(s.unposted, slot)
		} else {
			s.spare = append(s.spare, slot)
		}
	}
	s.region, err = e.Register(s.memory[:buffers], ofi.Source|ofi.Destination)
	return err
}

// of returns the slot that has a context, or nil.
func (s *slots) of(context uintptr) *slot {
	if i := (context - s.all[0].context) / ofi.ContextSize; i < numSlots {
		return &s.all[i]
	}
	return nil
}

// next returns the slot to send from, or nil if all are in use.
func (s *slots) next() *slot {
	if len(s.spare) == 0 {
		return nil
	}
	return s.spare[len(s.spare)-1]
}

// take notes that the provider has started an operation with the next slot.
func (s *slots) take(l *link, x *transfer, copyTo []byte) {
	slot := s.next()
	slot.link, slot.transfer, slot.copyTo, s.spare = l, x, copyTo, s.spare[:len(s.spare)-1]
	s.count(slot, 1)
}

func (s *slots) give(slot *slot) {
	s.count(slot, -1)
	slot.link, slot.transfer, slot.copyTo, s.spare = nil, nil, nil, append(s.spare, slot)
}

func (s *slots) count(slot *slot, change int) {
	if slot.transfer == nil {
		slot.link.packetSlots += change
	} else {
		slot.link.transferSlots += change
		s.transfers += change
	}
}

func (s *slots) sending() bool { return len(s.spare) < numSends }

// post gives the provider the slots that are free to receive, as far as it has room.
func (s *slots) post(e *ofi.Endpoint) error {
	for last := len(s.unposted) - 1; last >= 0; last-- {
		slot := s.unposted[last]
		if posted, err := e.Receive(slot.bytes, s.region, slot.context); !posted {
			return err
		}
		s.unposted = s.unposted[:last]
	}
	return nil
}

// close closes the endpoint too, which uses the memory until then.
func (s *slots) close(e *ofi.Endpoint) (err error) {
	if s.region != (ofi.Region{}) {
		err = e.Deregister(s.region)
	}
	if err = errors.Join(err, e.Close()); err == nil && s.memory != nil {
		err = unix.Munmap(s.memory)
	}
	return err
}
