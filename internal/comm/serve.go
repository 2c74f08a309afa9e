package comm

import (
	"context"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// Server receives requests from any rank, for a goroutine that answers them. It does not poll: the
// program's own calls do that, or else the background goroutine. Whoever delivers a request first
// offers it to a function, since waking the goroutine costs a caller from C two switches of threads.
type Server struct {
	context *Context
	buf     datatype.Buffer
	tag     int
	atOnce  func(Status) (finished bool)

	onRequest, onTransfer hooks

	latest    Status // of the request in buf
	transfers int    // in progress
	paused    bool   // until they have ended
	waiter    *waiter
	left      bool // the goroutine has something to do, or err to learn
	err       error
}

// NewServer returns a server that receives into b, and then calls atOnce under the engine's lock. That must be
// brief, may call the engine only through the server's methods, and reports whether it has left nothing
// to do. If it has left something while the server is Busy, it is called again when that is over.
func (c *Context) NewServer(b datatype.Buffer, tag int, atOnce func(Status) (finished bool)) *Server {
	s := &Server{context: c, buf: b, tag: tag, atOnce: atOnce}
	s.onRequest = hooks{freed: true, callbacks: []func(Status, error){func(status Status, err error) {
		s.latest, s.err = status, err
		s.goOn()
		c.engine.recruitPoller()
	}}}
	// A transfer fails by being truncated, which the server has asked for, or with the engine, and so the next receive.
	s.onTransfer = hooks{freed: true, callbacks: []func(Status, error){func(Status, error) {
		if s.transfers--; s.transfers == 0 && s.paused {
			s.goOn()
		}
	}}}
	return s
}

// recruitPoller wakes a call of the program's that has fallen asleep, so that it polls for the requests that are likely
// to follow. The background goroutine takes twice as long over each.
func (e *Engine) recruitPoller() {
	if e.pollers > 0 || e.asleep == 0 || e.oversubscribed {
		return
	}
	for _, w := range e.waiters {
		if w.asleep && w.program && w.context == nil { // a watcher would go back to sleep
			e.signal(w)
			return
		}
	}
}

// Serve returns when atOnce has left something to do. No request is received until the next call.
func (s *Server) Serve() error { return s.serve(false) }

// Resume is Serve that first offers the latest request again.
func (s *Server) Resume() error { return s.serve(true) }

func (s *Server) serve(again bool) error {
	e := s.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.left = false; !again || s.offer() {
		s.listen()
	}
	if !s.left {
		s.waiter = e.newWaiter(s.context)
		s.waiter.idle = true
		e.sleep(context.Background(), s.waiter)
		s.waiter.idle = false
		e.freeWaiter(s.waiter)
	}
	return s.err
}

// goOn follows a request or the last transfer, while the goroutine sleeps.
func (s *Server) goOn() {
	if s.offer() {
		s.listen()
	}
	if s.left {
		s.context.engine.signal(s.waiter)
	}
}

// listen takes the requests that have come, and unless one leaves something to do, posts a receive for the next.
func (s *Server) listen() {
	for finished := true; finished; finished = s.offer() {
		o := s.context.receive(s.buf, Any, s.tag)
		if o.state != done {
			o.hooks = &s.onRequest
			return
		}
		s.latest, s.err = s.context.engine.collect(o)
	}
}

// offer reports whether atOnce has finished the latest request.
func (s *Server) offer() bool {
	if s.paused = false; s.err == nil && s.atOnce(s.latest) {
		return true
	}
	s.paused = s.err == nil && s.Busy()
	s.left = !s.paused
	return false
}

// Busy reports whether a Send or a Receive is still using its buffer.
func (s *Server) Busy() bool { return s.transfers > 0 }

// Receive starts a receive.
func (s *Server) Receive(b datatype.Buffer, from, tag int) { s.track(s.context.receive(b, from, tag)) }

// Send starts a send. Unlike the context's it never polls, as it is called in the middle of a poll.
func (s *Server) Send(b datatype.Buffer, to, tag int) {
	c, e := s.context, s.context.engine
	p, cost := e.endpoint(c.peers[to]), eagerCost(b.Size)
	if !e.connect(p) {
		return
	}
	key := match.Key{Context: c.idAt(to) + c.plane, Source: int32(c.rank), Tag: int32(tag)}
	if e.header = (transport.Header{Kind: kindEager, Key: key, Element: b.Element}); b.Layout != nil || b.Size > p.limits.Eager || p.credit < cost {
		o := e.sendRTS(p, nil, nil, b, false)
		key.Source = int32(to)
		o.context, o.kind, o.entry.Key = c, stall.Send, key
		s.track(o)
	} else if p.credit -= cost; !e.emit(p, b.Bytes()) {
		e.postpone(p, e.holding(b.Bytes(), nil))
	}
}

func (s *Server) track(o *op) {
	if o.state == done {
		s.context.engine.recycle(o)
	} else {
		s.transfers, o.hooks = s.transfers+1, &s.onTransfer
	}
}

// EagerLimit returns the longest message that can go to a rank in one packet.
func (c *Context) EagerLimit(rank int) int {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.endpoint(c.peers[rank])
	e.connect(p)
	return max(p.limits.Eager, transport.MinEager)
}

// Nudge is the context's Nudge.
func (s *Server) Nudge(rank int) {
	e := s.context.engine
	e.sendControl(e.endpoint(s.context.peers[rank]), kindNudge, 0, control{})
}
