package mpi_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

// affine is x -> A*x + B. Composing them is associative but does not commute.
type affine struct{ A, B uint32 }

func compose(dst, src []affine) {
	for i, g := range src {
		dst[i] = affine{g.A * dst[i].A, g.A*dst[i].B + g.B}
	}
}

// allreduce compares Allreduce, in place and not, with a serial fold.
func allreduce[T comparable](t testing.TB, c *mpi.Comm, n int, op mpi.Op[T], fold func(dst, src []T), value func(rank, i int) T) {
	input := func(rank int) []T {
		s := make([]T, n)
		for i := range s {
			s[i] = value(rank, i)
		}
		return s
	}
	want := input(0)
	for rank := 1; rank < c.Size(); rank++ {
		fold(want, input(rank))
	}
	dst, src := make([]T, n), input(c.Rank())
	check(t, mpi.Allreduce(c, dst, src, op))
	check(t, mpi.Allreduce(c, src, src, op))
	if !slices.Equal(dst, want) || !slices.Equal(src, want) {
		t.Fatalf("Allreduce of %d %T is wrong", n, want)
	}
}

func each[T any](f func(a, b T) T) func(dst, src []T) {
	return func(dst, src []T) {
		for i := range dst {
			dst[i] = f(dst[i], src[i])
		}
	}
}

func TestBarrier(t *testing.T) {
	var entered atomic.Int64
	const ranks = 65 // which form a tree even when they share CPUs
	mpitest.Run(t, ranks, func(t testing.TB, c *mpi.Comm) {
		for round := int64(1); round <= 5; round++ {
			entered.Add(1)
			if check(t, c.Barrier()); entered.Load() < ranks*round {
				t.Fatal("left a barrier before all had entered")
			}
		}
	})
}

func TestOps(t *testing.T) {
	mpitest.Run(t, 3, func(t testing.TB, c *mpi.Comm) {
		number := func(rank, i int) int { return (rank*5+i*3)%7 - 2 }
		allreduce(t, c, 9, mpi.Prod, each(func(a, b int) int { return a * b }), number)
		allreduce(t, c, 9, mpi.Min, each(func(a, b int) int { return min(a, b) }), number)
		allreduce(t, c, 9, mpi.Max, each(func(a, b int) int { return max(a, b) }), number)
		allreduce(t, c, 9, mpi.And, each(func(a, b int) int { return a & b }), number)
		allreduce(t, c, 9, mpi.Or, each(func(a, b int) int { return a | b }), number)
		allreduce(t, c, 9, mpi.Xor, each(func(a, b int) int { return a ^ b }), number)
		bit := func(rank, i int) bool { return i>>rank&1 == 1 }
		allreduce(t, c, 8, mpi.All, each(func(a, b bool) bool { return a && b }), bit)
		allreduce(t, c, 8, mpi.Any, each(func(a, b bool) bool { return a || b }), bit)

		type loc = mpi.Loc[float32]
		src, least, most := []loc{{Value: float32(c.Rank() % 2), Index: c.Rank()}}, []loc{{}}, []loc{{}}
		check(t, mpi.Allreduce(c, least, src, mpi.MinLoc))
		check(t, mpi.Allreduce(c, most, src, mpi.MaxLoc))
		if least[0] != (loc{}) || most[0] != (loc{Value: 1, Index: 1}) {
			t.Errorf("MinLoc gave %v and MaxLoc %v", least, most)
		}
	})
}

func TestEmptyBuffersOfAnyElement(t *testing.T) {
	mpitest.Run(t, 3, func(t testing.TB, c *mpi.Comm) {
		check(t, finish(mpi.Iallreduce(c, nil, nil, mpi.NewOp(func(_, _ []struct{}) {}, true))))
		check(t, mpi.SendStrided(c, mpi.Strided[[1 << 20]byte]{}, mpi.ProcNull, 0))
	})
}

