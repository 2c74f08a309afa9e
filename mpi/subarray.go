package mpi

import (
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Subarray is a box in an array of any number of dimensions, such as a face of a block of cells.
// Data is the whole array, of the lengths Dims, with the last index running fastest. In each
// dimension the box has Count elements, from the index Start on.
//
// Like [Strided], it travels as its elements in order, so the other side may use a plain slice or any other view.
type Subarray[T any] struct {
	Data               []T
	Dims, Start, Count []int
}

func (s Subarray[T]) view(c *Comm) (datatype.Buffer, error) {
	b, err := view(s.Data)
	n := len(s.Dims)
	if err != nil {
		return b, err
	} else if n == 0 || len(s.Start) != n || len(s.Count) != n {
		return b, errclass.Arg.Errorf(
			"Dims, Start and Count have %d, %d and %d entries; each needs one for every dimension",
			n, len(s.Start), len(s.Count))
	}
	for d, length := range s.Dims {
		if s.Count[d] < 0 || s.Start[d] < 0 || length < 0 || s.Start[d] > length-s.Count[d] {
			return b, errclass.Arg.Errorf("%d elements from index %d on do not fit the %d of dimension %d",
				s.Count[d], s.Start[d], length, d)
		}
	}
	if slices.Contains(s.Count, 0) {
		return datatype.Buffer{Element: b.Element}, nil
	}
	size := int(b.Element.Size)
	loops, offset, stride := append(make([]datatype.Loop, 0, 8), datatype.Loop{Count: size, Stride: 1}), 0, 1
	for d, length := range slices.Backward(s.Dims) {
		if length > len(s.Data)/stride {
			return b, errclass.Arg.Errorf("an array of %v does not fit %d elements", slices.Clone(s.Dims), len(s.Data))
		}
		loops = append(loops, datatype.Loop{Count: s.Count[d], Stride: stride * size})
		offset, stride = offset+s.Start[d]*stride, stride*length
	}
	slices.Reverse(loops)
	return c.inLoops(b, offset*size, loops...)
}

// SendSubarray is [Send] for a box in an array.
func SendSubarray[T any](c *Comm, buf Subarray[T], to, tag int) error {
	b, err := buf.view(c)
	return c.sendView("SendSubarray", b, err, to, tag)
}

// RecvSubarray is [Recv] for a box in an array.
func RecvSubarray[T any](c *Comm, buf Subarray[T], from, tag int) (Status, error) {
	b, err := buf.view(c)
	return c.recvView("RecvSubarray", b, err, from, tag)
}

// IsendSubarray is [Isend] for a box in an array.
func IsendSubarray[T any](c *Comm, buf Subarray[T], to, tag int) Request {
	b, err := buf.view(c)
	return c.isendView(isendSubarray, b, err, to, tag)
}

// IrecvSubarray is [Irecv] for a box in an array. It is filled by the time that the request finishes.
func IrecvSubarray[T any](c *Comm, buf Subarray[T], from, tag int) Request {
	b, err := buf.view(c)
	return c.irecvView(irecvSubarray, b, err, from, tag)
}
