package comm

import (
	"context"
	"fmt"

	"github.com/muster-mpi/muster/internal/comm/match"
)

// Status describes a message. Count is in the sender's elements.
type Status struct{ Source, Tag, Count int }

type state uint8

const (
	unused       state = iota
	posted             // a receive that has no message yet
	transferring       // a send, or a receive that has matched
	running            // a task
	done               // its result has not been collected yet
)

// op is a send or a receive. An engine reuses them.
type op struct {
	ref        uint32 // its place in Engine.ops, by which peers name it
	generation uint64 // counts uses, to tell a stale Request
	state      state
	exposed    bool // a peer has been given buf's address
	buf        Buffer
	pending    int // a receive's missing bytes; a send's unsent parts and release
	cursor     int // where the sender's next bytes go
	status     Status
	err        error
	waiter     *waiter
	target     target
	then       func(filled []byte, settled bool) // runs when its result is collected
	next       *op                               // while unused
	entry      match.Entry[*op]
}

func (e *Engine) newOp(s state, b Buffer) *op {
	o := e.takeOp(s)
	o.buf = b
	return o
}

func (e *Engine) takeOp(s state) *op {
	if e.freeOp == nil {
		e.growOps()
	}
	o := e.freeOp
	o.state, e.freeOp = s, o.next
	return o
}

func (e *Engine) growOps() {
	e.freeOp = &op{ref: uint32(len(e.ops))}
	e.freeOp.entry.Value = e.freeOp
	e.ops = append(e.ops, e.freeOp)
}

func (e *Engine) finished(s Status, err error) *op {
	o := e.newOp(done, Buffer{})
	o.status, o.err = s, err
	return o
}

// settle takes n off what o is waiting for.
func (e *Engine) settle(o *op, n int) {
	if o.pending -= n; o.pending == 0 {
		e.complete(o)
	}
}

func (e *Engine) complete(o *op) {
	o.state = done
	if o.waiter != nil {
		e.signal(o.waiter)
	}
}

// collect returns a complete op's result, and recycles it.
func (e *Engine) collect(o *op) (Status, error) {
	s, err := o.status, o.err
	if o.then != nil {
		o.then(o.buf.Bytes[:min(len(o.buf.Bytes), s.Count*int(o.buf.Type.Size))], e.err == nil)
		o.then = nil
	}
	o.generation++
	o.state, o.exposed, o.pending = unused, false, 0
	o.buf.Bytes, o.status, o.err = nil, Status{}, nil
	o.next, e.freeOp = e.freeOp, o
	return s, err
}

// await waits for o, which may be nil, and collects it. If ctx ends first, o stays pending.
func (e *Engine) await(ctx context.Context, o *op) (Status, error) {
	if o == nil {
		return Status{}, nil
	}
	if !e.polling && !e.crowded {
		// The answer is usually a few polls away, and then nobody needs to be told of the wait.
		e.active = true
		for i := 0; o.state != done && i < pollBatch; i++ {
			e.poll()
		}
	}
	if o.state != done {
		w := e.newWaiter()
		o.waiter = w
		e.wait(ctx, w)
		o.waiter = nil
		e.freeWaiter(w)
		if o.state != done {
			return Status{}, ctx.Err()
		}
	}
	return e.collect(o)
}

// Request names an operation until its result is collected.
type Request struct {
	op         *op
	generation uint64
}

func (o *op) request() Request { return Request{o, o.generation} }

var (
	errFinished = fmt.Errorf("%w: it has already been waited for", ErrRequest)
	errClaimed  = fmt.Errorf("%w: another call is waiting for it", ErrRequest)
)

func (r Request) check() error {
	switch {
	case r.generation != r.op.generation:
		return errFinished
	case r.op.waiter != nil:
		return errClaimed
	}
	return nil
}

// Finished returns a request that is already complete, with this result.
func (e *Engine) Finished(s Status, err error) Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.finished(s, err).request()
}

// Wait returns r's result, or ctx's error, after which r is still pending.
func (e *Engine) Wait(ctx context.Context, r Request) (Status, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := r.check(); err != nil {
		return Status{}, err
	}
	return e.await(ctx, r.op)
}

// WaitAll waits for at(0) to at(n-1), and returns the index and error of the first that failed.
// Zero requests are skipped.
func (e *Engine) WaitAll(n int, at func(int) Request) (failed int, first error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range n {
		r := at(i)
		if r.op == nil {
			continue
		}
		err := r.check()
		if err == nil && r.op.state == done {
			_, err = e.collect(r.op)
		} else if err == nil {
			_, err = e.await(context.Background(), r.op)
		}
		if err != nil && first == nil {
			failed, first = i, err
		}
	}
	return failed, first
}

// Test makes progress, and returns r's result if r is complete or stale.
func (e *Engine) Test(r Request) (Status, bool, error) {
	e.mu.Lock()
	if err := r.check(); err != nil {
		e.mu.Unlock()
		return Status{}, true, err
	}
	if !e.pollFor(func() bool { return r.op.state == done }) {
		e.mu.Unlock()
		e.yield(true) // the caller may well be testing in a loop
		return Status{}, false, nil
	}
	s, err := e.collect(r.op)
	e.mu.Unlock()
	return s, true, err
}

// pollFor makes what progress there is to make, until ready.
func (e *Engine) pollFor(ready func() bool) bool {
	e.active = true
	for range pollBatch {
		if ready() || !e.poll() {
			break
		}
	}
	return ready()
}

// Complete makes progress, and reports whether all of at(0) to at(n-1), or any, could be
// collected without waiting. Zero requests are skipped.
func (e *Engine) Complete(n int, at func(int) Request, all bool) bool {
	e.mu.Lock()
	complete := e.pollFor(func() bool {
		for i := range n {
			if r := at(i); r.op != nil && (r.check() != nil || r.op.state == done) != all {
				return !all
			}
		}
		return all
	})
	e.mu.Unlock()
	if !complete {
		e.yield(true) // the caller may well be testing in a loop
	}
	return complete
}

// Then has f called with the part of r's buffer that was filled, when r's
// result is collected. Unless settled, a peer may still touch the buffer.
func (e *Engine) Then(r Request, f func(filled []byte, settled bool)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r.op.then = f
}

// Cancel withdraws a receive that has not matched, which then completes with ErrCanceled.
func (e *Engine) Cancel(r Request) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	o := r.op
	if r.generation != o.generation || o.state != posted {
		return false
	}
	e.posted.Remove(&o.entry)
	o.err = ErrCanceled
	e.complete(o)
	return true
}

// WaitAny collects one of at(0) to at(n-1), and returns its index. Zero requests
// are skipped, and there must be another.
func (e *Engine) WaitAny(n int, at func(int) Request) (int, Status, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	attach := func(w *waiter) {
		for i := range n {
			if o := at(i).op; o != nil {
				o.waiter = w
			}
		}
	}
	for {
		for i := range n {
			r := at(i)
			if r.op == nil {
				continue
			}
			if err := r.check(); err != nil {
				return i, Status{}, err
			}
			if r.op.state == done {
				s, err := e.collect(r.op)
				return i, s, err
			}
		}
		w := e.newWaiter()
		attach(w)
		e.wait(context.Background(), w)
		attach(nil)
		e.freeWaiter(w)
	}
}
