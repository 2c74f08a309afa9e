package rma

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// maxPending bounds the replies and operands that may be on their way between an origin and one target.
const maxPending = 1024

// client is an origin's side of the talk with one target's service.
type client struct {
	busy atomic.Bool // dirty, or with something pending

	// mu keeps requests and the receives of their replies in the same order. It is held
	// in waits, but only for the service, which needs nothing from either program.
	mu      sync.Mutex
	dirty   bool // the last request has no reply
	pending []comm.Request
	batch   []byte // requests that have not been sent
	limit   int    // of that; 0 until the first request

	// A long batch has its memory on loan, so that a rank does not keep that much for each target.
	loan  *[]byte
	short []byte

	transfers int // by RDMA, since they were last waited for

	layouts  []*datatype.Type // what the service has in its slots
	lastSlot int
}

// push sends the batch.
func (w *Window) push(t *target) error {
	if len(t.batch) == 0 {
		return nil
	}
	err := w.context.Send(datatype.Raw(t.batch), t.rank, tagRequests, false)
	if t.loan != nil {
		w.spares.scratch.put(t.loan)
		t.batch, t.loan = t.short, nil
	}
	t.batch = t.batch[:0]
	return err
}

// makeRoom lets the batch take n more bytes.
func (w *Window) makeRoom(t *target, n int) error {
	if len(t.batch)+n > t.limit {
		if err := w.push(t); err != nil {
			return err
		}
	}
	if len(t.batch)+n > transport.MinEager && t.loan == nil {
		t.loan, t.short = w.spares.scratch.get(t.limit), t.batch
		t.batch = append((*t.loan)[:0], t.short...)
	}
	t.batch = slices.Grow(t.batch, n)
	return nil
}

// send adds a request to the batch, and sends that unless the request can wait.
func (w *Window) send(t *target, r *request, operand datatype.Buffer, canWait bool) (err error) {
	if !t.busy.Load() {
		t.busy.Store(true)
	}
	if t.limit == 0 {
		if t.limit = transport.MinEager; t.control == nil {
			t.limit = w.context.EagerLimit(t.rank)
		}
	}
	if r.layout != nil {
		if r.slot, err = w.slot(t, r.layout); err != nil {
			return err
		}
	}
	inline := operand.Size
	if r.operand, r.detached = operand.Size, headerSize+padded(operand.Size) > t.limit; r.detached {
		inline = 0
	}
	if err := w.makeRoom(t, headerSize+padded(inline)); err != nil {
		return err
	}
	t.batch = r.append(t.batch)
	operand.Pack(t.batch[len(t.batch):][:inline], 0)
	if t.batch = t.batch[:len(t.batch)+padded(inline)]; canWait && !r.detached {
		return nil
	}
	if err := w.push(t); err != nil || !r.detached {
		return err
	}
	if operand.Element = plainBytes; r.lazy && r.kind == kindPut {
		t.pending = append(t.pending, w.context.Isend(operand, t.rank, tagOperand, false))
		return nil
	}
	return w.context.Send(operand, t.rank, tagOperand, false)
}

// slot returns where the service keeps a layout, which it is sent if it has not got it.
func (w *Window) slot(t *target, layout *datatype.Type) (int, error) {
	if i := slices.Index(t.layouts, layout); i >= 0 {
		return i + 1, nil
	}
	if t.lastSlot = t.lastSlot%numSlots + 1; t.lastSlot > len(t.layouts) {
		t.layouts = append(t.layouts, nil)
	}
	t.layouts[t.lastSlot-1] = layout
	r := request{kind: kindLayout, slot: t.lastSlot}
	return r.slot, w.send(t, &r, datatype.Raw(layout.AppendLayout(nil)), true)
}

// sendExpecting posts the reply's receive first, so that the service never waits for one.
func (w *Window) sendExpecting(t *target, r *request, operand []byte, reply datatype.Buffer) error {
	if r.kind == kindUnlock { // the next holder must find the accesses complete, and RDMA is in no order with requests
		if err := w.awaitRDMA(t); err != nil {
			return err
		}
	}
	reply.Element = plainBytes
	t.dirty, t.pending = false, append(t.pending, w.context.Irecv(reply, t.rank, tagReply))
	return w.send(t, r, datatype.Raw(operand), false)
}

