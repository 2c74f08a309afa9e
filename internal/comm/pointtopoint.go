package comm

import (
	"context"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// sendBehind starts a send the general way, with any signature before the data. It returns nil if that is already
// complete.
func (c *Context) sendBehind(signature []byte, b datatype.Buffer, to, tag int, plane uint32, synchronous bool) *op {
	e := c.engine
	if c.refuses(plane) {
		return e.finished(Status{}, ErrRevoked)
	}
	key := match.Key{Context: c.idAt(to) + plane, Source: int32(c.rank), Tag: int32(tag)}
	o := e.send(e.endpoint(c.peers[to]), key, signature, b, synchronous)
	if o != nil {
		key.Source = int32(to)
		o.context, o.kind, o.entry.Key = c, stall.Send, key
	}
	return o
}

func (c *Context) pattern(from, tag int) match.Key {
	return match.Key{Context: c.id + c.plane, Source: int32(from), Tag: int32(tag)}
}

func (c *Context) receive(b datatype.Buffer, from, tag int) *op {
	e := c.engine
	o := e.newOp(posted)
	// Field by field, from the registers: a copy of the whole would go through the stack, and wait for those stores.
	o.buf.Base, o.buf.Size, o.buf.Layout, o.buf.Element.ID, o.buf.Element.Size = b.Base, b.Size, b.Layout, b.Element.ID, b.Element.Size
	o.entry.Key.Context, o.entry.Key.Source, o.entry.Key.Tag = c.id+c.plane, int32(from), int32(tag)
	o.context, o.kind = c, stall.Receive
	if c.queued == 0 && e.err == nil && !c.revoked.Load() {
		e.posted.Push(&o.entry)
	} else {
		e.post(o)
	}
	return o
}

// Send returns when b may be reused and, if synchronous, a receive has matched it.
func (c *Context) Send(b datatype.Buffer, to, tag int, synchronous bool) (err error) {
	e := c.engine
	e.mu.Lock()
	o := c.start(b, to, tag, synchronous)
	if o == nil {
		e.mu.Unlock()
		return nil
	}
	defer e.mu.Unlock()
	_, err = e.await(o)
	return err
}

// Recv waits for a message.
func (c *Context) Recv(b datatype.Buffer, from, tag int) (Status, error) {
	e := c.engine
	e.mu.Lock()
	if x := &e.expected; c.quickReceive(&b, from, tag) {
		source, tag, size := int(x.key.Source), int(x.key.Tag), x.size
		e.mu.Unlock()
		return Status{Source: source, Tag: tag, Size: size, Element: b.Element}, nil
	}
	defer e.mu.Unlock()
	return e.await(c.receive(b, from, tag))
}

// RecvContext is Recv that gives up when ctx ends, unless a message has matched by then.
func (c *Context) RecvContext(ctx context.Context, b datatype.Buffer, from, tag int) (Status, error) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	o := c.receive(b, from, tag)
	if !e.waitFor(ctx, o) {
		e.cancel(o, ctx.Err())
	}
	return e.await(o)
}

// Sendrecv sends and receives at once.
func (c *Context) Sendrecv(
	dst datatype.Buffer, from, recvTag int, src datatype.Buffer, to, sendTag int,
) (Status, error) {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	send := c.start(src, to, sendTag, false)
	s, err := e.await(c.receive(dst, from, recvTag))
	if send != nil {
		if _, sendErr := e.await(send); err == nil {
			err = sendErr
		}
	}
	return s, err
}

// Isend starts a Send.
func (c *Context) Isend(b datatype.Buffer, to, tag int, synchronous bool) Request {
	e := c.engine
	e.mu.Lock()
	o := c.start(b, to, tag, synchronous)
	if o == nil {
		o = e.newOp(done)
	}
	r := o.request()
	e.mu.Unlock()
	return r
}

// Irecv starts a Recv.
func (c *Context) Irecv(b datatype.Buffer, from, tag int) Request {
	e := c.engine
	e.mu.Lock()
	r := c.receive(b, from, tag).request()
	e.mu.Unlock()
	return r
}
