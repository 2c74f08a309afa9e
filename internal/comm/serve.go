package comm

import (
	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// Server answers requests from any rank. It has no goroutine, since waking one costs a caller from C two switches of
// threads. Whoever delivers a request handles it: a call of the program's that polls, or else the background goroutine.
type Server struct {
	context *Context
	buf     datatype.Buffer
	tag     int
	handle  func(Status) (finished bool)

	onRequest, onTransfer hooks

	listening *op    // the receive that is posted, if one is
	latest    Status // of the request in buf
	transfers int    // in progress
	paused    bool   // until they have ended
	stopped   bool
}

// NewServer returns a server that receives into b, and then calls handle under the engine's lock. That must be brief,
// may call the engine only through the server's Busy, Receive, Send and Nudge, and reports whether it has finished the
// request. If not, it is called again when the server stops being busy or, if it is not busy, at Resume.
func (c *Context) NewServer(b datatype.Buffer, tag int, handle func(Status) (finished bool)) *Server {
	s := &Server{context: c, buf: b, tag: tag, handle: handle}
	s.onRequest = hooks{freed: true, callbacks: []func(Status, error){func(status Status, err error) {
		s.take(status, err)
		s.goOn()
		if !s.stopped {
			c.engine.recruitPoller()
		}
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

// Start serves until Stop, or until the engine fails, of which the program's own calls will tell it.
func (s *Server) Start() {
	s.context.engine.mu.Lock()
	defer s.context.engine.mu.Unlock()
	if s.listen() {
		s.goOn()
	}
}

// Resume handles the latest request again.
func (s *Server) Resume() {
	s.context.engine.mu.Lock()
	defer s.context.engine.mu.Unlock()
	s.goOn()
}

// Stop leaves later requests unanswered.
func (s *Server) Stop() {
	e := s.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.stopped = true; s.listening != nil {
		e.cancel(s.listening, nil)
	}
}

// goOn handles the latest request, and those that have come after it.
func (s *Server) goOn() {
	s.context.engine.served = true
	for s.paused = false; !s.stopped; {
		if !s.handle(s.latest) {
			s.paused = s.Busy()
			return
		} else if !s.listen() {
			return
		}
	}
}

// listen starts the receive of the next request, and reports whether that has come already.
func (s *Server) listen() bool {
	o := s.context.receive(s.buf, Any, s.tag)
	if o.state != done {
		s.listening, o.hooks = o, &s.onRequest
		return false
	}
	s.take(s.context.engine.collect(o))
	return true
}

func (s *Server) take(status Status, err error) {
	s.listening, s.latest, s.stopped = nil, status, s.stopped || err != nil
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
