package rma

import (
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// LockMode says how a lock is taken.
type LockMode struct {
	Exclusive bool
	Unchecked bool // the program promises that no other lock conflicts, so this one need not be taken
}

// Lock waits for a target's lock.
func (w *Window) Lock(rank int, mode LockMode) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	t := &w.targets[rank]
	if err := w.beginLock(t); err != nil {
		return err
	}
	return w.acquire(t, mode)
}

func (w *Window) beginLock(t *target) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.usable()
	if w.locks == 0 {
		err = w.idle()
	}
	if err != nil {
		return err
	}
	if !t.epoch.CompareAndSwap(none, changing) {
		return errclass.RMASync.Errorf("this rank has locked it already")
	}
	w.locks++
	w.setFenced(false)
	return nil
}

// Unlock completes the accesses to a target, and releases its lock.
func (w *Window) Unlock(rank int) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	t := &w.targets[rank]
	w.mu.Lock()
	held := t.epoch.Load()
	locked := w.locks > 0 && held >= shared && w.engine.Err() == nil
	if locked {
		t.epoch.Store(changing)
	}
	w.mu.Unlock()
	if !locked {
		return w.unopened("a lock of that rank alone")
	}
	err := w.release(t, held == exclusive)
	w.mu.Lock()
	w.locks--
	w.mu.Unlock()
	w.pause()
	return w.completed(err)
}

// LockAll takes every lock, shared. It goes in order, since the locks are fair: two
// ranks that went in different orders could each queue behind a writer that waits for the other.
func (w *Window) LockAll(unchecked bool) error {
	w.mu.Lock()
	err := w.idle()
	if err == nil {
		w.lockedAll = true
		w.setFenced(false)
	}
	w.mu.Unlock()
	for i := 0; err == nil && i < len(w.targets); i++ {
		err = w.acquire(&w.targets[i], LockMode{Unchecked: unchecked})
	}
	return err
}

// UnlockAll completes all accesses, and releases the locks of LockAll.
func (w *Window) UnlockAll() error {
	w.mu.Lock()
	locked := w.lockedAll && w.engine.Err() == nil && w.targets[len(w.targets)-1].epoch.CompareAndSwap(shared, changing)
	w.mu.Unlock()
	if !locked {
		return w.unopened("a lock of all ranks")
	}
	var err error
	for i := 0; err == nil && i < len(w.targets); i++ {
		if t := &w.targets[i]; t.control != nil {
			err = w.release(t, false)
		} else if t.epoch.Store(none); !t.unchecked.Load() { // without waiting, so that all take one round trip
			err = w.ask(t, &request{kind: kindUnlock}, nil, datatype.Buffer{})
		}
	}
	if err == nil {
		err = w.flushAll()
	}
	w.mu.Lock()
	w.lockedAll = false
	w.mu.Unlock()
	w.pause()
	return w.completed(err)
}

func (w *Window) acquire(t *target, mode LockMode) (err error) {
	if t.unchecked.Load() != mode.Unchecked {
		t.unchecked.Store(mode.Unchecked)
	}
	switch c := t.control; {
	case mode.Unchecked:
	case c != nil:
		err = w.await(w.context, c.ticket(mode.Exclusive), t.rank, &c.releases.waiters)
	default:
		err = w.claim(t, mode.Exclusive)
	}
	w.observe()
	if err == nil {
		t.epoch.Store(shared + uint32(flag(mode.Exclusive)))
	}
	return err
}

func (w *Window) release(t *target, alone bool) error {
	defer t.epoch.Store(none)
	held := !t.unchecked.Load()
	if t.control == nil && held {
		return w.call(t, &request{kind: kindUnlock, exclusive: alone}, nil, nil)
	}
	t.deregister()
	if err := w.flush(t, confirm|await); err != nil || !held {
		return err
	}
	if w.served {
		w.orderMemory()
	}
	w.leave(w.context, t, alone)
	if t.control.queued.Load() {
		return w.tell(t, &request{kind: kindRetry}, datatype.Buffer{})
	}
	return nil
}

// Locked reports whether this rank has an epoch of Lock or LockAll open to a rank, or with Any to some rank.
func (w *Window) Locked(rank int) bool {
	if w.has(rank) {
		return w.targets[rank].epoch.Load() >= shared
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.locks > 0 || w.lockedAll
}
