package comm

import (
	"context"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// Status describes a message.
type Status struct {
	Source, Tag int
	Size        int // in bytes, as it was sent
	Element     datatype.Element
}

type state uint8

const (
	unused       state = iota
	posted             // a receive that has no message yet
	transferring       // a send, or a receive that has matched
	running            // a schedule
	external           // whoever made it will complete it
	done               // its result has not been collected yet
)

// op is an operation in progress, most often a send or a receive. An engine reuses them, under its lock.
type op struct {
	ref        uint32 // its place in Engine.ops, by which peers name it
	state      state
	kind       stall.Kind
	exposed    bool // a peer has been given buf's address
	long       bool // it counts in Engine.longSends
	encloses   bool // its RTS holds the message
	strict     bool // a send must meet a receive; a receive's message must carry signature
	signature  [signatureSize]byte
	generation uint64 // counts uses, to tell a stale Request
	buf        datatype.Buffer
	pending    int // a receive's missing bytes; a send's unsent parts and FIN
	cursor     int // where the sender's next bytes go
	status     Status
	err        error
	context    *Context
	schedule   *Schedule // that it is a step of or, if it is running, that it stands for
	waiter     *waiter
	hooks      *hooks
	next       *op                // while unused
	entry      match.Entry[*op]   // of a send, only Key is used: its Source is the destination
	exposure   transport.Exposure // of a send that its receiver may read over the fabric
}

// hooks is what happens when an op completes, for the few that have any.
type hooks struct {
	callbacks []func(Status, error)
	done      chan struct{}
	freed     bool // nobody will collect the result
	observer  Observer
	posted    bool // the observer's receive has found no message waiting
}

func (e *Engine) newOp(s state) *op {
	if e.freeOp == nil {
		e.growOps()
	}
	o := e.freeOp
	o.state, e.freeOp = s, o.next
	return o
}

//go:noinline
func (e *Engine) growOps() {
	e.freeOp = &op{ref: uint32(len(e.ops))}
	e.freeOp.entry.Value = e.freeOp
	e.ops = append(e.ops, e.freeOp)
}

func (e *Engine) finished(s Status, err error) *op {
	o := e.newOp(done)
	o.status, o.err = s, err
	return o
}

// settle takes n off what o is waiting for.
func (e *Engine) settle(o *op, n int) {
	o.pending -= n
	if o.pending == 0 {
		e.complete(o)
	}
}

// complete ends o. That may recycle it, so the caller must not use it afterwards.
func (e *Engine) complete(o *op) {
	if o.state = done; o.long {
		o.long = false
		e.longSends--
	}
	if o.waiter != nil {
		e.signal(o.waiter)
	}
	if s := o.schedule; s != nil {
		o.schedule = nil
		e.stepDone(s, o.err)
		e.recycle(o)
	} else if o.hooks != nil {
		e.runHooks(o)
	}
}

func (e *Engine) runHooks(o *op) {
	h := o.hooks
	o.hooks = nil
	for _, f := range h.callbacks {
		f(o.status, o.err)
	}
	if h.done != nil {
		close(h.done)
		e.selected--
		e.woke = true
	}
	if h.freed {
		e.recycle(o)
	}
}

// cancel completes a receive with err, unless it has matched.
func (e *Engine) cancel(o *op, err error) bool {
	if o.state != posted {
		return false
	}
	e.posted.Remove(&o.entry)
	o.err = err
	e.complete(o)
	return true
}

// collect returns a complete op's result, and recycles it.
func (e *Engine) collect(o *op) (Status, error) {
	s, err := o.status, o.err
	e.recycle(o)
	return s, err
}

func (e *Engine) recycle(o *op) {
	o.generation++
	o.state, o.exposed, o.strict, o.pending = unused, false, false, 0
	o.buf.Base, o.status, o.err = nil, Status{}, nil
	o.next, e.freeOp = e.freeOp, o
}

// await waits for o, and collects it.
func (e *Engine) await(o *op) (Status, error) {
	if o.state != done && !e.pollBriefly(o) {
		e.block(context.Background(), o)
	}
	return e.collect(o)
}

// waitFor waits until o is complete, and reports false if ctx ends first.
func (e *Engine) waitFor(ctx context.Context, o *op) bool { return e.pollBriefly(o) || e.block(ctx, o) }

// pollBriefly reports whether a few polls leave nothing more to do for o. The answer is usually that
// near, and then nobody needs to be told of the wait. So it keeps the lock, and runs no schedule.
func (e *Engine) pollBriefly(o *op) bool {
	if e.mayPoll() {
		for i := 0; o.state != done && i < pollBatch && e.ready.first == nil && !e.woke; i++ {
			e.poll()
		}
	}
	return o.state == done && e.ready.first == nil
}

func (e *Engine) block(ctx context.Context, o *op) bool {
	w := e.newWaiter(o.context)
	o.waiter = w
	if e.ready.first != nil {
		e.runSchedules(w.program)
	}
	for o.state != done && ctx.Err() == nil {
		e.wait(ctx, w)
	}
	o.waiter = nil
	e.freeWaiter(w)
	return o.state == done
}
