package rma

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
)

const (
	line        = 128 // processors fetch cache lines in pairs
	controlSize = int(unsafe.Sizeof(controlBlock{}))

	// glances is how often a wait looks before it turns to the engine, which costs
	// more than a neighbour takes to answer.
	glances = 1024
	// deskGlances is how often it looks for each poll meanwhile, if that neighbour may be waiting at the desk.
	deskGlances = 32
)

// controlBlock is the head of a rank's region.
type controlBlock struct {
	step atomic.Uint64 // how many rounds of barriers the rank has begun
	_    [line - 8]byte

	sleepers atomic.Int32 // the rank's goroutines that need a Nudge
	_        [line - 4]byte

	// The window lock is Mellor-Crummey and Scott's fair reader-writer lock. Its two
	// counters have writers in the low half, and readers in the high.
	releases gate
	requests atomic.Uint64
	queued   atomic.Bool // the service holds tickets, and must be told of releases
	_        [line - 28]byte

	latch    gate         // 1 during an update
	lockFree atomic.Int32 // origins that update without the latch
	hot      stretch      // covers the offsets at which they do; the latch guards it
	_        [line - 40]byte

	// The list of what a dynamic window's rank has attached is in its own memory, and changes under the latch.
	listAddress, listLength atomic.Uint64
	detachments             atomic.Uint64
	_                       [line - 24]byte
}

// gate is a word on which any rank of the host may wait.
type gate struct {
	atomic.Uint64
	waiters atomic.Int32
}

// goal is what a wait is for: that the masked bits of a word are between two values.
type goal struct {
	word              *atomic.Uint64
	mask, least, most uint64
}

func (g *goal) reached() bool {
	v := g.word.Load() & g.mask
	return g.least <= v && v <= g.most
}

// condition is a goal as a function, kept so that waiting does not allocate.
type condition struct {
	goal
	ready func() bool
}

// await waits for g. If waiters is not nil, it counts this wait.
func (w *Window) await(waiter *comm.Context, g goal, peer int, waiters *atomic.Int32) error {
	if g.reached() {
		return nil
	}
	if !w.engine.Oversubscribed() {
		for i := range glances {
			if g.reached() {
				return nil
			} else if i%deskGlances == 0 && w.borrowed && waiter == w.context {
				w.engine.Poll()
			}
		}
	}
	c := w.spare.Swap(nil)
	if c == nil {
		c = new(condition)
		c.ready = c.reached
	}
	defer w.spare.Store(c)
	if waiters != nil {
		waiters.Add(1)
		defer waiters.Add(-1)
	}
	c.goal = g
	return waiter.Until(c.ready, peer, &w.own.control.sleepers)
}

// nudger wakes a rank. It is a context, or the server for one who holds the engine's lock.
type nudger interface{ Nudge(rank int) }

func wake(n nudger, t *target) {
	if t.control.sleepers.Load() != 0 {
		n.Nudge(t.rank)
	}
}

// opened follows each change to g.
func (w *Window) opened(n nudger, g *gate) {
	if g.waiters.Load() != 0 {
		for _, t := range w.neighbours {
			wake(n, t)
		}
	}
}

// orderMemory keeps earlier loads and stores before later ones, on arm64 too. It also
// shows the race detector, which ignores shared memory, the order between the program
// and the service. It returns a count of its calls.
func (w *Window) orderMemory() uint32 {
	w.order.Add(1)
	return w.order.Load()
}

// observe follows a wait that the service's work may have ended. The service lets the
// engine read the caller's memory for a reply, and the race detector learns that this
// is over only from the engine's lock.
func (w *Window) observe() {
	if !w.served {
		return
	}
	w.orderMemory()
	if w.borrowed {
		w.engine.Synchronize()
	}
}

func (w *Window) tryLatch(t *target) bool {
	if !t.control.latch.CompareAndSwap(0, 1) {
		return false
	}
	if w.borrowed {
		w.orderMemory()
	}
	return true
}

func (w *Window) latch(waiter *comm.Context, t *target) error {
	g := &t.control.latch
	for !w.tryLatch(t) {
		if err := w.await(waiter, goal{word: &g.Uint64, mask: 1}, comm.Any, &g.waiters); err != nil {
			return err
		}
	}
	return nil
}

func (w *Window) unlatch(n nudger, t *target) {
	if w.borrowed {
		w.orderMemory()
	}
	t.control.latch.Store(0)
	w.opened(n, &t.control.latch)
}

func weight(exclusive bool) uint64 {
	if exclusive {
		return 1
	}
	return 1 << 32
}

// ticket joins the queue for the window lock, which is held once the goal is reached:
// when all earlier writers have left and, for a writer, all earlier readers too.
func (c *controlBlock) ticket(exclusive bool) goal {
	before, mask := c.requests.Add(weight(exclusive))-weight(exclusive), uint64(math.MaxUint32)
	if exclusive {
		mask = math.MaxUint64
	}
	return goal{&c.releases.Uint64, mask, before & mask, before & mask}
}

// leave gives up the window lock of a part on this host.
func (w *Window) leave(n nudger, t *target, exclusive bool) {
	t.control.releases.Add(weight(exclusive))
	w.opened(n, &t.control.releases)
}

// barrier is a fence's. If shared memory reaches all ranks, it is the dissemination algorithm on
// the control blocks, so that a window needs no shared area.
func (w *Window) barrier() error {
	n, rank := len(w.targets), w.own.rank
	if !w.oneHost {
		return w.runner.Run(&coll.Call{Signature: comm.Signature{Kind: comm.Fence}, Does: comm.Barrier})
	}
	first, begun := 1, w.lent.Rounds > 0
	if begun {
		first, w.lent.Rounds = 1<<(w.lent.Rounds-1), 0
	}
	for distance := first; distance < n; distance *= 2 {
		to, from := rank+distance, rank-distance
		if to >= n {
			to -= n
		}
		if from < 0 {
			from += n
		}
		var step uint64
		if begun && distance == first {
			step = w.own.control.step.Load()
		} else {
			step = w.own.control.step.Add(1)
		}
		wake(w.context, &w.targets[to])
		arrival := goal{&w.targets[from].control.step, math.MaxUint64, step, math.MaxUint64}
		if err := w.await(w.context, arrival, from, nil); err != nil {
			return err
		}
	}
	return nil
}
