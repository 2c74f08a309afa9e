package face

import (
	"context"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
)

// Wait is MPI_Wait.
func (l *Library) Wait(slots Handles[*Request], status Status) error { return l.wait(slots, 0, status) }

func (l *Library) wait(slots Handles[*Request], i int, status Status) error {
	r := slots.get(i)
	if !r.isActive() {
		if l.check != nil && r != nil && r.pending == (comm.Request{}) {
			l.blame(check.NeverStarted, "has nothing to wait for")
		}
		l.fillEmpty(status)
		return nil
	}
	r.status, r.err = r.engine.Wait(context.Background(), r.pending)
	return l.finish(slots, i, r, status)
}

// Test is MPI_Test.
func (l *Library) Test(slots Handles[*Request], status Status) (complete bool, err error) {
	r := slots.get(0)
	if !r.isActive() {
		l.fillEmpty(status)
		return true, nil
	}
	if r.status, complete, r.err = r.engine.Test(r.pending); complete {
		err = l.finish(slots, 0, r, status)
	}
	return complete, err
}

// outcomes gathers the results of several requests. Each status gets its error field even if none has failed,
// which the standard does not ask, but programs expect from the peers.
type outcomes struct {
	statuses Status
	n        int
	first    error
}

func (l *Library) next(o *outcomes) Status { return l.nth(o.statuses, o.n) }

func (l *Library) note(o *outcomes, err error) {
	if err != nil && o.first == nil {
		o.first = inStatus{err}
	}
	l.setField(l.next(o), errorField, l.code(err))
	o.n++
}

// Waitall is MPI_Waitall.
func (l *Library) Waitall(_ int, slots Handles[*Request], statuses Status) error {
	o := outcomes{statuses: statuses}
	for i := range slots.n {
		l.note(&o, l.wait(slots, i, l.next(&o)))
	}
	return o.first
}

// engineOf returns the engine of some requests, or nil if none is active.
func engineOf(n int, at func(int) *Request) *comm.Engine {
	for i := range n {
		if r := at(i); r.isActive() {
			return r.engine
		}
	}
	return nil
}

// engineRequest returns the zero value, which the engine skips, unless r is active.
func (r *Request) engineRequest() comm.Request {
	if r.isActive() {
		return r.pending
	}
	return comm.Request{}
}

// complete makes progress, and reports whether all or any of some requests are complete, or none is active.
func complete(n int, at func(int) *Request, all bool) bool {
	e := engineOf(n, at)
	return e == nil || e.Complete(comm.Requests{Len: n, At: func(i int) comm.Request { return at(i).engineRequest() }}, all)
}

// Testall is MPI_Testall.
func (l *Library) Testall(n int, slots Handles[*Request], statuses Status) (bool, error) {
	if !complete(n, slots.get, true) {
		return false, nil
	}
	return true, l.Waitall(n, slots, statuses)
}

// collect waits for one of some requests, and appends the indices of those that it collects, up to a limit.
func collect(indices []int, slots Handles[*Request], limit int) []int {
	if e := engineOf(slots.n, slots.get); e != nil {
		list := comm.Requests{Len: slots.n, At: func(i int) comm.Request { return slots.get(i).engineRequest() }}
		e.WaitSome(list, limit, func(i int, s comm.Status, err error) {
			r := slots.get(i)
			r.status, r.err, indices = s, err, append(indices, i)
		})
	}
	return indices
}

// Waitany is MPI_Waitany.
func (l *Library) Waitany(_ int, slots Handles[*Request], status Status) (int, error) {
	indices := collect(make([]int, 0, 1), slots, 1)
	if len(indices) == 0 {
		l.fillEmpty(status)
		return core.Undefined, nil
	}
	return indices[0], l.finish(slots, indices[0], slots.get(indices[0]), status)
}

// Testany is MPI_Testany.
func (l *Library) Testany(n int, slots Handles[*Request], status Status) (int, bool, error) {
	if !complete(n, slots.get, false) {
		return core.Undefined, false, nil
	}
	index, err := l.Waitany(n, slots, status)
	return index, true, err
}

// Waitsome is MPI_Waitsome.
func (l *Library) Waitsome(n int, slots Handles[*Request], statuses Status) (int, []int, error) {
	indices, o := collect(nil, slots, n), outcomes{statuses: statuses}
	if indices == nil {
		return core.Undefined, nil, nil
	}
	for _, i := range indices {
		l.note(&o, l.finish(slots, i, slots.get(i), l.next(&o)))
	}
	return len(indices), indices, o.first
}

// Testsome is MPI_Testsome.
func (l *Library) Testsome(n int, slots Handles[*Request], statuses Status) (int, []int, error) {
	if !complete(n, slots.get, false) {
		return 0, nil, nil
	}
	return l.Waitsome(n, slots, statuses)
}

// RequestGetStatus is MPI_Request_get_status.
func (l *Library) RequestGetStatus(r *Request, status Status) (bool, error) {
	if !r.isActive() {
		l.fillEmpty(status)
		return true, nil
	}
	s, complete, err := r.engine.Peek(r.pending)
	if !complete {
		return false, nil
	}
	return true, l.report(r, s, err, status)
}

// RequestGetStatusAll is MPI_Request_get_status_all.
func (l *Library) RequestGetStatusAll(n int, list []*Request, statuses Status) (bool, error) {
	if !complete(n, func(i int) *Request { return list[i] }, true) {
		return false, nil
	}
	o := outcomes{statuses: statuses}
	for _, r := range list {
		_, err := l.RequestGetStatus(r, l.next(&o))
		l.note(&o, err)
	}
	return true, o.first
}

// ready makes progress, and returns the indices of the active requests that are complete, and whether any is active.
func ready(list []*Request) (indices []int, active bool) {
	at := func(i int) *Request { return list[i] }
	if complete(len(list), at, false) {
		for i, r := range list {
			if r.isActive() && r.engine.Ready(r.pending) {
				indices = append(indices, i)
			}
		}
	}
	return indices, engineOf(len(list), at) != nil
}

// RequestGetStatusAny is MPI_Request_get_status_any.
func (l *Library) RequestGetStatusAny(_ int, list []*Request, status Status) (int, bool, error) {
	indices, active := ready(list)
	if indices != nil {
		_, err := l.RequestGetStatus(list[indices[0]], status)
		return indices[0], true, err
	} else if !active {
		l.fillEmpty(status)
	}
	return core.Undefined, !active, nil
}

// RequestGetStatusSome is MPI_Request_get_status_some.
func (l *Library) RequestGetStatusSome(_ int, list []*Request, statuses Status) (int, []int, error) {
	indices, active := ready(list)
	if !active {
		return core.Undefined, nil, nil
	}
	o := outcomes{statuses: statuses}
	for _, i := range indices {
		_, err := l.RequestGetStatus(list[i], l.next(&o))
		l.note(&o, err)
	}
	return len(indices), indices, o.first
}
