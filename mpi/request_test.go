package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func TestSendrecvReplace(t *testing.T) {
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		next, prev := (c.Rank()+1)%3, (c.Rank()+2)%3
		for _, n := range sizes {
			buf := noise(c.Rank(), n)
			if s := must(mpi.SendrecvReplace(c, buf, prev, 1, next, 1)); s.Count != n || !bytes.Equal(buf, noise(prev, n)) {
				t.Errorf("%d bytes arrived wrong", n)
			}
		}
		// Along a line, the first rank keeps what it has.
		x := []int{c.Rank()}
		must(mpi.SendrecvReplace(c, x, []int{mpi.ProcNull, 0, 1}[c.Rank()], 0, []int{1, 2, mpi.ProcNull}[c.Rank()], 0))
		wantInts(t, "shifted", x, max(c.Rank()-1, 0))
		_, err := mpi.SendrecvReplace(c, x, 0, 0, 7, 0)
		if e, ok := errors.AsType[*mpi.Error](err); !ok || e.Peer != 7 {
			t.Errorf("got %v", err)
		}
	})
}

func TestWaitSome(t *testing.T) {
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		requests := []mpi.Request{mpi.Irecv(c, ints(1), 0, 0), {}, mpi.Irecv(c, ints(1), 0, 2), mpi.Irecv(c, ints(1), 0, 3)}
		check(t, errors.Join(mpi.Send(c, ints(1), 0, 3), mpi.Send(c, ints(2), 0, 0)))
		indexes, statuses, err := mpi.WaitSome(requests)
		wantError(t, err, mpi.ErrTruncated)
		wantEqual(t, []any{indexes, statuses}, []any{[]int{0, 3}, []mpi.Status{{Count: 2}, {Tag: 3, Count: 1}}})
		go func() { check(t, mpi.Send(c, ints(1), 0, 2)) }()
		for _, want := range [][]int{{2}, nil} {
			indexes, _, err = mpi.WaitSome(requests)
			wantEqual(t, []any{indexes, err}, []any{want, nil})
		}
	})
}

func TestContextsEndReceivesAndProbes(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Millisecond)
		defer cancel()
		x, peer := []int{0}, 1-c.Rank()
		_, err := mpi.RecvContext(ctx, c, x, peer, 0)
		wantError(t, err, context.DeadlineExceeded)
		_, err = c.ProbeContext(ctx, peer, 0)
		wantError(t, err, context.DeadlineExceeded)
		_, _, err = c.MprobeContext(ctx, peer, 0)
		wantError(t, err, context.DeadlineExceeded)
		check(t, c.Barrier())

		// However the two race, each message is received once, whole and in order.
		const messages = 300
		for i := 0; i < messages; {
			want := noise(i, i%3*40_000)
			if c.Rank() == 0 {
				time.Sleep(time.Duration(i%5) * 20 * time.Microsecond)
				check(t, mpi.Send(c, want, 1, i))
				i++
				continue
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%7)*10*time.Microsecond)
			got := make([]byte, len(want))
			s, err := mpi.RecvContext(ctx, c, got, 0, mpi.AnyTag)
			if cancel(); errors.Is(err, context.DeadlineExceeded) {
				continue
			} else if err != nil || s.Tag != i || !bytes.Equal(got, want) {
				t.Fatalf("message %d arrived as %+v: %v", i, s, err)
			}
			i++
		}
	})
}

func TestSelectOnARequest(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		<-mpi.Request{}.Done()
		long, sum, peer := make([]byte, 1<<20), []int{1}, 1-c.Rank()
		never, received := mpi.Irecv(c, ints(1), peer, 9), mpi.Irecv(c, long, peer, 0)
		summed, sent := mpi.Iallreduce(c, sum, sum, mpi.Sum), mpi.Isend(c, noise(c.Rank(), len(long)), peer, 0)
		for _, r := range []mpi.Request{received, summed, sent} {
			select {
			case <-never.Done():
				t.Fatal("a receive without a message is done")
			case <-r.Done():
			}
			if _, done, err := r.Test(); !done || err != nil {
				t.Errorf("after Done, Test gave %t and %v", done, err)
			}
			<-r.Done()
		}
		if !bytes.Equal(long, noise(peer, len(long))) || sum[0] != 2 {
			t.Error("wrong data")
		}
		never.Cancel()
		<-never.Done()
	})
}

