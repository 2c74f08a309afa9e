package mpi_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// worldRanks asks each member who it is, so it shows where messages really go.
func worldRanks(t testing.TB, world, c *mpi.Comm) []int {
	ranks := make([]int, c.Size())
	check(t, mpi.Allgather(c, ranks, []int{world.Rank()}))
	for i, rank := range ranks {
		if c.WorldRank(i) != rank {
			t.Errorf("member %d is world rank %d, but WorldRank says %d", i, rank, c.WorldRank(i))
		}
	}
	return ranks
}

func wantInts(t testing.TB, what string, got []int, want ...int) {
	if t.Helper(); !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestSplitAndCreate(t *testing.T) {
	run(t, 5, func(t testing.TB, world *mpi.Comm) {
		rank := world.Rank()
		c := must(world.Split([]int{7, 0, 7, mpi.Undefined, 7}[rank], -rank))
		if (c == nil) != (rank == 3) {
			t.Fatalf("rank %d got %v", rank, c)
		} else if c != nil {
			wantInts(t, "split", worldRanks(t, world, c), map[bool][]int{true: {1}, false: {4, 2, 0}}[rank == 1]...)
			check(t, c.Close())
			wantError(t, mpi.Send(c, []int{1}, 0, 0), mpi.ErrClosed)
		}
		if group := must(world.Create([]int{3, 0, 1}, 0)); (group == nil) != (rank == 2 || rank == 4) {
			t.Errorf("rank %d got %v", rank, group)
		} else if group != nil {
			wantInts(t, "create", worldRanks(t, world, group), 3, 0, 1)
		}
		shared := must(world.SplitShared())
		if ranks := worldRanks(t, world, shared); !slices.IsSorted(ranks) || ranks[shared.Rank()] != rank {
			t.Errorf("rank %d shares memory with %v", rank, ranks)
		}
		_, err := world.Split(rank-9*(rank/4), 0)
		wantError(t, err, mpi.ErrArgument)
		_, err = world.Create([]int{0, 0}, 0)
		wantError(t, err, mpi.ErrArgument)
		wantError(t, world.Close(), mpi.ErrArgument)
	})
}

func TestSplitSharedFollowsHosts(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("processes share no memory here")
	}
	over(t, 5, func(t testing.TB, world *mpi.Comm) {
		wantInts(t, "host", worldRanks(t, world, must(world.SplitShared())), [][]int{{0, 2, 4}, {1, 3}}[world.Rank()%2]...)
	}, twoHosts)
}

func TestCommunicatorsKeepMessagesApart(t *testing.T) {
	run(t, 2, func(t testing.TB, world *mpi.Comm) {
		var all sync.WaitGroup
		for i, parent := range []*mpi.Comm{must(world.Dup()), must(world.Dup()), must(world.Dup())} {
			all.Go(func() {
				for round := range 20 {
					c, got := must(parent.Dup()), []int{0}
					must(mpi.Sendrecv(c, got, mpi.AnySource, mpi.AnyTag, []int{100*i + round}, 1-c.Rank(), 0))
					wantInts(t, "message", got, 100*i+round)
					check(t, c.Close())
				}
			})
		}
		all.Wait()
	})
}

func TestDims(t *testing.T) {
	for _, c := range []struct {
		size       int
		dims, want []int
	}{
		{6, []int{0, 0}, []int{3, 2}}, {7, []int{0, 0}, []int{7, 1}}, {6, []int{0, 3, 0}, []int{2, 3, 1}},
		{72, []int{0, 0}, []int{9, 8}}, {4096, []int{0, 0, 0}, []int{16, 16, 16}}, {4, []int{2, 2}, []int{2, 2}},
		{98784, []int{0, 0, 0, 0, 0}, []int{14, 14, 9, 8, 7}},
	} {
		check(t, mpi.Dims(c.size, c.dims))
		wantInts(t, "dims", c.dims, c.want...)
	}
	for _, dims := range [][]int{{0, 3, 0}, {7, 2}, {-1, 0}, {1}} {
		wantError(t, mpi.Dims(7, dims), mpi.ErrArgument)
	}
}

