package mpi_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/leaktest"
	"github.com/muster-mpi/muster/mpi"
)

// eachWay runs f on two ranks that share memory, and on two that do not.
func eachWay(t *testing.T, f rankFunc) {
	if *provider != "" {
		run(t, 2, f)
		return
	}
	t.Run("tcp", func(t *testing.T) { over(t, 2, f, forcedTCP) })
	if runtime.GOOS == "linux" {
		t.Run("shm", func(t *testing.T) { over(t, 2, f, pipelined(func(int) bool { return false })) })
	}
}

// measure returns what the process holds, while all ranks stand still. Only rank 0 gets it.
func measure(t testing.TB, c *mpi.Comm) (u leaktest.Usage) {
	check(t, c.Barrier())
	if c.Rank() == 0 {
		u = leaktest.Measure()
	}
	check(t, c.Barrier())
	return u
}

func closing[T interface{ Close() error }](made T, err error) error {
	if err != nil {
		return err
	}
	return made.Close()
}

// rounds make and close one object each.
var rounds = map[string]func(c *mpi.Comm) error{
	"Dup":     func(c *mpi.Comm) error { return closing(c.Dup()) },
	"Create":  func(c *mpi.Comm) error { return closing(c.Create([]int{1, 0}, 0)) },
	"Cart":    func(c *mpi.Comm) error { return closing(c.Cart([]int{2}, nil)) },
	"NewWin":  func(c *mpi.Comm) error { return closing(mpi.NewWin[int](c, 1000)) },
	"WinOver": func(c *mpi.Comm) error { return closing(mpi.WinOver(c, ints(1000))) },
	"a Split that leaves a rank out": func(c *mpi.Comm) error {
		part, err := c.Split(c.Rank()*mpi.Undefined, 0)
		if part == nil {
			return err
		}
		return part.Close()
	},
	"a window that fails": func(c *mpi.Comm) error {
		if _, err := mpi.NewWin[int](c, -c.Rank()); !errors.Is(err, mpi.ErrArgument) {
			return errors.Join(err, errors.New("it did not fail"))
		}
		return nil
	},
	"a communicator that is dropped": func(c *mpi.Comm) error {
		_, err := c.Dup()
		return err
	},
	"a communicator with unreceived messages": func(c *mpi.Comm) error {
		dup := must(c.Dup())
		requests := []mpi.Request{mpi.Isend(dup, ints(100), 1-c.Rank(), 0), mpi.Isend(dup, ints(10_000), 1-c.Rank(), 0)}
		return errors.Join(dup.Close(), mpi.WaitAll(requests))
	},
	"a communicator with a pending collective": func(c *mpi.Comm) error {
		dup, x := must(c.Dup()), ints(1)
		r := mpi.Iallreduce(dup, x, x, mpi.Sum)
		return errors.Join(dup.Close(), finish(r))
	},
	"requests": func(c *mpi.Comm) error {
		never, barrier := mpi.Irecv(c, ints(1), mpi.AnySource, 9), c.Ibarrier()
		never.Done()
		<-barrier.Done()
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_, err := mpi.RecvContext(ctx, c, ints(1), 0, 9)
		if never.Cancel(); !errors.Is(finish(never), mpi.ErrCanceled) || !errors.Is(err, context.Canceled) {
			return errors.New("a receive was not canceled")
		}
		return finish(barrier)
	},
}

func TestWhatIsClosedIsFreed(t *testing.T) {
	n := 10_000
	if testing.Short() {
		n = 300
	}
	for name, round := range rounds {
		t.Run(name, func(t *testing.T) { eachWay(t, staysFlat(n, round)) })
	}
	// Each of these has a shared area in its turn, or many calls by messages.
	t.Run("a busy communicator", func(t *testing.T) {
		eachWay(t, staysFlat(n/30, func(c *mpi.Comm) error { return closing(busy(must(c.Dup())), nil) }))
	})
}

func busy(c *mpi.Comm) *mpi.Comm {
	for range 130 {
		if n := must(mpi.AllreduceValue(c, 1, mpi.Sum)); n != c.Size() {
			panic(n)
		}
	}
	return c
}

func staysFlat(n int, round func(*mpi.Comm) error) rankFunc {
	return func(t testing.TB, c *mpi.Comm) {
		repeat := func(n int) {
			for i := range n {
				if check(t, round(c)); i%500 == 0 {
					runtime.GC() // or the tables would grow to hold all that is dropped
				}
			}
		}
		busy(c) // which gives the world its shared area
		repeat(n/10 + 1)
		before := measure(t, c)
		repeat(n)
		if check(t, c.Barrier()); c.Rank() == 0 {
			before.Check(t, 150<<10) // 8 bytes a round and rank would be more
		}
		check(t, c.Barrier())
	}
}

