package mpi_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/mpi"
)

// outcome runs a job that is meant to go wrong, and returns the errors of its ranks and of their Finalize.
// It ends the job at the first, as mpi.Main would, or when no rank has returned for a while.
func outcome(n int, place layout, f func(*mpi.Comm) error) (errs []error, hung bool) {
	job, results := inproc.NewJob(n), make(chan error, n)
	var ready sync.WaitGroup
	ready.Add(n)
	for rank := range n {
		env := map[string]string{"MUSTER_OVERSUBSCRIBED": "1"}
		host := place(rank, env)
		go func() {
			world := must(mpi.Init(withEnv(env), comm.OptionFunc(func(c *comm.Config) {
				c.Client, c.Aborted, c.Host = job.Client(rank), job.Aborted(), host
			})))
			ready.Done()
			err := f(world)
			if err != nil {
				job.Abort()
			}
			results <- errors.Join(err, mpi.Finalize(world))
		}()
	}
	ready.Wait()
	patience := time.AfterFunc(2*time.Second, job.Abort)
	for range n {
		if err := <-results; err != nil {
			errs = append(errs, err)
			job.Abort()
		}
	}
	return errs, !patience.Stop()
}

func oneHost(int, map[string]string) string { return "" }

func isMismatch(err error) bool {
	return errors.Is(err, mpi.ErrArgument) || errors.Is(err, mpi.ErrType)
}

// mistakenCalls are collectives that may meet each other by mistake. Each checks what it gets, if it succeeds.
func mistakenCalls() map[string]func(g *mpi.Cart) error {
	want := func(err error, got []int, want ...int) error {
		if err == nil && !slices.Equal(got, want) {
			panic(fmt.Sprintf("got %v, want %v, and no error", got, want))
		}
		return err
	}
	made := func(_ any, err error) error { return err }
	bcast := func(root int) func(*mpi.Cart) error {
		return func(g *mpi.Cart) error {
			x := []int{g.Rank()}
			return want(mpi.Bcast(g.Comm, x, root), x, root)
		}
	}
	return map[string]func(*mpi.Cart) error{
		"Barrier":    func(g *mpi.Cart) error { return g.Barrier() },
		"Bcast 0":    bcast(0),
		"Bcast 1":    bcast(1),
		"BcastValue": func(g *mpi.Cart) error { return made(mpi.BcastValue(g.Comm, "text", 0)) },
		"Gatherv": func(g *mpi.Cart) error {
			return mpi.Gatherv(g.Comm, ints(g.Size()), slices.Repeat([]int{1}, g.Size()), []int{1}, 0)
		},
		"Allreduce": func(g *mpi.Cart) error {
			x := []int{1}
			return want(mpi.Allreduce(g.Comm, x, x, mpi.Sum), x, g.Size())
		},
		"Scan": func(g *mpi.Cart) error {
			x := []int{1}
			return want(mpi.Scan(g.Comm, x, x, mpi.Sum), x, g.Rank()+1)
		},
		"Iallreduce": func(g *mpi.Cart) error { return finish(mpi.Iallreduce(g.Comm, ints(1), ints(1), mpi.Sum)) },
		"NeighborAllgather": func(g *mpi.Cart) error {
			x := ints(2)
			return want(mpi.NeighborAllgather(g, x, []int{5}), x, 5, 5)
		},
		"NeighborAlltoall": func(g *mpi.Cart) error {
			x := ints(2)
			return want(mpi.NeighborAlltoall(g, x, []int{6, 7}), x, 7, 6)
		},
		"Exchange":    func(g *mpi.Cart) error { return made(mpi.Exchange(g.Comm, map[int][]int{0: {1}})) },
		"Dup":         func(g *mpi.Cart) error { return made(g.Dup()) },
		"Split":       func(g *mpi.Cart) error { return made(g.Split(0, 0)) },
		"SplitShared": func(g *mpi.Cart) error { return made(g.SplitShared()) },
		"Cart n":      func(g *mpi.Cart) error { return made(g.Cart([]int{g.Size(), 1}, nil)) },
		"Cart 1":      func(g *mpi.Cart) error { return made(g.Cart([]int{1, g.Size()}, nil)) },
		"Cart round":  func(g *mpi.Cart) error { return made(g.Cart([]int{1, g.Size()}, []bool{false, true})) },
		"Sub true":    func(g *mpi.Cart) error { return made(g.Sub(true)) },
		"Sub false":   func(g *mpi.Cart) error { return made(g.Sub(false)) },
		"NewWin":      func(g *mpi.Cart) error { return made(mpi.NewWin[int](g.Comm, 1)) },
	}
}

