package mpi

import (
	"fmt"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
)

// begin starts a collective, which lasts until end.
func (c *Comm) begin(t comm.Type) {
	c.collective.Lock()
	c.team.Begin(t)
}

func (c *Comm) end() { c.collective.Unlock() }

// Barrier returns when all ranks have called it.
func (c *Comm) Barrier() error { return c.wrap("Barrier", Undefined, c.barrier()) }

func (c *Comm) barrier() error {
	c.begin(comm.Type{})
	defer c.end()
	return coll.Barrier(c.team)
}

// Bcast copies root's buf into that of every other rank. All must have the same length.
func Bcast[T any](c *Comm, buf []T, root int) error {
	b, err := comm.View(buf)
	if err == nil {
		err = c.checkRank(root)
	}
	if err == nil {
		c.begin(b.Type)
		defer c.end()
		err = coll.Bcast(c.team, b.Bytes, root)
	}
	return c.wrap("Bcast", root, err)
}

// Allreduce combines all ranks' src, element by element, into every rank's dst. All
// must have the same length. To work in place, pass the same slice twice.
//
// All ranks get the same bits, and so does every run with as many ranks.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	d, s, r, err := operands(dst, src, op)
	if err == nil {
		c.begin(d.Type)
		defer c.end()
		err = coll.Allreduce(c.team, d.Bytes, s.Bytes, int(d.Type.Size), r.op)
	}
	return c.wrap("Allreduce", Undefined, err)
}

// operands checks the arguments of a reduction.
func operands[T any](dst, src []T, op Op[T]) (d, s comm.Buffer, r Reducer[T], err error) {
	if d, err = comm.View(dst); err != nil {
		return d, s, r, err
	}
	if op != nil {
		r = op()
	}
	switch s, err = comm.View(src); {
	case err != nil:
	case r.op.Kernel == nil:
		err = fmt.Errorf("%w: op is nil", ErrArgument)
	case len(dst) != len(src):
		err = fmt.Errorf("%w: dst has %d elements and src has %d", ErrArgument, len(dst), len(src))
	case overlap(d.Bytes, s.Bytes) && &dst[0] != &src[0]:
		err = fmt.Errorf("%w: dst and src overlap, but are not the same slice", ErrArgument)
	}
	return d, s, r, err
}
