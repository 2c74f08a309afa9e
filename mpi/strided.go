package mpi

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
)

// Strided is evenly spaced blocks of a slice: Count blocks of Block elements,
// each starting Stride elements after the one before. Column j of a matrix with
// rows of n elements is Strided[T]{Data: m[j:], Count: rows, Block: 1, Stride: n}.
//
// It travels as its elements in order, so the other side may use a plain slice, or other blocks.
type Strided[T any] struct {
	Data                 []T
	Count, Block, Stride int
}

// packed holds the elements of strided messages on their way.
var packed = sync.Pool{New: func() any { return new([]byte) }}

// stage returns room for s's elements, side by side. Put the pointer back in packed after use.
func (s Strided[T]) stage() ([]T, *[]byte, error) {
	b, err := comm.View(s.Data)
	if err != nil {
		return nil, nil, err
	}
	empty := s.Count == 0 || s.Block == 0
	if s.Count < 0 || s.Block < 0 || !empty && (s.Block > len(s.Data) || s.Count > 1 && (s.Stride < s.Block || s.Count-1 > (len(s.Data)-s.Block)/s.Stride)) {
		return nil, nil, fmt.Errorf("%w: %d blocks of %d at a stride of %d overlap, or do not fit %d elements", ErrArgument, s.Count, s.Block, s.Stride, len(s.Data))
	}
	room := packed.Get().(*[]byte)
	if size := max(s.Count*s.Block, 1) * int(b.Type.Size); cap(*room) <= size {
		*room = make([]byte, (size+64)&^63) // a multiple of 64 is aligned for any element
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(*room))), s.Count*s.Block), room, nil
}

// move copies between the blocks and the same elements side by side, of which there may be fewer.
func (s Strided[T]) move(flat []T, pack bool) {
	switch {
	case s.Block == 1 && pack:
		for i := range flat {
			flat[i] = s.Data[i*s.Stride]
		}
	case s.Block == 1:
		for i, v := range flat {
			s.Data[i*s.Stride] = v
		}
	default:
		for at := 0; len(flat) > 0; at += s.Stride {
			if block := s.Data[at:][:s.Block]; pack {
				flat = flat[copy(flat, block):]
			} else {
				flat = flat[copy(block, flat):]
			}
		}
	}
}

// IsendStrided is [Isend] for blocks of a slice.
func IsendStrided[T any](c *Comm, buf Strided[T], to, tag int) Request {
	return startStrided(c, isendStrided, buf, to, tag, true)
}

// IrecvStrided is [Irecv] for blocks of a slice. They are filled when the request finishes.
func IrecvStrided[T any](c *Comm, buf Strided[T], from, tag int) Request {
	return startStrided(c, irecvStrided, buf, from, tag, false)
}

// SendStrided is [Send] for blocks of a slice.
func SendStrided[T any](c *Comm, buf Strided[T], to, tag int) error {
	_, err := startStrided(c, sendStrided, buf, to, tag, true).Wait()
	return err
}

// RecvStrided is [Recv] for blocks of a slice.
func RecvStrided[T any](c *Comm, buf Strided[T], from, tag int) (Status, error) {
	return startStrided(c, recvStrided, buf, from, tag, false).Wait()
}

func startStrided[T any](c *Comm, call call, buf Strided[T], peer, tag int, send bool) (r Request) {
	flat, room, err := buf.stage()
	switch {
	case err != nil:
		return c.request(c.engine.Finished(comm.Status{}, err), call, peer)
	case send:
		buf.move(flat, true)
		r = Isend(c, flat, peer, tag)
	default:
		r = Irecv(c, flat, peer, tag)
	}
	c.engine.Then(r.op, func(filled []byte, settled bool) {
		if !send && len(filled) > 0 {
			buf.move(flat[:len(filled)/int(unsafe.Sizeof(flat[0]))], false)
		}
		if settled {
			packed.Put(room)
		}
	})
	r.about.call = call
	return r
}
