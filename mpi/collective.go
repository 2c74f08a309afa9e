package mpi

import (
	"fmt"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/comm/reduce"
)

// collectives is a communicator's state for its collectives.
type collectives struct {
	mu   sync.Mutex
	team *comm.Team
}

func newCollectives(g *comm.Group) *collectives { return &collectives{team: comm.NewTeam(g)} }

func (c *Comm) closeCollectives() {}

// Allgather puts every rank's src into every rank's dst, in rank order.
func Allgather[T any](c *Comm, dst, src []T) error {
	d, err := comm.View(dst)
	if err == nil && len(dst) != len(src)*c.Size() {
		err = fmt.Errorf("%w: dst has %d elements and src has %d", ErrArgument, len(dst), len(src))
	}
	if err != nil {
		return c.wrap("Allgather", Undefined, err)
	}
	c.begin(d.Type)
	defer c.end()
	rank, size := c.Rank(), c.Size()
	copy(dst[rank*len(src):], src)
	n := len(d.Bytes) / size
	for i := 0; i < size-1 && err == nil; i++ {
		out, in := (rank-i+size)%size, (rank-i-1+size)%size
		err = c.coll.team.Exchange(d.Bytes[in*n:][:n], (rank-1+size)%size, d.Bytes[out*n:][:n], (rank+1)%size)
	}
	return c.wrap("Allgather", Undefined, err)
}

// begin starts a collective, which lasts until end.
func (c *Comm) begin(t comm.Type) {
	c.coll.mu.Lock()
	c.coll.team.Begin(t)
}

func (c *Comm) end() { c.coll.mu.Unlock() }

// Barrier returns when all ranks have called it.
func (c *Comm) Barrier() error { return c.wrap("Barrier", Undefined, c.barrier()) }

func (c *Comm) barrier() error {
	c.begin(comm.Type{})
	defer c.end()
	return coll.Barrier(c.coll.team)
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
		err = coll.Bcast(c.coll.team, b.Bytes, root)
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
		err = coll.Allreduce(c.coll.team, d.Bytes, s.Bytes, int(d.Type.Size), r.op)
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
	case reduce.IsReplace(r.op):
		err = fmt.Errorf("%w: Replace is only for windows", ErrArgument)
	case len(dst) != len(src):
		err = fmt.Errorf("%w: dst has %d elements and src has %d", ErrArgument, len(dst), len(src))
	case overlap(d.Bytes, s.Bytes) && &dst[0] != &src[0]:
		err = fmt.Errorf("%w: dst and src overlap, but are not the same slice", ErrArgument)
	}
	return d, s, r, err
}