func TestFinalizeFreesAll(t *testing.T) {
	job := func() {
		run(t, 3, func(t testing.TB, c *mpi.Comm) {
			ring(t, c)
			busy(must(c.Dup()))
			check(t, closing(mpi.WinOver(c, ints(1))))
		})
	}
	job()
	before := leaktest.Measure()
	for range 3 {
		job()
	}
	before.Check(t, 150<<10)
}

func TestAnIdleCommunicatorIsCheap(t *testing.T) {
	const n, wereBusy = 1100, 40
	eachWay(t, func(t testing.TB, c *mpi.Comm) {
		busy(c)
		comms, before := make([]*mpi.Comm, n), measure(t, c)
		for i := range comms {
			comms[i] = must(c.Dup())
			x := ints(5000)
			check(t, errors.Join(mpi.Allreduce(comms[i], x, x, mpi.Sum), finish(mpi.Iallreduce(comms[i], x, x, mpi.Sum))))
			if i < wereBusy {
				busy(comms[i])
			}
		}
		after := measure(t, c)
		heap, shared := after.Heap-before.Heap, (after.Mappings-before.Mappings)*64<<10
		if each := (heap + shared) / n / c.Size(); each >= 4<<10 || after.Descriptors > before.Descriptors || after.Mappings-before.Mappings > 16*c.Size() {
			t.Errorf("an idle communicator costs %d bytes: from %+v to %+v", each, before, after)
		}
		// Those that have lost their shared areas still work, and win them back.
		for _, dup := range comms[:wereBusy] {
			check(t, busy(dup).Barrier())
		}
		runtime.KeepAlive(comms)
	})
}

func TestAPendingCollectiveIsCheap(t *testing.T) {
	const n = 3000
	eachWay(t, func(t testing.TB, c *mpi.Comm) {
		x, requests, dup := make([]float64, n), make([]mpi.Request, n), must(c.Dup())
		start := func(c *mpi.Comm) {
			for i := range requests {
				x[i] = float64(i)
				requests[i] = mpi.Iallreduce(c, x[i:i+1], x[i:i+1], mpi.Sum)
			}
		}
		// Rank 1 drops what it is sent, so that the heap grows only by what rank 0 holds.
		if c.Rank() == 1 {
			check(t, dup.Close())
		}
		before := measure(t, c)
		if c.Rank() == 0 {
			start(dup)
		}
		if after := measure(t, c); (after.Heap-before.Heap)/n >= 1<<10 || after.Goroutines > before.Goroutines {
			t.Errorf("a pending Iallreduce costs %d bytes: from %+v to %+v", (after.Heap-before.Heap)/n, before, after)
		}
		x = make([]float64, n)
		start(c)
		if check(t, mpi.WaitAll(requests)); x[n-1] != 2*(n-1) {
			t.Errorf("the last sum is %v", x[n-1])
		}
	})
}

func TestALongStridedMessageIsNotStaged(t *testing.T) {
	const rows = 4 << 20
	matrices := [][]int32{make([]int32, 2*rows), make([]int32, 2*rows)}
	for i := range rows {
		matrices[0][2*i] = int32(i)
	}
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		var before, after runtime.MemStats
		column := mpi.Strided[int32]{Data: matrices[c.Rank()], Count: rows, Block: 1, Stride: 2}
		if c.Rank() == 0 {
			check(t, c.Barrier())
			check(t, mpi.SendStrided(c, column, 1, 0))
			return
		}
		clear(column.Data)
		runtime.ReadMemStats(&before)
		check(t, c.Barrier())
		must(mpi.RecvStrided(c, column, 0, 0))
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > rows {
			t.Errorf("%d bytes took %d more", 4*rows, after.TotalAlloc-before.TotalAlloc)
		}
		for i := range rows {
			if column.Data[2*i] != int32(i) || column.Data[2*i+1] != 0 {
				t.Fatalf("row %d is wrong", i)
			}
		}
	})
}

func TestClosingDropsMessages(t *testing.T) {
	run(t, 2, func(t testing.TB, world *mpi.Comm) {
		c, x := must(world.Dup()), []int{7}
		if c.Rank() == 0 {
			check(t, world.Barrier())
			check(t, mpi.Send(c, x, 1, 1))
			for range 50_000 { // beyond the credit, were it not given back
				check(t, mpi.Send(c, make([]byte, 1000), 1, 0))
			}
			wantError(t, mpi.Ssend(c, x, 1, 0), mpi.ErrClosed)
			return
		}
		x[0] = 0
		posted, probed := mpi.Irecv(c, x, 0, 1), make(chan error)
		go func() {
			_, err := c.Probe(0, 2)
			probed <- err
		}()
		time.Sleep(time.Millisecond)
		check(t, errors.Join(c.Close(), world.Barrier(), finish(posted)))
		wantInts(t, "a receive that was posted", x, 7)
		wantError(t, <-probed, mpi.ErrClosed)
	})
}

