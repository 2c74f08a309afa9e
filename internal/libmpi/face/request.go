package face

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// role is what a request does, as far as its status and its cancellation care.
type role uint8

const (
	other role = iota
	sending
	receiving
	accessing  // a window; it cannot be canceled
	collective // it cannot be canceled
)

// Request is a request. One thread at a time may complete or free it.
type Request struct {
	object
	operation
}

type operation struct {
	owner   *object // whose handler gets its errors; may be nil
	engine  *comm.Engine
	pending comm.Request
	active  bool
	role    role
	room    int // of a receive's buffer

	persistent  *core.Persistent
	partitioned *core.Partitioned
	generalized *generalized
	slot        *comm.Slot // if the front has made it
	standing    *comm.Standing
	mayStand    *Comm // on which the front may start it, once it has been completed; nil after that
	watchers    []watcher
	held        userOp

	// The engine's result, between its collection and finish.
	status comm.Status
	err    error
}

// newRequest returns a request for an operation that the engine has started.
func (l *Library) newRequest(owner *object, e *comm.Engine, role role, pending comm.Request) *Request {
	r, ok := l.spare.Get().(*Request)
	if !ok {
		r = new(Request)
	}
	r.owner, r.engine, r.pending, r.active, r.role = owner, e, pending, true, role
	return r
}

func (l *Library) started(c *Comm, role role, room int, pending comm.Request) *Request {
	r := l.newRequest(&c.object, c.Instance.Engine, role, pending)
	r.room = room
	return r
}

func (l *Library) persistent(c *Comm, role role, room int, p *core.Persistent, err error) (*Request, error) {
	if err != nil {
		return nil, err
	}
	r := l.started(c, role, room, comm.Request{})
	r.persistent, r.active = p, false
	return r, nil
}

func (l *Library) discard(r *Request) {
	if r.held.op != nil {
		l.releaseOp(r.held.op)
		l.releaseType(r.held.t)
	}
	if !r.active { // or else the engine goes on using the copies
		l.tellWatchers(r, api.Freeing)
	}
	l.Requests.remove(&r.object)
	if r.slot != nil {
		r.slot.State.Store(comm.SlotFree)
	}
	r.handle, r.operation = 0, operation{}
	l.spare.Put(r)
}

// isActive reports whether r, which may be nil, has yet to be completed.
func (r *Request) isActive() bool { return r != nil && r.active }

// report fills in a status from the engine's result, and returns the request's error.
func (l *Library) report(r *Request, of comm.Status, err error, status Status) error {
	if l.check != nil {
		l.check.Completed(r.pending)
	}
	l.tellWatchers(r, api.Completing)
	switch {
	case r.generalized != nil:
		err = cmp.Or(err, l.query(r.generalized, status))
	case err != nil && errclass.Of(err) == errclass.Canceled:
		l.fill(status, noMessage(), 0)
		l.setHidden(status, 0, true)
		return nil
	case r.partitioned != nil && r.role == receiving:
		of.Tag = r.partitioned.Tag()
		fallthrough
	case r.role == receiving:
		l.fill(status, of, r.room)
	default:
		l.fill(status, noMessage(), 0)
	}
	return on(r.owner, err)
}

// finish completes the request in a slot, whose result it holds.
func (l *Library) finish(slots Handles[*Request], i int, r *Request, status Status) error {
	err := l.report(r, r.status, r.err, status)
	if r.active, r.err = false, nil; r.generalized != nil {
		err = cmp.Or(err, l.failureOf(l.call(r.generalized.free, r.generalized.state)))
	}
	if r.persistent == nil {
		l.discard(r)
		slots.setNull(i)
	} else if err == nil {
		r.stand()
	}
	return err
}

// Start is MPI_Start. The front notes if it has started the request.
func (l *Library) Start(how Occasion, r *Request) error {
	if how.Note > 0 {
		return nil
	}
	if r == nil || r.persistent == nil {
		return errclass.Request.Errorf("the request is not persistent")
	}
	if !r.active {
		l.tellWatchers(r, api.Starting)
	}
	if r.standing != nil {
		r.standing.Idle.Store(false)
	}
	pending, err := r.persistent.Start()
	if err == nil {
		if r.pending, r.active = pending, true; l.check != nil {
			l.check.Started(pending)
		}
	}
	return on(r.owner, err)
}

// Startall is MPI_Startall. The front notes how many it has started.
func (l *Library) Startall(how Occasion, _ int, slots Handles[*Request]) error {
	for i := how.Note; i < slots.n; i++ {
		if err := l.Start(Occasion{}, slots.get(i)); err != nil {
			return err
		}
	}
	return nil
}

// Cancel is MPI_Cancel.
func (l *Library) Cancel(r *Request) error {
	switch {
	case r.generalized != nil:
		return l.failureOf(l.call(r.generalized.cancel, r.generalized.state, uintptr(truth(r.engine.Ready(r.pending)))))
	case !r.active:
		return on(r.owner, errclass.Request.Errorf("the request has not been started"))
	case r.role == collective || r.partitioned != nil:
		return on(r.owner, errclass.Request.Errorf("a collective or partitioned request cannot be canceled"))
	case r.role == accessing:
		return on(r.owner, errclass.Request.Errorf("an access to a window cannot be canceled"))
	case r.role == sending:
		r.engine.CancelSend(r.pending)
	default:
		r.engine.Cancel(r.pending)
	}
	if l.check != nil {
		l.check.Canceled(r.pending)
	}
	return nil
}

// RequestFree is MPI_Request_free.
func (l *Library) RequestFree(r *Request) (err error) {
	if refused := r.partitioned != nil || r.persistent != nil && r.role == collective; l.check != nil && r.active && !refused {
		l.check.Freed(r.pending)
	}
	switch {
	case r.generalized != nil:
		return l.freeGeneralized(r)
	case r.active && r.partitioned != nil:
		err = errclass.Request.Errorf("a partitioned request cannot be freed while it is active")
	case r.persistent != nil:
		if !r.active || r.role != collective {
			r.withdraw()
		}
		err = r.persistent.Free()
	default:
		r.held = userOp{} // for good, since nobody will see the end of its use
		err = r.engine.Free(r.pending)
	}
	if err != nil {
		return on(r.owner, err)
	}
	l.discard(r)
	return nil
}
