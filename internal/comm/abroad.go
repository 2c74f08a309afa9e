package comm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/tcp"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// A process of another job is connected with this one, in MPI's sense, while some context has it as a peer.
// Its loss then stops the engine, as that of a rank of this job does. When the last such context is freed
// the two hang up, and neither notices the other's end. Only its number and its contact are kept, since
// a group that names it may yet become a communicator.

// BindLoosely is Bind for a first word with strangers: if one is lost, only the operations with it fail.
func (c *Context) BindLoosely(peers []Process, ids []uint32, rank int) {
	c.bind(peers, ids, rank, true)
}

// Lobby returns a view, with some peers, of a context that all processes have. It is for those who have
// no communicator in common, so only their tags keep one set of peers apart from another.
func (e *Engine) Lobby(peers []Process, rank int) *Context {
	view := *e.lobby
	view.peers, view.rank = peers, rank
	return &view
}

func (c *Context) tie(loose bool) {
	e := c.engine
	for _, p := range c.tied {
		p.ties -= c.weight()
	}
	c.tied, c.loose = nil, loose
	for i := 0; i < len(c.peers) && len(e.foreign) > 0; i++ {
		if !e.InJob(c.peers[i]) {
			p := e.endpoints[c.peers[i]]
			p.ties, p.hungUp, c.tied = p.ties+c.weight(), p.hungUp && loose, append(c.tied, p)
		}
	}
}

// weight is what c adds to the ties of each of its peers.
func (c *Context) weight() int {
	if c.loose {
		return 0
	}
	return 1
}

func (c *Context) untie() {
	for _, p := range c.tied {
		p.ties -= c.weight()
	}
	if e := c.engine; len(c.tied) > 0 && e.err == nil {
		e.hangUpOnIdle(c.tied)
	}
	c.tied = nil
}

// busyPeers returns those with which a send or receive is pending.
func (e *Engine) busyPeers() map[*endpoint]bool {
	busy := map[*endpoint]bool{}
	for _, o := range e.ops {
		if p := e.peerOf(o); p != nil {
			busy[p] = true
		}
	}
	return busy
}

// hangUpOnIdle hangs up on those of some peers that have no tie and nothing pending.
func (e *Engine) hangUpOnIdle(peers []*endpoint) {
	busy := e.busyPeers()
	for _, p := range peers {
		if p.ties > 0 || busy[p] || len(p.backlog) > 0 {
			continue
		}
		if connected, _ := e.routes.abroad.Connected(p.name); connected {
			e.routes.abroad.HangUp(p.name)
		} else { // they have never talked, or it has hung up before this end made its tie
			p.hungUp = true
		}
	}
}

// peerOf returns the process that a pending send or receive is with, or nil.
func (e *Engine) peerOf(o *op) *endpoint {
	if o.state != posted && o.state != transferring || o.context == nil {
		return nil
	}
	rank := int(o.entry.Key.Source)
	if o.kind == stall.Receive && o.state == transferring {
		rank = o.status.Source
	}
	if uint(rank) >= uint(len(o.context.peers)) {
		return nil
	}
	return e.endpoints[o.context.peers[rank]]
}

// lose takes a transport's error. Only a process of another job may go without stopping the engine.
func (e *Engine) lose(err error) {
	lost, ok := errors.AsType[*transport.PeerError](err)
	if !ok {
		e.fail(err)
		return
	} else if e.reroute(err) {
		return
	}
	p := e.named(lost.Peer)
	switch err = fmt.Errorf("%v: %w", p, lost.Err); {
	case errors.Is(err, tcp.ErrHungUp):
		p.hungUp = true
	case e.InJob(p.process), p.ties > 0 && !p.hungUp && !p.left:
		e.fail(err)
		return
	default:
		e.abandon(p, err)
	}
	e.routes.abroad.Reset(p.name)
	e.signalWatchers()
}

// abandon fails all that is pending with one peer.
func (e *Engine) abandon(p *endpoint, err error) {
	backlog := p.backlog[p.head:]
	p.backlog, p.head = nil, 0
	e.backlogged = slices.DeleteFunc(e.backlogged, func(q *endpoint) bool { return q == p })
	for _, out := range backlog {
		if out.step != nil {
			e.stepDone(out.step, err)
		} else if out.send != nil && out.send.state == external {
			e.complete(out.send)
		}
	}
	for _, o := range e.ops {
		if e.peerOf(o) == p && !e.cancel(o, err) {
			o.err = err
			e.complete(o)
		}
	}
}

