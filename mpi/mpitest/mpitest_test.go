package mpitest_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

// recorder is a test whose failure is only noted.
type recorder struct {
	testing.TB
	log             []string
	failed, stopped bool
}

func (r *recorder) Log(args ...any) { r.log = append(r.log, fmt.Sprintln(args...)) }
func (r *recorder) Fail()           { r.failed = true }
func (r *recorder) Failed() bool    { return r.failed }
func (r *recorder) FailNow()        { r.stopped = true }

func TestOneFailureEndsAllRanks(t *testing.T) {
	for want, fail := range map[string]func(testing.TB, *mpi.Comm){
		"rank 1: wrong":       func(t testing.TB, _ *mpi.Comm) { t.Fatal("wrong") },
		"rank 1: panic: boom": func(testing.TB, *mpi.Comm) { panic("boom") },
		"rank 1: Abort(3)":    func(_ testing.TB, c *mpi.Comm) { c.Abort(3) },
	} {
		r := &recorder{TB: t}
		mpitest.Run(r, 3, func(t testing.TB, c *mpi.Comm) {
			if c.Rank() == 1 {
				fail(t, c)
			}
			if _, err := mpi.Recv(c, []int{0}, 1, 0); err != nil {
				t.Fatal(err)
			}
		})
		if !r.stopped || len(r.log) != 1 || !strings.HasPrefix(r.log[0], want) {
			t.Errorf("got %q and stopped=%t, want only %q", r.log, r.stopped, want)
		}
	}
}

func (r *recorder) Errorf(format string, args ...any) {
	r.Log(fmt.Sprintf(format, args...))
	r.Fail()
}

func TestADeadlockFailsTheTest(t *testing.T) {
	t.Parallel()
	r := &recorder{TB: t}
	mpitest.Run(r, 3, func(t testing.TB, c *mpi.Comm) {
		if c.Rank() == 2 {
			return
		}
		if _, err := mpi.Irecv(c, []int{0}, 1-c.Rank(), 5).Wait(); err != nil {
			t.Fatal(err)
		}
	})
	want := regexp.MustCompile(`(?s)^deadlock.*rank 0 +Wait from rank 1, tag 5 +mpitest_test.go:\d+.*rank 2 +Finalize.*cycle: 0 -> 1 -> 0`)
	if !r.stopped || len(r.log) != 1 || !want.MatchString(r.log[0]) {
		t.Errorf("got %q and stopped=%t", r.log, r.stopped)
	}
}

func TestACollectiveThatOneRankSkipsFailsTheTest(t *testing.T) {
	for name, call := range map[string]func(*mpi.Comm){
		"Barrier":   func(c *mpi.Comm) { _ = c.Barrier() },
		"Allreduce": func(c *mpi.Comm) { _, _ = mpi.AllreduceValue(c, 1, mpi.Sum) },
	} {
		r := &recorder{TB: t}
		mpitest.Run(r, 2, func(_ testing.TB, c *mpi.Comm) {
			if c.Rank() == 1 {
				call(c)
			}
		})
		if want := "Finalize: invalid argument: rank 1 called " + name + " instead"; !r.stopped || len(r.log) != 1 || !strings.Contains(r.log[0], want) {
			t.Errorf("got %q and stopped=%t, want only %q", r.log, r.stopped, want)
		}
	}
}

func TestWhatMayStillMoveIsNoDeadlock(t *testing.T) {
	const longerThanDetection = 1500 * time.Millisecond
	for name, late := range map[string]func(c *mpi.Comm, send func()){
		"a goroutine that sleeps": func(_ *mpi.Comm, send func()) {
			go func() {
				time.Sleep(longerThanDetection)
				send()
			}()
		},
		"a wait with a deadline": func(c *mpi.Comm, send func()) {
			ctx, cancel := context.WithTimeout(context.Background(), longerThanDetection)
			defer cancel()
			_, _ = mpi.Irecv(c, []int{0}, 0, 99).WaitContext(ctx)
			send()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mpitest.Run(t, 1, func(t testing.TB, c *mpi.Comm) {
				late(c, func() { _ = mpi.Send(c, []int{0}, 0, 0) })
				if _, err := mpi.Recv(c, []int{0}, 0, 0); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

func TestADeadlockOnAWindowIsNamed(t *testing.T) {
	t.Parallel()
	r := &recorder{TB: t}
	mpitest.Run(r, 2, func(t testing.TB, c *mpi.Comm) {
		w, err := mpi.NewWin[int](c, 1)
		if err == nil && c.Rank() == 0 {
			err = w.Fence()
		} else if err == nil {
			err = w.Start(0)
		}
		t.Fatal(err)
	})
	if want := regexp.MustCompile(`(?s)^deadlock.*rank 0 +Fence .*rank 1 +Start `); len(r.log) != 1 || !want.MatchString(r.log[0]) {
		t.Errorf("got %q", r.log)
	}
}

// Rank 0 waits for the lock of rank 1's part, which rank 2 holds.
func TestALockIsNotBlamedOnItsTarget(t *testing.T) {
	t.Parallel()
	r := &recorder{TB: t}
	mpitest.Run(r, 3, func(t testing.TB, c *mpi.Comm) {
		w, err := mpi.NewWin[int](c, 1)
		if err == nil && c.Rank() == 2 {
			err = w.Lock(1)
		}
		if err = errors.Join(err, c.Barrier()); err == nil && c.Rank() == 0 {
			err = w.Lock(1)
		} else if err == nil {
			_, err = mpi.Recv(c, []int{0}, []int{1: 0, 2: mpi.AnySource}[c.Rank()], 0)
		}
		t.Fatal(err)
	})
	if len(r.log) != 1 || !regexp.MustCompile(`rank 0 +Lock `).MatchString(r.log[0]) || strings.Contains(r.log[0], "cycle") {
		t.Errorf("got %q", r.log)
	}
}

func TestACallInAGoStatementIsNamed(t *testing.T) {
	t.Parallel()
	r := &recorder{TB: t}
	mpitest.Run(r, 1, func(t testing.TB, c *mpi.Comm) {
		go c.Probe(0, 1) //nolint:errcheck // the bare call is what is tested
		_, err := c.Probe(0, 2)
		t.Fatal(err)
	})
	if want := regexp.MustCompile(`tag 1 +a go statement`); len(r.log) != 1 || !want.MatchString(r.log[0]) {
		t.Errorf("got %q", r.log)
	}
}
