//go:build linux

package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

const (
	lineSize   = 64
	inlineSize = 32
	// prefetchAhead is beyond the pair of lines that an idle reader polls.
	prefetchAhead = 3
	maxPayload    = transport.MinEager // which any ring holds twice, since a link may change rings
)

// cell is one packet in one cache line, so that a small message costs its reader one miss.
type cell struct {
	// flag is the low half of the packet's number, from 1, above the payload's
	// length. Storing it publishes the rest of the cell and the payload.
	flag    atomic.Uint32
	header  transport.Header
	payload [inlineSize]byte
}

var _ [lineSize]byte = [unsafe.Sizeof(cell{})]byte{}

// ringHead is how a ring's reader gives room back. It fills two lines, since
// processors fetch them in pairs.
type ringHead struct {
	cells, bytes atomic.Uint32 // consumed so far
	refused      atomic.Uint32 // 1 if the writer wants its bell rung when these move
	_            uint32
	writer       writer // set before the ring is announced
	move         move
	_            [2*lineSize - 16 - unsafe.Sizeof(writer{}) - unsafe.Sizeof(move{})]byte
}

// writer tells a ring's reader who sends, so that it need not ask the launcher.
type writer struct {
	name    transport.Name
	address address
}

// geometry is the size of a ring. Both numbers are powers of two.
type geometry struct{ cells, bytes int }

func (g geometry) size() int { return int(unsafe.Sizeof(ringHead{})) + g.cells*lineSize + g.bytes }

// ring is the writer's or the reader's view of a queue of packets. Payloads too
// long for their cell lie in data, where both ends work out the same places.
// Flags have an array of their own so that an old payload is never taken for one.
type ring struct {
	shared *ringHead
	cells  []cell
	data   []byte

	cellPos, bytePos   uint32 // this end's progress; both wrap
	cellSeen, byteSeen uint32 // the writer's last reading of shared

	// The word and the bit in it by which the reader learns of a packet; nil if that polls the ring itself.
	pending *atomic.Uint32
	bit     uint32
}

// Ring is what an End points to. The C library's fast path has twins of put and take, and takes the layout from here.
type Ring = ring

// PrefetchAhead is exported for those twins too.
const PrefetchAhead = prefetchAhead

func newRing(mem []byte, g geometry) ring {
	cells := mem[unsafe.Sizeof(ringHead{}):]
	return ring{
		shared: (*ringHead)(unsafe.Pointer(&mem[0])),
		cells:  unsafe.Slice((*cell)(unsafe.Pointer(&cells[0])), g.cells),
		data:   cells[g.cells*lineSize:][:g.bytes],
	}
}

// empty readies a ring that both ends have left for its next use.
func (r *ring) empty() {
	clear(r.cells)
	r.shared.cells.Store(0)
	r.shared.bytes.Store(0)
	r.shared.refused.Store(0)
}

func (r *ring) cell() *cell { return &r.cells[r.cellPos&uint32(len(r.cells)-1)] }

// place returns the room for the next payload, and bytePos after it. A payload
// never wraps: it skips the end of data instead.
func (r *ring) place(c *cell, n uint32) (room []byte, next uint32) {
	if n <= inlineSize {
		return c.payload[:n], r.bytePos
	}
	size, next := uint32(len(r.data)), r.bytePos
	at := next & (size - 1)
	if at+n > size {
		next, at = next+size-at, 0
	}
	return r.data[at : at+n], next + (n+lineSize-1)&^(lineSize-1)
}

func (r *ring) fits(next uint32) bool {
	return r.cellPos-r.cellSeen < uint32(len(r.cells)) && next-r.byteSeen <= uint32(len(r.data))
}

func (r *ring) fitsNow(next uint32) bool {
	r.cellSeen, r.byteSeen = r.shared.cells.Load(), r.shared.bytes.Load()
	return r.fits(next)
}

// put appends a packet, or reports that the ring is full.
func (r *ring) put(h *transport.Header, payload []byte) bool {
	c, n := r.cell(), uint32(len(payload))
	if len(payload) > len(r.data) {
		return false
	}
	room, next := r.place(c, n)
	if !r.fits(next) && !r.fitsNow(next) {
		if r.shared.refused.Load() == 0 {
			r.shared.refused.Store(1)
		}
		// The reader may have made room just before it could see the request.
		if !r.fitsNow(next) {
			return false
		}
	}
	r.cellPos++
	r.bytePos = next
	if len(payload) == 8 { // the commonest message, and a call would cost more than the copy
		*(*[8]byte)(room) = [8]byte(payload)
	} else {
		datatype.Copy(room, payload)
	}
	// Field by field, as they were just stored: a wider load would have to wait for those stores.
	to := &c.header
	to.Kind, to.Ref, to.Element.ID, to.Element.Size = h.Kind, h.Ref, h.Element.ID, h.Element.Size
	to.Key.Context, to.Key.Source, to.Key.Tag = h.Key.Context, h.Key.Source, h.Key.Tag
	c.flag.Store(r.cellPos<<16 | n)
	if r.pending != nil && r.pending.Load()&r.bit == 0 {
		r.pending.Or(r.bit)
	}
	// The store waits for its line, so in a stream the lines must be on their way already.
	prefetchForWrite(&r.cells[(r.cellPos+prefetchAhead)&uint32(len(r.cells)-1)])
	return true
}

// ready reports whether a packet has arrived.
func (r *ring) ready() bool { return uint16(r.cell().flag.Load()>>16) == uint16(r.cellPos+1) }

// take delivers the packet that is ready. It reports whether the receiver wants
// more, and whether the writer waits for room.
func (r *ring) take(to transport.Peer) (more, wake bool) {
	c := r.cell()
	payload, next := r.place(c, c.flag.Load()&0xffff)
	more = to.Deliver(&c.header, payload)
	r.cellPos++
	if next != r.bytePos {
		r.bytePos = next
		r.shared.bytes.Store(next)
	} else if r.cellPos&uint32(len(r.cells)/4-1) != 0 {
		return more, false // cells go back in batches, which keeps a fence off most small messages
	}
	r.shared.cells.Store(r.cellPos)
	return more, r.shared.refused.Load() != 0 && r.shared.refused.Swap(0) != 0
}
