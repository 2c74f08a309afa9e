package comm

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
)

// Host returns a number that is equal for ranks that can share memory.
func (g *Group) Host(rank int) int {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	host, err := e.routes.host(int(g.members[rank]))
	if err != nil {
		e.fail(err)
	}
	return host
}

// Crowded reports whether ranks outnumber the CPUs that they run on.
func (g *Group) Crowded() bool { return g.engine.crowded }

// Copier returns direct access to a rank's memory, or nil if there is none.
func (g *Group) Copier(rank int) transport.Copier {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.peer(int(g.members[rank])); e.connect(p) {
		return p.copier
	}
	return nil
}

// Region is memory that the ranks of a host share.
type Region struct {
	Bytes   []byte
	Handle  RegionHandle // only for its maker
	release func()
}

// RegionHandle names a region while its maker keeps it open. It can be sent.
type RegionHandle struct {
	address shm.Address
	size    int64
}

// NewRegion makes a zeroed region, aligned to a cache line. All its pages exist, so touching one cannot fault.
func (g *Group) NewRegion(size int) (*Region, error) {
	r := &Region{Handle: RegionHandle{size: int64(size)}}
	var err error
	if have := physicalMemory(); uint64(size) > have {
		return nil, fmt.Errorf("%w: %d bytes of shared memory are needed, and the host has %d", transport.ErrResource, size, have)
	}
	if routes := g.engine.routes; routes.shared != nil {
		r.Bytes, r.Handle.address, r.release, err = shm.NewRegion(size)
	} else {
		r.Bytes, r.Handle.address.Inode, r.release = routes.inproc.NewRegion(size)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// OpenRegion maps a region that a rank of this host made.
func (g *Group) OpenRegion(h RegionHandle) (*Region, error) {
	r := new(Region)
	var err error
	if routes := g.engine.routes; routes.shared != nil {
		r.Bytes, r.release, err = shm.OpenRegion(h.address, int(h.size))
	} else {
		r.Bytes, err = routes.inproc.Region(h.address.Inode)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Close unmaps the region. Other ranks keep what they have opened.
func (r *Region) Close() {
	if r.release != nil {
		r.release()
	}
	r.Bytes, r.release = nil, nil
}

// Until waits for a condition on shared memory, and keeps the engine going
// meanwhile. Before it sleeps it adds itself to sleepers; whoever makes ready
// true must then look at that counter, and call Nudge if it is not 0. peer, which
// may be Any, is who is being waited for. ready must not call the engine.
func (g *Group) Until(ready func() bool, peer int, sleepers *atomic.Int32) error {
	e := g.engine
	if e.spinUntil(ready) {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	sleepers.Add(1)
	defer sleepers.Add(-1)
	for e.err == nil && !ready() {
		w := e.newWatcher(g.target(peer, Any, waitsInside))
		if e.arm(); !w.signalled {
			e.sleep(context.Background(), w)
		}
		e.freeWatcher(w)
	}
	return e.err
}

// spinUntil looks at shared memory far more often than at the transports, and without the lock.
func (e *Engine) spinUntil(ready func() bool) bool {
	const looks = 256
	var since time.Time
	for round := 0; ; round++ {
		for range looks {
			if ready() {
				return true
			} else if e.crowded {
				break
			}
		}
		goroutines := round%(8*yieldEvery) == 8*yieldEvery-1 || e.crowded && round == crowdedTurn/2
		if e.mu.TryLock() {
			e.active = true
			if e.poll() {
				round = 0
			}
			goroutines, e.woke = goroutines || e.woke || e.tasks > 0, false
			e.mu.Unlock()
		}
		switch {
		case e.crowded && round > crowdedTurn:
			return false
		case e.crowded || round == 0:
		case round == 1:
			since = time.Now()
		case time.Since(since) > spinTime:
			return false
		}
		e.yield(goroutines)
	}
}

// Nudge makes a rank that sleeps in Until look again.
func (g *Group) Nudge(rank int) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sendControl(e.peer(int(g.members[rank])), kindNudge, 0, control{})
}
