package face

import (
	"cmp"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Comm is a communicator.
type Comm struct {
	object
	attributes
	*core.Comm
	hints         hints
	buffer        attachedBuffer
	sessionBuffer *attachedBuffer // nil unless it comes from a session
	lent          atomic.Bool     // it has been offered to the fast path
	route         atomic.Pointer[comm.Route]
}

// newComm gives a communicator, unless that is nil, a handle and an error handler.
func (l *Library) newComm(made *core.Comm, handler *Errhandler) *Comm {
	if made == nil {
		return nil
	}
	c := &Comm{Comm: made}
	c.errhandler.Store(handler.hold())
	l.publish(l.Comms.add(c), api.CommFact, c.Rank(), c.Size())
	return c
}

// defineComm is newComm for a predefined one.
func (l *Library) defineComm(name string, made *core.Comm) {
	c := &Comm{Comm: made}
	c.errhandler.Store(l.initial.Load())
	c.defers.Store(true)
	c.SetName("MPI_" + name)
	l.Comms.define(name, c)
	l.publish(c.handle, api.CommFact, c.Rank(), c.Size())
}

// child returns a function that takes the result of making a communicator from c.
func (l *Library) child(c *Comm) func(*core.Comm, error) (*Comm, error) {
	return func(made *core.Comm, err error) (*Comm, error) {
		child := l.newComm(made, c.errhandler.Load())
		if child != nil {
			child.sessionBuffer = c.sessionBuffer
			child.defers.Store(c.defers.Load())
		}
		return child, err
	}
}

// dropComm frees a communicator's handle. Its requests still have its error handler.
func (l *Library) dropComm(c *Comm) {
	l.retract(c.handle)
	if r := c.route.Swap(nil); r != nil {
		r.Close()
	}
	l.Comms.remove(&c.object)
	l.release(c.errhandler.Load())
}

// CommFree is MPI_Comm_free.
func (l *Library) CommFree(c *Comm) error {
	if err := l.Comms.refusePredefined(&c.object); err != nil {
		return err
	}
	return l.deleteAttributes(&c.attributes, c.handle, func() error {
		l.dropComm(c)
		return c.Close()
	})
}

// CommRank is MPI_Comm_rank.
func (l *Library) CommRank(c *Comm) (int, error) { return c.Rank(), nil }

// CommSize is MPI_Comm_size.
func (l *Library) CommSize(c *Comm) (int, error) { return c.Size(), nil }

// CommTestInter is MPI_Comm_test_inter.
func (l *Library) CommTestInter(c *Comm) (bool, error) { return c.IsInter(), nil }

func (c *Comm) needInter() error {
	if !c.IsInter() {
		return errclass.Comm.Errorf("this call is only for an intercommunicator")
	}
	return nil
}

// CommRemoteSize is MPI_Comm_remote_size.
func (l *Library) CommRemoteSize(c *Comm) (int, error) { return c.Peers().Size(), c.needInter() }

// CommGroup is MPI_Comm_group.
func (l *Library) CommGroup(c *Comm) (*Group, error) {
	return l.newGroup(c.Group(), c.sessionBuffer), nil
}

// CommRemoteGroup is MPI_Comm_remote_group.
func (l *Library) CommRemoteGroup(c *Comm) (*Group, error) {
	if err := c.needInter(); err != nil {
		return nil, err
	}
	return l.newGroup(c.Peers(), c.sessionBuffer), nil
}

// CommCompare is MPI_Comm_compare.
func (l *Library) CommCompare(a, b *Comm) (int, error) {
	switch likeness := max(a.Group().Compare(b.Group()), a.Peers().Compare(b.Peers())); {
	case a == b:
		return l.constant("IDENT"), nil
	case likeness == core.Identical:
		return l.constant("CONGRUENT"), nil
	default:
		return l.likeness(likeness), nil
	}
}

// CommGetName is MPI_Comm_get_name. It also names the null handle.
func (l *Library) CommGetName(c *Comm) (string, error) {
	if c == nil {
		return "MPI_COMM_NULL", nil
	}
	return c.Name(), nil
}

// CommSetName is MPI_Comm_set_name.
func (l *Library) CommSetName(c *Comm, name string) error {
	c.SetName(name)
	return nil
}

// commHints are those that the standard defines for a communicator, with their defaults. They are kept, and change
// nothing.
func commHints() []entry {
	return []entry{
		{"mpi_assert_no_any_tag", "false"}, {"mpi_assert_no_any_source", "false"}, {"mpi_assert_exact_length", "false"},
		{"mpi_assert_allow_overtaking", "false"}, {"mpi_assert_strict_persistent_collective_ordering", "false"},
	}
}

// CommGetInfo is MPI_Comm_get_info.
func (l *Library) CommGetInfo(c *Comm) (*Info, error) {
	return c.hints.used(append(commHints(), entry{memoryKindsKey, memoryKinds})), nil
}

// CommSetInfo is MPI_Comm_set_info.
func (l *Library) CommSetInfo(c *Comm, info *Info) error {
	c.hints.take(info, commHints())
	return nil
}

// CommDup is MPI_Comm_dup.
func (l *Library) CommDup(c *Comm) (*Comm, error) { return l.CommDupWithInfo(c, nil) }

// CommDupWithInfo is MPI_Comm_dup_with_info.
func (l *Library) CommDupWithInfo(c *Comm, info *Info) (*Comm, error) {
	dup, err := l.child(c)(c.Dup())
	if err != nil {
		return nil, err
	}
	return dup, l.inherit(dup, c, info)
}

// CommIdup is MPI_Comm_idup.
func (l *Library) CommIdup(c *Comm) (*Comm, *Request, error) { return l.CommIdupWithInfo(c, nil) }

// CommIdupWithInfo is MPI_Comm_idup_with_info.
func (l *Library) CommIdupWithInfo(c *Comm, info *Info) (*Comm, *Request, error) {
	made, pending, err := c.StartDup()
	if err != nil {
		return nil, nil, err
	}
	dup, err := l.child(c)(made, nil)
	return dup, l.started(c, collective, 0, pending), cmp.Or(err, l.inherit(dup, c, info))
}

// inherit gives a duplicate its hints and attributes.
func (l *Library) inherit(dup, c *Comm, info *Info) error {
	return cmp.Or(l.CommSetInfo(dup, info),
		l.copyAttributes(&dup.attributes, &c.attributes, c.handle, func() error { return l.CommFree(dup) }))
}

// CommCreate is MPI_Comm_create.
func (l *Library) CommCreate(c *Comm, g *Group) (*Comm, error) { return l.child(c)(c.Subset(g.Group)) }

// CommCreateGroup is MPI_Comm_create_group.
func (l *Library) CommCreateGroup(c *Comm, g *Group, tag int) (*Comm, error) {
	ranks, err := g.Within(c.Group())
	if err != nil {
		return nil, err
	}
	return l.child(c)(c.Create(ranks, tag))
}

// CommSplit is MPI_Comm_split.
func (l *Library) CommSplit(c *Comm, color, key int) (*Comm, error) {
	switch color {
	case l.undefined:
		color = core.Undefined
	case core.Undefined:
		color = meaningless
	}
	return l.child(c)(c.Split(color, key))
}

// IntercommCreate is MPI_Intercomm_create.
func (l *Library) IntercommCreate(c *Comm, leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	var through *core.Comm
	if bridge != nil {
		through = bridge.Comm
	}
	return l.child(c)(c.Intercomm(leader, through, remoteLeader, tag))
}

// IntercommMerge is MPI_Intercomm_merge.
func (l *Library) IntercommMerge(c *Comm, high bool) (*Comm, error) { return l.child(c)(c.Merge(high)) }
