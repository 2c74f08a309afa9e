package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/pmi"
	"github.com/muster-mpi/muster/internal/wireup/pmix"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// job is this host's part of one job.
type job struct {
	*agent
	*link.Job
	number   int
	programs map[int]*program
	store    *wireup.Store
	pmix     *pmix.Server

	mu       sync.Mutex
	progress map[int]progress
	spawns   []func(job string, err error) // by id
	waiting  sync.Once
}

// progress is how far a rank has come with MPI.
type progress struct{ joined, finalized bool }

func (j *job) report(r link.Report) {
	r.Job = j.number
	j.link.Send(r)
}

// settleIn makes what all jobs on this host share.
func (a *agent) settleIn(executable bool) (err error) {
	if a.dir, err = a.scratch.create(executable); err != nil {
		return err
	}
	if a.asker, err = stall.Listen(func() { a.link.Send(link.Report{Watched: true}) }); err != nil {
		return err
	}
	stream, ok := <-a.streams[link.Output]
	if !ok {
		return io.ErrUnexpectedEOF
	}
	a.output = newRelay(stream)
	return nil
}

// prepare does all that can fail before a rank starts, so that a job starts whole or not at all.
func (a *agent) prepare(number int, spec *link.Job) (j *job, err error) {
	if a.output == nil {
		if err := a.settleIn(slices.ContainsFunc(spec.Programs, func(p link.Program) bool { return p.Size > 0 })); err != nil {
			return nil, err
		}
	}
	j = &job{agent: a, Job: spec, number: number, programs: map[int]*program{}, progress: map[int]progress{}}
	base := slices.Concat(promptOutput(), spec.Defaults, spec.Env, ownVariables(os.Environ()))
	for _, index := range spec.Needs {
		if j.programs[index], err = j.resolve(index, base); err != nil {
			return nil, err
		}
	}
	local := wireup.Local{Host: spec.Host, Dir: a.dir, Oversubscribed: spec.Oversubscribed, RepeatLogs: spec.RepeatHelp}
	if number > 1 {
		if local.Dir, err = os.MkdirTemp(a.dir, "job"); err != nil {
			return nil, err
		}
	}
	machine, err := a.machine()
	if err != nil {
		return nil, err
	}
	local.Binding = bindings(machine.Topology, spec.Ranks)
	j.store = wireup.NewStore(spec.Wireup, local, j, func(m wireup.Message) { j.report(link.Report{Wireup: &m}) })
	if j.pmix, err = pmix.Listen(j.store); err != nil {
		return nil, fmt.Errorf("cannot serve PMIx on the loopback interface: %w", err)
	}
	return j, nil
}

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
		pid, stdin, err := j.startRank(r, int(null.Fd()))
		if err != nil {
			return err
		} else if stdin != nil {
			stdins = append(stdins, stdin)
		}
		started = append(started, link.Started{Rank: r.Rank, PID: pid, CPUs: mask})
	}
	return nil
}

func (j *job) startRank(r link.Rank, null int) (pid int, stdin *os.File, err error) {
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
		attr.Env, attr.Files = overlay(p.env, p.override, j.identity(r), r.Env), attr.Files[:pmiFD]
	} else {
		attr.Env = overlay(p.env, j.pmix.Env(r.Rank), p.override, pmi.Env(j.store, r.Rank, pmiFD), j.identity(r), r.Env)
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
}

// feedStdin copies the launcher's input to the ranks that read it, as fast as the slowest does.
func (j *job) feedStdin(readers []*os.File) {
	stream, ok := <-j.streams[link.Stdin]
	for buffer := make([]byte, 64<<10); ok; {
		n, err := stream.Read(buffer)
		readers = slices.DeleteFunc(readers, func(f *os.File) bool {
			_, err := f.Write(buffer[:n])
			return err != nil && f.Close() == nil
		})
		ok = err == nil && (len(readers) > 0 || len(j.Wireup.Hosts) > 1) // other hosts may still be reading
	}
	for _, f := range readers {
		f.Close()
	}
}
