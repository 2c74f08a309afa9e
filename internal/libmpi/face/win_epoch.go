package face

import (
	"cmp"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

// modes are the program's values of the assertions and the kinds of lock.
type modes struct {
	noCheck, noStore, noPut, noPrecede, noSucceed int
	lockExclusive, lockShared                     int
}

func (l *Library) modes() modes {
	return modes{
		l.constant("MODE_NOCHECK"), l.constant("MODE_NOSTORE"), l.constant("MODE_NOPUT"), l.constant("MODE_NOPRECEDE"),
		l.constant("MODE_NOSUCCEED"), l.constant("LOCK_EXCLUSIVE"), l.constant("LOCK_SHARED"),
	}
}

func checkAssertions(given, allowed int) error {
	if given&^allowed != 0 {
		return errclass.Assert.Errorf("the bits %#x are no assertion that this call takes", uint32(given&^allowed))
	}
	return nil
}

// WinFence is MPI_Win_fence.
func (l *Library) WinFence(assert int, w *Win) error {
	if err := checkAssertions(assert, w.noStore|w.noPut|w.noPrecede|w.noSucceed); err != nil {
		return err
	}
	w.Checked.Assert(assert&w.noPrecede != 0, assert&w.noPut != 0)
	return w.Fence(assert&w.noSucceed == 0)
}

// latestRanks keeps a group's ranks in a window, since a program names the same group epoch after epoch.
type latestRanks struct{ atomic.Pointer[groupRanks] }

type groupRanks struct {
	group *core.Group
	ranks []int
}

func (l *latestRanks) of(w *Win, g *core.Group) ([]int, error) {
	if known := l.Load(); known != nil && known.group == g {
		return known.ranks, nil
	}
	ranks, err := w.RanksOf(g)
	if err == nil {
		l.Store(&groupRanks{g, ranks})
	}
	return ranks, err
}

// WinPost is MPI_Win_post. It notifies its origins even with MPI_MODE_NOCHECK: they find the notice there already.
func (l *Library) WinPost(g *Group, assert int, w *Win) error {
	origins, err := w.origins.of(w, g.Group)
	if err := cmp.Or(err, checkAssertions(assert, w.noCheck|w.noStore|w.noPut)); err != nil {
		return err
	}
	w.Checked.Assert(false, assert&w.noPut != 0)
	return w.Post(origins)
}

// WinStart is MPI_Win_start.
func (l *Library) WinStart(g *Group, assert int, w *Win) error {
	targets, err := w.targets.of(w, g.Group)
	if err := cmp.Or(err, checkAssertions(assert, w.noCheck)); err != nil {
		return err
	}
	return w.StartEarly(targets)
}

// WinComplete is MPI_Win_complete.
func (l *Library) WinComplete(w *Win) error { return w.Complete() }

// WinWait is MPI_Win_wait.
func (l *Library) WinWait(w *Win) error { return w.Wait() }

// WinTest is MPI_Win_test.
func (l *Library) WinTest(w *Win) (bool, error) { return w.Test() }

// WinLock is MPI_Win_lock.
func (l *Library) WinLock(kind, rank, assert int, w *Win) error {
	if kind != w.lockExclusive && kind != w.lockShared {
		return errclass.Locktype.Errorf("a lock is MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED")
	} else if err := checkAssertions(assert, w.noCheck); err != nil {
		return err
	}
	return w.Lock(rank, rma.LockMode{Exclusive: kind == w.lockExclusive, Unchecked: assert != 0})
}

// WinUnlock is MPI_Win_unlock.
func (l *Library) WinUnlock(rank int, w *Win) error { return w.Unlock(rank) }

// WinLockAll is MPI_Win_lock_all.
func (l *Library) WinLockAll(assert int, w *Win) error {
	if err := checkAssertions(assert, w.noCheck); err != nil {
		return err
	}
	return w.LockAll(assert != 0)
}

// WinUnlockAll is MPI_Win_unlock_all.
func (l *Library) WinUnlockAll(w *Win) error { return w.UnlockAll() }

// errUnlocked is C's alone: the core would flush in any epoch.
var errUnlocked = errclass.RMASync.Errorf("a flush needs a lock on its target, by MPI_Win_lock or MPI_Win_lock_all")

// unlocked reports whether a rank is one of the window's, and this one holds no lock on it.
func (w *Win) unlocked(rank int) bool { return uint(rank) < uint(w.Size()) && !w.Locked(rank) }

// WinFlush is MPI_Win_flush.
func (l *Library) WinFlush(rank int, w *Win) error {
	if w.unlocked(rank) {
		return errUnlocked
	}
	return w.Flush(rank)
}

// WinFlushLocal is MPI_Win_flush_local.
func (l *Library) WinFlushLocal(rank int, w *Win) error {
	if w.unlocked(rank) {
		return errUnlocked
	}
	return w.FlushLocal(rank)
}

// WinFlushAll is MPI_Win_flush_all.
func (l *Library) WinFlushAll(w *Win) error {
	if !w.Locked(core.Any) {
		return errUnlocked
	}
	return w.FlushAll()
}

// WinFlushLocalAll is MPI_Win_flush_local_all.
func (l *Library) WinFlushLocalAll(w *Win) error {
	if !w.Locked(core.Any) {
		return errUnlocked
	}
	return w.FlushLocalAll()
}

// WinSync is MPI_Win_sync.
func (l *Library) WinSync(w *Win) error { return w.Sync() }
