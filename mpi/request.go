package mpi

import (
	"context"
	"fmt"
	"math"

	"github.com/muster-mpi/muster/internal/comm"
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
	sendStrided
	recvStrided
	collectiveCall
)

func (c call) String() string {
	if c >= collectiveCall {
		return comm.Collective(c - collectiveCall).String()
	}
	return [...]string{"Isend", "Issend", "Irecv", "IsendStrided", "IrecvStrided", "SendStrided", "RecvStrided"}[c]
}

func (c *Comm) request(op comm.Request, call call, peer int) Request {
	return Request{c, op, about{int32(max(math.MinInt32, min(peer, math.MaxInt32))), call}}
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
	s, err := r.comm.engine.Wait(ctx, r.op)
	return Status(s), r.wrap(err)
}

// Test reports, without waiting, whether the operation is complete. If so, it
// returns the result as Wait would.
func (r Request) Test() (Status, bool, error) {
	if r.comm == nil {
		return Status{}, true, nil
	}
	s, done, err := r.comm.engine.Test(r.op)
	return Status(s), done, r.wrap(err)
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
	i, err := c.engine.WaitAll(len(requests), func(i int) comm.Request { return requests[i].op })
	return requests[i].wrap(err)
}

// owner returns a communicator of the requests, or nil if all are zero.
func owner(call string, requests []Request) (c *Comm, err error) {
	for i := range requests {
		switch r := &requests[i]; {
		case r.comm == nil:
		case c == nil:
			c = r.comm
		case c.engine != r.comm.engine:
			return nil, c.wrap(call, Undefined, fmt.Errorf("%w: the requests belong to different ranks", ErrArgument))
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
	i, s, err := c.engine.WaitAny(len(requests), func(i int) comm.Request { return requests[i].op })
	r := requests[i]
	requests[i] = Request{}
	return i, Status(s), r.wrap(err)
}

// TestAll is [WaitAll] if that would not have to wait. Otherwise it reports false, and finishes no request.
func TestAll(requests []Request) (bool, error) {
	c, err := owner("TestAll", requests)
	if err != nil || c != nil && !c.engine.Complete(len(requests), func(i int) comm.Request { return requests[i].op }, true) {
		return false, err
	}
	return true, WaitAll(requests)
}

// TestAny is [WaitAny] if that would not have to wait. Otherwise the index is [Undefined].
func TestAny(requests []Request) (int, Status, error) {
	c, err := owner("TestAny", requests)
	if c == nil || !c.engine.Complete(len(requests), func(i int) comm.Request { return requests[i].op }, false) {
		return Undefined, Status{}, err
	}
	return WaitAny(requests)
}
