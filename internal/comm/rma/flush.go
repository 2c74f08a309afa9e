package rma

import (
	"cmp"
	"runtime"
	"time"
)

// yieldEvery is how often a program that polls a window lets the service, or other ranks, have the CPU.
const yieldEvery = 256

// longestTurn is about a time slice of the kernel's.
const longestTurn = 3 * time.Millisecond

// updatesOrderMemory is true where the atomic instruction that ends each update is a
// full barrier, so that a flush has nothing to add.
const updatesOrderMemory = runtime.GOARCH == "amd64"

// Flush completes the accesses to a target.
func (w *Window) Flush(rank int) error { return w.flushOne(rank, confirm|await) }

// FlushLocal waits until the accesses to a target have no more use for their buffers.
func (w *Window) FlushLocal(rank int) error { return w.flushOne(rank, sendAll|await) }

// TryFlush is the short way to Flush. It reports true if that is valid and has nothing to do.
func (w *Window) TryFlush(rank int) bool {
	return updatesOrderMemory && w.has(rank) && !w.polite && !w.targets[rank].plain.Load() && w.open(&w.targets[rank])
}

func (w *Window) flushOne(rank int, steps flushStep) error {
	if w.TryFlush(rank) {
		return nil
	} else if !w.has(rank) {
		return w.nobody(rank)
	}
	t := &w.targets[rank]
	if !w.open(t) {
		return cmp.Or(w.usable(), errNoEpoch)
	}
	err := w.flush(t, steps)
	w.pause()
	return w.completed(err)
}

// FlushAll is Flush for all targets.
func (w *Window) FlushAll() error { return w.flushEvery(confirm) }

// FlushLocalAll is FlushLocal for all targets.
func (w *Window) FlushLocalAll() error { return w.flushEvery(sendAll) }

func (w *Window) flushEvery(first flushStep) error {
	w.mu.Lock()
	open := w.fenced.Load() || w.locks > 0 || w.lockedAll || w.accessing
	w.mu.Unlock()
	if !open || w.engine.Err() != nil {
		return w.unopened("a fence, a lock or a start")
	}
	err := w.flushEach(first, first|await)
	w.pause()
	return w.completed(err)
}

// Sync orders the caller's loads and stores. A program may wait for another rank's access by
// calling nothing else, so it also sends what has been held back, and lets the service work.
func (w *Window) Sync() error {
	if err := w.usable(); err != nil {
		return err
	}
	err := w.flushEach(sendAll)
	if w.served {
		w.engine.Poll()
	}
	w.pause()
	w.observe()
	return err
}

// pause orders memory, and now and then yields.
func (w *Window) pause() {
	if w.orderMemory()%yieldEvery == 0 && w.polite {
		w.yield()
	}
}

// yield cannot tell a program that polls from one that works. On a busy host each yield costs the latter
// its time slice, so the longer one has taken, the longer the next is put off.
func (w *Window) yield() {
	w.engine.Poll()
	if before := time.Since(w.born); before >= time.Duration(w.nextYield.Load()) {
		w.engine.Yield(w.served) // only a service needs Go's scheduler
		after := time.Since(w.born)
		w.nextYield.Store(int64(after + min((after-before)/2, longestTurn)))
	}
}
