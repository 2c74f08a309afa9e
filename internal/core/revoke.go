package core

import (
	"context"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
)

// Revoke makes the calls on c fail on all of its ranks, those that wait included. Only StartAgree, StartShrink
// and Close still work.
func (c *Comm) Revoke() error {
	if err := c.usable(); err != nil {
		return err
	}
	if c.inter == nil {
		c.context.Revoke()
	} else {
		c.inter.context.Revoke() // which reaches both groups
	}
	return c.Instance.Engine.Err()
}

// Revoked reports whether this rank has heard of a Revoke.
func (c *Comm) Revoked() bool {
	c.Instance.Engine.Poll()
	return c.context.Revoked()
}

// StartAgree starts an Allreduce that works on a revoked communicator too.
func (c *Comm) StartAgree(call *Call) (comm.Request, error) {
	call.Kind = comm.Allreduce
	if err := c.check(call, Undefined); err != nil {
		return comm.Request{}, err
	}
	return c.startAgree(&call.Call)
}

func (c *Comm) startAgree(call *coll.Call) (comm.Request, error) {
	call.Kind = comm.Agree
	s, err := c.runner.Prepare(call, false)
	if err != nil {
		return comm.Request{}, err
	}
	return s.Start(), nil
}

// StartShrink is StartDup that works on a revoked communicator too. No rank is left out, since the loss
// of one ends the job.
func (c *Comm) StartShrink() (*Comm, comm.Request, error) { return c.startCopy(comm.Shrink) }

// agree runs a reduction in place on a revoked communicator.
func (c *Comm) agree(call coll.Call) error {
	r, err := c.startAgree(&call)
	if err == nil {
		_, err = c.Instance.Engine.Wait(context.Background(), r)
	}
	return err
}
