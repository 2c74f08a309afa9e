package agent

import (
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/ps"
	"github.com/muster-mpi/muster/internal/run/usage"
)

// reaper waits for all children: the ranks, and the orphans that it adopts.
type reaper struct {
	forking sync.RWMutex   // held for reading from a fork until its child is in broods
	mu      sync.Mutex     // guards the broods' fields too
	broods  map[int]*brood // by the process ids of living ranks
	born    chan struct{}
	host    usage.Host
}

// brood is the ranks of one run.
type brood struct {
	reaper *reaper
	ranks  map[int]child // the living, by process id
	groups map[int]bool  // the process groups that ended ranks have left
	asked  bool          // the ranks have been told to end
	failed bool          // some rank has
}

// child is a rank's process, which leads a process group.
type child struct {
	pid, job, rank int
	readsInput     bool
	meter          *usage.Meter
	ended          func(end)
}

// end is how a child has ended.
type end struct {
	pid    int
	status syscall.WaitStatus
	asked  bool
	usage  usage.Usage
}

func newReaper() *reaper {
	r := &reaper{broods: map[int]*brood{}, born: make(chan struct{}, 1)}
	go func() {
		for range r.born {
			r.reap()
		}
	}()
	return r
}

func (r *reaper) newBrood() *brood {
	return &brood{reaper: r, ranks: map[int]child{}, groups: map[int]bool{}}
}

// reap returns when no child is left.
func (r *reaper) reap() {
	for {
		pid, err := proc.AwaitEnd()
		if err != nil {
			return
		}
		leaveToOwner(pid)
		r.collect(pid)
	}
}

// leaveToOwner gives whoever in this process has started a command, such as a compiler, the time to reap it. Ranks
// and their orphans are in other process groups.
func leaveToOwner(pid int) {
	for range 100 {
		if group, err := syscall.Getpgid(pid); err != nil || group != syscall.Getpgrp() {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (r *reaper) isRank(pid int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.broods[pid] != nil
}

// collect reaps a child that has ended, unless another has since: a fork that fails reaps its own.
func (r *reaper) collect(pid int) {
	if !r.isRank(pid) { // it may be one yet
		r.forking.Lock()
		defer r.forking.Unlock()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.broods[pid]
	if b != nil {
		b.ranks[pid].meter.Stop()
	}
	var status syscall.WaitStatus
	var used syscall.Rusage
	if reaped, _ := syscall.Wait4(pid, &status, syscall.WNOHANG, &used); reaped != pid || b == nil {
		return
	}
	c := b.ranks[pid]
	b.failed = b.failed || status != 0
	if syscall.Kill(-pid, 0) == nil {
		b.groups[pid] = true
	}
	delete(b.ranks, pid)
	delete(r.broods, pid)
	go c.ended(end{pid, status, b.asked, c.meter.Usage(&used)})
}

// start runs fork, which returns the child's process id. It is one of crowd ranks of its job on this host.
func (b *brood) start(c child, crowd int, fork func() (int, error)) (pid int, err error) {
	r := b.reaper
	r.forking.RLock()
	defer r.forking.RUnlock()
	forked := time.Now()
	if c.pid, err = fork(); err != nil {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	c.meter = r.host.Start(c.pid, forked, crowd)
	b.ranks[c.pid], r.broods[c.pid] = c, b
	select {
	case r.born <- struct{}{}:
	default:
	}
	return c.pid, nil
}

func (b *brood) living() []child {
	b.reaper.mu.Lock()
	defer b.reaper.mu.Unlock()
	return slices.Collect(maps.Values(b.ranks))
}

// find returns a living rank.
func (b *brood) find(job, rank int) (child, bool) {
	b.reaper.mu.Lock()
	defer b.reaper.mu.Unlock()
	for _, c := range b.ranks {
		if c.job == job && c.rank == rank {
			return c, true
		}
	}
	return child{}, false
}

// allSucceeded reports whether every rank has ended by itself, with status 0.
func (b *brood) allSucceeded() bool {
	b.reaper.mu.Lock()
	defer b.reaper.mu.Unlock()
	return !b.failed && len(b.ranks) == 0
}

// ask notes that the ranks are being told to end.
func (b *brood) ask() {
	b.reaper.mu.Lock()
	defer b.reaper.mu.Unlock()
	b.asked = true
}

// signal sends a signal to each living rank and the processes that it started.
func (b *brood) signal(s syscall.Signal) {
	b.reaper.mu.Lock()
	defer b.reaper.mu.Unlock()
	for pid := range b.ranks {
		if syscall.Kill(-pid, s) != nil {
			_ = syscall.Kill(pid, s) // it has left its group, or has just ended
		}
	}
}

func (b *brood) kill() {
	b.ask()
	b.signal(syscall.SIGKILL)
}

// sweep kills the ranks and their descendants, and leaves other runs' alone. An orphan is known by its
// process group, or by the job's name in its environment; one that has shed both lasts until the agent ends.
// As proc.Sweep does, it gives up on any that outlast SIGKILL by 5 s.
func (b *brood) sweep(family string) {
	killed := map[int]bool{}
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		b.kill()
		left := len(b.living()) // first, as a rank's children are orphans by the time it has gone
		for _, pid := range proc.Adopted() {
			if killed[pid] || b.hasOrphan(pid, family) {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may have gone meanwhile
				killed[pid] = true
				left++
			}
		}
		if left == 0 {
			return
		}
	}
}

func (b *brood) hasOrphan(pid int, family string) bool {
	group, err := syscall.Getpgid(pid)
	b.reaper.mu.Lock()
	isRank, inGroup := b.reaper.broods[pid] != nil, err == nil && b.groups[group]
	b.reaper.mu.Unlock()
	return !isRank && (inGroup || link.Family(proc.Environment(pid)(ps.JobVariable)) == family)
}
