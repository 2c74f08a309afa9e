package core

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// With three ranks, each kind of target is there: the origin itself, a neighbour, and a rank on another host.

// testWin is a window of int64s whose ranks count displacements in different units.
type testWin struct {
	*Win
	local []int64
	bases []int64 // the displacement of each rank's first element
}

func (w testWin) place(rank, index, count int, t *datatype.Type) rma.Place {
	_, unit := w.Shape(rank)
	return rma.Place{Rank: rank, Displacement: int(w.bases[rank]) + index*8/unit, Count: count, Type: t}
}

// eachFlavor runs f on windows of n elements a rank.
func eachFlavor(c *Comm, n int, f func(w testWin)) {
	for _, flavor := range []rma.Flavor{rma.Allocated, rma.Borrowed, rma.Dynamic} {
		w := testWin{local: make([]int64, n), bases: make([]int64, c.Size())}
		part := rma.Part{Flavor: flavor, Size: 8 * n, Unit: 1 << (c.Rank() % 4)}
		if flavor == rma.Borrowed {
			part.Memory = datatype.BytesOf(w.local)
		}
		if flavor == rma.Dynamic {
			part.Size, part.Unit = 0, 1
		}
		if w.Win = must(c.NewWin(part)); flavor == rma.Allocated {
			w.local = datatype.SliceOf[int64](must(w.Memory(c.Rank())))
		} else if flavor == rma.Dynamic {
			succeed(w.Attach(uintptr(address(w.local)), 8*n))
			w.bases = addresses(c, w.local)
		}
		f(w)
		succeed(w.Close())
		runtime.KeepAlive(w.local) // attached memory must outlive the window
	}
}

// shape is a type of int64s, with the index of each of its elements.
type shape struct {
	*datatype.Type
	indices []int
}

// shapes returns types of n elements among 2n: side by side, in short and in long blocks, and backwards.
func shapes(n int) (all []shape) {
	add := func(t *datatype.Type, index func(i int) int) {
		s := shape{t, make([]int, n)}
		for i := range n {
			s.indices[i] = index(i)
		}
		all = append(all, s)
	}
	add(must(datatype.Indexed([]int{n}, []int{1}, int64Type)), func(i int) int { return i + 1 })
	for _, block := range []int{1, n / 2} {
		add(must(datatype.Vector(n/block, block, 2*block, int64Type)),
			func(i int) int { return i/block*2*block + i%block })
	}
	backwards := slices.Clone(all[1].indices)
	slices.Reverse(backwards)
	add(must(datatype.IndexedBlock(1, backwards, int64Type)), func(i int) int { return backwards[i] })
	return all
}

// spread returns memory in which s's i-th element is value(i), and the gaps are 0.
func (s shape) spread(value func(i int) int) []int64 {
	memory := make([]int64, 2*len(s.indices))
	for i, index := range s.indices {
		memory[index] = int64(value(i))
	}
	return memory
}

func TestWinTypes(t *testing.T) {
	job(3, func(c *Comm) {
		for _, n := range []int{6, 600, 20_000} { // in a request, in one piece, and in several
			all := shapes(n)
			eachFlavor(c, 2*n, func(w testWin) {
				for i := range len(all) * len(all) {
					origin, target, result := all[i%len(all)], all[i/len(all)], all[(i+1)%len(all)]
					for shift := range min(3, 1+20_000/n) {
						what := fmt.Sprintf("%v, %d elements, shapes %d, shift %d", w.Flavor(), n, i, shift)
						accessAll(t, what, w, (c.Rank()+shift+i)%3, origin, target, result)
					}
				}
			})
		}
	})
}

