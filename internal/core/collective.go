package core

import (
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
	}
	return c.runner.Run(&call.Call)
}

// Barrier is the collective that has no arguments to check.
func (c *Comm) Barrier() error { return c.runner.Run(new(coll.Call)) }

// StartCollective starts a nonblocking collective. A wrong argument is the request's result.
func (c *Comm) StartCollective(call *Call, root int) comm.Request {
	s, err := c.prepare(call, root)
	if err != nil {
		return c.Instance.Engine.Finished(comm.Status{}, err)
	}
	return s.Start()
}

func (c *Comm) prepare(call *Call, root int) (*comm.Schedule, error) {
	if err := c.check(call, root); err != nil {
		return nil, err
	}
	return c.runner.Prepare(&call.Call)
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
	return c.runner.Exchange(element, kept, room)
}
