package mpi_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

// trial compares collectives with a serial model. All ranks draw the same random numbers.
type trial struct {
	testing.TB
	*rand.Rand
	c           *mpi.Comm
	rank, size  int
	n, root     int
	salt        uint32
	inPlace     bool
	nonblocking bool
	op          mpi.Op[affine]
	fold        func(dst, src []affine)
	later       []func() // waits for and checks the nonblocking calls
}

func addAffine(dst, src []affine) {
	for i, g := range src {
		dst[i] = affine{dst[i].A + g.A, dst[i].B + g.B}
	}
}

// input returns elements lo to hi of a rank's data.
func (x *trial) input(rank, lo, hi int) []affine {
	s := make([]affine, hi-lo)
	for i := range s {
		h := (uint32(rank)<<20 + uint32(lo+i) + x.salt) * 2654435761
		s[i] = affine{h | 1, h >> 7}
	}
	return s
}

// folded returns elements lo to hi of the first ranks' data, combined.
func (x *trial) folded(ranks, lo, hi int) []affine {
	sum := x.input(0, lo, hi)
	for rank := 1; rank < ranks; rank++ {
		x.fold(sum, x.input(rank, lo, hi))
	}
	return sum
}

// counts returns each rank's share of about n elements, and this rank's range.
func (x *trial) counts(varied bool) (counts []int, lo, hi, total int) {
	for rank := range x.size {
		n := x.n / x.size
		if varied {
			n = x.IntN(3) * x.IntN(2*n+2)
		}
		if rank == x.rank {
			lo, hi = total, total+n
		}
		counts, total = append(counts, n), total+n
	}
	return counts, lo, hi, total
}

func (x *trial) expect(name string, got, want []affine, call func() error, start func() mpi.Request) {
	about := fmt.Sprintf("%s (n %d, root %d, in place %t, nonblocking %t)", name, x.n, x.root, x.inPlace, x.nonblocking)
	verify := func(err error) {
		if err != nil || !slices.Equal(got, want) {
			x.Fatalf("%s is wrong on rank %d: error %v", about, x.rank, err)
		}
	}
	if !x.nonblocking {
		verify(call())
		return
	}
	r := start()
	x.later = append(x.later, func() { _, err := r.Wait(); verify(err) })
}

// pair returns this rank's n elements, and a dst for as many.
func (x *trial) pair(n int) (dst, src []affine) {
	if src = x.input(x.rank, 0, n); x.inPlace {
		return src, src
	}
	return make([]affine, n), src
}

func (x *trial) reductions() {
	c, n, op, root := x.c, x.n, x.op, x.root
	all := x.folded(x.size, 0, n)
	dst, src := x.pair(n)
	x.expect("Allreduce", dst, all,
		func() error { return mpi.Allreduce(c, dst, src, op) }, func() mpi.Request { return mpi.Iallreduce(c, dst, src, op) })
	if dst, src = x.pair(n); x.rank != root {
		dst, all = nil, nil
	}
	x.expect("Reduce", dst, all,
		func() error { return mpi.Reduce(c, dst, src, op, root) }, func() mpi.Request { return mpi.Ireduce(c, dst, src, op, root) })
	dst, src = x.pair(n)
	x.expect("Scan", dst, x.folded(x.rank+1, 0, n),
		func() error { return mpi.Scan(c, dst, src, op) }, func() mpi.Request { return mpi.Iscan(c, dst, src, op) })
	dst, src = x.pair(n)
	want := slices.Clone(dst)
	if x.rank > 0 {
		want = x.folded(x.rank, 0, n)
	}
	x.expect("Exscan", dst, want,
		func() error { return mpi.Exscan(c, dst, src, op) }, func() mpi.Request { return mpi.Iexscan(c, dst, src, op) })
	buf := x.input(x.rank, 0, n)
	x.expect("Bcast", buf, x.input(root, 0, n),
		func() error { return mpi.Bcast(c, buf, root) }, func() mpi.Request { return mpi.Ibcast(c, buf, root) })
	x.expect("Barrier", nil, nil, c.Barrier, c.Ibarrier)
}

// either runs the equal form of a collective, or the v form.
func either[R any](v bool, equal, varied func() R) func() R {
	if v {
		return varied
	}
	return equal
}