func accessAll(t *testing.T, what string, w testWin, rank int, origin, target, result shape) {
	times := func(k int) func(int) int { return func(i int) int { return k * (i + 1) } }
	src, p := items(origin.spread(times(1)), 1, origin.Type), w.place(rank, 0, 1, target.Type)
	got, old, same := result.spread(times(0)), result.spread(times(0)), result.spread(times(0))
	clear(w.local)
	succeed(w.Fence(true))
	succeed(w.Write(src, p))
	succeed(w.Fence(true))
	succeed(w.Read(items(got, 1, result.Type), p))
	succeed(w.Fence(true))
	succeed(w.Accumulate(src, p, datatype.Sum))
	succeed(w.Fetch(items(old, 1, result.Type), src, p, datatype.Sum))
	succeed(w.Fetch(items(same, 1, result.Type), datatype.Buffer{}, p, datatype.NoOp))
	succeed(w.Fence(false))
	if !slices.Equal(got, result.spread(times(1))) || !slices.Equal(old, result.spread(times(2))) ||
		!slices.Equal(same, result.spread(times(3))) || !slices.Equal(w.local, target.spread(times(3))) {
		t.Errorf("wrong data: %s", what)
	}
}

// More types than a service keeps, each used again after it has been displaced.
func TestWinManyTypes(t *testing.T) {
	job(3, func(c *Comm) {
		types := make([]*datatype.Type, 40)
		for i := range types {
			types[i] = must(datatype.Vector(2, 1, i+2, int64Type))
		}
		eachFlavor(c, 42, func(w testWin) {
			succeed(w.Fence(true))
			for range 3 {
				for i, typ := range types {
					succeed(w.Accumulate(words([]int64{1, int64(i)}), w.place((c.Rank()+1)%3, 0, 1, typ), datatype.Sum))
				}
			}
			succeed(w.Fence(false))
			want(t, "sums", []int64{w.local[0], w.local[1], w.local[9], w.local[41]}, 120, 0, 21, 117)
		})
	})
}

// A neighbour sends an update of many pieces to the service, and must not let the next one overtake it.
func TestWinUpdatesKeepTheirOrder(t *testing.T) {
	job(3, func(c *Comm) {
		const n = 400
		strided := shapes(n)[1]
		eachFlavor(c, 2*n, func(w testWin) {
			rank, last := (c.Rank()+1)%3, make([]int64, 1)
			succeed(w.Lock(rank, rma.LockMode{}))
			for round := range int64(20) {
				src := words(slices.Repeat([]int64{round}, n))
				succeed(w.Accumulate(src, w.place(rank, 0, 1, strided.Type), datatype.Replace))
				succeed(w.Fetch(words(last), words([]int64{-1}), w.place(rank, 2, 1, int64Type), datatype.Replace))
				succeed(w.FlushLocal(rank))
				want(t, "the earlier value", last, round)
			}
			succeed(w.Unlock(rank))
		})
	})
}

// Single words are updated without the latch, while other threads and ranks update them as part of a type.
func TestWinTypedUpdatesAreAtomic(t *testing.T) {
	job(3, func(c *Comm) {
		const n, rounds = 200, 200
		strided, ones := shapes(n)[1], slices.Repeat([]int64{1}, n)
		eachFlavor(c, 2*n, func(w testWin) {
			succeed(w.LockAll(true))
			var threads sync.WaitGroup
			for _, p := range []rma.Place{w.place(0, 0, 1, strided.Type), w.place(0, 204, 1, int64Type)} {
				threads.Go(func() {
					for range rounds {
						succeed(w.Accumulate(words(ones[:p.Type.Size()/8]), p, datatype.Sum))
					}
					succeed(w.Flush(0))
				})
			}
			threads.Wait()
			succeed(w.UnlockAll())
			if succeed(w.Fence(false)); c.Rank() == 0 {
				want(t, "sums", append(w.local[:1], w.local[202:205]...), 3*rounds, 3*rounds, 0, 6*rounds)
			}
		})
	})
}

