package mpi_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

// indexes lists a box's places in its array, the slow way.
func indexes[T any](s mpi.Subarray[T]) (places []int) {
	for i := range s.Data {
		inside := true
		for d, rest := len(s.Dims)-1, i; d >= 0; d, rest = d-1, rest/s.Dims[d] {
			at := rest%s.Dims[d] - s.Start[d]
			inside = inside && 0 <= at && at < s.Count[d]
		}
		if inside {
			places = append(places, i)
		}
	}
	return places
}

func TestSubarrays(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		r := rand.New(rand.NewPCG(1, 2))
		box := func(count []int) mpi.Subarray[[3]int16] {
			s, total := mpi.Subarray[[3]int16]{Count: count}, 1
			for _, n := range count {
				before, after := r.IntN(3), r.IntN(2)
				s.Dims, s.Start, total = append(s.Dims, before+n+after), append(s.Start, before), total*(before+n+after)
			}
			s.Data = make([][3]int16, total)
			return s
		}
		for trial := range 120 {
			count := make([]int, 1+r.IntN(4))
			for d := range count {
				count[d] = r.IntN(1 + []int{30_000, 200, 35, 13}[len(count)-1]>>r.IntN(4))
			}
			out, in := box(count), box(count)
			from, to := indexes(out), indexes(in)
			want, flat := slices.Clone(in.Data), make([][3]int16, len(from))
			for i := range out.Data {
				out.Data[i] = [3]int16{int16(i), int16(i >> 15), 1}
			}
			for i := range from {
				want[to[i]], flat[i] = out.Data[from[i]], out.Data[from[i]]
			}
			switch peer := 1 - c.Rank(); {
			case trial%3 == 0:
				check(t, mpi.WaitAll([]mpi.Request{mpi.IrecvSubarray(c, in, peer, 0), mpi.IsendSubarray(c, out, peer, 0)}))
			case c.Rank() == 0:
				check(t, mpi.SendSubarray(c, out, peer, 0))
				wantInts(t, "count", []int{must(mpi.RecvSubarray(c, in, peer, 0)).Count}, len(from))
			default: // the other side may use a plain slice
				got := make([][3]int16, len(flat))
				recv(t, c, got, peer, 0)
				check(t, mpi.Send(c, got, peer, 0))
				in.Data, want = got, flat
			}
			if !slices.Equal(in.Data, want) {
				t.Fatalf("a box of %v from %v in %v arrived wrong", count, out.Start, out.Dims)
			}
		}
	})
}

func TestBadSubarrays(t *testing.T) {
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		for _, shape := range [][3][]int{
			{}, {{6}, {0}, {1, 1}}, {{6}, {-1}, {1}}, {{6}, {0}, {-1}}, {{6}, {4}, {3}}, {{7}, {0}, {1}}, {{2, 4}, {0, 0}, {1, 1}},
			{{math.MaxInt, math.MaxInt}, {0, 0}, {1, 1}}, {{6}, {math.MaxInt}, {math.MaxInt}},
		} {
			s := mpi.Subarray[int]{Data: ints(6), Dims: shape[0], Start: shape[1], Count: shape[2]}
			wantError(t, mpi.SendSubarray(c, s, 0, 0), mpi.ErrArgument)
			wantError(t, finish(mpi.IrecvSubarray(c, s, 0, 0)), mpi.ErrArgument)
		}
	})
}

func TestATruncatedViewKeepsItsGaps(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		for _, n := range []int{4, 50_000} {
			if c.Rank() == 0 {
				check(t, mpi.Send(c, slices.Repeat([]int{1}, 2*n), 1, 0))
				continue
			}
			matrix := ints(2 * n)
			_, err := mpi.RecvStrided(c, mpi.Strided[int]{Data: matrix, Count: n, Block: 1, Stride: 2}, 0, 0)
			wantError(t, err, mpi.ErrTruncated)
			wantInts(t, "matrix", matrix, slices.Repeat([]int{1, 0}, n)...)
		}
	})
}

func TestViewsDoNotAllocate(t *testing.T) {
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		cells := ints(64)
		box := mpi.Subarray[int]{Data: cells, Dims: []int{8, 8}, Start: []int{0, 1}, Count: []int{8, 1}}
		if n := testing.AllocsPerRun(100, func() {
			check(t, mpi.SendStrided(c, mpi.Strided[int]{Data: cells, Count: 8, Block: 1, Stride: 8}, 0, 0))
			must(mpi.RecvSubarray(c, box, 0, 0))
		}); n > 0 {
			t.Errorf("%v allocations", n)
		}
	})
}