// collectives is a short run of every collective, for tests of whole jobs.
func collectives(t testing.TB, c *mpi.Comm) { againstModel(4, 2, 20_000)(t, c) }

// Sends that wait for room in a link must still heed its eager limit.
func TestPendingCollectivesAroundTheEagerLimits(t *testing.T) {
	for ranks, lengths := range map[int][]int{2: {50_000, 60_000, 66_000}, 12: {6000, 8000, 10_000}} {
		run(t, ranks, func(t testing.TB, c *mpi.Comm) {
			var requests []mpi.Request
			var results [][]byte
			for i, n := range slices.Repeat(lengths, 3) {
				x := bytes.Repeat([]byte{byte(i + c.Rank())}, n*ranks)
				results = append(results, make([]byte, len(x)))
				requests = append(requests, mpi.Ialltoall(c, results[i], x))
			}
			check(t, mpi.WaitAll(requests))
			for i, got := range results {
				for rank, part := range slices.Collect(slices.Chunk(got, len(got)/ranks)) {
					if bytes.Count(part, []byte{byte(i + rank)}) != len(part) {
						t.Fatalf("call %d has the wrong data from rank %d", i, rank)
					}
				}
			}
		})
	}
}

// Two ranks try both ways for long parts in their first calls of a length.
func TestTwoRanksExchangeLongPartsEitherWay(t *testing.T) {
	part := func(round, from, to, n int) []byte {
		p := make([]byte, n)
		_, _ = rand.NewChaCha8([32]byte{byte(round), byte(from), byte(to)}).Read(p) // it never fails
		return p
	}
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		me := c.Rank()
		for _, n := range []int{1023, 1024, 16<<10 - 1, 16 << 10, 32<<10 + 1, 64 << 10, 100_003, 1 << 20, 1<<20 + 1} {
			for round := range 6 {
				inPlace := round%2 == 1
				src, dst := slices.Concat(part(round, me, 0, n), part(round, me, 1, n)), make([]byte, 2*n)
				if inPlace {
					dst = src
				}
				if check(t, mpi.Alltoall(c, dst, src)); !bytes.Equal(dst, slices.Concat(part(round, 0, me, n), part(round, 1, me, n))) {
					t.Fatalf("Alltoall of %d bytes is wrong in round %d", n, round)
				}
				if src = part(round, me, 2, n); inPlace {
					src = append(dst[me*n:me*n], src...)
				}
				if check(t, mpi.Allgather(c, dst, src)); !bytes.Equal(dst, slices.Concat(part(round, 0, 2, n), part(round, 1, 2, n))) {
					t.Fatalf("Allgather of %d bytes is wrong in round %d", n, round)
				}
			}
		}
	})
}

// A stream of broadcasts holds the communicator's turn between its calls, and must give that up to anything else.
func TestAnythingMayFollowAStreamOfBroadcasts(t *testing.T) {
	for name, next := range map[string]func(c *mpi.Comm) error{
		"Barrier":   func(c *mpi.Comm) error { return c.Barrier() },
		"Allreduce": func(c *mpi.Comm) error { return mpi.Allreduce(c, ints(1), ints(1), mpi.Sum) },
		"Ibarrier":  func(c *mpi.Comm) error { return finish(c.Ibarrier()) },
		"Bcast":     func(c *mpi.Comm) error { return mpi.Bcast(c, ints(5000), 1) },
		"nothing":   func(*mpi.Comm) error { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 3, func(t testing.TB, world *mpi.Comm) {
				for _, c := range []*mpi.Comm{busy(must(world.Dup())), busy(world)} {
					for i := range 20 {
						x := []int{i * (1 - c.Rank())}
						check(t, mpi.Bcast(c, x, 0))
						wantInts(t, "a broadcast", x, i)
					}
					if check(t, next(c)); c != world {
						check(t, c.Close())
					}
				}
			})
		})
	}
}
