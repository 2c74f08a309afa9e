package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/wireup/pmi"
)

// pmiFD is the descriptor on which a rank finds its PMI server.
const pmiFD = 3

// lockedThread returns a thread that runs what it is sent. It lasts as long as the agent: if it
// ended, so would the ranks that it has started, of their parent-death signal.
func lockedThread() chan<- func() {
	work := make(chan func())
	go func() {
		runtime.LockOSThread()
		for f := range work {
			f()
		}
	}()
	return work
}

// maxForkers bounds the threads that start a job's ranks. A fork holds its thread until the child has called exec.
const maxForkers = 4

// forks is the start of some ranks, which several threads share.
type forks struct {
	ranks   []link.Rank
	later   bool // they are tasks which take the place of others
	null    *os.File
	next    atomic.Int64 // the first rank that no thread has taken
	failed  atomic.Bool
	results []forked // one for each rank
}

// forked is what has come of starting a rank.
type forked struct {
	link.Started          // without a PID if it does not run
	done         bool     // it runs, or will be reported as a task that could not
	stdin        *os.File // nil unless the agent feeds it
}

// start starts some ranks. later says that they are tasks which take the place of others.
func (j *job) start(ranks []link.Rank, later bool) (err error) {
	if j.Awaited {
		time.AfterFunc(link.JoinPatience, j.reportLate)
	}
	f := &forks{ranks: ranks, later: later, results: make([]forked, len(ranks))}
	defer j.reportStarts(f.results)
	if f.null, err = os.Open(os.DevNull); err != nil {
		return err
	}
	defer f.null.Close()
	threads, errs := 1, make(chan error, maxForkers)
	fork := func() {
		err := proc.WithBlocked(nil, func() error { return j.startOnThisThread(f) })
		if err != nil {
			f.failed.Store(true)
		}
		errs <- err
	}
	if j.Memory != "" {
		j.run.agent.policyThread() <- fork // a memory policy stays with the thread
	} else {
		for ; threads < min(len(ranks), runtime.GOMAXPROCS(0), maxForkers); threads++ {
			go fork()
		}
		fork() // once its mask is restored, a thread is as good as any
	}
	for range threads {
		err = cmp.Or(err, <-errs)
	}
	return err
}

func (j *job) reportStarts(results []forked) {
	var starts link.Starts
	var stdins []*os.File
	for _, r := range results {
		if !r.done {
			starts.Missing++
		} else if r.PID != 0 {
			starts.Ranks = append(starts.Ranks, r.Started)
		}
		if r.stdin != nil {
			stdins = append(stdins, r.stdin)
		}
	}
	j.report(link.Report{Started: &starts})
	if stdins != nil {
		go j.feedStdin(stdins)
	}
}

// startOnThisThread takes one rank after another, until none is left or some thread has failed.
func (j *job) startOnThisThread(f *forks) error {
	own, err := proc.Affinity(0)
	if err != nil {
		return err
	}
	defer func() { _ = proc.SetAffinity(own) }() // if not, the thread merely stays on the last rank's CPUs
	for mask := own; !f.failed.Load(); {
		i := int(f.next.Add(1)) - 1
		if i >= len(f.ranks) {
			break
		}
		r := f.ranks[i]
		// A child inherits its parent thread's mask and memory policy, so it is born bound.
		if want := cmp.Or(r.CPUs, own); want != mask {
			if err := proc.SetAffinity(want); err != nil {
				return fmt.Errorf("cannot bind rank %d to CPUs %v: %w; --bind-to none runs it unbound",
					r.Rank, want, err)
			}
			if mask, err = proc.Affinity(0); err != nil {
				return err
			}
		}
		if j.Memory != "" {
			if err := proc.SetMemoryPolicy(j.Memory, r.Nodes); err != nil {
				return fmt.Errorf("cannot bind the memory of rank %d to NUMA nodes %v: %w; leave out --mem-bind",
					r.Rank, r.Nodes, err)
			}
		}
		pid, stdin, err := j.startRank(r, mask, int(f.null.Fd()))
		if failure, ok := errors.AsType[*link.Failure](err); ok && f.later && failure.Status != link.StatusInternal {
			j.failLater(r.Rank, failure)
		} else if err != nil {
			return err
		}
		f.results[i] = forked{link.Started{Rank: r.Rank, PID: pid, CPUs: mask}, true, stdin}
	}
	return nil
}

// failLater reports that a task could not be run, as that task's own failure. Its program ran before, so
// it may be being rebuilt: the delay keeps the task's restarts, and the tasks behind it, from all failing at once.
func (j *job) failLater(rank int, why *link.Failure) {
	time.AfterFunc(time.Second, func() {
		j.report(link.Report{Exit: &link.Exit{Rank: rank, Code: why.Status, Unstarted: why.Message}})
	})
}

// tooFewFiles is the advice for a host that runs out of descriptors.
const tooFewFiles = "each rank takes up to four files here, so raise `ulimit -Hn`"

