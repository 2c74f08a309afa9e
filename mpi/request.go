package mpi

import (
	"cmp"
	"context"
	"math"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Request is an operation in progress. It finishes when a call returns its result,
// which includes any error in starting it; to ask again, through any copy, is
// [ErrRequest]. The zero Request is always complete.
type Request struct {
	comm  *Comm
	op    comm.Request
	about about
}

// about is what a request's error will name. It is one word, so that a Request stays in registers.
type about struct {
	peer int32
	call call
}

// call is a call that starts a request: one of these, or collectiveCall plus a comm.Collective.
type call uint16

const (
	isend call = iota
	issend
	irecv
	isendStrided
	irecvStrided
	isendSubarray
	irecvSubarray
	collectiveCall
)

func (c call) String() string {
	if c >= collectiveCall {
		return comm.Collective(c - collectiveCall).String()
	}
	return [...]string{"Isend", "Issend", "Irecv", "IsendStrided", "IrecvStrided", "IsendSubarray", "IrecvSubarray"}[c]
}

func (c *Comm) request(op comm.Request, call call, peer int) Request {
	return Request{c, op, about{int32(max(math.MinInt32, min(peer, math.MaxInt32))), call}}
}

// refused returns a request whose result is err.
func (c *Comm) refused(call call, peer int, err error) Request {
	return c.request(c.engine.Finished(comm.Status{}, err), call, peer)
}

func (r Request) wrap(err error) error {
	if err == nil {
		return nil
	}
	return r.comm.wrap(r.about.call.String(), int(r.about.peer), err)
}

// Wait waits for the operation and returns its result. A send's Status is zero.
func (r Request) Wait() (Status, error) { return r.WaitContext(context.Background()) }

// WaitContext is like Wait, but gives up when ctx ends. The operation then goes on,
// and still owns its buffer: wait for it again, after Cancel if it is not wanted.
func (r Request) WaitContext(ctx context.Context) (Status, error) {
	if r.comm == nil {
		return Status{}, nil
	}
	t := r.comm.tally.Begin("MPI_Wait")
	s, err := r.comm.engine.Wait(ctx, r.op)
	if t.End(0); r.comm.check != nil {
		r.comm.check.Collected(r.op)
	}
	return status(s), r.wrap(err)
}

// Test reports, without waiting, whether the operation is complete. If so, it
// returns the result as Wait would.
func (r Request) Test() (Status, bool, error) {
	if r.comm == nil {
		return Status{}, true, nil
	}
	t := r.comm.tally.Begin("MPI_Test")
	s, done, err := r.comm.engine.Test(r.op)
	if t.End(0); done && r.comm.check != nil {
		r.comm.check.Collected(r.op)
	}
	return status(s), done, r.wrap(err)
}

// Done returns a channel that is closed when the operation is complete, for use in a select.
// Wait then returns its result at once, and must still be called.
func (r Request) Done() <-chan struct{} {
	if r.comm == nil {
		done := make(chan struct{})
		close(done)
		return done
	}
	return r.comm.engine.Done(r.op)
}

// Cancel withdraws a receive that no message has matched yet, and reports whether it
// did. The request is then complete, with the result [ErrCanceled]. A send cannot be canceled.
func (r Request) Cancel() bool { return r.comm != nil && r.comm.engine.Cancel(r.op) }

// WaitAll waits for all requests, even if some fail, and returns the first one's error.
func WaitAll(requests []Request) error {
	c, err := owner("WaitAll", requests)
	if c == nil {
		return err
	}
	t := c.tally.Begin("MPI_Waitall")
	i, err := c.engine.WaitAll(list(requests), nil)
	if t.End(0); c.check != nil {
		c.check.Collected(operations(requests)...)
	}
	return requests[i].wrap(err)
}

func list(requests []Request) comm.Requests {
	return comm.Requests{Len: len(requests), At: func(i int) comm.Request { return requests[i].op }}
}

func operations(requests []Request) []comm.Request {
	ops := make([]comm.Request, len(requests))
	for i, r := range requests {
		ops[i] = r.op
	}
	return ops
}

// owner returns a communicator of the requests, or nil if all are zero.
func owner(call string, requests []Request) (c *Comm, err error) {
	for i := range requests {
		switch r := &requests[i]; {
		case r.comm == nil:
		case c == nil:
			c = r.comm
		case c.engine != r.comm.engine:
			return nil, c.wrap(call, Undefined, errclass.Arg.Errorf("the requests belong to different ranks"))
		}
	}
	return c, nil
}

// WaitAny waits for one of the requests that are not zero, sets it to zero, and returns
// its index and result. If all are zero, the index is [Undefined].
func WaitAny(requests []Request) (int, Status, error) {
	c, err := owner("WaitAny", requests)
	if c == nil {
		return Undefined, Status{}, err
	}
	defer c.tally.Begin("MPI_Waitany").End(0)
	return c.waitAny(requests)
}

func (c *Comm) waitAny(requests []Request) (index int, result Status, err error) {
	if c.check != nil {
		defer c.check.Collected(operations(requests)...)
	}
	c.engine.WaitSome(list(requests), 1, func(i int, s comm.Status, failure error) {
		index, result, err = i, status(s), requests[i].wrap(failure)
		requests[i] = Request{}
	})
	return index, result, err
}

// WaitSome is like [WaitAny], but finishes all the requests that are complete by then. It returns their indexes
// and statuses, and the first one's error. If all are zero, there are none.
func WaitSome(requests []Request) (indexes []int, statuses []Status, err error) {
	c, err := owner("WaitSome", requests)
	if c == nil {
		return nil, nil, err
	}
	defer c.tally.Begin("MPI_Waitsome").End(0)
	if c.check != nil {
		defer c.check.Collected(operations(requests)...)
	}
	c.engine.WaitSome(list(requests), len(requests), func(i int, s comm.Status, failure error) {
		indexes, statuses, err = append(indexes, i), append(statuses, status(s)), cmp.Or(err, requests[i].wrap(failure))
		requests[i] = Request{}
	})
	return indexes, statuses, err
}

// TestAll is [WaitAll] if that would not have to wait. Otherwise it reports false, and finishes no request.
func TestAll(requests []Request) (bool, error) {
	c, err := owner("TestAll", requests)
	if c == nil {
		return err == nil, err
	}
	defer c.tally.Begin("MPI_Testall").End(0)
	if !c.engine.Complete(list(requests), true) {
		return false, nil
	}
	i, err := c.engine.WaitAll(list(requests), nil)
	if c.check != nil {
		c.check.Collected(operations(requests)...)
	}
	return true, requests[i].wrap(err)
}

// TestAny is [WaitAny] if that would not have to wait. Otherwise the index is [Undefined].
func TestAny(requests []Request) (int, Status, error) {
	c, err := owner("TestAny", requests)
	if c == nil {
		return Undefined, Status{}, err
	}
	defer c.tally.Begin("MPI_Testany").End(0)
	if !c.engine.Complete(list(requests), false) {
		return Undefined, Status{}, nil
	}
	return c.waitAny(requests)
}