// Every call meets every other, on a new communicator and on one that has settled down.
func TestNoMismatchSucceeds(t *testing.T) {
	calls := mistakenCalls()
	var all sync.WaitGroup // most of the time goes to those that hang
	turns, i := make(chan struct{}, 100), 0
	for _, usual := range slices.Sorted(maps.Keys(calls)) {
		for _, odd := range slices.Sorted(maps.Keys(calls)) {
			call, oddCall := calls[usual], calls[odd]
			if i++; usual == odd || testing.Short() && i%7 != 0 {
				continue
			}
			place, settled, n := []layout{oneHost, forcedTCP, twoHosts}[i%3], i/3%2 == 0, 2+i/6%2
			turns <- struct{}{}
			all.Go(func() {
				defer func() { <-turns }()
				errs, hung := outcome(n, place, func(world *mpi.Comm) error {
					g, err := world.Cart([]int{n}, []bool{true})
					for j := 0; j < 70 && settled && err == nil; j++ {
						err = g.Barrier()
					}
					if err != nil {
						return err
					} else if g.Rank() == 1 {
						return oddCall(g)
					}
					return call(g)
				})
				if !hung && !slices.ContainsFunc(errs, isMismatch) {
					t.Errorf("%s met %s on %d ranks (settled: %t), and gave %v", usual, odd, n, settled, errs)
				}
			})
		}
	}
	all.Wait()
}

func TestBlockingAndNonblockingCollectivesHaveOneOrder(t *testing.T) {
	for _, place := range []layout{oneHost, forcedTCP} {
		errs, hung := outcome(2, place, func(c *mpi.Comm) error {
			if busy(c).Rank() == 0 {
				return cmp.Or(c.Barrier(), finish(c.Ibarrier()))
			}
			request := c.Ibarrier()
			return cmp.Or(c.Barrier(), finish(request))
		})
		if hung || !strings.Contains(fmt.Sprint(errs), "at another place in the order") {
			t.Errorf("got %v", errs)
		}
	}
}

// Two roots only send, so neither need notice at once.
func TestALateMismatchIsReportedLater(t *testing.T) {
	for name, place := range map[string]layout{"shm": oneHost, "tcp": forcedTCP} {
		for _, later := range []string{"Barrier", "Finalize"} {
			t.Run(name+" "+later, func(t *testing.T) {
				errs, _ := outcome(2, place, func(c *mpi.Comm) error {
					err := mpi.Bcast(busy(c), ints(1), c.Rank())
					if err == nil && later == "Barrier" {
						_, err = mpi.Sendrecv(c, ints(1), 1-c.Rank(), 0, ints(1), 1-c.Rank(), 0) // behind the stray
						err = cmp.Or(err, c.Barrier())
					}
					return err
				})
				// A rank that has already seen the other's message tells at once.
				if !regexp.MustCompile(`(Bcast with rank \d|` + later + `): invalid argument`).MatchString(fmt.Sprint(errs)) {
					t.Errorf("got %v", errs)
				}
			})
		}
	}
}

