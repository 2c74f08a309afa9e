package mpi_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

// bothWindows runs f on a window of each kind, with n elements a rank.
func bothWindows[T any](t testing.TB, c *mpi.Comm, n int, f func(w *mpi.Win[T])) {
	w, err := mpi.NewWin[T](c, n)
	check(t, err)
	f(w)
	check(t, w.Close())
	w, err = mpi.WinOver(c, make([]T, n))
	check(t, err)
	f(w)
	check(t, w.Close())
}

func wantPart[T comparable](t testing.TB, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWin(t *testing.T) {
	for n := 1; n <= 9; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) { run(t, n, windows) })
	}
}

func windows(t testing.TB, c *mpi.Comm) {
	winLateRank(t, c)
	winPutGet(t, c)
	winPostStart(t, c)
	winLocks(t, c)
	winAtomics[int64](t, c)
}

func winLateRank(t testing.TB, c *mpi.Comm) {
	n := c.Size()
	bothWindows(t, c, 1, func(w *mpi.Win[int]) {
		if c.Rank() == n/2 {
			time.Sleep(5 * time.Millisecond)
		}
		w.Local()[0] = 0
		check(t, w.Fence(mpi.NoPrecede))
		for rank := range n {
			check(t, w.Accumulate([]int{c.Rank() + 100}, rank, 0, mpi.Sum))
		}
		check(t, w.Fence(mpi.NoStore|mpi.NoPut, mpi.NoSucceed))
		wantPart(t, w.Local(), 100*n+n*(n-1)/2)
	})
}

func winPutGet(t testing.TB, c *mpi.Comm) {
	next, prev := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	sizes := []int{0, 1, 8168, 8169} // the last two on either side of what fits in a request
	if c.Size() <= 3 {
		sizes = append(sizes, 300_000)
	}
	bothWindows(t, c, 3+slices.Max(sizes), func(w *mpi.Win[byte]) {
		check(t, w.Fence())
		for _, size := range sizes {
			mine, got := noise(c.Rank()+size, size), make([]byte, size)
			check(t, w.Put(mine, next, 3))
			check(t, w.Fence())
			ok := bytes.Equal(w.Local()[3:][:size], noise(prev+size, size))
			check(t, w.Get(got, next, 3))
			check(t, w.Fence())
			ok = ok && bytes.Equal(got, mine)
			clear(got)
			check(t, w.GetAccumulate(got, mine, next, 3, mpi.Xor))
			check(t, w.Fence())
			if !ok || !bytes.Equal(got, mine) || !bytes.Equal(w.Local()[3:][:size], make([]byte, size)) {
				t.Errorf("wrong data at %d bytes", size)
			}
			check(t, w.Fence())
		}
	})
}

func winPostStart(t testing.TB, c *mpi.Comm) {
	next, prev := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	bothWindows(t, c, 2, func(w *mpi.Win[int]) {
		got := make([]int, 1)
		for round := range 5 {
			w.Local()[0], w.Local()[1] = -1, round+c.Rank()
			check(t, w.Post(prev))
			check(t, w.Start(next))
			check(t, w.Put([]int{round * c.Rank()}, next, 0))
			check(t, w.Get(got, next, 1))
			check(t, w.Complete())
			check(t, w.Wait())
			wantPart(t, []int{w.Local()[0], got[0]}, round*prev, round+next)
		}
	})
}

// winLocks has writers keep two elements equal, in steps that only the lock makes safe.
func winLocks(t testing.TB, c *mpi.Comm) {
	const rounds = 8
	bothWindows(t, c, 2, func(w *mpi.Win[int]) {
		x := make([]int, 2)
		for round := range rounds {
			check(t, w.Lock(0))
			for i := range x {
				check(t, w.Get(x[:1], 0, i))
				check(t, w.Flush(0))
				runtime.Gosched()
				check(t, w.Put([]int{x[0] + 1}, 0, i))
			}
			check(t, w.Unlock(0))
			if round%4 == 0 {
				check(t, w.LockAll())
				check(t, w.Get(x, 0, 0))
				check(t, w.UnlockAll())
			} else {
				check(t, w.RLock(0))
				check(t, w.Get(x, 0, 0))
				check(t, w.Unlock(0))
			}
			wantPart(t, x, x[0], x[0])
		}
		check(t, w.Fence())
		if c.Rank() == 0 {
			wantPart(t, w.Local(), rounds*c.Size(), rounds*c.Size())
		}
	})
}

