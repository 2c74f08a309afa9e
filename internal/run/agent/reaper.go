package agent

import (
	"errors"
	"sync"
	"syscall"
)

// reaper waits for all children: the ranks, and the orphans that it adopts.
type reaper struct {
	mu     sync.Mutex
	ranks  map[int]func(status syscall.WaitStatus, asked bool) // by process id
	asked  bool                                                // the ranks have been told to end
	failed bool                                                // some rank has
	born   chan struct{}
}

func newReaper() *reaper {
	r := &reaper{ranks: map[int]func(syscall.WaitStatus, bool){}, born: make(chan struct{}, 1)}
	go func() {
		for range r.born {
			r.reap()
		}
	}()
	return r
}

// start runs fork, which returns a new process group's leader, and calls ended when that ends.
func (r *reaper) start(fork func() (int, error), ended func(pid int, status syscall.WaitStatus, asked bool)) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pid, err := fork()
	if err != nil {
		return 0, err
	}
	r.ranks[pid] = func(status syscall.WaitStatus, asked bool) { ended(pid, status, asked) }
	select {
	case r.born <- struct{}{}:
	default:
	}
	return pid, nil
}

// reap returns when no child is left.
func (r *reaper) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			return
		}
		r.mu.Lock()
		ended, asked := r.ranks[pid], r.asked
		r.failed = r.failed || ended != nil && status != 0
		delete(r.ranks, pid)
		r.mu.Unlock()
		if ended != nil {
			ended(status, asked)
		}
	}
}

// allSucceeded reports whether every rank has ended by itself, with status 0.
func (r *reaper) allSucceeded() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.failed && len(r.ranks) == 0
}

// signal sends a signal to each living rank and the processes that it started.
func (r *reaper) signal(s syscall.Signal, toEnd bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.asked = r.asked || toEnd
	for pid := range r.ranks {
		if syscall.Kill(-pid, s) != nil {
			_ = syscall.Kill(pid, s) // it has left its group, or has just ended
		}
		if toEnd {
			_ = syscall.Kill(-pid, syscall.SIGCONT) // a stopped rank could not act on it
		}
	}
}
