package mpi

import "github.com/muster-mpi/muster/internal/comm"

// Probe waits for a message that [Recv] would accept, and describes it without receiving it.
func (c *Comm) Probe(from, tag int) (Status, error) {
	s := fromNobody
	err := c.checkSource(from, tag)
	if err == nil && from != ProcNull {
		s, err = c.group.Probe(from, tag)
	}
	return Status(s), c.wrap("Probe", from, err)
}

// Iprobe is like Probe, but reports false instead of waiting.
func (c *Comm) Iprobe(from, tag int) (Status, bool, error) {
	s, err := fromNobody, c.checkSource(from, tag)
	ok := err == nil
	if ok && from != ProcNull {
		s, ok, err = c.group.Iprobe(from, tag)
	}
	return Status(s), ok, c.wrap("Iprobe", from, err)
}

// Message is a message that [Comm.Mprobe] has set aside for [Mrecv].
type Message struct {
	comm    *Comm
	matched *comm.Matched // nil from ProcNull
	source  int
}

// Mprobe is like Probe, but sets the message aside, so that no other goroutine
// can receive it between the probe and the receive.
func (c *Comm) Mprobe(from, tag int) (Message, Status, error) {
	m, s := Message{comm: c}, fromNobody
	err := c.checkSource(from, tag)
	if err == nil && from != ProcNull {
		m.matched, s, err = c.group.Mprobe(from, tag)
	}
	m.source = s.Source
	return m, Status(s), c.wrap("Mprobe", from, err)
}

// Mrecv receives a message that has been set aside. To receive it twice is [ErrRequest].
func Mrecv[T any](buf []T, m Message) (Status, error) {
	s := fromNobody
	if m.matched == nil {
		return Status(s), nil
	}
	b, err := comm.View(buf)
	if err == nil {
		s, err = m.matched.Mrecv(b)
	}
	return Status(s), m.comm.wrap("Mrecv", m.source, err)
}