func (x *trial) parts(v bool) {
	c, op, root, name := x.c, x.op, x.root, map[bool]string{true: "v"}[v]
	counts, lo, hi, total := x.counts(v)
	whole := x.input(0, 0, total)
	gathering := func(here bool) (dst, src, want []affine, known []int) {
		if src = x.input(0, lo, hi); !here {
			return nil, src, nil, nil
		}
		if dst = make([]affine, total); x.inPlace {
			src = append(dst[lo:lo], src...)
		}
		return dst, src, whole, counts
	}
	dst, src, want, known := gathering(x.rank == root)
	x.expect("Gather"+name, dst, want,
		either(v, func() error { return mpi.Gather(c, dst, src, root) }, func() error { return mpi.Gatherv(c, dst, known, src, root) }),
		either(v, func() mpi.Request { return mpi.Igather(c, dst, src, root) }, func() mpi.Request { return mpi.Igatherv(c, dst, known, src, root) }))

	dst, src, want, _ = gathering(true)
	x.expect("Allgather"+name, dst, want,
		either(v, func() error { return mpi.Allgather(c, dst, src) }, func() error { return mpi.Allgatherv(c, dst, counts, src) }),
		either(v, func() mpi.Request { return mpi.Iallgather(c, dst, src) }, func() mpi.Request { return mpi.Iallgatherv(c, dst, counts, src) }))

	if dst, src = make([]affine, hi-lo), nil; x.rank == root {
		if src = slices.Clone(whole); x.inPlace {
			dst = src[lo:hi]
		}
	}
	x.expect("Scatter"+name, dst, whole[lo:hi],
		either(v, func() error { return mpi.Scatter(c, dst, src, root) }, func() error { return mpi.Scatterv(c, dst, src, known, root) }),
		either(v, func() mpi.Request { return mpi.Iscatter(c, dst, src, root) }, func() mpi.Request { return mpi.Iscatterv(c, dst, src, known, root) }))

	if dst, src = x.pair(total); !x.inPlace {
		dst = dst[:hi-lo]
	}
	x.expect("ReduceScatter"+name, dst[:hi-lo], x.folded(x.size, lo, hi),
		either(v, func() error { return mpi.ReduceScatter(c, dst, src, op) }, func() error { return mpi.ReduceScatterv(c, dst, src, counts, op) }),
		either(v, func() mpi.Request { return mpi.IreduceScatter(c, dst, src, op) }, func() mpi.Request { return mpi.IreduceScatterv(c, dst, src, counts, op) }))

	// Rank r sends rank p counts[(r+p) % size] elements, so that each gets as many as it sends.
	turned := slices.Concat(counts[x.rank:], counts[:x.rank])
	want = nil
	for peer, n := range turned {
		at := 0
		for p := range x.rank {
			at += counts[(peer+p)%x.size]
		}
		want = append(want, x.input(peer, at, at+n)...)
	}
	dst, src = x.pair(total)
	x.expect("Alltoall"+name, dst, want,
		either(v, func() error { return mpi.Alltoall(c, dst, src) }, func() error { return mpi.Alltoallv(c, dst, turned, src, turned) }),
		either(v, func() mpi.Request { return mpi.Ialltoall(c, dst, src) }, func() mpi.Request { return mpi.Ialltoallv(c, dst, turned, src, turned) }))
}

// againstModel runs every collective once for each scale of length, in each of up to 4 modes.
// Every second mode is nonblocking.
func againstModel(modes int, scales ...int) rankFunc {
	return func(t testing.TB, c *mpi.Comm) {
		x := &trial{TB: t, Rand: rand.New(rand.NewPCG(5, uint64(c.Size()))), c: c, rank: c.Rank(), size: c.Size()}
		for _, scale := range scales {
			for i, mode := range x.Perm(4)[:modes] {
				x.n, x.root, x.salt = scale+x.IntN(scale+1), x.IntN(x.size), x.Uint32()
				x.inPlace, x.nonblocking = mode&1 != 0, i%2 == 1
				if x.op, x.fold = mpi.NewOp(compose, false), compose; mode&2 != 0 {
					x.op, x.fold = mpi.NewOp(addAffine, true), addAffine
				}
				x.reductions()
				x.parts(false)
				x.parts(true)
				check(t, c.Barrier()) // while the nonblocking ones are pending
				for _, wait := range slices.Backward(x.later) {
					wait()
				}
				x.later = nil
			}
		}
	}
}

// inBlocks puts ranks on hosts three by three.
func inBlocks(rank int, _ map[string]string) string { return fmt.Sprint("host", rank/3) }

func TestCollectivesAgainstModel(t *testing.T) {
	everywhere := func(n int, f rankFunc) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			run(t, n, f)
			t.Run("blocks", func(t *testing.T) { over(t, n, f, inBlocks) })
		})
	}
	for n := 1; n <= 9; n++ {
		everywhere(n, func(t testing.TB, c *mpi.Comm) {
			if againstModel(2, 0, 3, 20, 300, 1500)(t, c); n == 2 || n == 5 && !testing.Short() {
				againstModel(2, 33_000)(t, c)
			}
		})
	}
	if !testing.Short() {
		everywhere(64, againstModel(1, 64))
	}
	// The fewest ranks for which shared memory can be a tree, and lengths around its limits.
	t.Run("17", func(t *testing.T) {
		f := againstModel(2, 1, 130, 1100, 8200)
		t.Run("tree", func(t *testing.T) { over(t, 17, f, onOwnCore(0)) })
		t.Run("flat", func(t *testing.T) { over(t, 17, f, onOwnCore(5)) })
	})
}

// Two ranks reduce in pieces of 32 or 64 KiB, or by direct copies, and try both ways in their first calls.
func TestReductionsOfTwoRanksAtTheEndsOfPieces(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		x := &trial{TB: t, c: c, rank: c.Rank(), size: 2}
		for _, x.n = range []int{3, 511, 512, 513, 4096, 4097, 8191, 8193, 8194, 8199, 20_001} {
			for mode := range 8 {
				x.inPlace, x.root, x.salt = mode&1 != 0, mode>>1&1, x.salt+1
				if x.op, x.fold = mpi.NewOp(compose, false), compose; mode&4 != 0 {
					x.op, x.fold = mpi.NewOp(addAffine, true), addAffine
				}
				x.reductions()
			}
		}
	})
}

func TestFloatSumsHaveTheSameBits(t *testing.T) {
	run(t, 7, func(t testing.TB, c *mpi.Comm) {
		r := rand.New(rand.NewPCG(1, uint64(c.Rank())))
		for _, n := range []int{1, 1000, 40_000} {
			src, first, again := make([]float64, n), make([]float64, n), make([]float64, n)
			for i := range src {
				src[i] = math.Ldexp(r.NormFloat64(), r.IntN(40))
			}
			check(t, mpi.Allreduce(c, first, src, mpi.Sum))
			check(t, mpi.Allreduce(c, again, src, mpi.Sum))
			if check(t, mpi.Bcast(c, again, 3)); !slices.Equal(first, again) {
				t.Errorf("sums of %d elements differ", n)
			}
		}
	})
}
