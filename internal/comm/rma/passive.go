package rma

import (
	"cmp"
	"runtime"

	"github.com/muster-mpi/muster/internal/errclass"
)

// yieldEvery is how often a program that polls a window lets the service, or other
// ranks in its process, have the CPU.
const yieldEvery = 256

// updatesOrderMemory is true where the atomic instruction that ends each update is a
// full barrier, so that a flush has nothing to add.
const updatesOrderMemory = runtime.GOARCH == "amd64"

// Lock waits for a target's lock.
func (w *Window) Lock(rank int, alone bool) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	t := &w.targets[rank]
	if err := w.beginLock(t); err != nil {
		return err
	}
	return w.acquire(t, alone)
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
		return w.unopened("Lock or RLock of that rank")
	}
	err := w.release(t, held == exclusive)
	w.mu.Lock()
	w.locks--
	w.mu.Unlock()
	w.pause()
	return err
}

// LockAll takes every lock, shared. It goes in order, since the locks are fair: two
// ranks that went in different orders could each queue behind a writer that waits for the other.
func (w *Window) LockAll() error {
	w.mu.Lock()
	err := w.idle()
	if err == nil {
		w.lockedAll = true
		w.setFenced(false)
	}
	w.mu.Unlock()
	for i := 0; err == nil && i < len(w.targets); i++ {
		err = w.acquire(&w.targets[i], false)
	}
	return err
}

// UnlockAll completes all accesses, and releases the locks of LockAll.
func (w *Window) UnlockAll() error {
	w.mu.Lock()
	locked := w.lockedAll && w.engine.Err() == nil && w.targets[len(w.targets)-1].epoch.CompareAndSwap(shared, changing)
	w.mu.Unlock()
	if !locked {
		return w.unopened("LockAll")
	}
	var err error
	for i := 0; err == nil && i < len(w.targets); i++ {
		if t := &w.targets[i]; t.control != nil {
			err = w.release(t, false)
		} else { // without waiting, so that all take one round trip
			t.epoch.Store(none)
			err = w.ask(t, header{kind: kindUnlock}, nil, nil)
		}
	}
	if err == nil {
		err = w.flushAll()
	}
	w.mu.Lock()
	w.lockedAll = false
	w.mu.Unlock()
	w.pause()
	return err
}

func (w *Window) acquire(t *target, alone bool) (err error) {
	if c := t.control; c != nil {
		err = w.await(w.context, c.ticket(alone), t.rank, &c.releases.waiters)
	} else {
		err = w.call(t, header{kind: kindLock, exclusive: alone}, nil, nil)
	}
	w.observe()
	if err == nil {
		t.epoch.Store(shared + uint32(flag(alone)))
	}
	return err
}

func (w *Window) release(t *target, alone bool) error {
	defer t.epoch.Store(none)
	if t.control == nil {
		return w.call(t, header{kind: kindUnlock, exclusive: alone}, nil, nil)
	}
	if t.registered.Load() {
		t.registered.Store(false)
		t.control.lockFree.Add(-1)
	}
	if err := w.flush(t, true); err != nil {
		return err
	}
	if w.served {
		w.orderMemory()
	}
	w.leave(t, alone)
	if t.control.queued.Load() {
		return w.tell(t, header{kind: kindRetry}, nil)
	}
	return nil
}

// Flush completes the accesses to a target.
func (w *Window) Flush(rank int) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	t := &w.targets[rank]
	if !w.open(t) {
		return cmp.Or(w.usable(), errNoEpoch)
	} else if updatesOrderMemory && !w.polite && !t.plain.Load() {
		return nil
	}
	err := w.flush(t, true)
	w.pause()
	return err
}

// FlushAll completes the accesses to all targets.
func (w *Window) FlushAll() error {
	w.mu.Lock()
	open := w.fenced.Load() || w.locks > 0 || w.lockedAll || w.accessing
	w.mu.Unlock()
	if !open || w.engine.Err() != nil {
		return w.unopened("Fence, Lock, RLock, LockAll or Start")
	}
	err := w.flushAll()
	w.pause()
	return err
}

// pause orders memory, and now and then yields.
func (w *Window) pause() {
	if w.orderMemory()%yieldEvery == 0 && w.polite {
		runtime.Gosched()
	}
}
