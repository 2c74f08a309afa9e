// Package mpitest runs the ranks of a job inside a test, with no launcher.
package mpitest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/comm/transport/local"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/finding"
	"github.com/muster-mpi/muster/mpi"
)

// Run calls f in n goroutines, each a rank of one job, and waits for them all.
// It calls Init and Finalize around f. The race detector sees the order that
// the ranks' messages impose.
//
// Each rank gets its own t, which names the rank in what it prints. If a rank panics,
// aborts, or calls Fatal or Skip, the calls that other ranks are blocked in fail, what
// those ranks report from then on is dropped, and Run ends the test in the same way.
// A deadlock fails the test, with a table of who waits for whom.
// With MUSTER_CHECK=1 in the environment, Run is [RunStrict].
func Run(t testing.TB, n int, f func(t testing.TB, world *mpi.Comm)) {
	t.Helper()
	strict, err := finding.Truth(finding.Switch, os.Getenv(finding.Switch))
	if err != nil {
		t.Fatalf("mpitest: %v", err)
	}
	run(t, n, f, strict)
}

// RunStrict is [Run] with the checks of muster's --check. Each misuse of MPI fails the test, with the ranks, their calls
// and lines, and the likely fix, even if the program ignores the error of the call. Warnings are logged. No send is
// buffered and every blocking collective waits for all ranks, so a program that depends on luck there deadlocks.
func RunStrict(t testing.TB, n int, f func(t testing.TB, world *mpi.Comm)) {
	t.Helper()
	run(t, n, f, true)
}

func run(t testing.TB, n int, f func(t testing.TB, world *mpi.Comm), strict bool) {
	t.Helper()
	if n < 1 {
		t.Fatalf("mpitest: a job cannot have %d ranks", n)
	}
	j := &job{Job: inproc.NewJob(n), id: rand.Text(), engines: make([]atomic.Pointer[comm.Engine], n)}
	j.panicking, j.strict = make([]atomic.Bool, n), strict
	var ranks, watcher sync.WaitGroup
	pprof.Do(context.Background(), pprof.Labels(label, j.id), func(context.Context) {
		for i := range n {
			ranks.Go(func() { (&rank{TB: t, job: j, number: i}).run(f) })
		}
	})
	done := make(chan struct{})
	watcher.Go(func() {
		j.watch(done, func(report string) { t.Errorf("deadlock: %s", report) })
	})
	ranks.Wait()
	close(done)
	watcher.Wait()
	for _, text := range j.takeFindings() {
		if text.Warning {
			t.Log(text.Lines)
		} else {
			t.Errorf("%s", text.Lines)
		}
	}
	switch {
	case !j.stopped.Load():
	case t.Failed():
		t.FailNow()
	default:
		t.SkipNow()
	}
}

type job struct {
	*inproc.Job
	id        string
	engines   []atomic.Pointer[comm.Engine] // by rank, once it has started
	panicking []atomic.Bool                 // by rank: a deadlock has held up its panic
	network   local.Network
	stopped   atomic.Bool // a rank has ended early

	strict   bool
	mu       sync.Mutex
	findings finding.Folder
	buffered atomic.Bool // a send that has been buffered to end a deadlock has been received
}

func (j *job) addFinding(f finding.Finding) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if f.Deadlock {
		j.buffered.Store(true)
	} else if !j.stopped.Load() { // or it is only the end of the job that the rank has met
		j.findings.Add(f)
	}
}

func (j *job) takeFindings() []finding.Text {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.findings.Take()
}

func (j *job) stop() {
	j.stopped.Store(true)
	j.Abort()
}

// rank is one rank's testing.TB. The real FailNow and SkipNow belong to the test's own goroutine.
type rank struct {
	testing.TB
	job    *job
	number int
}

func (r *rank) run(f func(testing.TB, *mpi.Comm)) {
	world, err := mpi.Init(comm.OptionFunc(func(c *comm.Config) {
		c.Client, c.Network, c.Aborted = client{r.job.Client(r.number), r}, &r.job.network, r.job.Aborted()
		c.Watch = r.job.engines[r.number].Store
		c.Exit = func(int) { runtime.Goexit() }
		if r.job.strict {
			c.Report = r.job.addFinding
		}
	}))
	if err != nil {
		r.Fatal(err)
	}
	returned := false
	defer func() {
		if p := recover(); p != nil {
			r.Errorf("panic: %v\n\n%s", p, debug.Stack())
		} else if !returned {
			r.Error("ended without returning")
		}
		if !returned {
			r.job.stop()
		}
		if err := mpi.Finalize(world); err != nil {
			r.Error(err)
			r.job.stop() // the others may be waiting for this rank
		}
	}()
	f(r, world)
	returned = true
}

// client reports an abort as its rank's failure.
type client struct {
	wireup.Client
	rank *rank
}

func (c client) Abort(code int, _ string) error {
	c.rank.Errorf("Abort(%d)", code)
	c.rank.job.stop()
	return nil
}

func (r *rank) Log(args ...any) {
	r.Helper()
	if !r.job.stopped.Load() || r.job.panicking[r.number].Swap(false) {
		r.TB.Log(append([]any{fmt.Sprintf("rank %d:", r.number)}, args...)...)
	}
}

func (r *rank) Fail() {
	if !r.job.stopped.Load() {
		r.TB.Fail()
	}
}

func (r *rank) SkipNow() {
	r.job.stop()
	runtime.Goexit()
}

func (r *rank) FailNow()                     { r.Fail(); r.SkipNow() }
func (r *rank) Error(args ...any)            { r.Helper(); r.Log(args...); r.Fail() }
func (r *rank) Fatal(args ...any)            { r.Helper(); r.Log(args...); r.FailNow() }
func (r *rank) Skip(args ...any)             { r.Helper(); r.Log(args...); r.SkipNow() }
func (r *rank) Logf(f string, args ...any)   { r.Helper(); r.Log(fmt.Sprintf(f, args...)) }
func (r *rank) Errorf(f string, args ...any) { r.Helper(); r.Error(fmt.Sprintf(f, args...)) }
func (r *rank) Fatalf(f string, args ...any) { r.Helper(); r.Fatal(fmt.Sprintf(f, args...)) }
func (r *rank) Skipf(f string, args ...any)  { r.Helper(); r.Skip(fmt.Sprintf(f, args...)) }
