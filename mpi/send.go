package mpi

import "github.com/muster-mpi/muster/internal/comm"

// Status describes a message.
type Status struct {
	Source, Tag int
	Count       int // elements sent, which after ErrTruncated is more than were received
}

// fromNobody is the status of a receive from ProcNull.
var fromNobody = comm.Status{Source: ProcNull, Tag: AnyTag}

func outgoing[T any](c *Comm, buf []T, to, tag int) (comm.Buffer, error) {
	if err := c.checkDestination(to, tag); err != nil {
		return comm.Buffer{}, err
	}
	return comm.View(buf)
}

func incoming[T any](c *Comm, buf []T, from, tag int) (comm.Buffer, error) {
	if err := c.checkSource(from, tag); err != nil {
		return comm.Buffer{}, err
	}
	return comm.View(buf)
}

// Send sends buf to a rank, and returns when buf may be reused. That may or may not
// be before the rank receives it, so two ranks must not both Send first; see [Sendrecv].
// Tags run from 0 to 2³¹-1.
func Send[T any](c *Comm, buf []T, to, tag int) error {
	b, err := comm.View(buf)
	if !c.plain(to, tag) {
		b, err = outgoing(c, buf, to, tag)
	}
	if err == nil && to != ProcNull {
		err = c.group.Send(b, to, tag, false)
	}
	return c.wrap("Send", to, err)
}

// Ssend is like [Send], but returns only when a receive has matched the message.
func Ssend[T any](c *Comm, buf []T, to, tag int) error {
	b, err := outgoing(c, buf, to, tag)
	if err == nil && to != ProcNull {
		err = c.group.Send(b, to, tag, true)
	}
	return c.wrap("Ssend", to, err)
}

// Recv waits for a message with this source and tag, either of which may be a
// wildcard, and puts it at the start of buf.
func Recv[T any](c *Comm, buf []T, from, tag int) (Status, error) {
	s := fromNobody
	b, err := comm.View(buf)
	if !c.plain(from, tag) {
		b, err = incoming(c, buf, from, tag)
	}
	if err == nil && from != ProcNull {
		s, err = c.group.Recv(b, from, tag)
	}
	return Status(s), c.wrap("Recv", from, err)
}

// Sendrecv sends src and receives into dst at once, so that ranks in a ring or a
// pair cannot block each other. The buffers must not overlap.
func Sendrecv[T any](c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) (Status, error) {
	const call = "Sendrecv"
	s := fromNobody
	out, err := outgoing(c, src, to, sendTag)
	if err != nil {
		return Status(s), c.wrap(call, to, err)
	}
	in, err := incoming(c, dst, from, recvTag)
	switch {
	case err != nil, from == ProcNull && to == ProcNull:
	case from == ProcNull:
		return Status(s), c.wrap(call, to, c.group.Send(out, to, sendTag, false))
	case to == ProcNull:
		s, err = c.group.Recv(in, from, recvTag)
	case overlap(in.Bytes, out.Bytes):
		err = errOverlap
	default:
		s, err = c.group.Sendrecv(in, from, recvTag, out, to, sendTag)
	}
	return Status(s), c.wrap(call, from, err)
}

// Isend starts a [Send]. The caller must not change buf until the request has finished.
func Isend[T any](c *Comm, buf []T, to, tag int) Request {
	b, err := comm.View(buf)
	if !c.plain(to, tag) {
		b, err = outgoing(c, buf, to, tag)
	}
	if err != nil || to == ProcNull {
		return c.request(c.engine.Finished(comm.Status{}, err), isend, to)
	}
	return c.request(c.group.Isend(b, to, tag), isend, to)
}

// Issend starts an [Ssend].
func Issend[T any](c *Comm, buf []T, to, tag int) Request {
	b, err := outgoing(c, buf, to, tag)
	if err != nil || to == ProcNull {
		return c.request(c.engine.Finished(comm.Status{}, err), issend, to)
	}
	return c.request(c.group.Issend(b, to, tag), issend, to)
}

// Irecv starts a [Recv]. The caller must not touch buf until the request has finished.
func Irecv[T any](c *Comm, buf []T, from, tag int) Request {
	b, err := comm.View(buf)
	if !c.plain(from, tag) {
		b, err = incoming(c, buf, from, tag)
	}
	if err != nil || from == ProcNull {
		return c.request(c.engine.Finished(fromNobody, err), irecv, from)
	}
	return c.request(c.group.Irecv(b, from, tag), irecv, from)
}