func (j *job) startRank(r link.Rank, mask cpuset.Set, input int) (pid int, stdin *os.File, err error) {
	p, output := j.programs[r.Program], j.run.output
	var terminal *link.Window
	if p.terminal {
		terminal = output.window.Load()
	}
	shared := j.run.agent.input
	if r.Stdin && j.SharesStdin {
		input = int(shared.Fd())
	}
	ends, err := openEnds(terminal, j.MergeStderr, r.Stdin && !j.SharesStdin, input)
	defer func() {
		if ends.closeChild(); err != nil {
			ends.closeOurs()
		}
	}()
	if err != nil {
		return 0, nil, fmt.Errorf("cannot start rank %d: %w; %s", r.Rank, err, tooFewFiles)
	}
	attr := &syscall.ProcAttr{
		Dir: p.dir, Files: ends.child[:],
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}
	if r.Independent {
		attr.Env, attr.Files = overlay(p.env, p.override, j.identity(r, mask), r.Env), attr.Files[:pmiFD:pmiFD]
	} else {
		pmiEnv := pmi.Env(j.store, r.Rank, pmiFD)
		attr.Env = overlay(p.env, j.pmix.Env(r.Rank), p.override, pmiEnv, j.identity(r, mask), r.Env)
	}
	for _, fd := range p.files {
		for len(attr.Files) <= fd {
			attr.Files = append(attr.Files, ^uintptr(0)) // closed
		}
		attr.Files[fd] = uintptr(fd)
	}
	served := make(chan struct{})
	var writing sync.WaitGroup
	writing.Add(1) // until its streams are followed
	defer writing.Done()
	c := child{job: j.number, rank: r.Rank, readsInput: r.Stdin}
	profiled := j.run.profiler.begin(j, r, &attr.Env)
	c.ended = func(e end) {
		at := time.Now()
		if j.Tasks && !e.asked {
			endGroup(e.pid, &writing)
		}
		how := j.exited(r.Rank, e, served)
		profiled.end(e, at, how)
	}
	fork := func() (int, error) { return syscall.ForkExec(p.path, p.args, attr) }
	if pid, err = j.run.ranks.start(c, len(j.Ranks), fork); err != nil {
		profiled.abandon()
		return 0, nil, cannotRun(p, err)
	}
	go func() {
		defer close(served)
		defer ends.pmi.Close()
		if !r.Independent {
			pmi.Serve(ends.pmi, j.store, r.Rank)
		}
	}()
	output.follow(link.Frame{Job: j.number, Rank: r.Rank}, ends.stdout, &writing)
	if ends.stderr != nil {
		output.follow(link.Frame{Job: j.number, Rank: r.Rank, Stderr: true}, ends.stderr, &writing)
	}
	return pid, ends.stdin, nil
}

// endGroup kills a finished task's children, once they have had time to write their last.
func endGroup(leader int, writing *sync.WaitGroup) {
	if syscall.Kill(-leader, 0) == nil {
		waitAtMost(whenDone(writing), link.Linger)
		_ = syscall.Kill(-leader, syscall.SIGKILL) // they may have ended by now
	}
}

func cannotRun(p *program, err error) error {
	status, hint := link.StatusCannotExecute, ""
	switch {
	case errors.Is(err, syscall.ENOENT) && syscall.Access(p.path, 0) != nil:
		status, hint = link.StatusNotFound, "; it has been removed since the job began"
	case errors.Is(err, syscall.ENOENT) && checkDir(p.dir) != nil:
		hint = "; its working directory has been removed since the job began"
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EBADF):
		status, hint = link.StatusInternal, "; "+tooFewFiles
	case errors.Is(err, syscall.ENOENT):
		status, hint = link.StatusNotFound, "; its interpreter is missing, or its first line ends in a carriage return"
	case errors.Is(err, syscall.ENOEXEC) && needsInterpreter(p.path):
		hint = "; it has no #! line; " + interpreterAdvice(p.args[0])
	case errors.Is(err, syscall.ENOEXEC):
		hint = "; it is built for another machine, or its #! line names no program that runs here"
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM):
		status, hint = link.StatusInternal, "; check `ulimit -u` and the free memory"
	}
	return &link.Failure{Status: status, Message: fmt.Sprintf("cannot run %s: %v%s", p.args[0], err, hint)}
}

// abortDelay is how long a failed rank's last words are waited for.
const abortDelay = 20 * time.Millisecond

func (j *job) exited(rank int, e end, served <-chan struct{}) progress {
	// PMI's abort has no reply, so it may still be unread. A child of the rank can keep the socket open, though.
	if e.status != 0 || j.progressOf(rank) == (progress{joined: true}) {
		waitAtMost(served, abortDelay)
	}
	j.store.Exited(rank)
	p := j.progressOf(rank)
	exit := link.Exit{Rank: rank, PID: e.pid, Joined: p.joined, Finalized: p.finalized, Asked: e.asked, Usage: e.usage}
	if e.status.Signaled() {
		exit.Signal = e.status.Signal()
	} else {
		exit.Code = e.status.ExitStatus()
	}
	j.report(link.Report{Exit: &exit})
	// A launch may spawn thousands of jobs in turn. The store stays, as other jobs may still ask it.
	if j.exits.Add(1) == int64(len(j.Ranks)) && j.number > 1 {
		j.pmix.Close()
	}
	return p
}
