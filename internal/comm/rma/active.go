package rma

import (
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
)

// What this rank may do to a target, apart from a fence. The order matters.
const (
	none     uint32 = iota
	changing        // a call is opening or closing the epoch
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

	accessed []int          // Start's targets
	exposure []comm.Request // Post's notices, and the receives of their answers
}

// idle fails if an access epoch is open. The caller holds w.mu.
func (w *Window) idle() error {
	switch {
	case w.closed.Load():
		return errClosed
	case w.locks > 0:
		return fmt.Errorf("%w: a Lock or RLock has had no Unlock", ErrEpoch)
	case w.lockedAll:
		return fmt.Errorf("%w: a LockAll has had no UnlockAll", ErrEpoch)
	case w.accessing:
		return fmt.Errorf("%w: a Start has had no Complete", ErrEpoch)
	}
	return nil
}

var errExposing = fmt.Errorf("%w: a Post has had no Wait", ErrEpoch)

// collective fails if any epoch but a fence's is open.
func (w *Window) collective() error {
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

// rendezvous returns when all ranks have called it, and all their accesses are complete.
func (w *Window) rendezvous() error {
	err := w.flushAll()
	if err == nil {
		err = w.barrier()
	}
	w.observe()
	return err
}

// Fence ends an epoch on all ranks and, if open, begins the next.
func (w *Window) Fence(open bool) error {
	if err := w.collective(); err != nil {
		return err
	}
	w.setFenced(open)
	return w.rendezvous()
}

// Post tells origins that they may start.
func (w *Window) Post(origins []int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closed.Load():
		return errClosed
	case w.exposing:
		return errExposing
	}
	for i, rank := range origins {
		if slices.Contains(origins[:i], rank) {
			return errTwice(rank)
		}
	}
	w.exposing = true
	w.setFenced(false)
	w.orderMemory()
	for _, rank := range origins {
		// With the receive posted now, Complete never waits for Wait.
		w.exposure = append(w.exposure, w.group.Irecv(comm.Raw(nil), rank, tagComplete), w.group.Isend(comm.Raw(nil), rank, tagPost))
	}
	return nil
}

func errTwice(rank int) error {
	return fmt.Errorf("%w: rank %d is named twice", comm.ErrArgument, rank)
}

// Wait waits for the origins of Post to complete.
func (w *Window) Wait() error {
	w.mu.Lock()
	exposing, requests := w.exposing, w.exposure
	w.exposure = nil
	w.mu.Unlock()
	if !exposing {
		return w.unopened("Post")
	}
	err := w.waitAll(requests)
	w.orderMemory()
	w.mu.Lock()
	w.exposing, w.exposure = false, requests[:0]
	w.mu.Unlock()
	return err
}

func (w *Window) unopened(opener string) error {
	if w.closed.Load() {
		return errClosed
	}
	return fmt.Errorf("%w: it must follow %s", ErrEpoch, opener)
}

// Start waits for the targets' posts.
func (w *Window) Start(targets []int) error {
	if err := w.beginAccess(targets); err != nil {
		return err
	}
	for _, rank := range targets {
		if _, err := w.group.Recv(comm.Raw(nil), rank, tagPost); err != nil {
			return err
		}
		w.targets[rank].epoch.Store(started)
	}
	return nil
}

func (w *Window) beginAccess(targets []int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.idle(); err != nil {
		return err
	}
	for i, rank := range targets {
		if slices.Contains(targets[:i], rank) {
			return errTwice(rank)
		}
	}
	w.accessing, w.accessed = true, append(w.accessed, targets...)
	w.setFenced(false)
	return nil
}

// Complete finishes the accesses since Start, and tells their targets.
func (w *Window) Complete() error {
	w.mu.Lock()
	accessing, targets := w.accessing, w.accessed
	w.accessed = nil
	w.mu.Unlock()
	if !accessing {
		return w.unopened("Start")
	}
	err := w.flushAll()
	for _, rank := range targets {
		if w.targets[rank].epoch.Store(none); err == nil {
			err = w.group.Send(comm.Raw(nil), rank, tagComplete, false)
		}
	}
	w.mu.Lock()
	w.accessing, w.accessed = false, targets[:0]
	w.mu.Unlock()
	return err
}
