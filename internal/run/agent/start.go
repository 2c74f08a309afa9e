package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/wireup/pmi"
)

func (j *job) start(ranks []link.Rank) error {
	var started []link.Started
	var stdins []*os.File
	defer func() {
		j.report(link.Report{Started: &link.Starts{Ranks: started, Missing: len(ranks) - len(started)}})
		if stdins != nil {
			go j.feedStdin(stdins)
		}
	}()
	// The thread must outlive the ranks, or their parent-death signal fires. Go ends
	// a thread only with a goroutine locked to it, and this one lasts as long as the agent.
	if runtime.LockOSThread(); j.Memory == "" {
		defer runtime.UnlockOSThread() // once its mask is restored, it is as good as any
	}
	own, err := proc.Affinity(0)
	if err != nil {
		return err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	defer func() { _ = proc.SetAffinity(own) }() // if not, the agent merely stays on the last rank's CPUs
	mask := own
	for _, r := range ranks {
		// A child inherits its parent thread's mask and memory policy, so it is born bound.
		if want := cmp.Or(r.CPUs, own); want != mask {
			if err := proc.SetAffinity(want); err != nil {
				return fmt.Errorf("cannot bind rank %d to CPUs %v: %w; --bind-to none runs it unbound", r.Rank, want, err)
			}
			if mask, err = proc.Affinity(0); err != nil {
				return err
			}
		}
		if j.Memory != "" {
			if err := proc.SetMemoryPolicy(j.Memory, r.Nodes); err != nil {
				return fmt.Errorf("cannot bind the memory of rank %d to NUMA nodes %v: %w; leave out --mem-bind", r.Rank, r.Nodes, err)
			}
		}
		pid, stdin, err := j.startRank(r, mask, int(null.Fd()))
		if err != nil {
			return err
		} else if stdin != nil {
			stdins = append(stdins, stdin)
		}
		started = append(started, link.Started{Rank: r.Rank, PID: pid, CPUs: mask})
	}
	return nil
}

func (j *job) startRank(r link.Rank, mask cpuset.Set, null int) (pid int, stdin *os.File, err error) {
	p := j.programs[r.Program]
	ends, err := openEnds(p.terminal, j.MergeStderr, r.Stdin, null)
	if err != nil {
		return 0, nil, fmt.Errorf("cannot start rank %d: %w; each rank takes three files here, so raise `ulimit -Hn`", r.Rank, err)
	}
	defer ends.closeChild()
	const pmiFD = 3
	attr := &syscall.ProcAttr{
		Dir: p.dir, Files: ends.child[:],
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}
	if r.Independent {
		attr.Env, attr.Files = overlay(p.env, p.override, j.identity(r, mask), r.Env), attr.Files[:pmiFD]
	} else {
		attr.Env = overlay(p.env, j.pmix.Env(r.Rank), p.override, pmi.Env(j.store, r.Rank, pmiFD), j.identity(r, mask), r.Env)
	}
	served := make(chan struct{})
	var writing sync.WaitGroup
	writing.Add(1) // until its streams are followed
	defer writing.Done()
	pid, err = j.reaper.start(
		func() (int, error) { return syscall.ForkExec(p.path, p.args, attr) },
		func(pid int, status syscall.WaitStatus, asked bool) {
			go func() {
				if j.Tasks && !asked {
					endGroup(pid, &writing)
				}
				j.exited(r.Rank, pid, status, asked, served)
			}()
		})
	if err != nil {
		return 0, nil, cannotRun(p.args[0], err)
	}
	go func() {
		defer close(served)
		defer ends.pmi.Close()
		if !r.Independent {
			pmi.Serve(ends.pmi, j.store, r.Rank)
		}
	}()
	j.output.follow(link.Frame{Job: j.number, Rank: r.Rank}, ends.stdout, &writing)
	if ends.stderr != nil {
		j.output.follow(link.Frame{Job: j.number, Rank: r.Rank, Stderr: true}, ends.stderr, &writing)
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

func cannotRun(name string, err error) error {
	status, hint := link.StatusCannotExecute, ""
	switch {
	case errors.Is(err, syscall.ENOENT):
		status, hint = link.StatusNotFound, "; its interpreter is missing, or its first line ends in a carriage return"
	case errors.Is(err, syscall.ENOEXEC):
		hint = "; it is built for another machine, or is a script without a #! line"
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM):
		status, hint = link.StatusInternal, "; check `ulimit -u` and the free memory"
	}
	return &link.Failure{Status: status, Message: fmt.Sprintf("cannot run %s: %v%s", name, err, hint)}
}

// abortDelay is how long a failed rank's last words are waited for.
const abortDelay = 20 * time.Millisecond

func (j *job) exited(rank, pid int, status syscall.WaitStatus, asked bool, served <-chan struct{}) {
	// PMI's abort has no reply, so it may still be unread. A child of the rank can keep the socket open, though.
	if status != 0 || j.progressOf(rank) == (progress{joined: true}) {
		waitAtMost(served, abortDelay)
	}
	j.store.Exited(rank)
	p := j.progressOf(rank)
	exit := link.Exit{Rank: rank, PID: pid, Joined: p.joined, Finalized: p.finalized, Asked: asked}
	if status.Signaled() {
		exit.Signal = status.Signal()
	} else {
		exit.Code = status.ExitStatus()
	}
	j.report(link.Report{Exit: &exit})
	// A launch may spawn thousands of jobs in turn. The store stays, as other jobs may still ask it.
	if j.exits.Add(1) == int64(len(j.Ranks)) && j.number > 1 {
		j.pmix.Close()
	}
}
