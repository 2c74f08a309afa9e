package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
)

// collectives is a communicator's state for its collectives. They come one at a time.
type collectives struct {
	runner  *coll.Runner
	in, out []int  // the offsets of a blocking call's parts
	value   []byte // for AllreduceValue, whose argument would otherwise escape
}

func newCollectives(g *comm.Group) *collectives { return &collectives{runner: coll.NewRunner(g)} }

// Barrier returns when all ranks have called it.
func (c *Comm) Barrier() error {
	return c.wrap("Barrier", Undefined, c.coll.runner.Run(new(coll.Call)))
}

// Ibarrier starts a barrier, which is complete when all ranks have started it.
func (c *Comm) Ibarrier() Request { return (&collective{c: c, root: Undefined}).start() }

// Bcast copies root's buf into that of every other rank. All must have the same length.
//
// Like every collective, it must be called by all ranks of c, in the same order among
// c's other collectives, and it may wait for all of them. If the ranks differ in the
// call, root, op, length or element type, at least one gets [ErrArgument] or [ErrType],
// or all end up blocked. No rank gets data that was meant for another call.
func Bcast[T any](c *Comm, buf []T, root int) error {
	var k collective
	return bcastCall(&k, c, buf, root).run()
}

// Ibcast starts a [Bcast].
//
// Like every nonblocking collective, it takes its place in c's order when it is
// called, matches only the same nonblocking call on other ranks, and owns its buffers
// until the request finishes. Any number may be pending, and they hold up no later
// collective. It cannot be canceled, and its Status is zero.
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	var k collective
	return bcastCall(&k, c, buf, root).start()
}

func bcastCall[T any](k *collective, c *Comm, buf []T, root int) *collective {
	prepare(k, c, comm.Bcast, buf, nil)
	k.rootedAt(root)
	k.Length = int64(len(buf))
	return k
}
