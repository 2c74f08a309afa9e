package comm

import (
	"context"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Server receives requests from any rank, for a goroutine that answers them. It does not poll: the
// program's own calls do that, or else the background goroutine. Whoever delivers a request first
// offers it to a function, since waking the goroutine costs a caller from C two switches of threads.
type Server struct {
	context *Context
	buf     datatype.Buffer
	tag     int
	atOnce  func(Status) (finished bool)

	hooks  hooks
	waiter *waiter
	left   bool // the goroutine has something to do, or err to learn
	err    error
}

// NewServer returns a server that receives into b, and then calls atOnce under the engine's lock. That must be
// brief, may call the engine only through the server's TrySend and Nudge, and reports whether it has left nothing
// to do.
func (c *Context) NewServer(b datatype.Buffer, tag int, atOnce func(Status) (finished bool)) *Server {
	s := &Server{context: c, buf: b, tag: tag, atOnce: atOnce}
	s.hooks = hooks{freed: true, callbacks: []func(Status, error){func(status Status, err error) {
		if s.take(status, err); !s.left {
			s.listen()
		}
		if s.left {
			c.engine.signal(s.waiter)
		}
	}}}
	return s
}

// Serve returns when atOnce has left something to do. No request is received until the next call.
func (s *Server) Serve() error {
	e := s.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	s.left = false
	if s.listen(); !s.left {
		s.waiter = e.newWaiter(s.context)
		s.waiter.idle = true
		e.sleep(context.Background(), s.waiter)
		s.waiter.idle = false
		e.freeWaiter(s.waiter)
	}
	return s.err
}

// listen takes the requests that have come, and unless one leaves something to do, posts a receive for the next.
func (s *Server) listen() {
	for !s.left {
		o := s.context.receive(s.buf, Any, s.tag)
		if o.state != done {
			o.hooks = &s.hooks
			return
		}
		s.take(s.context.engine.collect(o))
	}
}

func (s *Server) take(status Status, err error) { s.err, s.left = err, err != nil || !s.atOnce(status) }

// TrySend sends a message that needs no wait, and reports false for any other. b may be reused at once.
func (s *Server) TrySend(b datatype.Buffer, to, tag int) bool {
	c, e := s.context, s.context.engine
	p, cost := e.endpoint(c.peers[to]), eagerCost(b.Size)
	if b.Layout != nil || !e.connect(p) || b.Size > p.limits.Eager || p.credit < cost {
		return false
	}
	p.credit -= cost
	key := match.Key{Context: c.idAt(to) + c.plane, Source: int32(c.rank), Tag: int32(tag)}
	if e.header = (transport.Header{Kind: kindEager, Key: key, Element: b.Element}); !e.emit(p, b.Bytes()) {
		e.postpone(p, e.holding(b.Bytes(), nil))
	}
	return true
}

// Nudge is the context's Nudge.
func (s *Server) Nudge(rank int) {
	e := s.context.engine
	e.sendControl(e.endpoint(s.context.peers[rank]), kindNudge, 0, control{})
}