// outlast waits until look reports that it is over. Meanwhile look may name an op whose end it wants to hear of.
func (c *Context) outlast(look func() (o *op, over bool)) {
	e := c.engine
	w := e.newWatcher(c, stall.Inside, c.pattern(Any, Any))
	defer e.freeWatcher(w)
	hooked := map[Request]bool{}
	for e.err == nil {
		o, over := look()
		if over {
			return
		}
		if o != nil && !hooked[o.request()] {
			hooked[o.request()] = true
			o.hook().callbacks = append(o.hook().callbacks, func(Status, error) { e.signalWatchers() })
		}
		e.wait(context.Background(), w)
	}
}

// backlogEnd returns an op that completes when all that is now in p's backlog has gone.
func (e *Engine) backlogEnd(p *endpoint) *op {
	if last := p.backlog[len(p.backlog)-1].send; last != nil && last.state == external {
		return last
	}
	o := e.newOp(external)
	o.context, o.pending, o.hook().freed = e.lobby, 1, true
	e.postpone(p, outgoing{send: o})
	return o
}

// Drain waits for the sends, receives and collectives that have been started on c.
func (c *Context) Drain() {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	c.outlast(func() (*op, bool) {
		for _, o := range e.ops {
			whole := o.state == running || o.schedule == nil && (o.state == posted || o.state == transferring)
			if whole && o.context != nil && o.context.contextState == c.contextState {
				return o, false
			}
		}
		return nil, true
	})
}

// Drain waits for the transfers that are under way, and whose requests have been freed.
func (e *Engine) Drain() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lobby.outlast(func() (*op, bool) {
		for _, o := range e.ops {
			if p := e.peerOf(o); p != nil && o.state == transferring && o.isFreed() && !o.context.loose && !p.left {
				return o, false
			}
		}
		return nil, true
	})
}

// Part waits until the connections are closed to those of some processes that no context ties to this one.
// It needs no call of theirs.
func (e *Engine) Part(processes []Process) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var peers []*endpoint
	for _, p := range processes {
		if !e.InJob(p) {
			peers = append(peers, e.endpoints[p])
		}
	}
	e.lobby.outlast(func() (*op, bool) {
		peers = slices.DeleteFunc(peers, func(p *endpoint) bool {
			connected, _ := e.routes.abroad.Connected(p.name)
			return p.ties > 0 || !connected
		})
		e.hangUpOnIdle(peers)
		over := true
		for _, p := range peers {
			if _, ending := e.routes.abroad.Connected(p.name); ending {
				over = false
			} else if len(p.backlog) > 0 {
				return e.backlogEnd(p), false
			}
		}
		return nil, over
	})
}

// sayGoodbye lets the transfers with other jobs end, and hangs up, so that all which was sent is sure to arrive.
// It does not wait for their Finalize: it would hold a child's slot for as long as its parent runs.
func (e *Engine) sayGoodbye() {
	if len(e.foreign) == 0 || e.routes.abroad == nil {
		return
	}
	abroad := e.routes.abroad
	for _, p := range e.foreign {
		p.hungUp = true // its loss is no longer a failure
		if connected, ending := abroad.Connected(p.name); connected && !ending || len(p.backlog) > 0 {
			e.sendControl(p, kindGoodbye, 0, control{})
		}
	}
	e.lobby.outlast(func() (*op, bool) {
		for _, o := range e.ops {
			p := e.peerOf(o)
			// One that has said goodbye will match no more sends.
			if p != nil && !e.InJob(p.process) && o.state == transferring && !o.context.loose && !p.left {
				return o, false
			}
		}
		over := true
		for _, p := range e.foreign {
			connected, ending := abroad.Connected(p.name)
			if connected && !ending && len(p.backlog) > 0 {
				return e.backlogEnd(p), false
			}
			abroad.HangUp(p.name)
			over = over && !connected
		}
		return nil, over
	})
}
