package face

import (
	"context"
	"math"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

// attachedBuffer is the buffer for buffered sends of the process, of a session or of a communicator.
type attachedBuffer struct {
	core.SendBuffer
	mu       sync.Mutex
	attached bool
	at       Address
	size     int
}

func (l *Library) attach(b *attachedBuffer, at Address, size int) error {
	room := size
	if at == Address(l.constant("BUFFER_AUTOMATIC")) {
		room, size = math.MaxInt, 0
	} else if size < 0 {
		return errclass.Arg.Errorf("the size %d is negative", size)
	} else if size > 0 && !at.real() {
		return errclass.Buffer.Errorf("the buffer is a null pointer")
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.attached {
		return errclass.Buffer.Errorf("a buffer is attached already")
	}
	b.attached, b.at, b.size = true, at, size
	b.SetRoom(room)
	return nil
}

// detach waits for the messages in a buffer, and returns what was attached.
func (l *Library) detach(b *attachedBuffer) (Address, int, error) {
	err := l.flush(b)
	b.mu.Lock()
	defer b.mu.Unlock()
	at, size := b.at, b.size
	b.attached, b.at, b.size = false, 0, 0
	b.SetRoom(0)
	return at, size, err
}

func (l *Library) flush(b *attachedBuffer) error {
	e, err := l.engine()
	if err == nil {
		_, err = e.Wait(context.Background(), b.Flush(e))
	}
	return err
}

// iflush starts a flush, whose errors are an object's.
func (l *Library) iflush(owner *object, b *attachedBuffer) (*Request, error) {
	e, err := l.engine()
	if err != nil {
		return nil, err
	}
	return l.newRequest(owner, e, other, b.Flush(e)), nil
}

// bufferOf returns the first that is attached of a communicator's buffer, its session's and the process's.
func (l *Library) bufferOf(c *Comm) *core.SendBuffer {
	for _, b := range [...]*attachedBuffer{&c.buffer, c.sessionBuffer} {
		if b != nil && b.isAttached() {
			return &b.SendBuffer
		}
	}
	return &l.buffer.SendBuffer
}

func (b *attachedBuffer) isAttached() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.attached
}

// Bsend is MPI_Bsend.
func (l *Library) Bsend(form Form, buf Address, count int, t *Type, to, tag int, c *Comm) (*Request, error) {
	b, err := t.items(buf, count)
	if err == nil && form == Persistent {
		p, err := c.BsendInit(func() *core.SendBuffer { return l.bufferOf(c) }, b, to, tag)
		return l.persistent(c, sending, 0, p, err)
	} else if err == nil {
		err = c.Bsend(l.bufferOf(c), b, to, tag)
	}
	if err != nil || form == Blocking {
		return nil, err
	}
	return l.started(c, sending, 0, c.Instance.Engine.Finished(comm.Status{}, nil)), nil
}

// BufferAttach is MPI_Buffer_attach.
func (l *Library) BufferAttach(at Address, size int) error { return l.attach(&l.buffer, at, size) }

// BufferDetach is MPI_Buffer_detach.
func (l *Library) BufferDetach() (Address, int, error) { return l.detach(&l.buffer) }

// BufferFlush is MPI_Buffer_flush.
func (l *Library) BufferFlush() error { return l.flush(&l.buffer) }

// BufferIflush is MPI_Buffer_iflush.
func (l *Library) BufferIflush() (*Request, error) { return l.iflush(nil, &l.buffer) }

// CommAttachBuffer is MPI_Comm_attach_buffer.
func (l *Library) CommAttachBuffer(c *Comm, at Address, size int) error {
	return l.attach(&c.buffer, at, size)
}

// CommDetachBuffer is MPI_Comm_detach_buffer.
func (l *Library) CommDetachBuffer(c *Comm) (Address, int, error) { return l.detach(&c.buffer) }

// CommFlushBuffer is MPI_Comm_flush_buffer.
func (l *Library) CommFlushBuffer(c *Comm) error { return l.flush(&c.buffer) }

// CommIflushBuffer is MPI_Comm_iflush_buffer.
func (l *Library) CommIflushBuffer(c *Comm) (*Request, error) { return l.iflush(&c.object, &c.buffer) }