func TestWinRequests(t *testing.T) {
	job(3, func(c *Comm) {
		const n = 40_000
		eachFlavor(c, n, func(w testWin) {
			rank, src, got := (c.Rank()+1)%3, slices.Repeat([]int64{7}, n), make([]int64, n)
			p := w.place(rank, 0, n, int64Type)
			succeed(w.Lock(rank, rma.LockMode{Exclusive: true}))
			succeed(w.Write(words(src), p))
			succeed(wait(c, must(w.Request(rank))))
			clear(src)
			succeed(w.Flush(rank))
			succeed(w.Read(words(got), p))
			succeed(wait(c, must(w.Request(rank))))
			want(t, "read", []int64{slices.Min(got), slices.Max(got)}, 7, 7)
			one := datatype.BytesOf(got[:1])
			succeed(w.CompareAndSwap(one, datatype.BytesOf(src[:1]), one, w.place(rank, 1, 1, int64Type)))
			succeed(w.Fetch(words(got[1:3]), words(got[1:2]), w.place(rank, 1, 2, int64Type), datatype.Sum))
			late := must(w.Request(rank))
			succeed(w.Unlock(rank))
			succeed(wait(c, late))
			want(t, "fetched", got[:3], 7, 0, 7)
			succeed(w.Fence(false))
			want(t, "left", w.local[:3], 7, 7, 7)
		})
	})
}

func wantClass(t *testing.T, what string, err error, class errclass.Class) {
	if t.Helper(); err == nil || errclass.Of(err) != class {
		t.Errorf("%s: got %v, want %v", what, err, class)
	}
}

func TestWinAccessClasses(t *testing.T) {
	job(1, func(c *Comm) {
		w, x := must(c.NewWin(rma.Part{Size: 20, Unit: 8})), make([]int64, 3)
		at := func(displacement, count int, t *datatype.Type) rma.Place {
			return rma.Place{Displacement: displacement, Count: count, Type: t}
		}
		int32Type, before := datatype.Scalar(datatype.Int32), must(datatype.Indexed([]int{1}, []int{-1}, int64Type))
		wantClass(t, "no epoch", w.Write(words(x[:1]), at(0, 1, int64Type)), errclass.RMASync)
		succeed(w.Fence(true))
		succeed(w.Write(items(x, 1, int32Type), at(2, 1, int32Type)))
		succeed(w.Write(words(x[:1]), at(1, 1, before)))
		succeed(w.Write(words(nil), at(99, 0, int64Type)))
		wantClass(t, "past the end", w.Write(words(x[:1]), at(2, 1, int64Type)), errclass.RMARange)
		wantClass(t, "before the start", w.Read(words(x), at(0, 1, before)), errclass.RMARange)
		wantClass(t, "overflow", w.Read(words(x), at(1<<61, 1, int64Type)), errclass.RMARange)
		wantClass(t, "displacement", w.Read(words(x), at(-1, 1, int64Type)), errclass.Disp)
		wantClass(t, "count", w.Read(words(x), at(0, -1, int64Type)), errclass.Count)
		wantClass(t, "long origin", w.Write(words(x), at(0, 2, int64Type)), errclass.Truncate)
		wantClass(t, "short origin", w.Read(words(x[:1]), at(0, 2, int64Type)), errclass.Truncate)
		wantClass(t, "two types", w.Accumulate(words(x[:1]), at(0, 2, int32Type), datatype.Sum), errclass.Type)
		wantClass(t, "op", w.Accumulate(words(x[:1]), at(0, 1, int64Type), datatype.MinLoc), errclass.Op)
		wantClass(t, "attach", w.Attach(uintptr(address(x)), 8), errclass.RMAFlavor)
		src, result := words(x[:1]), words(x[1:2])
		if n := testing.AllocsPerRun(10, func() {
			succeed(w.Write(src, at(0, 1, int64Type)))
			succeed(w.Fetch(result, src, at(0, 1, int64Type), datatype.Sum))
		}); n != 0 {
			t.Errorf("%v allocations for plain accesses", n)
		}
		succeed(w.Close())
	})
}
