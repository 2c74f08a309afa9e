package mpi

import (
	"cmp"
	"context"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Status describes a message.
type Status struct {
	Source, Tag int
	Count       int // elements sent, which after ErrTruncated is more than were received
}

func status(s comm.Status) Status { return Status{s.Source, s.Tag, s.Element.Count(s.Size)} }

// Send sends buf to a rank, and returns when buf may be reused. That may or may not
// be before the rank receives it, so two ranks must not both Send first; see [Sendrecv].
// Tags run from 0 to 2³¹-1.
func Send[T any](c *Comm, buf []T, to, tag int) error {
	b, err := view(buf)
	if err == nil && c.isDirect(to, tag) {
		return c.wrap("Send", to, c.direct.Send(b, to, tag, false))
	}
	t := c.tally.Begin("MPI_Send")
	if err == nil {
		err = c.core.Send(b, to, tag, false)
	}
	t.End(moved(b.Size, to, err))
	return c.wrap("Send", to, err)
}

// Ssend is like [Send], but returns only when a receive has matched the message.
func Ssend[T any](c *Comm, buf []T, to, tag int) error {
	t := c.tally.Begin("MPI_Ssend")
	b, err := view(buf)
	if err == nil {
		err = c.core.Send(b, to, tag, true)
	}
	t.End(moved(b.Size, to, err))
	return c.wrap("Ssend", to, err)
}

// Recv waits for a message with this source and tag, either of which may be a
// wildcard, and puts it at the start of buf.
func Recv[T any](c *Comm, buf []T, from, tag int) (Status, error) {
	b, err := view(buf)
	if err == nil && c.isDirect(from, tag) {
		s, err := c.direct.Recv(b, from, tag)
		return status(s), c.wrap("Recv", from, err)
	}
	t := c.tally.Begin("MPI_Recv")
	s := core.FromNobody()
	if err == nil {
		s, err = c.core.Recv(b, from, tag)
	}
	t.End(moved(s.Size, from, err))
	return status(s), c.wrap("Recv", from, err)
}

// RecvContext is like [Recv], but gives up when ctx ends, and then leaves nothing pending. A message
// that has matched by then is still received whole, so none is lost.
func RecvContext[T any](ctx context.Context, c *Comm, buf []T, from, tag int) (Status, error) {
	t := c.tally.Begin("MPI_Recv")
	s := core.FromNobody()
	b, err := view(buf)
	if err == nil {
		s, err = c.core.RecvContext(ctx, b, from, tag)
	}
	t.End(moved(s.Size, from, err))
	return status(s), c.wrap("RecvContext", from, err)
}

// RecvNew is like [Recv] for a message of any length, which it returns in a new slice.
func RecvNew[T any](c *Comm, from, tag int) (buf []T, _ Status, _ error) {
	t := c.tally.Begin("MPI_Recv")
	s := core.FromNobody()
	empty, err := view(buf)
	if err == nil {
		s, err = c.core.RecvInto(from, tag, func(s comm.Status) (b datatype.Buffer) {
			buf, b = room[T](s.Size, s.Element, empty.Element)
			return b
		})
	}
	if err != nil {
		buf = nil
	}
	t.End(moved(s.Size, from, err))
	return buf, status(s), c.wrap("RecvNew", from, err)
}

// Sendrecv sends src and receives into dst at once, so that ranks in a ring or a
// pair cannot block each other. The buffers must not overlap.
func Sendrecv[T any](c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) (Status, error) {
	t := c.tally.Begin("MPI_Sendrecv")
	s := core.FromNobody()
	in, inErr := view(dst)
	out, err := view(src)
	if err = cmp.Or(err, inErr); err == nil {
		s, err = c.core.Sendrecv(in, from, recvTag, out, to, sendTag)
	}
	t.End(moved(out.Size, to, err))
	return status(s), c.wrapBoth("Sendrecv", from, to, sendTag, err)
}

// SendrecvReplace is like [Sendrecv] with one buffer: it sends what buf holds, and receives into it.
func SendrecvReplace[T any](c *Comm, buf []T, from, recvTag, to, sendTag int) (Status, error) {
	t := c.tally.Begin("MPI_Sendrecv_replace")
	s := core.FromNobody()
	b, err := view(buf)
	if err == nil {
		s, err = c.core.SendrecvReplace(b, from, recvTag, to, sendTag)
	}
	t.End(moved(b.Size, to, err))
	return status(s), c.wrapBoth("SendrecvReplace", from, to, sendTag, err)
}

// wrapBoth is wrap for a call with two peers. It names the source, unless the error can only be the send's.
func (c *Comm) wrapBoth(call string, from, to, sendTag int, err error) error {
	if err != nil && (from == ProcNull || c.core.CheckDestination(to, sendTag) != nil && c.engine.Err() == nil) {
		from = to
	}
	return c.wrap(call, from, err)
}

// Isend starts a [Send]. The caller must not change buf until the request has finished.
func Isend[T any](c *Comm, buf []T, to, tag int) Request {
	b, err := view(buf)
	if err == nil && c.isDirect(to, tag) {
		return Request{c, c.direct.Isend(b, to, tag, false), about{int32(to), isend}}
	}
	t := c.tally.Begin("MPI_Isend")
	if err != nil {
		t.End(0)
		return c.refused(isend, to, err)
	}
	r := c.core.Isend(b, to, tag, false)
	t.End(moved(b.Size, to, nil))
	return c.request(r, isend, to)
}

// Issend starts an [Ssend].
func Issend[T any](c *Comm, buf []T, to, tag int) Request {
	t := c.tally.Begin("MPI_Issend")
	b, err := view(buf)
	if err != nil {
		t.End(0)
		return c.refused(issend, to, err)
	}
	r := c.core.Isend(b, to, tag, true)
	t.End(moved(b.Size, to, nil))
	return c.request(r, issend, to)
}

// Irecv starts a [Recv]. The caller must not touch buf until the request has finished.
func Irecv[T any](c *Comm, buf []T, from, tag int) Request {
	b, err := view(buf)
	if err == nil && c.isDirect(from, tag) {
		return Request{c, c.direct.Irecv(b, from, tag), about{int32(from), irecv}}
	}
	t := c.tally.Begin("MPI_Irecv")
	if err != nil {
		t.End(0)
		return c.request(c.engine.Finished(core.FromNobody(), err), irecv, from)
	}
	r := c.core.Irecv(b, from, tag)
	t.End(moved(b.Size, from, nil))
	return c.request(r, irecv, from)
}
