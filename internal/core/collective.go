package core

import (
	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Call is a collective. A face fills in Kind, the buffers, and any counts and op, and core the rest.
// A broadcast's buffer is Dst. To work in place is to pass the same buffer twice, or in a gather or
// scatter the rank's own part of it. What a rank does not use is ignored.
type Call struct {
	coll.Call

	// While its arguments are being checked:
	c   *Comm
	err error // the first
}

// Collective runs a blocking collective. Those that have no root ignore it.
func (c *Comm) Collective(call *Call, root int) error {
	if err := c.check(call, root); err != nil {
		return err
	} else if c.checked != nil {
		if err := c.compare(&call.Call, check.Blocking); err != nil {
			return err
		}
	}
	c.noteCollective(call)
	return c.runner.Run(&call.Call)
}

// Barrier is the collective that has no arguments to check.
func (c *Comm) Barrier() error {
	if c.checked != nil {
		return c.Collective(new(Call), Undefined)
	} else if done, err := c.runner.QuickBarrier(); done {
		return err
	}
	return c.runner.Run(new(coll.Call))
}

// Bcast is Collective for a broadcast, and quicker for a short one.
func (c *Comm) Bcast(b datatype.Buffer, root int) error {
	if b.Layout == nil && c.inter == nil && c.checked == nil && uint(root) < uint(c.context.Size()) {
		if done, err := c.runner.QuickBcast(b.Bytes(), b.Element, root); done {
			return err
		}
	}
	var call Call
	call.Kind, call.Dst = comm.Bcast, b
	return c.Collective(&call, root)
}

// Lend follows a blocking collective, and lets C do more on the communicator's route.
// The root is that of a Bcast, and otherwise Undefined.
func (c *Comm) Lend(route *comm.Route, root int) {
	if c.inter == nil {
		c.runner.Lend(route, root)
	}
}

// Record returns the schedule of a collective for C to repeat, if it has one, and does not call it.
func (c *Comm) Record(call *Call, root int, nonblocking bool) (from comm.Recording) {
	if c.check(call, root) == nil {
		from = c.runner.Record(&call.Call, nonblocking)
		c.describe(&from, &call.Call)
	}
	return from
}

// Await is the rest of a blocking collective that C has begun.
func (c *Comm) Await(pending comm.Request) error { return c.runner.Await(pending) }

// Allreduce is Collective for that, and quicker for a short one.
func (c *Comm) Allreduce(dst, src datatype.Buffer, op *datatype.Reduction) error {
	if dst.Layout == nil && src.Layout == nil && c.inter == nil && c.checked == nil &&
		dst.Size == src.Size && (dst.Base == src.Base || !dst.Overlaps(src)) {
		if done, err := c.runner.QuickAllreduce(dst.Bytes(), src.Bytes(), src.Element, op.Op); done {
			return err
		}
	}
	var call Call
	call.Kind, call.Dst, call.Src, call.Reduction = comm.Allreduce, dst, src, *op
	return c.Collective(&call, Undefined)
}

// StartCollective starts a nonblocking collective. A wrong argument is the request's result.
func (c *Comm) StartCollective(call *Call, root int) comm.Request {
	r, err := c.TryStart(call, root)
	if err != nil {
		return c.Instance.Engine.Finished(comm.Status{}, err)
	}
	return r
}

// TryStart is StartCollective that refuses a wrong argument at once.
func (c *Comm) TryStart(call *Call, root int) (comm.Request, error) {
	s, err := c.prepare(call, root, check.Nonblocking)
	if err != nil {
		return comm.Request{}, err
	}
	if c.noteCollective(call); c.checked != nil {
		return c.starter(s, &call.Call)(), nil
	}
	return s.Start(), nil
}

func (c *Comm) prepare(call *Call, root int, form check.Form) (*comm.Schedule, error) {
	if err := c.check(call, root); err != nil {
		return nil, err
	} else if err := c.compare(&call.Call, form); err != nil {
		return nil, err
	}
	return c.runner.Prepare(&call.Call, form == check.Persistent)
}

// AllreduceValue is an Allreduce in place that keeps no reference to its buffer.
func (c *Comm) AllreduceValue(value []byte, element datatype.Element, op datatype.Reduction) error {
	call := coll.Call{Does: comm.Allreduce, Reduction: op}
	call.Kind, call.Element, call.Op, call.Length = comm.Allreduce, element, op.Op, int64(len(value))
	if err := call.Reduction.Resolve(element); err != nil {
		return err
	}
	if c.inter != nil {
		return errInter
	} else if err := c.compareKind(call.Signature, datatype.Buffer{Size: len(value), Element: element}); err != nil {
		return err
	}
	return c.runner.RunOn(&call, value)
}

// Exchange sends each part to its rank, and receives what others send to this one, into the buffers that room returns.
func (c *Comm) Exchange(element datatype.Element, parts []coll.Part, room func(comm.Status) datatype.Buffer) error {
	if c.inter != nil {
		return errInter
	}
	kept := parts[:0]
	for _, p := range parts {
		if toPeer, err := c.toPeer(p.Rank, 0); err != nil {
			return err
		} else if toPeer {
			kept = append(kept, p)
		}
	}
	if err := c.compareKind(comm.Signature{Kind: comm.Exchange}, datatype.Buffer{}); err != nil {
		return err
	}
	return c.runner.Exchange(element, kept, room)
}
