package mpi

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
)

// This file has what Strided and Subarray share. Each call takes a view, and the error of making it.

// inLoops returns the bytes of whole that some loops reach from an offset.
func (c *Comm) inLoops(whole datatype.Buffer, offset int, loops ...datatype.Loop) (datatype.Buffer, error) {
	b, err := datatype.Items(unsafe.Add(whole.Base, offset), 1, c.core.Instance.Types.Loops(loops...))
	b.Element = whole.Element
	return b, err
}

func (c *Comm) sendView(call string, b datatype.Buffer, err error, to, tag int) error {
	t := c.tally.Begin("MPI_Send")
	if err == nil {
		err = c.core.Send(b, to, tag, false)
	}
	t.End(moved(b.Size, to, err))
	return c.wrap(call, to, err)
}

func (c *Comm) recvView(call string, b datatype.Buffer, err error, from, tag int) (Status, error) {
	t := c.tally.Begin("MPI_Recv")
	s := core.FromNobody()
	if err == nil {
		s, err = c.core.Recv(b, from, tag)
	}
	t.End(moved(s.Size, from, err))
	return status(s), c.wrap(call, from, err)
}

func (c *Comm) isendView(call call, b datatype.Buffer, err error, to, tag int) Request {
	t := c.tally.Begin("MPI_Isend")
	if err != nil {
		t.End(0)
		return c.refused(call, to, err)
	}
	r := c.core.Isend(b, to, tag, false)
	t.End(moved(b.Size, to, nil))
	return c.request(r, call, to)
}

func (c *Comm) irecvView(call call, b datatype.Buffer, err error, from, tag int) Request {
	t := c.tally.Begin("MPI_Irecv")
	if err != nil {
		t.End(0)
		return c.request(c.engine.Finished(core.FromNobody(), err), call, from)
	}
	r := c.core.Irecv(b, from, tag)
	t.End(moved(b.Size, from, nil))
	return c.request(r, call, from)
}
