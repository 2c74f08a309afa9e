//go:build linux

package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

const (
	lineSize = 64
	// PrefetchAhead is beyond the pair of lines that an idle reader polls.
	PrefetchAhead = 3
	// PrefetchMost is the longest payload whose lines are worth fetching ahead. A longer copy takes them whole.
	PrefetchMost = 2 << 10
	maxPayload   = transport.MinEager // which any ring holds twice, since a link may change rings
)

// cell is one packet in one cache line, so that a small message costs its reader one miss.
type cell struct {
	// flag is the low half of the packet's number, from 1, above the payload's
	// length. Storing it publishes the rest of the cell and the payload.
	flag    atomic.Uint32
	header  transport.Header
	payload [InlineSize]byte
}

var _ [lineSize]byte = [unsafe.Sizeof(cell{})]byte{}

// ringHead is how a ring's reader gives room back. It fills two lines, since
// processors fetch them in pairs.
type ringHead struct {
	done    atomic.Uint64 // the bytes consumed so far, above the cells
	refused atomic.Uint32 // 1 if the writer wants its bell rung when that moves
	_       uint32
	writer  writer // set before the ring is announced
	move    move
	_       [2*lineSize - 16 - unsafe.Sizeof(writer{}) - unsafe.Sizeof(move{})]byte
}

// writer tells a ring's reader who sends, so that it need not ask the launcher.
type writer struct {
	name    transport.Name
	address address
}

// geometry is the size of a ring. All numbers are powers of two. Less a batch, its bytes still hold maxPayload twice.
type geometry struct{ cells, bytes, batch int }

func (g geometry) size() int { return int(unsafe.Sizeof(ringHead{})) + g.cells*lineSize + g.bytes }

// ring is the writer's or the reader's view of a queue of packets. Payloads too
// long for their cell lie in data, where both ends work out the same places.
// Flags have an array of their own so that an old payload is never taken for one.
type ring struct {
	shared *ringHead
	cells  []cell
	data   []byte
	batch  uint32 // the reader gives bytes back when it passes a multiple of this

	cellPos, bytePos   uint32 // this end's progress; both wrap
	cellSeen, byteSeen uint32 // the writer's last reading of shared

	// The word and the bit in it by which the reader learns of a packet; nil if that polls the ring itself.
	pending *atomic.Uint32
	bit     uint32
}

// Ring is what an End points to. The C library's fast path has twins of its methods, and takes the layout
// and the exported constants from here.
type Ring = ring

func newRing(mem []byte, g geometry) ring {
	cells := mem[unsafe.Sizeof(ringHead{}):]
	return ring{
		shared: (*ringHead)(unsafe.Pointer(&mem[0])),
		cells:  unsafe.Slice((*cell)(unsafe.Pointer(&cells[0])), g.cells),
		data:   cells[g.cells*lineSize:][:g.bytes],
		batch:  uint32(g.batch),
	}
}

// empty readies a ring that both ends have left for its next use.
func (r *ring) empty() {
	clear(r.cells)
	r.shared.done.Store(0)
	r.shared.refused.Store(0)
}

func (r *ring) cell() *cell { return &r.cells[r.cellPos&uint32(len(r.cells)-1)] }

// place returns the room for the next payload, and bytePos after it. A payload
// never wraps: it skips the end of data instead.
func (r *ring) place(c *cell, n uint32) (room []byte, next uint32) {
	if n <= InlineSize {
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
	done := r.shared.done.Load()
	r.cellSeen, r.byteSeen = uint32(done), uint32(done>>32)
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
	datatype.Copy(room, payload)
	r.bytePos, c.header = next, *h // only now, or the reader would take the line back before the flag is stored
	if r.publish(n); n > InlineSize && n <= PrefetchMost {
		// The next payload is likely to be as long, and this rank to wait until then.
		at := int(next) & (len(r.data) - 1)
		prefetchForWrite(unsafe.Pointer(&r.data[at]), min(len(payload), len(r.data)-at))
	}
	return true
}

// Claim returns the next packet's header, and room for a short payload, which saves a copy of each. Commit sends what
// they then hold. The header is nil if the ring may be full.
func (r *ring) Claim() (*transport.Header, *[InlineSize]byte) {
	if r.cellPos-r.cellSeen >= uint32(len(r.cells)) {
		return nil, nil
	}
	c := r.cell()
	return &c.header, &c.payload
}

// publish ends the packet in the next cell.
func (r *ring) publish(n uint32) {
	c := r.cell()
	r.cellPos++
	c.flag.Store(r.cellPos<<16 | n)
	if r.pending != nil && r.pending.Load()&r.bit == 0 {
		r.pending.Or(r.bit)
	}
	// The store waits for its line, so in a stream the lines must be on their way already.
	prefetchForWrite(unsafe.Pointer(&r.cells[(r.cellPos+PrefetchAhead)&uint32(len(r.cells)-1)]), lineSize)
}

// ready reports whether a packet has arrived.
func (r *ring) ready() bool { return uint16(r.cell().flag.Load()>>16) == uint16(r.cellPos+1) }

// take delivers the packet that is ready, and more while receives wait for them. It stops, and reports true, if the
// writer waits for the room that this has made.
func (r *ring) take(to transport.Peer) (wake bool) {
	for more := true; more && !wake; more = more && r.ready() {
		c := r.cell()
		payload, next := r.place(c, c.flag.Load()&0xffff)
		more = to.Deliver(&c.header, payload)
		// Room goes back in batches, which keeps a fence off most messages.
		due := next^r.bytePos >= r.batch
		if r.cellPos, r.bytePos = r.cellPos+1, next; due || r.cellPos&uint32(len(r.cells)/4-1) == 0 {
			r.shared.done.Store(uint64(next)<<32 | uint64(r.cellPos))
			wake = r.shared.refused.Load() != 0 && r.shared.refused.Swap(0) != 0
		}
	}
	return wake
}
