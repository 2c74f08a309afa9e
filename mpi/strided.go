package mpi

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Strided is evenly spaced blocks of a slice: Count blocks of Block elements,
// each starting Stride elements after the one before. Column j of a matrix with
// rows of n elements is Strided[T]{Data: m[j:], Count: rows, Block: 1, Stride: n}.
//
// It travels as its elements in order, so the other side may use a plain slice, or other
// blocks. A long one is packed piece by piece on its way, and is never copied whole.
type Strided[T any] struct {
	Data                 []T
	Count, Block, Stride int
}

func (s Strided[T]) view(c *Comm) (datatype.Buffer, error) {
	b, err := view(s.Data)
	switch {
	case err != nil:
		return b, err
	case s.Count < 0 || s.Block < 0:
	case s.Count == 0 || s.Block == 0:
		return datatype.Buffer{Element: b.Element}, nil
	case s.Block <= len(s.Data) && (s.Count == 1 || s.Stride >= s.Block && s.Count-1 <= (len(s.Data)-s.Block)/s.Stride):
		size := int(b.Element.Size)
		return c.inLoops(b, 0,
			datatype.Loop{Count: s.Count, Stride: s.Stride * size}, datatype.Loop{Count: s.Block * size, Stride: 1})
	}
	return b, errclass.Arg.Errorf("%d blocks of %d at a stride of %d overlap, or do not fit %d elements",
		s.Count, s.Block, s.Stride, len(s.Data))
}

// inLoops returns the bytes of whole that some loops reach from an offset.
func (c *Comm) inLoops(whole datatype.Buffer, offset int, loops ...datatype.Loop) (datatype.Buffer, error) {
	b, err := datatype.Items(unsafe.Add(whole.Base, offset), 1, c.core.Instance.Types.Loops(loops...))
	b.Element = whole.Element
	return b, err
}

// SendStrided is [Send] for blocks of a slice.
func SendStrided[T any](c *Comm, buf Strided[T], to, tag int) error {
	b, err := buf.view(c)
	return c.sendView("SendStrided", b, err, to, tag)
}

// RecvStrided is [Recv] for blocks of a slice.
func RecvStrided[T any](c *Comm, buf Strided[T], from, tag int) (Status, error) {
	b, err := buf.view(c)
	return c.recvView("RecvStrided", b, err, from, tag)
}

// IsendStrided is [Isend] for blocks of a slice.
func IsendStrided[T any](c *Comm, buf Strided[T], to, tag int) Request {
	t := c.tally.Begin("MPI_Isend")
	b, err := buf.view(c)
	if err != nil {
		t.End(0)
		return c.refused(isendStrided, to, err)
	}
	r := c.core.Isend(b, to, tag, false)
	t.End(moved(b.Size, to, nil))
	return c.request(r, isendStrided, to)
}

// IrecvStrided is [Irecv] for blocks of a slice. They are filled by the time that the request finishes.
func IrecvStrided[T any](c *Comm, buf Strided[T], from, tag int) Request {
	t := c.tally.Begin("MPI_Irecv")
	b, err := buf.view(c)
	if err != nil {
		t.End(0)
		return c.refused(irecvStrided, from, err)
	}
	r := c.core.Irecv(b, from, tag)
	t.End(moved(b.Size, from, nil))
	return c.request(r, irecvStrided, from)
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
	var s comm.Status
	if err == nil {
		s, err = c.core.Recv(b, from, tag)
	}
	t.End(moved(s.Size, from, err))
	return status(s), c.wrap(call, from, err)
}
