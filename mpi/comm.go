package mpi

import (
	"runtime"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// Values that stand in for a rank or a tag.
const (
	AnySource = -1 // receive from whichever rank sends first
	AnyTag    = -1 // receive a message whatever its tag
	ProcNull  = -2 // a peer with which every exchange succeeds at once, and moves nothing
	Undefined = -3 // no rank, or no index
)

// They are core's, so they need no translation.
var _ = [1]int{}[(AnySource^core.Any)|(AnyTag^core.Any)|(ProcNull^core.ProcNull)|(Undefined^core.Undefined)]

// Comm is a communicator: ranks numbered from 0, whose messages are kept apart from
// those of any other communicator.
type Comm struct {
	core    *core.Comm
	engine  *comm.Engine
	check   *check.Checker  // nil unless the rank is checked
	tally   *tally.Recorder // nil unless the rank is profiled
	direct  *comm.Context   // nil if it is either
	cleanup runtime.Cleanup
}

func newComm(made *core.Comm, recorder *tally.Recorder) *Comm {
	c := &Comm{core: made, engine: made.Instance.Engine, check: made.Instance.Check, tally: recorder}
	if recorder == nil {
		c.direct = made.Direct()
	}
	return c
}

// isDirect reports whether a send or a receive may go straight to c.direct.
func (c *Comm) isDirect(peer, tag int) bool { return c.direct != nil && c.core.Plain(peer, tag) }

// derived returns the result of a call that makes a communicator.
func (c *Comm) derived(call string, made *core.Comm, err error) (*Comm, error) {
	if made == nil {
		return nil, c.wrap(call, Undefined, err)
	}
	d := newComm(made, c.tally)
	if d.check != nil {
		d.check.Made(made, "a communicator")
	}
	// The engine knows every communicator that is open, so one that the program has dropped must be closed for it.
	// There is then nobody left to tell of an error.
	d.cleanup = runtime.AddCleanup(d, func(dropped *core.Comm) { _ = dropped.Close() }, made)
	return d, nil
}

// Rank returns the caller's number, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.core.Rank() }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.core.Size() }

// Abort ends the whole job, with code as its exit status. It does not return.
func (c *Comm) Abort(code int) { c.engine.Abort(code) }

// WorldRank returns the number that one of c's ranks has in the world, or
// [Undefined] if c has no such rank.
func (c *Comm) WorldRank(rank int) int { return c.core.WorldRank(rank) }

// SetName names the communicator on this rank, for deadlock reports.
// Windows that are made from it later have the name too.
func (c *Comm) SetName(name string) { c.core.SetName(name) }

// Name returns what SetName was given. Before that it is "world" for the world, and empty for any other.
func (c *Comm) Name() string { return c.core.Name() }

// Close frees a communicator, once the caller has no more use for it. It waits for no other rank or goroutine.
// Requests that are pending on it still complete, as does a collective that another goroutine is in, and messages
// that the caller has sent still arrive. Those to the caller that it has no receive for are dropped, once no
// collective is left. One that [Comm.Mprobe] has set aside still needs its [Mrecv].
// The world is ended by [Finalize] instead.
func (c *Comm) Close() error {
	defer c.tally.Begin("MPI_Comm_free").End(0)
	if c.cleanup.Stop(); c.check != nil {
		c.check.Released(c.core)
	}
	return c.wrap("Close", Undefined, c.core.Close())
}
