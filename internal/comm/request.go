package comm

import (
	"cmp"
	"context"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// Request names an operation until its result is collected, or it is freed.
type Request struct {
	op         *op
	generation uint64
}

func (o *op) request() Request { return Request{o, o.generation} }

var (
	errFinished = errclass.Request.Errorf("it has already been waited for")
	errClaimed  = errclass.Request.Errorf("another call is waiting for it")
	errCanceled = errclass.Canceled.Errorf("no message had matched it")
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

// collectable reports whether waiting for r would return at once.
func (r Request) collectable() bool { return r.check() != nil || r.op.state == done }

// result collects a request that is collectable.
func (e *Engine) result(r Request) (Status, error) {
	if err := r.check(); err != nil {
		return Status{}, err
	}
	return e.collect(r.op)
}

// Finished returns a request that is already complete, with this result.
func (e *Engine) Finished(s Status, err error) Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.finished(s, err).request()
}

// External returns a request that is complete once finish has been called, or the engine has failed.
func (e *Engine) External() (r Request, finish func(Status, error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	o := e.newExternal()
	generation := o.generation
	return o.request(), func(s Status, err error) {
		e.mu.Lock()
		defer e.mu.Unlock()
		// Free moves the generation on by one, and leaves the op as it is.
		if o.state == external && (o.generation == generation || o.generation == generation+1 && o.isFreed()) {
			o.status, o.err = s, err
			e.complete(o)
		}
	}
}

func (e *Engine) newExternal() *op {
	o := e.newOp(external)
	o.context, o.kind, o.entry.Key = e.world, stall.Inside, e.world.pattern(Any, Any)
	if e.err != nil {
		o.state, o.err = done, e.err
	}
	return o
}

func (o *op) isFreed() bool { return o.hooks != nil && o.hooks.freed }

// Wait returns r's result, or ctx's error, after which r is still pending.
func (e *Engine) Wait(ctx context.Context, r Request) (Status, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !r.collectable() && !e.waitFor(ctx, r.op) {
		return Status{}, ctx.Err()
	}
	return e.result(r)
}

// Test makes progress, and returns r's result if r is complete or stale.
func (e *Engine) Test(r Request) (s Status, complete bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if complete = e.pollFor(r.collectable); complete {
		s, err = e.result(r)
	}
	return s, complete, err
}

// Peek is Test that leaves the result to be collected.
func (e *Engine) Peek(r Request) (s Status, complete bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.pollFor(func() bool { return r.generation != r.op.generation || r.op.state == done }) {
		return Status{}, false, nil
	}
	if r.generation != r.op.generation {
		return Status{}, true, errFinished
	}
	return r.op.status, true, r.op.err
}

// Ready reports whether r is complete or stale. Unlike Peek it makes no progress.
func (e *Engine) Ready(r Request) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return r.generation != r.op.generation || r.op.state == done
}

// Pending reports whether r has yet to be collected or freed.
func (e *Engine) Pending(r Request) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return r.op != nil && r.generation == r.op.generation
}

// Cancel withdraws a receive that has not matched, which then completes as canceled.
func (e *Engine) Cancel(r Request) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return r.generation == r.op.generation && e.cancel(r.op, errCanceled)
}

// CancelSend asks the receiver to discard a send's RTS. Unless that has matched by then, the send completes as canceled.
func (e *Engine) CancelSend(r Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	o := r.op
	if u := o.standsFor(); u != nil {
		o = u.send
	}
	if r.generation == r.op.generation && o.state == transferring && o.kind == stall.Send {
		e.sendControl(e.endpoint(o.context.peers[o.entry.Key.Source]), kindCancel, o.ref, control{})
	}
}

// After returns a request that is complete once all of some are, which it leaves to be collected or freed.
// Its result is the first one's, or any error.
func (e *Engine) After(requests ...Request) Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	all, left := e.newExternal(), len(requests)+1
	joined := all.request()
	one := func(first bool, s Status, err error) {
		if e.err != nil { // which has completed it
			return
		} else if first {
			all.status = s
		}
		if all.err, left = cmp.Or(all.err, err), left-1; left == 0 {
			e.complete(all)
		}
	}
	for i, r := range requests {
		if e.onComplete(r, func(s Status, err error) { one(i == 0, s, err) }) != nil {
			one(false, Status{}, nil) // it has been collected
		}
	}
	one(false, Status{}, nil)
	return joined
}

func (o *op) hook() *hooks {
	if o.hooks == nil {
		o.hooks = new(hooks)
	}
	return o.hooks
}

// OnComplete has f called with r's result as soon as there is one. f runs under the
// engine's lock, so it must be brief and must not call the engine.
func (e *Engine) OnComplete(r Request, f func(Status, error)) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.onComplete(r, f)
}

func (e *Engine) onComplete(r Request, f func(Status, error)) error {
	switch o := r.op; {
	case r.generation != o.generation:
		return errFinished
	case o.state == done:
		f(o.status, o.err)
	default:
		o.hook().callbacks = append(o.hook().callbacks, f)
	}
	return nil
}

// Free lets the operation go on without its request. Only a callback can learn its result.
func (e *Engine) Free(r Request) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := r.check(); err != nil {
		return err
	}
	e.free(r.op)
	return nil
}

func (e *Engine) free(o *op) {
	if o.state == done {
		e.recycle(o)
	} else {
		o.hook().freed = true
		o.generation++
	}
}

// Done returns a channel that is closed when r is complete or stale.
func (e *Engine) Done(r Request) <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r.generation != r.op.generation || r.op.state == done {
		closed := make(chan struct{})
		close(closed)
		return closed
	}
	h := r.op.hook()
	if h.done == nil {
		h.done = make(chan struct{})
		e.selected++
	}
	e.arm(true) // the caller will not be polling
	return h.done
}