// winAtomics adds to one element in every way at once, from two goroutines a rank.
func winAtomics[T mpi.Number](t testing.TB, c *mpi.Comm) {
	const rounds = 8
	bothWindows(t, c, 3, func(w *mpi.Win[T]) {
		add := func() (err error) {
			must := func(v T, e error) T {
				if e != nil {
					err = e
				}
				return v
			}
			must(w.FetchOp(1, 0, 1, mpi.Sum))
			must(0, w.Accumulate([]T{1, 1, 1}, 0, 0, mpi.Sum))
			must(0, w.GetAccumulate(make([]T, 2), []T{1, 1}, 0, 1, mpi.Sum))
			for old := must(w.FetchOp(9, 0, 1, mpi.NoOp)); err == nil; {
				found := must(mpi.CompareAndSwap(w, 0, 1, old, old+1))
				if found == old {
					return w.Flush(0)
				}
				old = found
			}
			return err
		}
		check(t, w.RLock(0))
		var adders sync.WaitGroup
		for range 2 {
			adders.Go(func() {
				for range rounds {
					if err := add(); err != nil {
						t.Error(err)
					}
				}
			})
		}
		adders.Wait()
		check(t, w.Unlock(0))
		check(t, w.Fence())
		var each T
		for range 2 * rounds * c.Size() {
			each++
		}
		if c.Rank() == 0 {
			wantPart(t, w.Local(), each, 4*each, 2*each)
		}
	})
}

func TestWinAtomicsByType(t *testing.T) {
	run(t, 4, func(t testing.TB, c *mpi.Comm) {
		winAtomics[uint8](t, c)
		winAtomics[int32](t, c)
		winAtomics[float32](t, c)
		winAtomics[float64](t, c)
		winAtomics[complex128](t, c)
	})
}

// winOp checks that a op b is want, under a fence and under a lock.
func winOp[T comparable](t testing.TB, c *mpi.Comm, op mpi.Op[T], a, b, want T) {
	t.Helper()
	next := (c.Rank() + 1) % c.Size()
	bothWindows(t, c, 2, func(w *mpi.Win[T]) {
		w.Local()[0], w.Local()[1] = a, a
		check(t, w.Fence())
		check(t, w.Accumulate([]T{b}, next, 0, op))
		check(t, w.Fence())
		check(t, w.Lock(next))
		old, err := w.FetchOp(b, next, 1, op)
		check(t, err)
		check(t, w.Unlock(next))
		check(t, w.Fence())
		wantPart(t, append([]T{old}, w.Local()...), a, want, want)
	})
}

func TestWinOps(t *testing.T) {
	type level int32
	type loc = mpi.Loc[float32]
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		winOp[level](t, c, mpi.Sum, 6, -7, -1)
		winOp(t, c, mpi.Prod, 2i, 3i, -6)
		winOp(t, c, mpi.Min, 1.5, -2, -2)
		winOp[int16](t, c, mpi.Max, -1, 3, 3)
		winOp(t, c, mpi.And, 6, 3, 2)
		winOp[uint32](t, c, mpi.Or, 6, 3, 7)
		winOp[uint64](t, c, mpi.Xor, 6, 3, 5)
		winOp(t, c, mpi.All, true, false, false)
		winOp(t, c, mpi.Any, false, true, true)
		winOp(t, c, mpi.MinLoc, loc{1, 5}, loc{1, 2}, loc{1, 2})
		winOp(t, c, mpi.MaxLoc, loc{1, 5}, loc{2, 7}, loc{2, 7})
		winOp(t, c, mpi.Replace, [2]int32{1, 2}, [2]int32{3, 4}, [2]int32{3, 4})
		winOp(t, c, mpi.Replace, [2000]int{1}, [2000]int{2}, [2000]int{2})
		winOp(t, c, mpi.NoOp, 1, 2, 1)
	})
}

