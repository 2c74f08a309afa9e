package comm

import (
	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/errclass"
)

// ErrRevoked is the result of all that is pending on a revoked context, and of all that comes later.
var ErrRevoked = errclass.Revoked.Errorf("a rank has revoked the communicator")

// Revoke ends all communication on c but in its recovery plane, here at once and on the peers when they
// hear of it. A transfer that has matched still completes.
func (c *Context) Revoke() {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.revoked.Load() {
		return // whoever was first has told all
	}
	e.revoke(c.id)
	for rank, process := range c.peers {
		if p := e.endpoint(process); process != e.world.peers[e.world.rank] && !p.left {
			e.sendControl(p, kindRevoke, c.idAt(rank), control{})
		}
	}
	e.runSchedules(true)
}

// Pair has c and another context revoked together, as the two of an intercommunicator must be.
func (c *Context) Pair(other *Context) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.twin, other.twin = other, c; c.revoked.Load() {
		e.revoke(other.id)
	}
}

// Revoked reports whether this rank knows that c has been revoked.
func (c *Context) Revoked() bool { return c.revoked.Load() }

// OnRevoke has f run on a goroutine of its own once c is revoked.
func (c *Context) OnRevoke(f func()) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	if c.onRevoke = f; c.revoked.Load() {
		go f()
	}
}

func (c *Context) refuses(plane uint32) bool { return c.revoked.Load() && plane != recovery }

// revoke takes an id, since a context that has been closed may have left receives behind.
func (e *Engine) revoke(id uint32) {
	e.mismatched = true // collectives now leave messages that nobody takes
	for _, o := range e.ops {
		if k := o.entry.Key; o.state == posted && k.Context-planeOf(k) == id && planeOf(k) != recovery {
			e.cancel(o, ErrRevoked)
		}
	}
	c := e.contexts[id]
	if c == nil || c.revoked.Swap(true) {
		return
	}
	for plane := range recovery {
		pattern := match.Key{Context: id + plane, Source: Any, Tag: Any}
		for m := e.claim(pattern); m != nil; m = e.claim(pattern) {
			e.dropAs(&m.arrival, revoked)
			e.pool.put(m)
		}
	}
	if c.twin != nil {
		e.revoke(c.twin.id)
	}
	if e.signalWatchers(); c.onRevoke != nil {
		go c.onRevoke()
	}
}
