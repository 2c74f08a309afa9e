package face

import (
	"cmp"
	"context"
	"math"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Form is how an operation runs. A method returns no request for the blocking form.
type Form uint8

// The forms.
const (
	Blocking Form = iota
	Nonblocking
	Persistent
)

// Occasion is a Form, and the front's note of how far it has got with the call. That is 0 if it has done nothing.
type Occasion struct {
	Form Form
	Note int
}

// Send is MPI_Send, and MPI_Rsend, whose promise we have no use for.
func (l *Library) Send(form Form, buf Address, count int, t *Type, to, tag int, c *Comm) (*Request, error) {
	return l.send(form, buf, count, t, to, tag, c, false)
}

// Ssend is MPI_Ssend.
func (l *Library) Ssend(form Form, buf Address, count int, t *Type, to, tag int, c *Comm) (*Request, error) {
	return l.send(form, buf, count, t, to, tag, c, true)
}

func (l *Library) send(
	form Form, buf Address, count int, t *Type, to, tag int, c *Comm, synchronous bool,
) (*Request, error) {
	l.lend(c)
	b, err := t.items(buf, count)
	switch {
	case err != nil:
		return nil, err
	case form == Blocking:
		return nil, c.Send(b, to, tag, synchronous)
	case form == Persistent:
		p, err := c.SendInit(b, to, tag, synchronous)
		r, err := l.persistent(c, sending, 0, p, err)
		if err == nil && !synchronous {
			r.describe(c, b, to, tag)
		}
		return r, err
	}
	if err := c.CheckDestination(to, tag); err != nil {
		return nil, err
	}
	return l.started(c, sending, 0, c.Isend(b, to, tag, synchronous)), nil
}

// Recv is MPI_Recv.
func (l *Library) Recv(
	form Form, buf Address, count int, t *Type, from, tag int, c *Comm, status Status,
) (*Request, error) {
	l.lend(c)
	b, err := t.items(buf, count)
	switch {
	case err != nil:
		return nil, err
	case form == Blocking:
		s, err := c.Recv(b, from, tag)
		l.fill(status, s, b.Size)
		return nil, err
	case form == Persistent:
		p, err := c.RecvInit(b, from, tag)
		r, err := l.persistent(c, receiving, b.Size, p, err)
		if err == nil {
			r.describe(c, b, from, tag)
		}
		return r, err
	}
	if err := c.CheckSource(from, tag); err != nil {
		return nil, err
	}
	return l.started(c, receiving, b.Size, c.Irecv(b, from, tag)), nil
}

// Sendrecv is MPI_Sendrecv. The front notes if it has sent the message.
func (l *Library) Sendrecv(how Occasion, sendbuf Address, sendcount int, sendtype *Type, to, sendtag int,
	recvbuf Address, recvcount int, recvtype *Type, from, recvtag int, c *Comm, status Status,
) (*Request, error) {
	src, srcErr := sendtype.items(sendbuf, sendcount)
	dst, dstErr := recvtype.items(recvbuf, recvcount)
	if err := cmp.Or(srcErr, dstErr); err != nil {
		return nil, err
	} else if how.Form == Nonblocking {
		return l.isendrecv(c, dst, from, recvtag, src, to, sendtag)
	} else if l.lend(c); how.Note > 0 {
		src, to = datatype.Raw(nil), core.ProcNull
	}
	sent := src
	if dst.Overlaps(src) { // the peers let this pass, and a receive's count may be far more than it gets
		if err := l.accessible(src, false, nil); err != nil {
			return nil, err
		}
		sent = src.Clone()
	}
	s, err := c.Sendrecv(dst, from, recvtag, sent, to, sendtag)
	l.fill(status, s, dst.Size)
	if dst.Size = min(dst.Size, s.Size); l.check != nil && to != core.ProcNull && dst.Overlaps(src) {
		l.check.Aliased()
	}
	return nil, err
}

// SendrecvReplace is MPI_Sendrecv_replace.
func (l *Library) SendrecvReplace(form Form, buf Address, count int, t *Type, to, sendtag, from, recvtag int, c *Comm,
	status Status,
) (*Request, error) {
	b, err := t.items(buf, count)
	if err != nil {
		return nil, err
	} else if form == Nonblocking {
		return l.isendrecv(c, b, from, recvtag, b, to, sendtag)
	}
	s, err := c.SendrecvReplace(b, from, recvtag, to, sendtag)
	l.fill(status, s, b.Size)
	return nil, err
}

func (l *Library) isendrecv(
	c *Comm, dst datatype.Buffer, from, recvtag int, src datatype.Buffer, to, sendtag int,
) (*Request, error) {
	r, err := c.Isendrecv(dst, from, recvtag, src, to, sendtag)
	if err != nil {
		return nil, err
	}
	return l.started(c, receiving, dst.Size, r), nil
}

// Probe is MPI_Probe.
func (l *Library) Probe(from, tag int, c *Comm, status Status) error {
	s, err := c.Probe(context.Background(), from, tag)
	l.fill(status, s, math.MaxInt)
	return err
}

// Iprobe is MPI_Iprobe.
func (l *Library) Iprobe(from, tag int, c *Comm, status Status) (bool, error) {
	s, found, err := c.Iprobe(from, tag)
	if found {
		l.fill(status, s, math.MaxInt)
	}
	return found, err
}

// Message is one that a probe has set aside. MPI_MESSAGE_NO_PROC has neither of its fields.
type Message struct {
	object
	matched *comm.Matched
	comm    *Comm
}

func (l *Library) message(m *comm.Matched, c *Comm) *Message {
	if m == nil {
		return l.Messages.named("MESSAGE_NO_PROC")
	}
	return &Message{matched: m, comm: c}
}

// Mprobe is MPI_Mprobe.
func (l *Library) Mprobe(from, tag int, c *Comm, status Status) (*Message, error) {
	m, s, err := c.Mprobe(context.Background(), from, tag)
	l.fill(status, s, math.MaxInt)
	return l.message(m, c), err
}

// Improbe is MPI_Improbe.
func (l *Library) Improbe(from, tag int, c *Comm, status Status) (bool, *Message, error) {
	m, s, found, err := c.Improbe(from, tag)
	if !found {
		return false, nil, err
	}
	l.fill(status, s, math.MaxInt)
	return true, l.message(m, c), err
}

// Mrecv is MPI_Mrecv.
func (l *Library) Mrecv(form Form, buf Address, count int, t *Type, m *Message, status Status) (*Request, error) {
	b, err := t.items(buf, count)
	if m.predefined {
		return l.receiveNothing(form, status, err)
	} else if err != nil {
		return nil, on(&m.comm.object, err)
	}
	l.Messages.remove(&m.object)
	if form == Nonblocking {
		return l.started(m.comm, receiving, b.Size, m.comm.Imrecv(m.matched, b)), nil
	}
	s, err := m.comm.Mrecv(m.matched, b)
	l.fill(status, s, b.Size)
	return nil, on(&m.comm.object, err)
}

// receiveNothing is Mrecv for MPI_MESSAGE_NO_PROC.
func (l *Library) receiveNothing(form Form, status Status, wrong error) (*Request, error) {
	e, err := l.engine()
	if err = cmp.Or(wrong, err); err != nil || form == Blocking {
		l.fill(status, core.FromNobody(), 0)
		return nil, err
	}
	return l.newRequest(nil, e, receiving, e.Finished(core.FromNobody(), nil)), nil
}
