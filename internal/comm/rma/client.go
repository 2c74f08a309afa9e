package rma

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// The tags of a window's messages.
const (
	tagRequest = iota // a header, and the operand if it fits
	tagOperand        // one that does not
	tagReply
	tagPost
	tagComplete
)

// The kinds of request, with the reply to each.
const (
	kindPut    uint8 = iota // none
	kindGet                 // the bytes
	kindUpdate              // none
	kindFetch               // the earlier bytes
	kindFlush               // empty
	kindLock                // empty, once the lock is held
	kindUnlock              // empty
	kindRetry               // none; a neighbour has released the lock
	kindStop                // empty
)

const (
	headerSize  = 32 // keeps the operand aligned
	requestSize = transport.MinEager
	maxPending  = 1024 // replies that an origin may be owed by one target
)

type header struct {
	kind         uint8
	operation    Operation
	exclusive    bool
	detached     bool // the operand is a message of its own
	offset, size int  // in bytes
}

func flag(b bool) byte {
	if b {
		return 1
	}
	return 0
}

func (h header) append(b []byte) []byte {
	b = append(b, h.kind, byte(h.operation.Op), flag(h.exclusive), flag(h.detached), 0, 0, 0, 0)
	b = binary.LittleEndian.AppendUint32(b, h.operation.Element.ID)
	b = binary.LittleEndian.AppendUint32(b, h.operation.Element.Size)
	b = binary.LittleEndian.AppendUint64(b, uint64(h.offset))
	return binary.LittleEndian.AppendUint64(b, uint64(h.size))
}

func decodeHeader(b []byte) header {
	element := datatype.Element{ID: binary.LittleEndian.Uint32(b[8:]), Size: binary.LittleEndian.Uint32(b[12:])}
	return header{
		kind: b[0], operation: Operation{datatype.Op(b[1]), element}, exclusive: b[2] != 0, detached: b[3] != 0,
		offset: int(binary.LittleEndian.Uint64(b[16:])), size: int(binary.LittleEndian.Uint64(b[24:])),
	}
}

// client is an origin's side of the talk with one target's service.
type client struct {
	busy atomic.Bool // dirty, or with replies pending

	// mu keeps requests and the receives of their replies in the same order. It is held
	// in waits, but only for the service, which needs nothing from either program.
	mu      sync.Mutex
	dirty   bool // the last request has no reply
	pending []comm.Request
	request []byte
}

func (w *Window) send(t *target, h header, operand []byte) error {
	t.busy.Store(true)
	h.detached = headerSize+len(operand) > requestSize
	if t.request = h.append(t.request[:0]); !h.detached {
		t.request = append(t.request, operand...)
	}
	err := w.context.Send(datatype.Raw(t.request), t.rank, tagRequest, false)
	if err == nil && h.detached {
		err = w.context.Send(datatype.Raw(operand), t.rank, tagOperand, false)
	}
	return err
}

// sendExpecting posts the reply's receive first, so that the service never waits for one.
func (w *Window) sendExpecting(t *target, h header, operand, reply []byte) error {
	t.dirty, t.pending = false, append(t.pending, w.context.Irecv(datatype.Raw(reply), t.rank, tagReply))
	return w.send(t, h, operand)
}

// collect waits for the pending replies.
func (w *Window) collect(t *target) error {
	err := w.waitAll(t.pending)
	t.pending = t.pending[:0]
	t.busy.Store(t.dirty)
	return err
}

func (w *Window) waitAll(requests []comm.Request) error {
	_, err := w.engine.WaitAll(comm.Requests{Len: len(requests), At: func(i int) comm.Request { return requests[i] }}, nil)
	return err
}

// tell sends a request that has no reply.
func (w *Window) tell(t *target, h header, operand []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dirty = true
	return w.send(t, h, operand)
}

// ask sends a request whose reply a later flush waits for.
func (w *Window) ask(t *target, h header, operand, reply []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := w.sendExpecting(t, h, operand, reply); err != nil || len(t.pending) < maxPending {
		return err
	}
	return w.collect(t)
}

// call sends a request and waits for its reply.
func (w *Window) call(t *target, h header, operand, reply []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := w.sendExpecting(t, h, operand, reply); err != nil {
		return err
	}
	return w.collect(t)
}

// flush makes sure that a reply will follow all requests to t and, if wait, waits for it.
func (w *Window) flush(t *target, wait bool) (err error) {
	if !t.busy.Load() {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dirty {
		err = w.sendExpecting(t, header{kind: kindFlush}, nil, nil)
	}
	if err == nil && wait {
		err = w.collect(t)
	}
	return err
}

// flushAll completes all accesses, in the time of one round trip.
func (w *Window) flushAll() error {
	if !w.served {
		return nil
	}
	for _, wait := range [...]bool{false, true} {
		for i := range w.targets {
			if err := w.flush(&w.targets[i], wait); err != nil {
				return err
			}
		}
	}
	w.orderMemory()
	return nil
}
