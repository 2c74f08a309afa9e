package mpi

import (
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Assert is a promise to [Win.Fence] about the epochs on either side of it. A program
// is correct without any. Pass several, or join them with |.
type Assert uint

// The promises. If one rank makes NoPrecede or NoSucceed, all must.
const (
	NoPrecede Assert = 1 << iota // the fence completes no access
	NoSucceed                    // no access follows the fence, so it opens no epoch
	NoPut                        // no rank writes to the caller's part before the next fence
	NoStore                      // the caller has not stored to its part since the last fence
)

// Fence ends an epoch and begins the next, in which every rank may access every part.
// All ranks call it. When it returns, the accesses that the caller made before it,
// and those made to the caller's part, are complete. No later access reaches a rank
// before that rank has called it, but with [NoPrecede] it need not be a barrier.
//
// An epoch in which no access is made needs no closing fence.
func (w *Win[T]) Fence(asserts ...Assert) error {
	var all Assert
	for _, a := range asserts {
		all |= a
	}
	if all&^(NoPrecede|NoSucceed|NoPut|NoStore) != 0 {
		return w.wrap("Fence", Undefined, errclass.Arg.Errorf("%#x is not an Assert", uint(all)))
	}
	w.core.Checked.Assert(all&NoPrecede != 0, all&NoPut != 0)
	t := w.tally.Begin("MPI_Win_fence")
	err := w.core.Fence(all&NoSucceed == 0)
	t.End(0)
	return w.wrap("Fence", Undefined, err)
}

// Post opens the caller's part to some origins, until [Win.Wait]. Each of them must
// name the caller in a [Win.Start]. Post does not wait for them.
func (w *Win[T]) Post(origins ...int) error {
	defer w.tally.Begin("MPI_Win_post").End(0)
	return w.wrap("Post", Undefined, w.core.Post(origins))
}

// Start begins an epoch on some targets, which lasts until [Win.Complete]. It waits for
// each of them to name the caller in a [Win.Post], so a rank that calls both posts first.
func (w *Win[T]) Start(targets ...int) error {
	defer w.tally.Begin("MPI_Win_start").End(0)
	return w.wrap("Start", Undefined, w.core.Start(targets))
}

// Complete completes the accesses since [Win.Start], and ends its epoch.
func (w *Win[T]) Complete() error {
	defer w.tally.Begin("MPI_Win_complete").End(0)
	return w.wrap("Complete", Undefined, w.core.Complete())
}

// Wait returns when all the origins of [Win.Post] have called [Win.Complete].
func (w *Win[T]) Wait() error {
	defer w.tally.Begin("MPI_Win_wait").End(0)
	return w.wrap("Wait", Undefined, w.core.Wait())
}

// Lock waits until no other rank holds a lock on a rank's part, and begins an epoch on
// it that lasts until [Win.Unlock]. Ranks get a lock in the order that they asked for it.
// A rank may lock its own part, to use [Win.Local], and may hold locks on several parts.
func (w *Win[T]) Lock(rank int) error {
	defer w.tally.Begin("MPI_Win_lock").End(0)
	return w.wrap("Lock", rank, w.core.Lock(rank, rma.LockMode{Exclusive: true}))
}

// RLock is like [Win.Lock], but shares the part with other callers of RLock and
// [Win.LockAll]. Any access is allowed, writes too. It waits behind an earlier call of Lock.
func (w *Win[T]) RLock(rank int) error {
	defer w.tally.Begin("MPI_Win_lock").End(0)
	return w.wrap("RLock", rank, w.core.Lock(rank, rma.LockMode{}))
}

// Unlock completes the caller's accesses to a rank, and ends the epoch of [Win.Lock] or [Win.RLock].
func (w *Win[T]) Unlock(rank int) error {
	defer w.tally.Begin("MPI_Win_unlock").End(0)
	return w.wrap("Unlock", rank, w.core.Unlock(rank))
}

// LockAll is [Win.RLock] of every rank, until [Win.UnlockAll]. It is not collective.
func (w *Win[T]) LockAll() error {
	defer w.tally.Begin("MPI_Win_lock_all").End(0)
	return w.wrap("LockAll", Undefined, w.core.LockAll(false))
}

// UnlockAll completes the caller's accesses, and ends the epoch of [Win.LockAll].
func (w *Win[T]) UnlockAll() error {
	defer w.tally.Begin("MPI_Win_unlock_all").End(0)
	return w.wrap("UnlockAll", Undefined, w.core.UnlockAll())
}

// Flush completes the caller's accesses to a rank, and leaves the epoch open.
func (w *Win[T]) Flush(rank int) error {
	if w.tally == nil && w.direct != nil && w.direct.TryFlush(rank) {
		return nil
	}
	t := w.tally.Begin("MPI_Win_flush")
	err := w.core.Flush(rank)
	t.End(0)
	return w.wrap("Flush", rank, err)
}

// FlushAll is [Win.Flush] for every rank, in the time of one round trip.
func (w *Win[T]) FlushAll() error {
	defer w.tally.Begin("MPI_Win_flush_all").End(0)
	return w.wrap("FlushAll", Undefined, w.core.FlushAll())
}
