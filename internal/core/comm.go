package core

import (
	"math"
	"strconv"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/errclass"
)

// MaxTag is the greatest tag.
const MaxTag = math.MaxInt32

// Comm is a communicator: a group, and a context for its messages. In an intercommunicator
// those go to a second, remote group.
type Comm struct {
	Instance *Instance
	context  *comm.Context
	group    *Group
	peers    *Group // the remote group, or else the same
	runner   *coll.Runner
	checked  *check.Comm // nil without --check
	closed   atomic.Bool
	name     atomic.Pointer[string]

	partitioned atomic.Uint32 // how many such receives have been made
	given       atomic.Int64  // see Given

	inter *inter // nil unless it is an intercommunicator
	cart  *Cart  // nil unless it has that topology
	graph *Graph // likewise
}

// newComm takes a context that has been bound to the group.
func (i *Instance) newComm(context *comm.Context, g *Group) *Comm {
	runner := coll.NewRunner(context, &g.hierarchy, &i.areas)
	context.OnRevoke(runner.Revoked)
	return &Comm{Instance: i, context: context, group: g, peers: g, runner: runner, checked: i.Check.NewComm(context, runner)}
}

// Group returns the local group.
func (c *Comm) Group() *Group { return c.group }

// Peers returns the group that ranks in sends and receives refer to: the remote one, if there is one.
func (c *Comm) Peers() *Group { return c.peers }

// IsInter reports whether c is an intercommunicator.
func (c *Comm) IsInter() bool { return c.inter != nil }

// Rank returns the caller's number in the local group.
func (c *Comm) Rank() int { return c.group.rank }

// Size returns the size of the local group.
func (c *Comm) Size() int { return len(c.group.processes) }

// WorldRank returns the number that a peer has in the world, or Undefined.
func (c *Comm) WorldRank(rank int) int {
	if c.peers.CheckRank(rank) != nil || !c.Instance.Engine.InJob(c.peers.processes[rank]) {
		return Undefined
	}
	return int(c.peers.processes[rank])
}

// Name returns the name that this rank has given the communicator. Only the world has one to begin with.
func (c *Comm) Name() string {
	if name := c.name.Load(); name != nil {
		return *name
	} else if c == c.Instance.World {
		return "world"
	}
	return ""
}

// SetName names the communicator, on this rank. Reports show it.
func (c *Comm) SetName(name string) {
	c.name.Store(&name)
	switch name {
	case "MPI_COMM_WORLD", "MPI_COMM_SELF", "MPI_COMM_PARENT":
		c.setLabel(name)
	default:
		c.setLabel(strconv.Quote(name))
	}
}

// setLabel says what a report calls the communicator.
func (c *Comm) setLabel(label string) {
	c.checked.SetLabel(label)
	if c.context.SetName(label); c.inter != nil {
		c.inter.context.SetName(label)
	}
}

var errCommClosed = errclass.CommFreed.Errorf("the communicator has been closed")

// usable fails once the communicator is closed, or the engine has stopped.
func (c *Comm) usable() error {
	if c.closed.Load() {
		return errCommClosed
	}
	return c.Instance.Engine.Err()
}

// Close frees the communicator, and waits for no other rank or goroutine. What has been started
// on it still completes. Messages that no receive is posted for are dropped.
func (c *Comm) Close() error {
	if c == c.Instance.World {
		return errclass.Comm.Errorf("the world cannot be closed; call Finalize")
	}
	if c.closed.Swap(true) {
		return errCommClosed
	}
	err := c.runner.Close()
	if c.context.Close(); c.inter != nil {
		c.inter.context.Close()
	}
	if err == nil {
		err = c.Instance.Engine.Err()
	}
	return err
}

// Direct returns the context, or nil under --check. A face may give it the sends and receives that are Plain, since
// the way through this package would be a tenth of a short message's time.
func (c *Comm) Direct() *comm.Context {
	if c.checked != nil {
		return nil
	}
	return c.context
}

// Plain reports whether a peer and tag are ordinary ones. It is inlined, and the full checks are not.
func (c *Comm) Plain(peer, tag int) bool {
	return uint(peer) < uint(c.context.Size()) && uint(tag) <= MaxTag && !c.closed.Load()
}

// CheckDestination fails unless a message may be sent so.
func (c *Comm) CheckDestination(to, tag int) error {
	if err := c.usable(); err != nil {
		return err
	} else if c.context.Revoked() {
		return comm.ErrRevoked // also for ProcNull, of which the engine never hears
	}
	if uint(tag) > MaxTag {
		return errclass.Tag.Errorf("tag %d is not between 0 and %d", tag, MaxTag)
	}
	if to == ProcNull {
		return nil
	}
	return c.peers.CheckRank(to)
}

// CheckSource fails unless a message may be received so.
func (c *Comm) CheckSource(from, tag int) error {
	if c.Plain(from, tag) {
		return nil
	}
	if from == Any {
		from = 0
	}
	if tag == Any {
		tag = 0
	}
	return c.CheckDestination(from, tag)
}
