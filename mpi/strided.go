package mpi

import (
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
	b, err := buf.view(c)
	return c.isendView(isendStrided, b, err, to, tag)
}

// IrecvStrided is [Irecv] for blocks of a slice. They are filled by the time that the request finishes.
func IrecvStrided[T any](c *Comm, buf Strided[T], from, tag int) Request {
	b, err := buf.view(c)
	return c.irecvView(irecvStrided, b, err, from, tag)
}