func TestEveryCallFailsAfterFinalize(t *testing.T) {
	world := must(mpi.Init(withEnv(nil)))
	dup, grid, x := busy(must(world.Dup())), must(world.Cart([]int{1}, nil)), ints(1)
	fenced, locked := must(mpi.NewWin[int](world, 1)), must(mpi.NewWin[int](world, 1))
	check(t, errors.Join(fenced.Fence(), locked.Lock(0), locked.Accumulate(x, 0, 0, mpi.Sum), mpi.Finalize(world)))
	second := func(_ any, err error) error { return err }
	for i, err := range []error{
		mpi.Allreduce(dup, x, x, mpi.Sum), mpi.Bcast(dup, x, 0), dup.Barrier(), finish(dup.Ibarrier()), world.Barrier(),
		second(mpi.AllreduceValue(dup, 1, mpi.Sum)), second(mpi.Exchange[int](dup, nil)), second(mpi.BcastValue(dup, "", 0)),
		mpi.NeighborAllgather(grid, ints(2), x), second(dup.Dup()), second(dup.Create([]int{0}, 0)), second(mpi.NewWin[int](dup, 1)),
		mpi.Send(dup, x, 0, 0), mpi.Send(dup, x, mpi.ProcNull, 0), second(mpi.Recv(dup, x, 0, 0)), second(dup.Probe(0, 0)),
		fenced.Put(x, 0, 0), fenced.Fence(), fenced.FlushAll(), fenced.Post(), fenced.Lock(0), fenced.Close(),
		second(locked.FetchOp(1, 0, 0, mpi.Sum)), locked.Flush(0), locked.Unlock(0), dup.Close(),
	} {
		if !errors.Is(err, mpi.ErrClosed) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
	wantInts(t, "the memory of a window that was left open", locked.Local(), 0)
	wantInts(t, "that of one which was closed too late", fenced.Local(), 0)
}

func besideClose(call func() error, result chan<- error) { result <- call() }

func TestCloseLeavesAnotherGoroutinesCollectiveToFinish(t *testing.T) {
	for name, call := range map[string]func(testing.TB, *mpi.Comm) error{
		"Barrier": func(_ testing.TB, c *mpi.Comm) error { return c.Barrier() },
		"Allreduce": func(t testing.TB, c *mpi.Comm) error {
			x := slices.Repeat([]int{1}, 50_000)
			err := mpi.Allreduce(c, x, x, mpi.Sum)
			wantInts(t, "the least and greatest sum", []int{slices.Min(x), slices.Max(x)}, 2, 2)
			return err
		},
		"Exchange": func(t testing.TB, c *mpi.Comm) error {
			in, err := mpi.Exchange(c, map[int][]int{1 - c.Rank(): {7}})
			wantInts(t, "what arrived", in[1-c.Rank()], 7)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 2, func(t testing.TB, world *mpi.Comm) {
				c := busy(must(world.Dup()))
				if c.Rank() == 1 {
					check(t, errors.Join(world.Barrier(), call(t, c)))
					wantError(t, mpi.Ssend(c, ints(1), 0, 0), mpi.ErrClosed) // so the other's is freed after all
					return
				}
				result := make(chan error)
				go besideClose(func() error { return call(t, c) }, result)
				awaitSleep("besideClose")
				check(t, c.Close())
				wantError(t, c.Barrier(), mpi.ErrClosed)
				check(t, errors.Join(world.Barrier(), <-result))
			})
		})
	}
}

func TestAMessageThatIsSetAsideOutlivesClose(t *testing.T) {
	run(t, 2, func(t testing.TB, world *mpi.Comm) {
		c, want := must(world.Dup()), noise(1, 200_000)
		if c.Rank() == 0 {
			check(t, errors.Join(mpi.Send(c, want, 1, 0), mpi.SendValue(world, "text", 1, 0)))
			return
		}
		m, s, err := c.Mprobe(0, 0)
		check(t, errors.Join(err, c.Close()))
		got := make([]byte, s.Count)
		must(mpi.Mrecv(got, m))
		wantEqual(t, got, want)

		m, _, err = world.Mprobe(0, 0)
		check(t, err)
		_, err = mpi.Mrecv(got, m)
		wantError(t, err, mpi.ErrType)
	})
}
