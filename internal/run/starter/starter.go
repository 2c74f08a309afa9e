// Package starter starts agents: as a child, over ssh, or through the batch scheduler.
package starter

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Starter starts the agents of one launch.
type Starter struct {
	name    string
	options cmdline.Launch
	batch   alloc.Batch
	hosts   []alloc.Host
	login   login
	image   func() (image, error)
	turns   chan struct{}
	moved   atomic.Bool

	board      *switchboard
	secretFile string
	gpus       map[string]int // what each host's step must ask Slurm for

	mu        sync.Mutex
	local     []*process
	processes []*process
	steps     map[step]*process
	closed    bool
}

// New chooses how to reach the hosts.
func New(options cmdline.Launch, batch alloc.Batch, hosts []alloc.Host) (*Starter, error) {
	s := &Starter{
		options: options, batch: batch, hosts: hosts, name: options.Starter,
		image: sync.OnceValues(readImage), turns: make(chan struct{}, options.Concurrent), steps: map[step]*process{},
	}
	if s.name == "" {
		s.name = choose(batch.Scheduler)
	}
	if !slices.ContainsFunc(hosts, func(h alloc.Host) bool { return !s.IsDirect(h) }) {
		return s, nil
	}
	if s.name == "local" {
		return nil, &link.Failure{Status: link.StatusUsage, Message: "the job has other hosts, but --starter local " +
			"(also spelled -launcher fork, or plm=isolated) forbids reaching them; leave it out, or add -H localhost"}
	}
	var err error
	if s.login.Path, err = os.Executable(); err != nil {
		return nil, err
	}
	if s.login.Build, err = Build(); err != nil {
		return nil, err
	}
	var stat syscall.Stat_t
	s.login.Owned = syscall.Stat(self, &stat) != nil || int(stat.Uid) == os.Geteuid()
	switch s.name {
	case "srun":
		// Slurm passes limits on as the site has decided, but may lower this one to a login host's.
		s.login.Limits, s.gpus = proc.AllLockedMemory().String(), stepGPUs(batch.ID)
	case "ssh":
		limits := proc.CallersLimits()
		if files, known := limits[syscall.RLIMIT_NOFILE]; known {
			s.login.Files = strconv.FormatUint(files, 10)
		}
		delete(limits, syscall.RLIMIT_NOFILE)
		s.login.Limits = limits.String()
	default:
		s.login.Limits = proc.CallersLimits().String()
	}
	if s.name != "ssh" {
		err = s.openSwitchboard()
	}
	return s, err
}

// Name returns the name of the command that reaches other hosts.
func (s *Starter) Name() string { return s.name }

// IsDirect reports whether a host's agent is simply our child. The shell of
// salloc is outside the job's CPUs, so there even this host needs srun.
func (s *Starter) IsDirect(h alloc.Host) bool {
	if s.options.ScheduleLocal && s.batch.Scheduler != alloc.NoScheduler && s.name != "ssh" && s.name != "local" {
		return false
	}
	return h.Local && (s.name != "srun" || os.Getenv("SLURMD_NODENAME") != "")
}

// Moved reports whether any bytes of a start have moved since it was last called.
func (s *Starter) Moved() bool { return s.moved.Swap(false) }

// CanRelay reports whether agents may start agents.
func (s *Starter) CanRelay() bool { return s.name == "ssh" && !s.options.NoTree }

// StartLocal starts an agent as a child, with the name of its temporary directory.
// It gets input, unless that is nil, as descriptor 3.
func (s *Starter) StartLocal(scratch string, input *os.File) (*Conn, error) {
	cmd := exec.Command(self, "agent", "--scratch", scratch, "--child")
	cmd.Args[0], cmd.Stderr = "muster", os.Stderr
	if input != nil {
		cmd.Args, cmd.ExtraFiles = append(cmd.Args, "--input"), []*os.File{input}
	}
	// In a group of its own, it outlives a signal to ours and can clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c, err := piped(cmd)
	if err == nil {
		c.widen()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.local = append(s.local, c.process)
	}
	return c, err
}

// Start starts an agent on another host. If a parent is given, that agent logs
// in; where hosts cannot log in to each other, the launcher does it after all.
func (s *Starter) Start(ctx context.Context, h alloc.Host, parent *link.ToAgent) (*Conn, error) {
	l, moved := s.login, func() { s.moved.Store(true) }
	if s.name == "ssh" {
		var err error
		if l.Command, err = sshCommand(s.options.SSH, s.options.SSHArgs, h); err != nil {
			return nil, err
		}
	}
	if parent != nil {
		if c, err := l.connectVia(parent, cmp.Or(s.options.HostTimeout/2, time.Minute), moved); err == nil {
			return c, nil
		}
	}
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.name != "ssh" {
		return s.viaScheduler(ctx, h)
	}
	return l.connect(ctx, supplier{image: s.image, moved: moved, started: func(p *process) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.processes = append(s.processes, p)
	}})
}

// AllStarted closes the door: no further agent will call.
func (s *Starter) AllStarted() {
	if s.board != nil {
		s.board.listener.Close()
	}
	if s.secretFile != "" {
		_ = os.Remove(s.secretFile) // it is gone already on a second call
	}
}

// PIDs lists the commands that reach other hosts.
func (s *Starter) PIDs() (pids []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.processes {
		pids = append(pids, p.cmd.Process.Pid)
	}
	return pids
}

// Close waits for all commands to end, once their links are closed.
func (s *Starter) Close() {
	s.AllStarted()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	// Grid Engine kills the whole job if a qrsh dies of a signal. The others should get to tidy up.
	signal := map[string]syscall.Signal{"ssh": syscall.SIGKILL, "qrsh": 0}
	last, ok := signal[s.name]
	if !ok {
		last = syscall.SIGTERM
	}
	var all sync.WaitGroup
	for _, p := range s.processes {
		all.Go(func() { p.stop(2*time.Second, last) })
	}
	for _, p := range s.local {
		p.stop(10*time.Second, syscall.SIGKILL)
	}
	all.Wait()
}