func TestCollectivesAdvanceOutsideCalls(t *testing.T) {
	ended := make(chan struct{})
	run(t, 4, func(t testing.TB, c *mpi.Comm) {
		x := make([]affine, 100_000)
		r := mpi.Iallreduce(c, x, x, mpi.NewOp(compose, false))
		if c.Rank() > 0 {
			<-ended
		}
		check(t, finish(r))
		for i := 1; i < c.Size() && c.Rank() == 0; i++ {
			ended <- struct{}{}
		}
	})
}

func TestAnOpMayCallTheLibrary(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		op := mpi.NewOp(func(dst, src []int) {
			got := ints(1)
			must(mpi.Sendrecv(c, got, c.Rank(), 0, src, c.Rank(), 0))
			dst[0] += got[0]
		}, true)
		x := []int{1}
		check(t, errors.Join(finish(mpi.Iallreduce(c, x, x, op)), mpi.Allreduce(must(c.Dup()), x, x, op)))
		wantInts(t, "sum", x, 4)
	})
}

func TestAnOpThatPanicsShowsInItsCall(t *testing.T) {
	errs, hung := outcome(2, forcedTCP, func(c *mpi.Comm) (err error) {
		defer func() { err = fmt.Errorf("recovered %v", recover()) }()
		return mpi.Allreduce(c, ints(1), ints(1), mpi.NewOp(func(_, _ []int) { panic("boom") }, true))
	})
	if hung || !strings.Contains(fmt.Sprint(errs), "recovered boom") {
		t.Errorf("got %v", errs)
	}
}

func TestFlushAll(t *testing.T) {
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		bothWindows(t, c, 3, func(w *mpi.Win[int]) {
			wantError(t, w.FlushAll(), mpi.ErrEpoch)
			check(t, w.LockAll())
			got := ints(3)
			for rank := range 3 {
				check(t, w.Put([]int{rank + 1}, rank, c.Rank()))
			}
			check(t, errors.Join(w.FlushAll(), c.Barrier()))
			for rank := range 3 {
				check(t, w.Get(got[rank:][:1], rank, (c.Rank()+1)%3))
			}
			check(t, w.FlushAll())
			wantInts(t, "another rank's puts", got, 1, 2, 3)
			check(t, w.UnlockAll())
		})
	})
}

func TestAnOpThatPanicsStopsItsRankOnEveryTransport(t *testing.T) {
	for _, place := range []layout{oneHost, forcedTCP} {
		errs, _ := outcome(2, place, func(c *mpi.Comm) (err error) {
			defer func() {
				if recover() != nil {
					err = c.Barrier()
				}
			}()
			return mpi.Allreduce(c, ints(1), ints(1), mpi.NewOp(func(_, _ []int) { panic("boom") }, true))
		})
		if !strings.Contains(fmt.Sprint(errs), "an op has panicked") {
			t.Errorf("got %v", errs)
		}
	}
}

func lockAndUnlock(w *mpi.Win[int], rank int) error { return errors.Join(w.Lock(rank), w.Unlock(rank)) }

// Rank 1 keeps its own lock until it gets that of rank 2, which rank 0 gives up only after a FlushAll.
func TestFlushAllPassesAPendingLock(t *testing.T) {
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		w := must(mpi.NewWin[int](c, 1))
		if c.Rank() < 2 {
			check(t, w.Lock(2-c.Rank()))
		}
		check(t, c.Barrier())
		switch c.Rank() {
		case 0:
			locked := make(chan error)
			go func() { locked <- lockAndUnlock(w, 1) }()
			awaitSleep("lockAndUnlock")
			check(t, errors.Join(w.Put([]int{7}, 2, 0), w.FlushAll(), w.Unlock(2), <-locked))
		case 1:
			got := ints(1)
			check(t, errors.Join(w.Lock(2), w.Get(got, 2, 0), w.Unlock(2), w.Unlock(1)))
			wantInts(t, "the put", got, 7)
		}
		check(t, w.Close())
	})
}
