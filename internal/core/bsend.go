package core

import (
	"cmp"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// SendBuffer is the room that a program has granted to buffered sends. The copies are on the heap, and only
// count against it, so no message fails for the way that others lie. The zero value has no room.
type SendBuffer struct {
	mu         sync.Mutex
	room, used int
	pending    []bufferedSend
	kept       int // how many were pending after the last look at them
}

type bufferedSend struct {
	engine  *comm.Engine
	request comm.Request
	size    int
}

// SetRoom says how many bytes may be on their way.
func (s *SendBuffer) SetRoom(bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.room = bytes
}

// Bsend sends a copy of b, and waits for nobody.
func (c *Comm) Bsend(s *SendBuffer, b datatype.Buffer, to, tag int) error {
	if moves, err := c.toPeer(to, tag); !moves {
		return err
	}
	return s.send(c, b, to, tag)
}

func (s *SendBuffer) send(c *Comm, b datatype.Buffer, to, tag int) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) > 2*s.kept || b.Size > s.room-s.used {
		err = s.reap()
	}
	if b.Size > s.room-s.used {
		return errclass.Buffer.Errorf("the message has %d bytes, and the attached buffer has %d free of %d",
			b.Size, s.room-s.used, s.room)
	}
	r, refused := c.startBuffered(b, to, tag)
	if refused != nil {
		return refused
	}
	s.pending = append(s.pending, bufferedSend{c.Instance.Engine, r, b.Size})
	s.used += b.Size
	return err
}

// reap forgets the sends that are complete.
func (s *SendBuffer) reap() (first error) {
	s.pending = slices.DeleteFunc(s.pending, func(p bufferedSend) bool {
		_, complete, err := p.engine.Test(p.request)
		if first = cmp.Or(first, err); complete {
			s.used -= p.size
		}
		return complete
	})
	s.kept = len(s.pending)
	return first
}

// Flush returns a request that is complete when all messages so far have left.
func (s *SendBuffer) Flush(e *comm.Engine) comm.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := make([]comm.Request, len(s.pending))
	for i, p := range s.pending {
		requests[i] = p.request
	}
	return e.After(requests...)
}