func TestWinTargetNeedNotCall(t *testing.T) {
	var done sync.Map // a window's origins, by job: the target waits for them outside the library
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		bothWindows(t, c, 1, func(w *mpi.Win[int]) {
			shared, _ := done.LoadOrStore(t.Name(), make(chan struct{}))
			finished := shared.(chan struct{})
			if c.Rank() == 0 {
				<-finished
				<-finished
			} else {
				err := w.Lock(0)
				if err == nil {
					err = w.Accumulate([]int{c.Rank()}, 0, 0, mpi.Sum)
				}
				if err == nil {
					err = w.Unlock(0)
				}
				finished <- struct{}{}
				check(t, err)
			}
			check(t, w.Fence())
			if c.Rank() == 0 {
				wantPart(t, w.Local(), 3)
			}
		})
	})
}

func TestWinManyGets(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		bothWindows(t, c, 2500, func(w *mpi.Win[byte]) {
			other, got := 1-c.Rank(), make([]byte, 2500)
			copy(w.Local(), noise(c.Rank(), len(got)))
			check(t, w.Fence())
			for i := range got {
				check(t, w.Get(got[i:i+1], other, i))
			}
			check(t, w.Fence())
			wantPart(t, got, noise(other, len(got))...)
		})
	})
}

func TestWinShared(t *testing.T) {
	run(t, 4, func(t testing.TB, world *mpi.Comm) {
		c, err := world.SplitShared()
		check(t, err)
		w, err := mpi.NewWin[int](c, 1+c.Rank())
		check(t, err)
		next := (c.Rank() + 1) % c.Size()
		part, err := w.Shared(next)
		check(t, err)
		wantPart(t, part, make([]int, 1+next)...)
		part[next] = 7
		check(t, w.Fence())
		wantPart(t, w.Local()[c.Rank():], 7)
		check(t, w.Close())

		w, err = mpi.NewWin[int](world, 1)
		check(t, err)
		if c.Size() < world.Size() {
			_, err = w.Shared(world.Rank() ^ 1)
			wantError(t, err, mpi.ErrArgument)
		}
		check(t, w.Close())
	})
}

// TestWinContention races origins that do without the latch against those that hold it.
func TestWinContention(t *testing.T) {
	const rounds = 60
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		w, err := mpi.NewWin[int](c, 512)
		check(t, err)
		ones := slices.Repeat([]int{1}, 512)
		for range rounds {
			check(t, w.RLock(0))
			for range 10 {
				if c.Rank() == 0 {
					_, err = w.FetchOp(1, 0, 256, mpi.Sum)
				} else {
					err = w.Accumulate(ones, 0, 0, mpi.Sum)
				}
				check(t, err)
			}
			check(t, w.Unlock(0))
		}
		check(t, w.Fence())
		if c.Rank() == 0 {
			wantPart(t, w.Local()[255:257], 20*rounds, 30*rounds)
		}
		check(t, w.Close())
	})
}

func TestWinDoesNotAllocate(t *testing.T) {
	mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
		w, err := mpi.NewWin[int](c, 2)
		check(t, err)
		x := []int{1, 2}
		allocations := testing.AllocsPerRun(100, func() {
			check(t, w.Fence())
			check(t, w.Accumulate(x, 0, 0, mpi.Sum))
			check(t, w.Fence(mpi.NoSucceed))
			check(t, w.Lock(0))
			check(t, w.Put(x, 0, 0))
			check(t, w.Accumulate(x[:1], 0, 0, mpi.Sum))
			_, err := w.FetchOp(1, 0, 0, mpi.Sum)
			check(t, err)
			_, err = mpi.CompareAndSwap(w, 0, 0, 1, 2)
			check(t, err)
			check(t, w.Flush(0))
			check(t, w.Unlock(0))
		})
		if allocations != 0 {
			t.Errorf("%v allocations a round", allocations)
		}
		check(t, w.Close())
	})
}
