package coll

import (
	"errors"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

const (
	flatLimit = 16 // the most ranks that all look at each other
	// crowdLimit is the same for ranks that outnumber the CPUs, where each level of a tree costs every one of them a turn.
	crowdLimit = 64
	fanIn      = 8 // how many a rank gathers at each level of a tree, beyond that

	flatRoom = 32 << 10 // bytes that a rank can post at once
	treeRoom = 8 << 10

	shortPayload = 24
	linePair     = 128 // processors fetch cache lines in pairs
)

// entry is what a rank posts in one step. A short payload shares the stamp's cache line.
type entry struct {
	stamp     atomic.Uint64 // twice the step, plus 1 if this rank or one below it in the tree objects
	signature comm.Signature
	brief     [shortPayload]byte
	_         [linePair - 64]byte
}

// areaSlot is where a rank posts its steps.
type areaSlot struct {
	entries  [2]entry
	sleepers atomic.Int32
	_        [linePair - 4]byte
}

// area is the shared memory in which the ranks of a host run collectives, step by step. In
// a step each posts its signature and a payload, and waits until all have; it may then
// read any payload, until it begins the next step. Two entries for each rank are therefore
// enough: whoever posts step n+2 has seen all post n+1, so all are done with n. Only relay
// writes to another rank's payload.
//
// Every rank learns of a disagreement in the same step, so the area stays usable.
// Its runner's lock guards it.
type area struct {
	context *comm.Context
	region  transport.Region
	ranks   team // whose rank is this one's slot
	slots   []areaSlot
	long    []byte // payloads that are not short
	room    int
	traits  trait

	signature comm.Signature // of the collective in progress
	step      uint64
	next, end int         // the slots still awaited
	ready     func() bool // arrived, bound once
	spare     []byte
	abandoned bool // this rank has seen another retire

	copiers []transport.Copier // by slot, if traits has copiers
	exposed [2][]byte          // keeps on the heap what peers have the address of

	contests pairContests

	lent   *comm.Area // nil unless C may take steps too
	pinner runtime.Pinner
}

// shape is what the ranks of an area must agree on.
type shape struct {
	ranks   int
	crowded bool // they outnumber the CPUs
}

func (s shape) flat() bool { return s.ranks <= flatLimit || s.crowded && s.ranks <= crowdLimit }

func (s shape) room() int {
	if s.flat() {
		return flatRoom
	}
	return treeRoom
}

func (s shape) size() int { return s.ranks * (int(unsafe.Sizeof(areaSlot{})) + 2*s.room()) }

func newArea(c *comm.Context, region transport.Region, t team, form shape, s comm.Signature) *area {
	t.Schedule = nil
	slots := t.size * int(unsafe.Sizeof(areaSlot{}))
	b := &area{
		context: c, region: region, ranks: t, signature: s,
		slots: datatype.SliceOf[areaSlot](region.Bytes()[:slots]), long: region.Bytes()[slots:],
		room: form.room(), traits: when(form.flat(), flat) | when(form.crowded, crowded),
	}
	b.ready = b.arrived
	return b
}

// retired is the kind in the last entry of a rank that has given up the area.
const retired = ^comm.Collective(0)

var errRetired = errors.New("a rank has given up the area")

// retire posts a last step without waiting for it, and unmaps the area. The other ranks
// find that in their next step, and go on by messages as this one will.
//
// A rank may post only if it has seen all post the step before. It has not if it has failed, or has found a
// retirement: in a tree, those below the retired rank may still be reading the entry that it would overwrite.
func (b *area) retire() error {
	halfway := b.recall(true) // then the others may have gone on to the step after C's
	if !b.abandoned && b.context.Engine().Err() == nil {
		if b.postRetired(); halfway {
			b.postRetired()
		}
		b.wake(0, len(b.slots))
	}
	return b.region.Close()
}

func (b *area) postRetired() {
	b.step++
	mine := b.entry(b.ranks.rank)
	mine.signature.Kind = retired
	mine.stamp.Store(2*b.step + 1)
}

func (b *area) entry(slot int) *entry { return &b.slots[slot].entries[b.step%2] }

// payload returns the n bytes that a slot has in this step.
func (b *area) payload(slot, n int) []byte {
	if e := b.entry(slot); n <= len(e.brief) {
		return e.brief[:n]
	}
	return b.long[(2*slot+int(b.step%2))*b.room:][:n]
}

// begin starts a step, and returns this rank's payload for it to fill.
func (b *area) begin(n int) []byte {
	b.step++
	return b.payload(b.ranks.rank, n)
}

// post is a whole step, with src as the payload.
func (b *area) post(src []byte) error {
	copy(b.begin(len(src)), src)
	return b.meet()
}

// meet posts this rank's entry, and returns once all have posted the same signature.
func (b *area) meet() error {
	if b.traits&flat == 0 {
		return b.climb(0, nil)
	}
	b.publish()
	return b.join()
}

// publish is the first half of meet in a flat area.
func (b *area) publish() {
	mine := b.entry(b.ranks.rank)
	mine.signature.Set(&b.signature)
	mine.stamp.Store(2 * b.step)
}

// join is the second.
func (b *area) join() error {
	b.next, b.end = 0, len(b.slots)
	if b.arrived() {
		// Each rank stores its stamp before it looks, so at least the last to post finds all
		// the others there. That one wakes those who have fallen asleep.
		b.wake(0, b.end)
	} else if err := b.wait(); err != nil {
		return err
	}
	return b.check()
}

// climb is meet for many ranks: stamps go up a tree, and all wait for the top one.
// With a kernel, payloads of n bytes are combined on the way, into slot 0's.
func (b *area) climb(n int, k datatype.Kernel) error {
	me, stamp := b.ranks.rank, 2*b.step
	// gather waits for the slots at(1) to at(count-1), and adds their payloads to this rank's, which is at(0).
	gather := func(count int, at func(int) int) error {
		for i := 1; i < count; i++ {
			if err := b.await(at(i)); err != nil {
				return err
			}
			if theirs := b.entry(at(i)); theirs.stamp.Load()%2 == 1 || !b.signature.Agrees(&theirs.signature) {
				stamp |= 1
			}
		}
		if stamp%2 == 0 && k != nil {
			b.fold(b.payload(me, n), 0, count, func(i int) []byte { return b.payload(at(i), n) }, k)
		}
		return nil
	}
	c, parent := newCube(me, len(b.slots)), me-1
	if me == c.rankAt(c.place) {
		if c.paired {
			if err := gather(2, func(i int) int { return me + i }); err != nil {
				return err
			}
		}
		stride := 1
		for ; stride < c.size && c.place%(stride*fanIn) == 0; stride *= fanIn {
			child := func(i int) int { return c.rankAt(c.place + i*stride) }
			if err := gather(min(fanIn, c.size/stride), child); err != nil {
				return err
			}
		}
		parent = c.rankAt(c.place - c.place%(stride*fanIn))
	}
	mine := b.entry(me)
	mine.signature.Set(&b.signature)
	mine.stamp.Store(stamp)
	if me == 0 {
		b.wake(1, len(b.slots))
	} else {
		b.wake(parent, parent+1)
	}
	if err := b.await(0); err != nil || b.entry(0).stamp.Load()%2 == 0 {
		return err
	}
	return b.check()
}

func (b *area) await(slot int) error {
	b.next, b.end = slot, slot+1
	return b.wait()
}

// glances is how often a wait looks at one stamp before it turns to the engine,
// which costs more than a neighbour takes to post.
const glances = 256

func (b *area) wait() error {
	if !b.context.Engine().Oversubscribed() {
		stamp, due := &b.entry(b.next).stamp, 2*b.step
		for range glances {
			if stamp.Load() >= due {
				break
			}
		}
		if b.arrived() {
			return nil
		}
	}
	peer := comm.Any
	if b.end-b.next == 1 {
		peer = b.ranks.peer(b.next)
	} else if len(b.slots) == 2 {
		peer = b.ranks.peer(1 - b.ranks.rank)
	}
	return b.context.Until(b.ready, peer, &b.slots[b.ranks.rank].sleepers)
}

func (b *area) arrived() bool {
	for b.next < b.end && b.entry(b.next).stamp.Load() >= 2*b.step {
		b.next++
	}
	return b.next == b.end
}

func (b *area) wake(lo, hi int) {
	for i := lo; i < hi; i++ {
		if b.slots[i].sleepers.Load() != 0 {
			b.context.Nudge(b.ranks.peer(i))
		}
	}
}

// check compares the signatures of a step. A retirement outranks a mismatch, since all must act on it alike.
func (b *area) check() (err error) {
	for i := range b.slots {
		if i == b.ranks.rank {
			continue
		}
		switch theirs := b.entry(i); {
		case theirs.stamp.Load() < 2*b.step: // in a tree, nobody waits for those below a rank that has retired
		case theirs.signature.Kind == retired:
			b.abandoned = true
			return errRetired
		case err == nil && !b.signature.Agrees(&theirs.signature):
			err = b.signature.Check(&theirs.signature, b.ranks.peer(i))
		}
	}
	return err
}
