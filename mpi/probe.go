package mpi

import (
	"context"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
)

// Probe waits for a message that [Recv] would accept, and describes it without receiving it.
func (c *Comm) Probe(from, tag int) (Status, error) {
	t := c.tally.Begin("MPI_Probe")
	s, err := c.core.Probe(context.Background(), from, tag)
	t.End(0)
	return status(s), c.wrap("Probe", from, err)
}

// ProbeContext is like Probe, but gives up when ctx ends.
func (c *Comm) ProbeContext(ctx context.Context, from, tag int) (Status, error) {
	t := c.tally.Begin("MPI_Probe")
	s, err := c.core.Probe(ctx, from, tag)
	t.End(0)
	return status(s), c.wrap("ProbeContext", from, err)
}

// Iprobe is like Probe, but reports false instead of waiting.
func (c *Comm) Iprobe(from, tag int) (Status, bool, error) {
	t := c.tally.Begin("MPI_Iprobe")
	s, ok, err := c.core.Iprobe(from, tag)
	t.End(0)
	return status(s), ok, c.wrap("Iprobe", from, err)
}

// Message is a message that [Comm.Mprobe] has set aside for [Mrecv].
type Message struct {
	comm    *Comm
	matched *comm.Matched // nil from ProcNull
}

// Mprobe is like Probe, but sets the message aside, so that no other goroutine
// can receive it between the probe and the receive. The caller then owes a [Mrecv], even if it closes
// the communicator: until then the sender may wait. Mrecv takes only slices, so for a message from
// [SendValue] it gives [ErrType], and the value is lost.
func (c *Comm) Mprobe(from, tag int) (Message, Status, error) {
	t := c.tally.Begin("MPI_Mprobe")
	m, s, err := c.core.Mprobe(context.Background(), from, tag)
	t.End(0)
	return Message{c, m}, status(s), c.wrap("Mprobe", from, err)
}

// MprobeContext is like Mprobe, but gives up when ctx ends.
func (c *Comm) MprobeContext(ctx context.Context, from, tag int) (Message, Status, error) {
	t := c.tally.Begin("MPI_Mprobe")
	m, s, err := c.core.Mprobe(ctx, from, tag)
	t.End(0)
	return Message{c, m}, status(s), c.wrap("MprobeContext", from, err)
}

// Mrecv receives a message that has been set aside. To receive it twice is [ErrRequest].
func Mrecv[T any](buf []T, m Message) (Status, error) {
	s := core.FromNobody()
	if m.matched == nil {
		return status(s), nil
	}
	b, err := view(buf)
	if err == nil {
		t := m.comm.tally.Begin("MPI_Mrecv")
		s, err = m.comm.core.Mrecv(m.matched, b)
		t.End(s.Size)
	}
	return status(s), m.comm.wrap("Mrecv", m.matched.Status.Source, err)
}
