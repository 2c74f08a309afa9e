package rma

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
)

// What this rank may do to a target, apart from a fence. The order matters.
const (
	none     uint32 = iota
	changing        // a call is opening or closing the epoch
	expected        // Start has named it, and its Post has yet to be received
	started
	shared
	exclusive
)

// epochs records the calls that await their closing call.
type epochs struct {
	locks     int  // by Lock and RLock
	lockedAll bool // by LockAll
	accessing bool // by Start
	exposing  bool // by Post

	accessed []int // Start's targets
	exposure exposure
}

// idle fails if an access epoch is open. The caller holds w.mu.
func (w *Window) idle() error {
	switch err := w.usable(); {
	case err != nil:
		return err
	case w.locks > 0:
		return errclass.RMASync.Errorf("a rank is still locked")
	case w.lockedAll:
		return errclass.RMASync.Errorf("all ranks are still locked")
	case w.accessing:
		return errclass.RMASync.Errorf("an epoch has been started, and not completed")
	}
	return nil
}

var errExposing = errclass.RMASync.Errorf("an epoch has been posted, and not waited for")

// Closable fails if any epoch but a fence's is open.
func (w *Window) Closable() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.exposing {
		return errExposing
	}
	return w.idle()
}

// setFenced spares the usual case an atomic store.
func (w *Window) setFenced(open bool) {
	if w.fenced.Load() != open {
		w.fenced.Store(open)
	}
}

// Fence ends an epoch on all ranks and, if open, begins the next.
func (w *Window) Fence(open bool) error {
	if !w.fenced.Load() || w.engine.Err() != nil { // every other epoch begins by ending a fence's
		if err := w.Closable(); err != nil {
			return err
		}
	}
	turn := w.fences.Add(1)
	w.setFenced(open)
	err := w.flushAll()
	if err == nil {
		err = w.barrier()
	}
	w.observe()
	if err == nil && w.fences.Load() != turn {
		return errclass.NotSame.Errorf("two threads are in this window's fence at once; call it one at a time")
	}
	return w.completed(err)
}

// Post tells origins that they may start.
func (w *Window) Post(origins []int) error {
	if err := w.checkRanks(origins); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch err := w.usable(); {
	case err != nil:
		return err
	case w.exposing:
		return errExposing
	}
	w.exposing = true
	w.setFenced(false)
	w.orderMemory()
	w.beginExposure(&w.exposure, origins)
	return nil
}

func (w *Window) checkRanks(ranks []int) error {
	highest := -1
	for i, rank := range ranks {
		if !w.has(rank) {
			return w.noRank(rank)
		} else if rank <= highest && slices.Contains(ranks[:i], rank) {
			return errclass.Group.Errorf("rank %d is named twice", rank)
		}
		highest = max(highest, rank)
	}
	return nil
}

// Wait waits for the origins of Post to complete.
func (w *Window) Wait() error {
	w.mu.Lock()
	exposing, x := w.exposing, w.exposure
	w.exposure = exposure{}
	w.mu.Unlock()
	if !exposing || w.engine.Err() != nil {
		return w.unopened("a post")
	}
	err := w.endExposure(x)
	w.observe()
	w.mu.Lock()
	w.exposing, w.exposure = false, exposure{x.origins[:0], x.requests[:0]}
	w.mu.Unlock()
	return err
}

// Test is Wait if that would return at once, and otherwise reports false.
func (w *Window) Test() (bool, error) {
	w.mu.Lock()
	over := w.isOver(w.exposure)
	w.mu.Unlock()
	if !over {
		return false, nil
	}
	return true, w.Wait()
}

func (w *Window) unopened(opener string) error {
	return cmp.Or(w.usable(), errclass.RMASync.Errorf("it must follow %s", opener))
}

// Start begins an epoch on some targets, and waits for their posts.
func (w *Window) Start(targets []int) error {
	err := w.StartEarly(targets)
	for i := 0; err == nil && i < len(targets); i++ {
		err = w.awaitPost(&w.targets[targets[i]])
	}
	return err
}

// StartEarly is Start that leaves the wait for each post to Complete, or to the first access with a Place.
// So ranks may all start before they post.
func (w *Window) StartEarly(targets []int) error {
	if err := w.checkRanks(targets); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.idle(); err != nil {
		return err
	}
	w.accessing, w.accessed = true, append(w.accessed, targets...)
	w.setFenced(false)
	for _, rank := range targets {
		t, state := &w.targets[rank], expected
		if w.takeNotice(t, postNotice) { // which lets the first access take a short way
			state = started
		}
		t.epoch.Store(state)
	}
	return nil
}

// awaitPost receives t's post, if that is expected.
func (w *Window) awaitPost(t *target) (err error) {
	t.posting.Lock()
	defer t.posting.Unlock()
	if t.epoch.Load() == expected {
		if err = w.awaitNotice(t, postNotice); err == nil {
			t.epoch.Store(started)
		}
	}
	return err
}

// Complete finishes the accesses since Start, and tells their targets.
func (w *Window) Complete() error {
	w.mu.Lock()
	accessing, targets := w.accessing, w.accessed
	w.accessed = nil
	w.mu.Unlock()
	if !accessing || w.engine.Err() != nil {
		return w.unopened("a start")
	}
	err := w.flushAll()
	// The targets that have posted come first, as another may be waiting for one of them before it posts.
	for _, state := range [...]uint32{started, expected} {
		for _, rank := range targets {
			if t := &w.targets[rank]; t.epoch.Load() == state {
				if err == nil {
					err = w.leaveTarget(t)
				}
				t.epoch.Store(none)
			}
		}
	}
	w.mu.Lock()
	w.accessing, w.accessed = false, targets[:0]
	w.mu.Unlock()
	return w.completed(err)
}

// leaveTarget tells a target that this rank's accesses are complete.
func (w *Window) leaveTarget(t *target) error {
	if t.epoch.Load() == expected {
		if err := w.awaitPost(t); err != nil {
			return err
		}
	}
	return w.notify(t, completeNotice)
}