func TestCart(t *testing.T) {
	run(t, 7, func(t testing.TB, world *mpi.Comm) {
		// 0 1 2   The rows wrap round, so the rank above is also the one below.
		// 3 4 5
		grid, rank := must(world.Cart([]int{2, 3}, []bool{true, false})), world.Rank()
		if grid == nil {
			wantInts(t, "left out", []int{rank}, 6)
			return
		}
		wantInts(t, "coords", must(grid.Coords(rank)), rank/3, rank%3)
		wantInts(t, "ranks", []int{must(grid.RankAt(-1, 2)), must(grid.RankAt(0, 3))}, 5, mpi.ProcNull)
		from, to, err := grid.Shift(1, 2)
		check(t, err)
		wantInts(t, "shift", []int{from, to}, [][]int{{mpi.ProcNull, rank + 2}, {mpi.ProcNull, mpi.ProcNull}, {rank - 2, mpi.ProcNull}}[rank%3]...)
		wantInts(t, "column", worldRanks(t, world, must(grid.Sub(true, false)).Comm), rank%3, rank%3+3)

		got, across := []int{-1, -1, -1, -1}, (rank+3)%6
		check(t, mpi.NeighborAlltoall(grid, got, []int{10 * rank, 10*rank + 1, 10*rank + 2, 10*rank + 3}))
		wantInts(t, "alltoall", got, 10*across+1, 10*across, []int{-1, 10*rank - 7, 10*rank - 7}[rank%3], []int{10*rank + 12, 10*rank + 12, -1}[rank%3])
		check(t, mpi.NeighborAllgather(grid, got, []int{rank}))
		wantInts(t, "allgather", got[:2], across, across)
		wantError(t, mpi.NeighborAllgather(grid, got[:3], []int{rank}), mpi.ErrArgument)
		wantError(t, mpi.NeighborAlltoall(grid, nil, got), mpi.ErrArgument)
	})
}

func TestStrided(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		matrix := []int{0, 1, 2, 3, 4, 5, 6, 7, 8}
		column := mpi.Strided[int]{Data: matrix[1:], Count: 3, Block: 1, Stride: 3}
		if c.Rank() == 0 {
			check(t, mpi.SendStrided(c, column, 1, 0))
			check(t, mpi.Send(c, []int{-1, -2, -3}, 1, 0))
			check(t, mpi.Send(c, []float64{1}, 1, 0))
			column.Count++
			wantError(t, mpi.SendStrided(c, column, 1, 0), mpi.ErrArgument)
			return
		}
		got := make([]int, 3)
		recv(t, c, got, 0, 0)
		wantInts(t, "column", got, 1, 4, 7)
		corner := mpi.Strided[int]{Data: matrix, Count: 2, Block: 2, Stride: 3}
		must(mpi.RecvStrided(c, corner, 0, 0))
		_, err := mpi.RecvStrided(c, corner, 0, 0)
		wantError(t, err, mpi.ErrType)
		must(mpi.RecvStrided(c, corner, mpi.ProcNull, 0))
		wantInts(t, "a short message fills the start", matrix, -1, -2, 2, -3, 4, 5, 6, 7, 8)
	})
}

func TestMatchedProbeFromManyGoroutines(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		var all sync.WaitGroup
		for i := range 16 {
			all.Go(func() {
				if c.Rank() == 0 {
					check(t, mpi.Send(c, noise(i, i*i*200), 1, i))
					return
				}
				m, s, err := c.Mprobe(mpi.AnySource, mpi.AnyTag)
				check(t, err)
				buf := make([]byte, s.Count)
				if must(mpi.Mrecv(buf, m)); !slices.Equal(buf, noise(s.Tag, s.Tag*s.Tag*200)) {
					t.Errorf("message %d is wrong", s.Tag)
				}
				_, err = mpi.Mrecv(buf, m)
				wantError(t, err, mpi.ErrRequest)
			})
		}
		all.Wait()
	})
}

func TestPolling(t *testing.T) {
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		requests := []mpi.Request{{}, mpi.Irecv(c, []int{0}, 0, 1), mpi.Irecv(c, []int{0}, 0, 2)}
		if i, _, err := mpi.TestAny(requests); i != mpi.Undefined || err != nil {
			t.Errorf("TestAny gave %d, %v", i, err)
		}
		check(t, mpi.Send(c, []int{0}, 0, 2))
		if must(mpi.TestAll(requests)) {
			t.Error("TestAll is true with a receive pending")
		}
		if i, s, err := mpi.TestAny(requests); i != 2 || s.Tag != 2 || err != nil {
			t.Errorf("TestAny gave %d, %v, %v", i, s, err)
		}
		synchronous := mpi.Issend(c, []int{0}, 0, 3)
		if s, found, err := c.Iprobe(0, mpi.AnyTag); !found || s.Tag != 3 || err != nil || must(mpi.TestAll([]mpi.Request{synchronous})) {
			t.Errorf("Iprobe gave %v, %v, %v, or the send is complete already", s, found, err)
		}
		recv(t, c, []int{0}, 0, 3)
		check(t, mpi.Send(c, []int{0}, 0, 1))
		if !must(mpi.TestAll(append(requests, synchronous))) {
			t.Error("TestAll is false with all complete")
		}
	})
}

func TestAWindowBeyondMemoryIsAnError(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		_, err := mpi.NewWin[byte](c, 1<<47)
		wantError(t, err, mpi.ErrResource)
	})
}