// collect waits for what is pending.
func (w *Window) collect(t *target) error {
	if err := w.awaitRDMA(t); err != nil {
		return err
	}
	_, err := w.engine.WaitAll(listOf(t.pending), func(_ int, s comm.Status, _ error) {
		if s.Element == refusal {
			w.refused.Store(true)
		}
	})
	t.pending = t.pending[:0]
	t.busy.Store(t.dirty)
	return err
}

func listOf(requests []comm.Request) comm.Requests {
	return comm.Requests{Len: len(requests), At: func(i int) comm.Request { return requests[i] }}
}

// tell sends a request that has no reply.
func (w *Window) tell(t *target, r *request, operand datatype.Buffer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dirty = true
	if err := w.send(t, r, operand, r.lazy); err != nil || len(t.pending) < maxPending {
		return err
	}
	return w.collect(t)
}

// ask sends a request whose reply a later flush waits for.
func (w *Window) ask(t *target, r *request, operand []byte, reply datatype.Buffer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := w.sendExpecting(t, r, operand, reply); err != nil || len(t.pending) < maxPending {
		return err
	}
	return w.collect(t)
}

// call sends a request and waits for its reply.
func (w *Window) call(t *target, r *request, operand, reply []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := w.sendExpecting(t, r, operand, datatype.Raw(reply)); err != nil {
		return err
	}
	return w.collect(t)
}

// claim waits for the window lock of a target on another host. That depends on other
// programs, so it must not hold t.mu, which another goroutine's FlushAll may need.
func (w *Window) claim(t *target, alone bool) error {
	t.mu.Lock()
	grant := w.context.Irecv(datatype.Raw(nil), t.rank, tagGrant)
	err := w.send(t, &request{kind: kindLock, exclusive: alone}, datatype.Buffer{}, false)
	t.mu.Unlock()
	if err == nil {
		_, err = w.engine.WaitAll(listOf([]comm.Request{grant}), nil)
	}
	return err
}

// mark returns a request that is complete after all that is pending. Replies come in order, so one more is enough.
func (w *Window) mark(t *target) (comm.Request, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) == 0 && t.transfers > 0 {
		return t.remote.Done(), w.push(t)
	} else if len(t.pending) == 0 {
		return w.engine.Finished(comm.Status{}, nil), w.push(t)
	} else if err := w.awaitRDMA(t); err != nil {
		return comm.Request{}, err
	}
	t.dirty = true // so that the reply is in before the window can close
	reply := w.context.Irecv(datatype.Raw(nil), t.rank, tagMark)
	return reply, w.send(t, &request{kind: kindMark}, datatype.Buffer{}, false)
}

// A flush has two steps, so that those of several targets can overlap.
type flushStep uint8

const (
	sendAll flushStep = 1 << iota // send what has been held back
	confirm                       // and make sure that a reply follows it
	await                         // wait for what is pending
)

func (w *Window) flush(t *target, steps flushStep) (err error) {
	if !t.busy.Load() {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dirty && steps&confirm != 0 {
		err = w.sendExpecting(t, &request{kind: kindFlush}, nil, datatype.Buffer{})
	} else if steps&sendAll != 0 {
		err = w.push(t)
	}
	if err == nil && steps&await != 0 {
		err = w.collect(t)
	}
	return err
}

// flushAll completes all accesses, in the time of one round trip.
func (w *Window) flushAll() error { return w.flushEach(confirm, confirm|await) }

// flushEach takes all targets through some steps, and then all through the next.
func (w *Window) flushEach(rounds ...flushStep) error {
	if !w.served {
		return nil
	}
	for _, steps := range rounds {
		for i := range w.targets {
			if err := w.flush(&w.targets[i], steps); err != nil {
				return err
			}
		}
	}
	w.orderMemory()
	return nil
}
