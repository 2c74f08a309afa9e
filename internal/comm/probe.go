package comm

import (
	"cmp"
	"context"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

var (
	errClosedMeanwhile = errclass.CommFreed.Errorf("the communicator has been closed")
	errReceived        = errclass.Request.Errorf("the message has been received already")
)

// find waits for a message that no receive has matched. With neither a message nor an
// error, unless is complete; it may be nil.
func (c *Context) find(ctx context.Context, from, tag int, unless *op) (*message, error) {
	e, pattern := c.engine, c.pattern(from, tag)
	for {
		if err := c.failure(); err != nil {
			return nil, err
		}
		switch found := e.unexpected.Find(pattern); {
		case found != nil:
			return found.Value, nil
		case c.closed && c.plane != sparse: // an exchange goes on to its end, like any collective
			return nil, errClosedMeanwhile
		case ctx.Err() != nil, unless != nil && unless.state == done:
			return nil, ctx.Err()
		}
		w := e.newWatcher(c, stall.Receive, pattern)
		if unless != nil {
			unless.waiter = w
		}
		e.wait(ctx, w)
		if unless != nil {
			unless.waiter = nil
		}
		e.freeWatcher(w)
	}
}

// Probe waits for a message, and leaves it to be received.
func (c *Context) Probe(ctx context.Context, from, tag int) (Status, error) {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	m, err := c.find(ctx, from, tag, nil)
	if err != nil {
		return Status{}, err
	}
	return m.status(), nil
}

// Iprobe is Probe without the wait.
func (c *Context) Iprobe(from, tag int) (s Status, ok bool, err error) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	ok = c.probeFor(from, tag, func() bool {
		found := e.unexpected.Find(c.pattern(from, tag))
		if found != nil {
			s = found.Value.status()
		}
		return found != nil
	})
	return s, ok, c.failure()
}

// failure returns why a probe can never find a message, or nil.
func (c *Context) failure() error {
	if c.engine.err == nil && c.revoked.Load() {
		return ErrRevoked
	}
	return c.engine.err
}

// Matched is a message that only its Recv can still receive.
type Matched struct {
	Status  Status
	context *Context
	message *message // nil once it has been received; Engine.mu guards it
}

// Mprobe waits for a message, and takes it out of matching.
func (c *Context) Mprobe(ctx context.Context, from, tag int) (*Matched, error) {
	return c.MprobeUnless(ctx, from, tag, Request{})
}

// Improbe is Mprobe that returns nil instead of waiting.
func (c *Context) Improbe(from, tag int) (m *Matched, err error) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	c.probeFor(from, tag, func() bool {
		if found := e.claim(c.pattern(from, tag)); found != nil {
			m = &Matched{found.status(), c, found}
		}
		return m != nil
	})
	return m, c.failure()
}

// MprobeUnless is Mprobe that returns nil if there is no message and a request is complete.
func (c *Context) MprobeUnless(ctx context.Context, from, tag int, r Request) (*Matched, error) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	m, err := c.find(ctx, from, tag, r.op)
	if m == nil {
		return nil, err
	}
	return &Matched{m.status(), c, e.claim(c.pattern(from, tag))}, nil
}

// Irecv starts to receive the message.
func (m *Matched) Irecv(b datatype.Buffer) Request { return m.IrecvNoted(b, nil) }

// IrecvNoted is Irecv with an observer, unless that is nil.
func (m *Matched) IrecvNoted(b datatype.Buffer, observer Observer) Request {
	e := m.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if m.message == nil || e.err != nil {
		return e.finished(Status{}, cmp.Or(e.err, errReceived)).request()
	}
	o := e.newOp(posted)
	o.buf, o.context, o.kind, o.entry.Key = b, m.context, stall.Receive, m.message.header.Key
	if observer != nil {
		o.observe(observer)
	}
	e.accept(o, &m.message.arrival)
	e.pool.put(m.message)
	m.message = nil
	return o.request()
}

// Recv receives the message.
func (m *Matched) Recv(b datatype.Buffer) (Status, error) {
	return m.context.engine.Wait(context.Background(), m.Irecv(b))
}
