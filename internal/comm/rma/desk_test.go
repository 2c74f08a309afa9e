package rma_test

import (
	"bytes"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// pair runs f on two neighbours that believe they have a core each, with a window over n words of the program's.
func pair(n int, patience time.Duration, f func(world *core.Comm, w *core.Win, own []int64)) {
	j := inproc.NewJob(2)
	var ranks sync.WaitGroup
	for rank := range 2 {
		ranks.Go(func() {
			config := comm.Config{Getenv: func(string) string { return "" }, Client: j.Client(rank), Host: "one"}
			config.Apply(comm.WithSetting("mpi_yield_when_idle", "0"))
			i, own := must(core.Init(config)), make([]int64, n)
			w := must(i.World.NewWin(rma.Part{Flavor: rma.Borrowed, Size: 8 * n, Unit: 8, Memory: datatype.BytesOf(own)}))
			w.SetPatience(patience)
			f(i.World, w, own)
			check(w.Close())
			check(i.Finalize())
		})
	}
	ranks.Wait()
}

// eachPatience runs f so that nearly every request is taken back, then some, and then none. On a busy host a round
// of the last can take a time slice.
func eachPatience(t *testing.T, f func(t *testing.T, patience time.Duration, rounds int)) {
	t.Run("none", func(t *testing.T) { f(t, 0, 200) })
	t.Run("usual", func(t *testing.T) { f(t, 3*time.Microsecond, 200) })
	t.Run("endless", func(t *testing.T) { f(t, endless, 12) })
}

const endless = time.Hour

func word(v int64) []byte { return datatype.BytesOf([]int64{v}) }

func TestARequestAtTheDeskIsDoneOnceOrNever(t *testing.T) { eachPatience(t, onceOrNever) }

// The target is in turn unable to update, outside the library, and waiting in it.
func onceOrNever(t *testing.T, patience time.Duration, rounds int) {
	pair(1, patience, func(world *core.Comm, w *core.Win, _ []int64) {
		var sum int64
		offer := func(times int) (done int) {
			for range times {
				old := word(-1)
				if !must(w.AddAtDesk(1, old, word(1))) {
					continue
				} else if !bytes.Equal(old, word(sum)) {
					t.Errorf("fetched %v after %d additions", old, sum)
				}
				sum, done = sum+1, done+1
			}
			return done
		}
		if world.Rank() == 1 {
			release := must(w.HoldLatch())
			check(world.Barrier())
			check(world.Barrier())
			release()
			check(world.Barrier())
			time.Sleep(5 * time.Millisecond)
		} else {
			check(world.Barrier())
			if n := offer(rounds); n != 0 {
				t.Errorf("%d updates have not waited for the latch", n)
			}
			check(world.Barrier())
			check(world.Barrier())
			if n := offer(rounds); n < rounds && patience == endless {
				t.Errorf("the target has done only %d updates", n)
			}
		}
		check(w.Fence(true))
		if got := make([]int64, 1); world.Rank() == 0 {
			check(w.Get(datatype.BytesOf(got), 1, 0))
			if check(w.Flush(1)); got[0] != sum {
				t.Errorf("the target has added %d, and reported %d", got[0], sum)
			}
		}
		check(w.Fence(false))
	})
}

func TestNeighboursServeEachOther(t *testing.T) { eachPatience(t, serveEachOther) }

// Each rank waits at the other's desk while it updates its own part too, with lengths on both sides of the desk's.
func serveEachOther(t *testing.T, patience time.Duration, rounds int) {
	const n = 257
	sum := rma.Operation{Op: datatype.Sum, Element: datatype.Scalar(datatype.Int64).Element()}
	pair(2*n, patience, func(world *core.Comm, w *core.Win, own []int64) {
		peer, ones, want := 1-world.Rank(), make([]int64, n), make([]int64, n)
		for i := range ones {
			ones[i] = 1
		}
		check(w.LockAll(false))
		for round := range rounds {
			length := []int{1, 2, n - 1, n}[round%4]
			put, got := bytes.Repeat([]byte{byte(round)}, 8*length), make([]byte, 8*length)
			check(w.Update(nil, datatype.BytesOf(ones[:length]), peer, 0, sum))
			check(w.Update(got, datatype.BytesOf(ones[:length]), world.Rank(), 0, sum))
			check(w.Put(put, peer, n))
			check(w.Flush(peer))
			check(w.Get(got, peer, n))
			if check(w.Flush(peer)); !bytes.Equal(got, put) {
				t.Errorf("round %d has got other bytes than it has put", round)
			}
			for i := range length {
				want[i] += 2
			}
		}
		check(w.UnlockAll())
		if check(w.Fence(false)); !bytes.Equal(datatype.BytesOf(own[:n]), datatype.BytesOf(want)) {
			t.Errorf("the sums are %v", own[:n])
		}
	})
}
