package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
)

// collective is a call on its way to core, which checks all but its element type.
type collective struct {
	core.Call
	c    *Comm
	root int // or Undefined
	err  error
}

// prepare fills k, which can then stay on its caller's stack.
func prepare[T any](k *collective, c *Comm, kind comm.Collective, dst, src []T, root int) *collective {
	k.c, k.Kind, k.root = c, kind, root
	if k.Dst, k.err = view(dst); k.err == nil {
		k.Src, k.err = view(src)
	}
	return k
}

// counted adds the counts of a v form.
func (k *collective) counted(dst, src []int) *collective {
	k.DstCounts, k.SrcCounts = dst, src
	return k
}

// by adds the op of a reduction.
func (k *collective) by(r datatype.Reduction) *collective {
	k.Reduction = r
	return k
}

func (k *collective) run() error {
	if k.err == nil {
		t := k.c.tally.Begin(collectiveNames[k.Kind][0])
		k.err = k.c.core.Collective(&k.Call, k.root)
		t.End(moved(k.given(), k.root, k.err))
	}
	if k.err == nil {
		return nil
	}
	return k.c.wrap(k.Kind.String(), k.root, k.err)
}

func (k *collective) start() Request {
	name := collectiveCall + call(k.Kind|comm.Nonblocking)
	if k.err != nil {
		return k.c.refused(name, k.root, k.err)
	}
	t := k.c.tally.Begin(collectiveNames[k.Kind][1])
	r := k.c.core.StartCollective(&k.Call, k.root)
	t.End(k.given())
	return k.c.request(r, name, k.root)
}

// Barrier returns when all ranks have called it.
func (c *Comm) Barrier() error {
	t := c.tally.Begin("MPI_Barrier")
	err := c.core.Barrier()
	t.End(0)
	return c.wrap("Barrier", Undefined, err)
}

// Ibarrier starts a barrier, which is complete when all ranks have started it.
func (c *Comm) Ibarrier() Request { return (&collective{c: c, root: Undefined}).start() }

// Bcast copies root's buf into that of every other rank. All must have the same length.
//
// Like every collective, it must be called by all ranks of c, in the same order among
// c's other collectives, and it may wait for all of them. If the ranks differ in the
// call, root, op, length or element type, at least one gets [ErrArgument] or [ErrType],
// or all end up blocked. No rank gets data from a call that differs so. A rank that only
// sends, as the root does here, may return first; the error then comes at a later collective, or from [Finalize].
//
// A call that is refused for the caller's own arguments has not taken place. If the other ranks
// have made theirs, the caller must repeat it, or its next collective takes that place.
//
// If two goroutines are in collectives of one communicator at once, its collectives fail from then on.
func Bcast[T any](c *Comm, buf []T, root int) error {
	t := c.tally.Begin("MPI_Bcast")
	b, err := view(buf)
	if err == nil {
		err = c.core.Bcast(b, root)
	}
	t.End(moved(b.Size, root, err))
	return c.wrap("Bcast", root, err)
}

// Ibcast starts a [Bcast].
//
// Like every nonblocking collective, it takes its place in c's order when it is
// called, matches only the same nonblocking call on other ranks, and owns its buffers
// until the request finishes. Any number may be pending, and they hold up no later
// collective. It cannot be canceled, and its Status is zero.
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	return prepare(new(collective), c, comm.Bcast, buf, nil, root).start()
}
