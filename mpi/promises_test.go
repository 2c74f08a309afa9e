package mpi_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

// These try to break sentences of docs/mpi.md that no other test is about.

// crossing sends a value of one type, and returns the error of receiving it as another.
func crossing[From, To any](c *mpi.Comm) error {
	if err := mpi.Send(c, make([]From, 1), 0, 0); err != nil {
		return err
	}
	_, err := mpi.Recv(c, make([]To, 4), 0, 0)
	return err
}

func TestTypesDifferAtMostInTheirNames(t *testing.T) {
	type (
		celsius float64
		point   struct{ X, Y float32 }
		size    struct{ W, H float32 }
		ranked  struct {
			Score float64
			Rank  int
		}
	)
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		check(t, errors.Join(crossing[celsius, float64](c), crossing[point, size](c), crossing[ranked, mpi.Loc[celsius]](c)))
		for _, err := range []error{
			crossing[int, int64](c), crossing[uint, uintptr](c), crossing[point, [2]float32](c), crossing[point, complex64](c),
			crossing[[2]byte, byte](c), crossing[bool, byte](c), crossing[mpi.Loc[int], mpi.Loc[int64]](c), crossing[any, any](c),
			crossing[struct{}, struct{}](c), crossing[func(), func()](c), crossing[[1]*int, [1]*int](c),
		} {
			wantError(t, err, mpi.ErrType)
		}
	})
}

func TestTheGreatestTag(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		peer, tooGreat := 1-c.Rank(), math.MaxInt32
		s := must(mpi.Sendrecv(c, ints(1), peer, math.MaxInt32, ints(1), peer, math.MaxInt32))
		wantInts(t, "tag", []int{s.Tag}, math.MaxInt32)
		tooGreat++
		wantError(t, mpi.Send(c, ints(1), peer, tooGreat), mpi.ErrArgument)
		wantError(t, finish(mpi.Irecv(c, ints(1), peer, tooGreat)), mpi.ErrArgument)
	})
}

func TestWildcardsLeaveTheLibrarysMessagesAlone(t *testing.T) {
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		greedy := mpi.Irecv(c, make([]byte, 1<<16), mpi.AnySource, mpi.AnyTag)
		collectives(t, c)
		must(mpi.Exchange(c, map[int][]byte{0: {1}}))
		must(mpi.AllgatherValues(c, "text"))
		check(t, errors.Join(closing(c.Create([]int{2, 1, 0}, 0)), closing(mpi.WinOver(c, ints(1)))))
		if !greedy.Cancel() {
			t.Error("a wildcard took a message that the program did not send")
		}
	})
}

func TestARequestOutlivesItsContext(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		x, sum := ints(1), []int{1}
		var requests []mpi.Request
		if c.Rank() == 0 {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			requests = []mpi.Request{mpi.Irecv(c, x, 1, 0), mpi.Iallreduce(c, sum, sum, mpi.Sum)}
			for _, r := range requests {
				_, err := r.WaitContext(ctx)
				wantError(t, err, context.Canceled)
			}
			check(t, mpi.Send(c, ints(0), 1, 0))
		} else {
			recv(t, c, ints(0), 0, 0)
			x[0] = 5
			requests = []mpi.Request{mpi.Isend(c, x, 0, 0), mpi.Iallreduce(c, sum, sum, mpi.Sum)}
		}
		check(t, mpi.WaitAll(requests))
		wantInts(t, "the buffers", append(x, sum...), 5, 2)
	})
}

func TestPendingCollectivesHoldUpNoOther(t *testing.T) {
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		x := []int{1}
		first, second := mpi.Iallreduce(c, x, x, mpi.Sum), c.Ibarrier()
		var beside sync.WaitGroup
		beside.Go(func() { busy(must(c.Create([]int{2, 1, 0}, 1))) })
		busy(c)
		beside.Wait()
		check(t, errors.Join(finish(second), finish(first)))
		wantInts(t, "sum", x, 3)
	})
}

func TestAStreamOfBroadcastsIsHeldBack(t *testing.T) {
	const n = 40_000 // more than a receiver keeps
	run(t, 2, func(t testing.TB, world *mpi.Comm) {
		c, x := busy(must(world.Dup())), ints(128)
		if c.Rank() == 1 { // it first takes in all that it will, unasked
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			_, err := world.ProbeContext(ctx, 0, 0)
			wantError(t, err, context.DeadlineExceeded)
		}
		for i := range n {
			if c.Rank() == 0 {
				x[0] = i
			}
			if check(t, mpi.Bcast(c, x, 0)); x[0] != i {
				t.Fatalf("broadcast %d carried %d", i, x[0])
			}
		}
		if c.Rank() == 0 {
			check(t, mpi.Send(world, x, 1, 0))
		}
	})
}

func TestErrorsNameTheRankThePeerAndTheCall(t *testing.T) {
	mpitest.Run(t, 2, func(t testing.TB, c *mpi.Comm) {
		second := func(_ any, err error) error { return err }
		w, bad := must(mpi.NewWin[int](c, 1)), mpi.Subarray[int]{}
		for call, err := range map[string]error{
			"Ssend": mpi.Ssend(c, ints(1), 9, 0), "Irecv": finish(mpi.Irecv(c, ints(1), 9, 0)), "Probe": second(c.Probe(9, 0)),
			"Sendrecv": second(mpi.Sendrecv(c, ints(1), 0, 0, ints(1), 9, 0)), "Bcast": mpi.Bcast(c, ints(1), 9),
			"Igather": finish(mpi.Igather(c, nil, ints(1), 9)), "Put": w.Put(ints(1), 9, 0), "Lock": w.Lock(9),
			"SendValue": mpi.SendValue(c, "", 9, 0), "GatherValues": second(mpi.GatherValues(c, "", 9)),
			"IsendSubarray": finish(mpi.IsendSubarray(c, bad, 9, 0)), "RecvContext": second(mpi.RecvContext(t.Context(), c, ints(1), 9, 0)),
		} {
			e, ok := errors.AsType[*mpi.Error](err)
			if !ok || e.Call != call || e.Rank != c.Rank() || e.Peer != 9 || !errors.Is(err, mpi.ErrArgument) || strings.Count(err.Error(), "invalid") != 1 {
				t.Errorf("%s gave %v", call, err)
			}
		}
		check(t, errors.Join(w.Fence(), w.Close(), c.Barrier()))
	})
}

func TestNames(t *testing.T) {
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		dup := must(c.Dup())
		names := []string{c.Name(), dup.Name()}
		dup.SetName("solver")
		wantEqual(t, append(names, dup.Name(), must(dup.Dup()).Name()), []string{"world", "", "solver", ""})
	})
}
