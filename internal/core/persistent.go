package core

import (
	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Persistent is an operation whose arguments have been checked once, and that can start any number
// of times, even after its communicator has been closed. One goroutine at a time may use it.
type Persistent struct {
	engine     *comm.Engine
	start      func() comm.Request // nil once it is freed
	free       func()
	active     comm.Request
	collective bool

	Recording *comm.Recording // of a collective
}

// SendInit returns a persistent send.
func (c *Comm) SendInit(b datatype.Buffer, to, tag int, synchronous bool) (*Persistent, error) {
	moves, err := c.toPeer(to, tag)
	call := c.here()
	return c.persistent(moves, err, comm.Status{}, func() comm.Request { return c.isend(call, b, to, tag, synchronous) })
}

// BsendInit returns a persistent buffered send. Each start takes its room from the buffer that room then returns.
func (c *Comm) BsendInit(room func() *SendBuffer, b datatype.Buffer, to, tag int) (*Persistent, error) {
	moves, err := c.toPeer(to, tag)
	return c.persistent(moves, err, comm.Status{}, func() comm.Request {
		return c.Instance.Engine.Finished(comm.Status{}, room().send(c, b, to, tag))
	})
}

// RecvInit returns a persistent receive.
func (c *Comm) RecvInit(b datatype.Buffer, from, tag int) (*Persistent, error) {
	moves, err := c.fromPeer(from, tag)
	call := c.here()
	return c.persistent(moves, err, FromNobody(), func() comm.Request { return c.irecv(call, b, from, tag) })
}

func (c *Comm) persistent(moves bool, err error, null comm.Status, start func() comm.Request) (*Persistent, error) {
	if err != nil {
		return nil, err
	}
	engine := c.Instance.Engine
	if !moves {
		start = func() comm.Request { return engine.Finished(null, nil) }
	}
	c.context.Hold()
	return &Persistent{engine: engine, start: start, free: c.context.Release}, nil
}

// CollectiveInit returns a persistent collective. It records the schedule once, and each start replays it.
func (c *Comm) CollectiveInit(call *Call, root int) (*Persistent, error) {
	s, err := c.prepare(call, root, check.Persistent)
	if err != nil {
		return nil, err
	}
	s.MakePersistent()
	start := c.counting(call, c.starter(s, &call.Call))
	from := &comm.Recording{Schedule: s}
	c.describe(from, &call.Call)
	return &Persistent{engine: c.Instance.Engine, start: start, free: s.Free, collective: true, Recording: from}, nil
}

var (
	errActive = errclass.Request.Errorf("it has been started, and not waited for")
	errFreed  = errclass.Request.Errorf("it has been freed")
)

// Start starts the operation, whose last request must have been collected.
func (p *Persistent) Start() (comm.Request, error) {
	switch {
	case p.start == nil:
		return comm.Request{}, errFreed
	case p.engine.Pending(p.active):
		return comm.Request{}, errActive
	}
	p.active = p.start()
	return p.active, nil
}

// Adopt takes the request of a start that C has made.
func (p *Persistent) Adopt(active comm.Request) { p.active = active }

// Free frees the operation. A send or receive that is active goes on; a collective must not be.
func (p *Persistent) Free() (err error) {
	switch active := p.engine.Pending(p.active); {
	case p.start == nil:
		return errFreed
	case active && p.collective:
		return errActive
	case active:
		err = p.engine.Free(p.active)
	}
	p.free()
	p.start = nil
	return err
}
