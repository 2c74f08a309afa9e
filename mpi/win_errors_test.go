package mpi_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

func TestWinCreationErrors(t *testing.T) {
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		odd := c.Rank() == 1
		_, err := mpi.NewWin[*int](c, 1)
		wantError(t, err, mpi.ErrType)
		_, err = mpi.NewWin[struct{}](c, 1)
		wantError(t, err, mpi.ErrType)
		_, err = mpi.NewWin[int](c, 1-c.Rank())
		wantError(t, err, mpi.ErrArgument)
		_, err = mpi.NewWin[int](c, c.Rank()/2*math.MaxInt)
		wantError(t, err, mpi.ErrArgument)
		if odd {
			_, err = mpi.NewWin[float64](c, 1)
		} else {
			_, err = mpi.NewWin[int64](c, 1)
		}
		wantError(t, err, mpi.ErrType)
		if odd {
			_, err = mpi.WinOver(c, []int{1})
		} else {
			_, err = mpi.NewWin[int](c, 1)
		}
		wantError(t, err, mpi.ErrArgument)
		winLateRank(t, c)
	})
}

func TestWinAccessErrors(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		other, x := 1-c.Rank(), []int{1, 2}
		bothWindows(t, c, 2, func(w *mpi.Win[int]) {
			check(t, w.LockAll())
			_, err := w.FetchOp(0, other, 0, mpi.Sum) // later ones take the short way
			check(t, err)
			for _, offset := range []int{-1, 2, math.MaxInt, math.MinInt} {
				wantError(t, w.Put(x, other, offset), mpi.ErrRange)
				wantError(t, w.Get(x, other, offset), mpi.ErrRange)
				wantError(t, w.Accumulate(x, other, offset, mpi.Sum), mpi.ErrRange)
				_, err = w.FetchOp(1, other, offset, mpi.Sum)
				wantError(t, err, mpi.ErrRange)
				_, err = mpi.CompareAndSwap(w, other, offset, 0, 1)
				wantError(t, err, mpi.ErrRange)
			}
			want := fmt.Sprintf("mpi: rank %d: Put with rank %d: outside the window: 2 elements at offset 1, and its part has 2", c.Rank(), other)
			if got := fmt.Sprint(w.Put(x, other, 1)); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			wantError(t, w.Put(x, 2, 0), mpi.ErrArgument)
			wantError(t, w.Flush(mpi.AnySource), mpi.ErrArgument)
			wantError(t, w.Accumulate(x, other, 0, nil), mpi.ErrArgument)
			wantError(t, w.Accumulate(x, other, 0, mpi.NewOp(func(_, _ []int) {}, true)), mpi.ErrArgument)
			wantError(t, w.GetAccumulate(x, x, other, 0, mpi.Sum), mpi.ErrArgument)
			wantError(t, w.GetAccumulate(nil, x, other, 0, mpi.Sum), mpi.ErrArgument)
			check(t, w.Put(x, mpi.ProcNull, 9))
			check(t, w.Accumulate(x, other, 0, mpi.Sum))
			check(t, w.UnlockAll())
			_, err = w.FetchOp(1, other, 0, mpi.Sum)
			wantError(t, err, mpi.ErrEpoch)
			check(t, w.Fence())
			wantPart(t, w.Local(), 1, 2)
		})
		type padded = mpi.Loc[int8]
		bothWindows(t, c, 1, func(w *mpi.Win[padded]) {
			check(t, w.Fence())
			_, err := mpi.CompareAndSwap(w, other, 0, padded{}, padded{})
			wantError(t, err, mpi.ErrType)
		})
	})
}

func TestWinEpochErrors(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		other, x := 1-c.Rank(), []int{1}
		refused := func(kind error, errs ...error) {
			t.Helper()
			for _, err := range errs {
				wantError(t, err, kind)
			}
		}
		var last *mpi.Win[int]
		bothWindows(t, c, 1, func(w *mpi.Win[int]) {
			last = w
			refused(mpi.ErrEpoch, w.Put(x, other, 0), w.Flush(other), w.Unlock(other), w.UnlockAll(), w.Complete(), w.Wait())
			refused(mpi.ErrArgument, w.Fence(64), w.Lock(2), w.Post(2), w.Post(0, 0), w.Start(0, 0))
			check(t, w.Fence(mpi.NoSucceed))
			refused(mpi.ErrEpoch, w.Get(x, other, 0))
			check(t, w.Fence())
			check(t, w.RLock(other))
			refused(mpi.ErrEpoch, w.Put(x, c.Rank(), 0), w.Lock(other), w.LockAll(), w.UnlockAll(), w.Start(), w.Fence(), w.Close())
			check(t, w.Unlock(other))
			check(t, w.LockAll())
			refused(mpi.ErrEpoch, w.RLock(other), w.Unlock(other), w.LockAll())
			check(t, w.UnlockAll())
			check(t, w.Post(other))
			refused(mpi.ErrEpoch, w.Post(other), w.Fence())
			check(t, w.Start(other))
			refused(mpi.ErrEpoch, w.Put(x, c.Rank(), 0), w.Lock(c.Rank()), w.Unlock(other), w.Start())
			check(t, w.Put(x, other, 0))
			check(t, w.Complete())
			check(t, w.Wait())
			wantPart(t, w.Local(), 1)
		})
		refused(mpi.ErrClosed, last.Put(x, other, 0), last.Fence(), last.Lock(0), last.Unlock(0), last.Post(), last.Close())
		wantPart(t, last.Local())
	})
}
