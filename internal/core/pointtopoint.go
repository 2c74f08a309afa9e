package core

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// FromNobody is the status of a receive from ProcNull, or of one whose arguments are wrong.
func FromNobody() comm.Status { return comm.Status{Source: ProcNull, Tag: Any} }

// Route returns the way for C to send and receive by itself.
func (c *Comm) Route() *comm.Route { return c.context.Route() }

// toPeer checks a send, and reports whether there is anything to do.
func (c *Comm) toPeer(to, tag int) (bool, error) {
	err := c.CheckDestination(to, tag)
	return err == nil && to != ProcNull, err
}

// fromPeer checks a receive, and reports whether there is anything to do.
func (c *Comm) fromPeer(from, tag int) (bool, error) {
	err := c.CheckSource(from, tag)
	return err == nil && from != ProcNull, err
}

// Send returns when b may be reused and, if synchronous, a receive has matched it.
func (c *Comm) Send(b datatype.Buffer, to, tag int, synchronous bool) error {
	if !c.Plain(to, tag) {
		if moves, err := c.toPeer(to, tag); !moves {
			return err
		}
	}
	if c.checked != nil {
		return c.checked.Send(b, to, tag, check.ModeOf(synchronous))
	}
	return c.context.Send(b, to, tag, synchronous)
}

// Isend starts a Send. A wrong argument is the request's result.
func (c *Comm) Isend(b datatype.Buffer, to, tag int, synchronous bool) comm.Request {
	if !c.Plain(to, tag) {
		if moves, err := c.toPeer(to, tag); !moves {
			return c.Instance.Engine.Finished(comm.Status{}, err)
		}
	}
	if c.checked != nil {
		return c.isend(c.here(), b, to, tag, synchronous)
	}
	return c.context.Isend(b, to, tag, synchronous)
}

// Recv waits for a message.
func (c *Comm) Recv(b datatype.Buffer, from, tag int) (comm.Status, error) {
	if !c.Plain(from, tag) {
		if moves, err := c.fromPeer(from, tag); !moves {
			return FromNobody(), err
		}
	}
	if c.checked != nil {
		return c.checked.Recv(context.Background(), b, from, tag)
	}
	return c.context.Recv(b, from, tag)
}

// RecvContext is Recv that gives up when ctx ends, unless a message has matched by then.
func (c *Comm) RecvContext(ctx context.Context, b datatype.Buffer, from, tag int) (comm.Status, error) {
	if moves, err := c.fromPeer(from, tag); !moves {
		return FromNobody(), err
	}
	if c.checked != nil {
		return c.checked.Recv(ctx, b, from, tag)
	}
	return c.context.RecvContext(ctx, b, from, tag)
}

// Irecv starts a Recv. A wrong argument is the request's result.
func (c *Comm) Irecv(b datatype.Buffer, from, tag int) comm.Request {
	if !c.Plain(from, tag) {
		if moves, err := c.fromPeer(from, tag); !moves {
			return c.Instance.Engine.Finished(FromNobody(), err)
		}
	}
	if c.checked != nil {
		return c.irecv(c.here(), b, from, tag)
	}
	return c.context.Irecv(b, from, tag)
}

var errOverlap = errclass.Buffer.Errorf("dst and src overlap")

// Sendrecv sends and receives at once.
func (c *Comm) Sendrecv(
	dst datatype.Buffer, from, recvTag int, src datatype.Buffer, to, sendTag int,
) (comm.Status, error) {
	sends, err := c.toPeer(to, sendTag)
	if err != nil {
		return FromNobody(), err
	}
	switch receives, err := c.fromPeer(from, recvTag); {
	case err != nil:
		return FromNobody(), err
	case !receives:
		return FromNobody(), c.Send(src, to, sendTag, false)
	case !sends:
		return c.Recv(dst, from, recvTag)
	case dst.Overlaps(src):
		return FromNobody(), errOverlap
	case c.checked != nil:
		return c.checked.Sendrecv(dst, from, recvTag, src, to, sendTag)
	}
	return c.context.Sendrecv(dst, from, recvTag, src, to, sendTag)
}

// SendrecvReplace is Sendrecv with one buffer. It sends a copy.
func (c *Comm) SendrecvReplace(b datatype.Buffer, from, recvTag, to, sendTag int) (comm.Status, error) {
	if from == ProcNull || to == ProcNull {
		return c.Sendrecv(b, from, recvTag, b, to, sendTag)
	} else if err := c.readable(b); err != nil {
		return FromNobody(), err
	}
	room, ok := c.Instance.copies.Get().(*[]byte)
	if !ok {
		room = new([]byte)
	}
	defer c.Instance.copies.Put(room)
	*room = slices.Grow((*room)[:0], b.Size)[:b.Size]
	b.Pack(*room, 0)
	src := datatype.Raw(*room)
	src.Element = b.Element
	return c.Sendrecv(b, from, recvTag, src, to, sendTag)
}

// Isendrecv starts a Sendrecv. If the buffers may share bytes, it sends a copy.
func (c *Comm) Isendrecv(
	dst datatype.Buffer, from, recvTag int, src datatype.Buffer, to, sendTag int,
) (comm.Request, error) {
	if err := cmp.Or(c.CheckDestination(to, sendTag), c.CheckSource(from, recvTag)); err != nil {
		return comm.Request{}, err
	}
	if src.Same(dst) || src.Overlaps(dst) {
		if err := c.readable(src); err != nil {
			return comm.Request{}, err
		}
		src = src.Clone()
	}
	engine, recv := c.Instance.Engine, c.Irecv(dst, from, recvTag)
	send := c.Isend(src, to, sendTag, false)
	both := engine.After(recv, send)
	if c.checked != nil {
		c.Instance.Check.Joined(both, recv, send)
	}
	return both, cmp.Or(engine.Free(recv), engine.Free(send))
}

// Probe waits for a message, and describes it without receiving it.
func (c *Comm) Probe(ctx context.Context, from, tag int) (comm.Status, error) {
	if moves, err := c.fromPeer(from, tag); !moves {
		return FromNobody(), err
	}
	return c.context.Probe(ctx, from, tag)
}

// Iprobe is Probe that reports false instead of waiting.
func (c *Comm) Iprobe(from, tag int) (comm.Status, bool, error) {
	if moves, err := c.fromPeer(from, tag); !moves {
		return FromNobody(), err == nil, err
	}
	return c.context.Iprobe(from, tag)
}

// Mprobe is Probe that sets the message aside. There is none from ProcNull.
func (c *Comm) Mprobe(ctx context.Context, from, tag int) (*comm.Matched, comm.Status, error) {
	if moves, err := c.fromPeer(from, tag); !moves {
		return nil, FromNobody(), err
	}
	m, err := c.context.Mprobe(ctx, from, tag)
	if err != nil {
		return nil, comm.Status{}, err
	}
	return m, m.Status, nil
}

// Improbe is Mprobe that reports false instead of waiting.
func (c *Comm) Improbe(from, tag int) (m *comm.Matched, s comm.Status, found bool, err error) {
	if moves, err := c.fromPeer(from, tag); !moves {
		return nil, FromNobody(), err == nil, err
	}
	if m, err = c.context.Improbe(from, tag); m != nil {
		s = m.Status
	}
	return m, s, m != nil, err
}

// RecvInto receives a message of any length, into the buffer that room returns for it.
func (c *Comm) RecvInto(from, tag int, room func(comm.Status) datatype.Buffer) (comm.Status, error) {
	m, s, err := c.Mprobe(context.Background(), from, tag)
	if m == nil {
		return s, err
	}
	return c.Mrecv(m, room(s))
}
