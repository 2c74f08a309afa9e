package mpi_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func ints(n int) []int { return make([]int, n) }

func finish(r mpi.Request) error {
	_, err := r.Wait()
	return err
}

// mismatches are calls in which odd is 1 on one rank, and 0 on the others.
var mismatches = []struct {
	kind error
	says string
	call func(c *mpi.Comm, odd int) error
}{
	{mpi.ErrArgument, "instead", func(c *mpi.Comm, odd int) error {
		if odd == 1 {
			return c.Barrier()
		}
		return mpi.Allgather(c, ints(c.Size()), ints(1))
	}},
	{mpi.ErrArgument, "Bcast with root", func(c *mpi.Comm, odd int) error { return mpi.Bcast(c, ints(1), odd) }},
	{mpi.ErrArgument, "Reduce with root", func(c *mpi.Comm, odd int) error { return mpi.Reduce(c, ints(1), ints(1), mpi.Sum, 1-odd) }},
	{mpi.ErrArgument, "Gather with root", func(c *mpi.Comm, odd int) error { return mpi.Gather(c, ints(c.Size()), ints(1), 1-odd) }},
	{mpi.ErrArgument, "elements, not", func(c *mpi.Comm, odd int) error { return mpi.Bcast(c, ints(odd), 0) }},
	{mpi.ErrArgument, "elements, not", func(c *mpi.Comm, odd int) error {
		x := ints(1 + 50_000*odd)
		return mpi.Allreduce(c, x, x, mpi.Sum)
	}},
	{mpi.ErrArgument, "another op", func(c *mpi.Comm, odd int) error {
		return mpi.Scan(c, ints(1), ints(1), []mpi.Op[int]{mpi.Min[int], mpi.Max[int]}[odd])
	}},
	{mpi.ErrArgument, "other counts", func(c *mpi.Comm, odd int) error {
		counts := ints(c.Size())
		counts[odd] = 1
		return mpi.Allgatherv(c, ints(1), counts, ints(counts[c.Rank()]))
	}},
	{mpi.ErrType, "float64", func(c *mpi.Comm, odd int) error {
		if odd == 1 {
			return mpi.Allreduce(c, []float64{0}, []float64{1}, mpi.Sum)
		}
		return mpi.Allreduce(c, ints(1), ints(1), mpi.Sum)
	}},
}

func wantMismatches(t testing.TB, c *mpi.Comm) {
	odd := 0
	if c.Rank() == 1 {
		odd = 1
	}
	for _, m := range mismatches {
		err := m.call(c, odd)
		if wantError(t, err, m.kind); !strings.Contains(fmt.Sprint(err), m.says) || odd == 0 && !strings.Contains(fmt.Sprint(err), "rank 1 called") {
			t.Errorf("got %v, want it to name the peer and say %q", err, m.says)
		}
	}
	if n, err := mpi.AllreduceValue(c, 1, mpi.Sum); n != c.Size() {
		t.Errorf("after the mismatches, got %d and %v", n, err)
	}
}

func TestMismatchedCollectives(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		wantMismatches(t, c)
		wantError(t, finish(mpi.Ibcast(c, ints(1), c.Rank())), mpi.ErrArgument)
		counts := []int{1, 1}
		counts[c.Rank()] = 0
		wantError(t, mpi.Alltoallv(c, ints(0), ints(2), ints(1), counts), mpi.ErrArgument)
	})
	// In shared memory every rank hears of it.
	for _, n := range []int{5, 70} {
		mpitest.Run(t, n, func(t testing.TB, c *mpi.Comm) {
			check(t, mpi.Allreduce(c, nil, ints(0), mpi.Sum))
			wantMismatches(t, c)
		})
	}
}

func TestBadCollectiveArguments(t *testing.T) {
	mpitest.Run(t, 2, func(t testing.TB, c *mpi.Comm) {
		x, me := ints(4), c.Rank()
		for _, err := range []error{
			mpi.Bcast(c, x, 2),
			mpi.Reduce(c, x, x, mpi.Sum, -1),
			mpi.Allreduce(c, x, x, nil),
			mpi.Allreduce(c, x, x, mpi.Replace),
			mpi.Allreduce(c, x[:3], x[1:], mpi.Sum),
			mpi.Scan(c, ints(3), x, mpi.Sum),
			mpi.ReduceScatter(c, ints(1), x[:3], mpi.Sum),
			mpi.ReduceScatter(c, x[2:], x, mpi.Sum),
			mpi.ReduceScatterv(c, x, x, []int{9, 9}, mpi.Sum),
			mpi.Gather(c, x, x[1:3], me),
			mpi.Gatherv(c, x, nil, x, me),
			mpi.Scatter(c, ints(3), x, me),
			mpi.Scatterv(c, ints(1), x, []int{2, 2}, me),
			mpi.Allgather(c, x, x[2-2*me:][:2]),
			mpi.Allgatherv(c, x, []int{5, -1}, x),
			mpi.Alltoall(c, x[:3], x[:3]),
			mpi.Alltoallv(c, ints(4), []int{1, 3}, x, []int{3, 1}),
			finish(mpi.Iallgather(c, x, ints(1))),
		} {
			wantError(t, err, mpi.ErrArgument)
		}
		_, err := mpi.AllreduceValue(c, "text", mpi.NewOp(func(_, _ []string) {}, true))
		wantError(t, err, mpi.ErrType)

		dup, err := c.Dup()
		check(t, err)
		check(t, errors.Join(mpi.Allreduce(dup, x, x, mpi.Sum), dup.Close()))
		wantError(t, dup.Barrier(), mpi.ErrClosed)
		wantError(t, finish(dup.Ibarrier()), mpi.ErrClosed)
	})
}

func TestWarmCollectivesDoNotAllocate(t *testing.T) {
	const runs = 200 // the count is rounded down, which forgives the runtime's own few
	f := func(t testing.TB, c *mpi.Comm) {
		dst, src, counts := ints(9000), ints(9000), []int{3000, 3000, 3000}
		all := func() {
			_, err := mpi.AllreduceValue(c, 1.5, mpi.Max)
			check(t, errors.Join(err, c.Barrier(), mpi.Bcast(c, dst, 1), mpi.Reduce(c, dst, src, mpi.Sum, 2),
				mpi.Allreduce(c, dst, src, mpi.Sum), mpi.Scan(c, dst, src, mpi.Sum), mpi.Alltoall(c, dst, src),
				mpi.Allgatherv(c, dst, counts, src[:3000]), mpi.ReduceScatter(c, dst[:3000], src, mpi.Sum)))
		}
		if c.Rank() > 0 {
			for range runs + 1 {
				all()
			}
		} else if n := testing.AllocsPerRun(runs, all); n > 0 {
			t.Errorf("%v allocations a run", n)
		}
	}
	mpitest.Run(t, 3, f)
}
