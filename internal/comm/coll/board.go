package coll

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/reduce"
	"github.com/muster-mpi/muster/internal/comm/transport"
)

const (
	flatLimit = 16 // the most ranks that all look at each other
	fanIn     = 8  // children of a rank, beyond that

	flatRoom = 32 << 10 // bytes that a rank can post at once
	treeRoom = 8 << 10

	linePair = 128 // processors fetch cache lines in pairs
)

// slot is what a rank posts in one step. A short payload shares the stamp's cache line.
type slot struct {
	stamp     atomic.Uint64 // twice the step, plus 1 if a rank below this one in the tree disagrees
	signature comm.Signature
	short     [24]byte
	_         [linePair - 64]byte
}

// seat is a rank's part of the board, and the only part that it writes.
type seat struct {
	slots    [2]slot
	sleepers atomic.Int32
	_        [linePair - 4]byte
}

// board is shared memory in which the ranks of a host go through steps together. In
// a step each posts its signature and a payload, and waits until all have; it may then
// read any payload, until it begins the next step. Two slots a rank are therefore
// enough: whoever posts step n+2 has seen all post n+1, so all are done with n.
//
// Every rank learns of a disagreement in the same step, so the board stays usable.
type board struct {
	group  *comm.Group
	region *comm.Region
	ranks  []int // by seat
	me     int
	seats  []seat
	long   []byte // payloads that are not short
	room   int
	flat   bool

	signature *comm.Signature // of the collective in progress
	step      uint64
	next, end int         // the seats still awaited
	ready     func() bool // arrived, bound once
	sum       []byte      // room for a fold

	copiers []transport.Copier // by seat; nil unless all ranks can reach each other's memory
	exposed [2][]byte          // keeps on the heap what peers have the address of
}

func roomFor(ranks int) int {
	if ranks <= flatLimit {
		return flatRoom
	}
	return treeRoom
}

// openBoard sets up a board for the ranks of t, or returns nil on all of them if any cannot.
func openBoard(g *comm.Group, t *subteam, s *comm.Signature) (*board, error) {
	n, or := t.Size(), reduce.Op{Kernel: reduce.Or[byte]{}}
	seats := n * int(unsafe.Sizeof(seat{}))
	var offer struct {
		handle comm.RegionHandle
		made   bool
	}
	var region *comm.Region
	if t.Rank() == 0 {
		if region, _ = g.NewRegion(seats + 2*n*roomFor(n)); region != nil {
			offer.handle, offer.made = region.Handle, true
		}
	}
	// A broadcast would do, but this way every rank hears of a mismatched call.
	offered, failed := bytesOf(&offer), []byte{0}
	err := Allreduce(t, offered, offered, 1, or)
	if err == nil {
		if offer.made && region == nil {
			region, _ = g.OpenRegion(offer.handle)
		}
		if region == nil {
			failed[0] = 1
		}
		err = Allreduce(t, failed, failed, 1, or)
	}
	if err != nil || failed[0] != 0 {
		if region != nil {
			region.Close()
		}
		return nil, err
	}
	b := &board{
		group: g, region: region, ranks: t.ranks, me: t.Rank(), signature: s,
		seats: unsafe.Slice((*seat)(unsafe.Pointer(&region.Bytes[0])), n),
		long:  region.Bytes[seats:], room: roomFor(n), flat: n <= flatLimit,
	}
	b.ready, b.sum = b.arrived, make([]byte, b.room)
	return b, b.findCopiers()
}

func (b *board) slot(seat int) *slot { return &b.seats[seat].slots[b.step%2] }

// payload returns the n bytes that a seat has in this step.
func (b *board) payload(seat, n int) []byte {
	if s := b.slot(seat); n <= len(s.short) {
		return s.short[:n]
	}
	return b.long[(2*seat+int(b.step%2))*b.room:][:n]
}

// begin starts a step, and returns this rank's payload for it to fill.
func (b *board) begin(n int) []byte {
	b.step++
	return b.payload(b.me, n)
}

// post is a whole step, with src as the payload.
func (b *board) post(src []byte) error {
	copy(b.begin(len(src)), src)
	return b.meet()
}

// meet posts this rank's slot, and returns once all have posted the same signature.
func (b *board) meet() error {
	if !b.flat {
		return b.climb(0, nil)
	}
	mine := b.slot(b.me)
	mine.signature = *b.signature
	mine.stamp.Store(2 * b.step)
	if b.next, b.end = 0, len(b.seats); b.arrived() {
		b.wake(0, b.end) // the last to post is sure to get here
	} else if err := b.wait(); err != nil {
		return err
	}
	return b.check()
}

// climb is meet for many ranks: stamps go up a tree, and all wait for the top one.
// With a kernel, payloads of n bytes are combined on the way, into seat 0's.
func (b *board) climb(n int, k reduce.Kernel) error {
	mine, stamp, stride := b.slot(b.me), 2*b.step, 1
	for ; stride < len(b.seats) && b.me%(stride*fanIn) == 0; stride *= fanIn {
		for child := b.me + stride; child < min(b.me+stride*fanIn, len(b.seats)); child += stride {
			if err := b.await(child); err != nil {
				return err
			}
			if theirs := b.slot(child); theirs.stamp.Load()%2 == 1 || theirs.signature != *b.signature {
				stamp |= 1
			} else if k != nil {
				k.Combine(b.payload(b.me, n), b.payload(child, n))
			}
		}
	}
	mine.signature = *b.signature
	mine.stamp.Store(stamp)
	if parent := b.me - b.me%(stride*fanIn); b.me == 0 {
		b.wake(1, len(b.seats))
	} else {
		b.wake(parent, parent+1)
	}
	if err := b.await(0); err != nil || b.slot(0).stamp.Load()%2 == 0 {
		return err
	}
	return b.check()
}

func (b *board) await(seat int) error {
	b.next, b.end = seat, seat+1
	return b.wait()
}

func (b *board) wait() error {
	peer := comm.Any
	if b.end-b.next == 1 {
		peer = b.ranks[b.next]
	} else if len(b.seats) == 2 {
		peer = b.ranks[1-b.me]
	}
	return b.group.Until(b.ready, peer, &b.seats[b.me].sleepers)
}

func (b *board) arrived() bool {
	for b.next < b.end && b.slot(b.next).stamp.Load() >= 2*b.step {
		b.next++
	}
	return b.next == b.end
}

func (b *board) wake(lo, hi int) {
	for i := lo; i < hi; i++ {
		if b.seats[i].sleepers.Load() != 0 {
			b.group.Nudge(b.ranks[i])
		}
	}
}

func (b *board) check() error {
	for i, rank := range b.ranks {
		if i == b.me {
			continue
		}
		if err := b.signature.Check(&b.slot(i).signature, rank); err != nil {
			return err
		}
	}
	return nil
}
