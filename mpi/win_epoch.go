package mpi

import "fmt"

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
		return w.comm.wrap("Fence", Undefined, fmt.Errorf("%w: %#x is not an Assert", ErrArgument, uint(all)))
	}
	return w.comm.wrap("Fence", Undefined, w.window.Fence(all&NoSucceed == 0))
}

func (w *Win[T]) checkRanks(call string, ranks []int) error {
	for _, rank := range ranks {
		if err := w.comm.checkRank(rank); err != nil {
			return w.comm.wrap(call, rank, err)
		}
	}
	return nil
}

// Post opens the caller's part to some origins, until [Win.Wait]. Each of them must
// name the caller in a [Win.Start]. Post does not wait for them.
func (w *Win[T]) Post(origins ...int) error {
	if err := w.checkRanks("Post", origins); err != nil {
		return err
	}
	return w.comm.wrap("Post", Undefined, w.window.Post(origins))
}

// Start begins an epoch on some targets, which lasts until [Win.Complete]. It waits for
// each of them to name the caller in a [Win.Post], so a rank that calls both posts first.
func (w *Win[T]) Start(targets ...int) error {
	if err := w.checkRanks("Start", targets); err != nil {
		return err
	}
	return w.comm.wrap("Start", Undefined, w.window.Start(targets))
}

// Complete completes the accesses since [Win.Start], and ends its epoch.
func (w *Win[T]) Complete() error { return w.comm.wrap("Complete", Undefined, w.window.Complete()) }

// Wait returns when all the origins of [Win.Post] have called [Win.Complete].
func (w *Win[T]) Wait() error { return w.comm.wrap("Wait", Undefined, w.window.Wait()) }

// Lock waits until no other rank holds a lock on a rank's part, and begins an epoch on
// it that lasts until [Win.Unlock]. Ranks get a lock in the order that they asked for it.
// A rank may lock its own part, to use [Win.Local], and may hold locks on several parts.
func (w *Win[T]) Lock(rank int) error {
	if !w.has(rank) {
		return w.nobody("Lock", rank)
	}
	return w.comm.wrap("Lock", rank, w.window.Lock(rank, true))
}

// RLock is like [Win.Lock], but shares the part with other callers of RLock and
// [Win.LockAll]. Any access is allowed, writes too. It waits behind an earlier call of Lock.
func (w *Win[T]) RLock(rank int) error {
	if !w.has(rank) {
		return w.nobody("RLock", rank)
	}
	return w.comm.wrap("RLock", rank, w.window.Lock(rank, false))
}

// Unlock completes the caller's accesses to a rank, and ends the epoch of [Win.Lock] or [Win.RLock].
func (w *Win[T]) Unlock(rank int) error {
	if !w.has(rank) {
		return w.nobody("Unlock", rank)
	}
	return w.comm.wrap("Unlock", rank, w.window.Unlock(rank))
}

// LockAll is [Win.RLock] of every rank, until [Win.UnlockAll]. It is not collective.
func (w *Win[T]) LockAll() error { return w.comm.wrap("LockAll", Undefined, w.window.LockAll()) }

// UnlockAll completes the caller's accesses, and ends the epoch of [Win.LockAll].
func (w *Win[T]) UnlockAll() error { return w.comm.wrap("UnlockAll", Undefined, w.window.UnlockAll()) }

// Flush completes the caller's accesses to a rank, and leaves the epoch open.
func (w *Win[T]) Flush(rank int) error {
	if !w.has(rank) {
		return w.nobody("Flush", rank)
	}
	return w.comm.wrap("Flush", rank, w.window.Flush(rank))
}
