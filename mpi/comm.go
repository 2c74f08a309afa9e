package mpi

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
)

// Values that stand in for a rank or a tag.
const (
	AnySource = -1 // receive from whichever rank sends first
	AnyTag    = -1 // receive a message whatever its tag
	ProcNull  = -2 // a peer with which every exchange succeeds at once, and moves nothing
	Undefined = -3 // no rank, or no index
)

// Comm is a communicator: ranks numbered from 0, whose messages are kept apart from
// those of any other communicator.
type Comm struct {
	engine *comm.Engine
	group  *comm.Group
	coll   *collectives
	closed atomic.Bool
}

func newComm(e *comm.Engine, g *comm.Group) *Comm {
	return &Comm{engine: e, group: g, coll: newCollectives(g)}
}

// Rank returns the caller's number, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.group.Rank() }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.group.Size() }

// Abort ends the whole job, with code as its exit status. It does not return.
func (c *Comm) Abort(code int) { c.engine.Abort(code) }

// WorldRank returns the number that one of c's ranks has in the world, or
// [Undefined] if c has no such rank.
func (c *Comm) WorldRank(rank int) int {
	if c.checkRank(rank) != nil {
		return Undefined
	}
	return c.group.WorldRank(rank)
}

var errCommClosed = fmt.Errorf("%w: the communicator has been closed", ErrClosed)

// Close frees a communicator, once the caller has no more use for it. Messages
// that are under way still arrive. The world is ended by [Finalize] instead.
func (c *Comm) Close() error {
	if c.isWorld() {
		return c.wrap("Close", Undefined, fmt.Errorf("%w: the world cannot be closed; call Finalize", ErrArgument))
	}
	if c.closed.Swap(true) {
		return c.wrap("Close", Undefined, errCommClosed)
	}
	c.coll.runner.Close()
	return nil
}

func (c *Comm) isWorld() bool { return c.group == c.engine.World() }

func (c *Comm) checkRank(rank int) error {
	if rank < 0 || rank >= c.Size() {
		return fmt.Errorf("%w: there is no rank %d, only 0 to %d", ErrArgument, rank, c.Size()-1)
	}
	return nil
}

// plain reports whether a peer and tag are ordinary ones. It is inlined, and the full checks are not.
func (c *Comm) plain(peer, tag int) bool {
	return uint(peer) < uint(c.group.Size()) && uint(tag) <= math.MaxInt32 && !c.closed.Load()
}

func (c *Comm) checkDestination(to, tag int) error {
	if c.closed.Load() {
		return errCommClosed
	}
	if tag < 0 || tag > math.MaxInt32 {
		return fmt.Errorf("%w: tag %d is not between 0 and %d", ErrArgument, tag, math.MaxInt32)
	}
	if to == ProcNull {
		return nil
	}
	return c.checkRank(to)
}

func (c *Comm) checkSource(from, tag int) error {
	if from == AnySource {
		from = 0
	}
	if tag == AnyTag {
		tag = 0
	}
	return c.checkDestination(from, tag)
}

var errOverlap = fmt.Errorf("%w: dst and src overlap", ErrArgument)

func overlap(a, b []byte) bool {
	x, y := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return len(a) > 0 && len(b) > 0 && x < y+uintptr(len(b)) && y < x+uintptr(len(a))
}
