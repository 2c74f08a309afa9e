package core

import (
	"context"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
)

// This file has what the core does differently under --check.

// started turns an error in starting an operation into its request's result.
func (c *Comm) started(r comm.Request, err error) comm.Request {
	if err != nil {
		return c.Instance.Engine.Finished(FromNobody(), err)
	}
	return r
}

// here returns the current call, or nil if the rank is not checked.
func (c *Comm) here() *check.Call {
	if c.checked == nil {
		return nil
	}
	return c.Instance.Check.Here()
}

// isend starts a send that an earlier call has described.
func (c *Comm) isend(call *check.Call, b datatype.Buffer, to, tag int, synchronous bool) comm.Request {
	if c.checked == nil {
		return c.context.Isend(b, to, tag, synchronous)
	}
	return c.started(c.checked.Isend(call, b, to, tag, check.ModeOf(synchronous)))
}

// irecv is the same for a receive.
func (c *Comm) irecv(call *check.Call, b datatype.Buffer, from, tag int) comm.Request {
	if c.checked == nil {
		return c.context.Irecv(b, from, tag)
	}
	return c.started(c.checked.Irecv(call, b, from, tag))
}

// readable precedes the core's own copy of a buffer.
func (c *Comm) readable(b datatype.Buffer) error {
	if c.checked == nil {
		return nil
	}
	return c.Instance.Check.Accessible(b, false)
}

// startBuffered starts to send a copy.
func (c *Comm) startBuffered(b datatype.Buffer, to, tag int) (comm.Request, error) {
	if c.checked == nil {
		return c.context.Isend(b.Clone(), to, tag, false), nil
	}
	return c.checked.Bsend(b, to, tag)
}

// Imrecv starts to receive a message that Mprobe has set aside.
func (c *Comm) Imrecv(m *comm.Matched, b datatype.Buffer) comm.Request {
	if c.checked == nil {
		return m.Irecv(b)
	}
	return c.started(c.checked.Imrecv(m, b))
}

// Mrecv is Imrecv that waits.
func (c *Comm) Mrecv(m *comm.Matched, b datatype.Buffer) (comm.Status, error) {
	r := c.Imrecv(m, b)
	s, err := c.Instance.Engine.Wait(context.Background(), r)
	if c.checked != nil {
		c.Instance.Check.Completed(r)
	}
	return s, err
}

// compare holds a collective against the other ranks', before it takes place.
func (c *Comm) compare(call *coll.Call, form check.Form) error {
	if c.checked == nil {
		return nil
	} else if c.usable() != nil {
		return nil // the call itself will find that
	}
	return c.checked.Agree(check.Collective{Call: *call, Form: form})
}

// compareKind is compare for a blocking collective whose buffers are not the program's.
func (c *Comm) compareKind(s comm.Signature, data datatype.Buffer) error {
	if c.checked == nil {
		return nil
	}
	return c.compare(&coll.Call{Signature: s, Src: data}, check.Blocking)
}

// starter returns what starts a schedule for a call.
func (c *Comm) starter(s *comm.Schedule, call *coll.Call) func() comm.Request {
	if c.checked == nil {
		return s.Start
	}
	x := check.Collective{Call: *call}
	x.Kind &^= comm.Nonblocking
	return func() comm.Request { return c.checked.Start(x, s.Start) }
}

// accessor is the calls of a window that the checker follows.
type accessor interface {
	Put(src []byte, rank, displacement int) error
	Get(dst []byte, rank, displacement int) error
	Update(old, src []byte, rank, displacement int, o rma.Operation) error
	Write(src datatype.Buffer, p rma.Place) error
	Read(dst datatype.Buffer, p rma.Place) error
	Accumulate(src datatype.Buffer, p rma.Place, op datatype.Op) error
	Fetch(result, src datatype.Buffer, p rma.Place, op datatype.Op) error
	CompareAndSwap(result, src, expected []byte, p rma.Place) error
	Request(rank int) (comm.Request, error)
	Memory(rank int) ([]byte, error)

	Fence(open bool) error
	Post(origins []int) error
	Start(targets []int) error
	StartEarly(targets []int) error
	Complete() error
	Wait() error
	Test() (bool, error)
	Lock(rank int, mode rma.LockMode) error
	Unlock(rank int) error
	LockAll(unchecked bool) error
	UnlockAll() error
	Flush(rank int) error
	FlushAll() error
	FlushLocal(rank int) error
	FlushLocalAll() error
	Sync() error
	Closable() error
	Close() error
}

// unchecked puts a window's own methods a level below an accessor's, which so take precedence.
type unchecked struct{ *rma.Window }

// Direct returns the window, for its TryFetch and TryFlush, or nil under --check.
func (w *Win) Direct() *rma.Window {
	if w.Checked != nil {
		return nil
	}
	return w.Window
}