func TestCreateComparesGroups(t *testing.T) {
	errs, hung := outcome(2, oneHost, func(c *mpi.Comm) error {
		_, err := c.Create([]int{c.Rank(), 1 - c.Rank()}, 0)
		return err
	})
	if hung || !strings.Contains(fmt.Sprint(errs), "called Create with another group") {
		t.Errorf("got %v", errs)
	}
}

func TestAFenceDoesNotMeetAClose(t *testing.T) {
	for _, place := range []layout{oneHost, forcedTCP} {
		errs, hung := outcome(2, place, func(c *mpi.Comm) error {
			w := must(mpi.NewWin[int](c, 1))
			if c.Rank() == 0 {
				return w.Fence()
			}
			return w.Close()
		})
		if !hung && !slices.ContainsFunc(errs, isMismatch) {
			t.Errorf("got %v", errs)
		}
	}
}

func TestCollectivesFromTwoGoroutinesFail(t *testing.T) {
	for name, call := range map[string]func(c *mpi.Comm) error{
		"AllreduceValue": func(c *mpi.Comm) error {
			sum, err := mpi.AllreduceValue(c, 1, mpi.Sum)
			if err == nil && sum != 2 {
				panic(sum)
			}
			return err
		},
		"Allgatherv": func(c *mpi.Comm) error { return mpi.Allgatherv(c, ints(2), []int{1, 1}, ints(1)) },
		"Ibarrier":   func(c *mpi.Comm) error { return finish(c.Ibarrier()) },
		"Barrier":    func(c *mpi.Comm) error { return c.Barrier() },
		"Dup":        func(c *mpi.Comm) error { return closing(c.Dup()) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 2, func(t testing.TB, world *mpi.Comm) {
				c := busy(must(world.Dup()))
				if c.Rank() == 1 {
					recv(t, world, ints(0), 0, 0)
					check(t, c.Barrier())
					return
				}
				var first sync.WaitGroup
				first.Go(func() { wantError(t, firstBarrier(c), mpi.ErrArgument) })
				awaitSleep("firstBarrier")
				if err := call(c); !strings.Contains(fmt.Sprint(err), "two goroutines") {
					t.Errorf("got %v", err)
				}
				check(t, mpi.Send(world, ints(0), 1, 0))
				first.Wait()
				wantError(t, call(c), mpi.ErrArgument)
			})
		})
	}
}

func firstBarrier(c *mpi.Comm) error { return c.Barrier() }

// asleepIn reports whether a goroutine sleeps in the library, below a function.
func asleepIn(function string) bool {
	dump := make([]byte, 1<<20)
	return slices.ContainsFunc(strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n"), func(stack string) bool {
		return strings.Contains(stack, "(*Engine).sleep") && strings.Contains(stack, function)
	})
}

func awaitSleep(function string) {
	for !asleepIn(function) {
		time.Sleep(time.Millisecond)
	}
}

func TestARefusedCollectiveHasNotTakenPlace(t *testing.T) {
	// The others cannot tell a root that repeats a refused call from one that has made it alone.
	run(t, 3, func(t testing.TB, c *mpi.Comm) {
		for i := range 100 {
			if c.Rank() == 0 && i%9 == 0 {
				wantError(t, mpi.Gather(c, ints(1), []int{-1}, 0), mpi.ErrArgument)
			}
			all := ints(3)
			if check(t, mpi.Gather(c, all, []int{i}, 0)); c.Rank() == 0 {
				wantInts(t, "a round", all, i, i, i)
			}
		}
	})
	// One that goes on without it is a call short in the end.
	for _, place := range []layout{oneHost, forcedTCP} {
		errs, _ := outcome(2, place, func(c *mpi.Comm) error {
			if err := mpi.Gather(busy(c), ints(1), ints(1), 0); c.Rank() != 0 {
				return err
			}
			return nil
		})
		if !slices.ContainsFunc(errs, isMismatch) {
			t.Errorf("got %v", errs)
		}
	}
}
