package comm

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// SharesMemory reports whether a process can open this one's regions, and the other way round. It asks nobody.
func (e *Engine) SharesMemory(p Process) bool { return e.routes.sharesMemory(p) }

// NewRegion makes memory that the processes which share memory with this one can open.
func (e *Engine) NewRegion(size int) (transport.Region, error) {
	if err := checkPhysical(size); err != nil {
		return nil, err
	}
	return e.routes.memory.NewRegion(size)
}

// NewSparseRegion is NewRegion whose pages are made when they are first touched.
func (e *Engine) NewSparseRegion(size int) (transport.Region, error) {
	if err := checkPhysical(size); err != nil {
		return nil, err
	}
	return e.routes.memory.NewSparseRegion(size)
}

// NewLastingRegion is NewSparseRegion for memory that is never unmapped. Peers copy to and from that without the kernel.
func (e *Engine) NewLastingRegion(size int) (transport.Region, error) {
	r, err := e.NewSparseRegion(size)
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil && e.err == nil && e.routes.shared != nil {
		e.routes.shared.Publish(r)
	}
	return r, err
}

func checkPhysical(size int) error {
	if have := physicalMemory(); uint64(size) > have {
		return errclass.NoMem.Errorf("%d bytes of shared memory are needed, and the host has %d", size, have)
	}
	return nil
}

// OpenRegion maps a region that another process made.
func (e *Engine) OpenRegion(h transport.Handle) (transport.Region, error) {
	return e.routes.memory.OpenRegion(h)
}

// Copier returns direct access to a rank's memory, or nil if there is none.
func (c *Context) Copier(rank int) transport.Copier {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.endpoint(c.peers[rank]); e.connect(p) {
		return p.copier
	}
	return nil
}

// Synchronize orders what the caller does next after all that the engine has done. Only the race detector needs it.
func (e *Engine) Synchronize() {
	e.mu.Lock()
	defer e.mu.Unlock()
}

// Until waits for a condition on shared memory, and keeps the engine going
// meanwhile. Before it sleeps it adds itself to sleepers; whoever makes ready
// true must then look at that counter, and call Nudge if it is not 0. peer, which
// may be Any, is who is being waited for. ready must not call the engine.
func (c *Context) Until(ready func() bool, peer int, sleepers *atomic.Int32) error {
	e := c.engine
	if e.spinUntil(ready, !c.service) {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	sleepers.Add(1)
	defer sleepers.Add(-1)
	for e.err == nil && !ready() {
		w := e.newWatcher(c, stall.Inside, c.pattern(peer, Any))
		e.arm(w.program)
		if !w.signalled {
			e.sleep(context.Background(), w)
		}
		e.freeWatcher(w)
	}
	return e.err
}

// spinUntil looks at shared memory far more often than at the transports, and without the lock.
func (e *Engine) spinUntil(ready func() bool, program bool) bool {
	const looks = 256
	var since time.Time
	for round := 0; ; round++ {
		for range looks {
			if ready() {
				return true
			} else if e.oversubscribed {
				break
			}
		}
		goroutines := round%(8*yieldEvery) == 8*yieldEvery-1 || e.oversubscribed && round == yieldEvery
		progress, woke := e.tryProgress(program)
		if progress {
			round = 0
		}
		switch {
		case e.oversubscribed && !progress && !e.crowd.mayYield(round):
			return false
		case e.oversubscribed || round == 0:
		case round == 1:
			since = time.Now()
		case time.Since(since) > spinTime:
			return false
		}
		e.yield(goroutines || woke)
	}
}

// tryProgress is progress if the lock is free. It also reports whether a sleeper has been woken.
func (e *Engine) tryProgress(program bool) (progress, woke bool) {
	if !e.mu.TryLock() {
		return false, false
	}
	defer e.mu.Unlock()
	e.active = true
	progress = e.progress(program)
	woke, e.woke = e.woke, false
	return progress, woke
}

// Poll makes progress for a caller that may be waiting, in a loop of its own, for shared memory to change.
func (e *Engine) Poll() {
	if _, woke := e.tryProgress(true); woke {
		e.yield(true)
	}
}

// PollFor is Until that does not wait, and reports whether the condition holds.
func (e *Engine) PollFor(ready func() bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.pollFor(func() bool { return e.err != nil || ready() })
}

// Yield gives such a caller's CPU to other ranks if CPUs are short, and on request to other goroutines.
func (e *Engine) Yield(goroutines bool) { e.yield(goroutines) }

// Nudge makes a rank that sleeps in Until look again.
func (c *Context) Nudge(rank int) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sendControl(e.endpoint(c.peers[rank]), kindNudge, 0, control{})
}
