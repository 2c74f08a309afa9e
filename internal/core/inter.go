package core

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

var errInter = errclass.Comm.Errorf("this call is not for an intercommunicator")

// inter is what only an intercommunicator has. Its collectives run on a second context, of both groups.
type inter struct {
	context       *comm.Context
	both          *Group
	local, remote []int32 // the ranks that each group's members have in both
}

// ranksFrom returns n numbers in a row.
func ranksFrom(first, n int) []int32 {
	ranks := make([]int32, n)
	for i := range ranks {
		ranks[i] = int32(first + i)
	}
	return ranks
}

// joined returns the members of two sides, those of the first first.
func joined(first, second side) side {
	return side{first.Union(second.Group), slices.Concat(first.ids, second.ids)}
}

func (i *Instance) bindInter(own contexts, local, remote side, kind comm.Collective) *Comm {
	// Both sides must put the same one first.
	both, firstLocal, firstRemote := joined(local, remote), 0, local.Size()
	if i.Engine.Name(remote.processes[0]).Compare(i.Engine.Name(local.processes[0])) < 0 {
		both, firstLocal, firstRemote = joined(remote, local), remote.Size(), 0
	}
	c := i.bind(own, both, kind)
	own.pointToPoint.Bind(remote.processes, remote.each(func(ids contextIDs) uint32 { return ids.pointToPoint }), local.rank)
	c.inter = &inter{own.collectives, both.Group, ranksFrom(firstLocal, local.Size()), ranksFrom(firstRemote, remote.Size())}
	c.context, c.group, c.peers = own.pointToPoint, local.Group, remote.Group
	own.collectives.Pair(own.pointToPoint)
	c.checked.MakeInter(own.pointToPoint)
	c.setLabel("an intercommunicator")
	return c
}

// Merge returns a communicator of both groups. One that gives high comes last, if the other does not.
func (c *Comm) Merge(high bool) (made *Comm, err error) {
	if c.inter == nil {
		return nil, errclass.Comm.Errorf("this call is only for an intercommunicator")
	}
	own := c.Instance.newContexts(false)
	defer own.closeUnless(&made)
	mine := wish{ids: own.ids()}
	if high {
		mine.key = 1
	}
	wishes, err := c.allgatherWishes(comm.Merge, 0, mine)
	if err != nil {
		return nil, err
	}
	return c.Instance.bind(own, chosen(c.inter.both, wishes, 0), comm.Merge), nil
}

// Intercomm joins c's group with another that has no member in common with it. Their leaders
// must be able to talk: only at this group's, bridge, remoteLeader and tag say how.
func (c *Comm) Intercomm(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	return c.meet(leader, func() (channel, error) {
		if bridge == nil {
			return channel{}, errclass.Comm.Errorf("the leader needs a communicator that reaches the other")
		}
		return channel{bridge.context, remoteLeader, tag}, cmp.Or(bridge.CheckDestination(ProcNull, tag), bridge.peers.CheckRank(remoteLeader))
	})
}

// channel is how one group's leader talks to another's.
type channel struct {
	context   *comm.Context
	peer, tag int
}

// swap sends a blob, and returns the other leader's. One that has failed travels as no bytes.
func (ch channel) swap(ours Blob) (theirs Blob) {
	engine := ch.context.Engine()
	send := ch.context.Isend(datatype.Raw(ours.Bytes[:max(ours.length(), 0)]), ch.peer, ch.tag, false)
	theirs = ch.receive()
	_, err := engine.Wait(context.Background(), send)
	if theirs.Err = cmp.Or(ours.Err, theirs.Err, err); theirs.Err == nil && len(theirs.Bytes) == 0 {
		theirs.Err = errclass.Other.Errorf("the other group has failed")
	}
	return theirs
}

func (ch channel) receive() (b Blob) {
	m, err := ch.context.Mprobe(context.Background(), ch.peer, ch.tag)
	if err != nil {
		return Blob{Err: err}
	}
	b.Bytes = make([]byte, m.Status.Size)
	_, b.Err = m.Recv(datatype.Raw(b.Bytes))
	return b
}

func marshal[T any](v T, err error) Blob {
	b, failure := json.Marshal(v)
	return Blob{b, cmp.Or(err, failure)}
}

// share is BcastBlob, but a failure of the leader's reaches the others with its class and its text.
func (c *Comm) share(own Blob, leader int) ([]byte, error) {
	const fine, failed = 0, 1
	b := slices.Concat([]byte{fine}, own.Bytes)
	if own.Err != nil {
		b = append([]byte{failed, byte(errclass.Of(own.Err))}, own.Err.Error()...)
	}
	b, err := c.BcastBlob(Blob{Bytes: b}, leader)
	switch {
	case err != nil || b[0] == failed && c.Rank() == leader:
		return nil, cmp.Or(own.Err, err)
	case b[0] == failed:
		return nil, errclass.Class(b[1]).Errorf("at rank %d: %s", leader, b[2:])
	}
	return b[1:], nil
}

// member is what a process tells the other group. Addresses thus travel in messages, and need no launcher.
type member struct {
	Contact                   comm.Contact
	Collectives, PointToPoint uint32
}

// meet makes an intercommunicator with the group whose leader open gives a channel to.
func (c *Comm) meet(leader int, open func() (channel, error)) (made *Comm, err error) {
	if c.inter != nil {
		return nil, errInter
	} else if err := c.group.CheckRank(leader); err != nil {
		return nil, err
	}
	var ch channel
	var failure error
	if c.Rank() == leader {
		ch, failure = open()
	}
	// tell gives the other group what this one's leader has, and returns what theirs has.
	tell := func(ours Blob) ([]byte, error) {
		if c.Rank() != leader || failure != nil {
			return c.share(Blob{Err: failure}, leader)
		}
		return c.share(ch.swap(ours), leader)
	}
	// Within one job a name is enough, and no port need be opened.
	engine := c.Instance.Engine
	contact := comm.Contact{Name: engine.Name(c.group.processes[c.Rank()])}
	var job uint64
	if !slices.ContainsFunc(c.group.processes, func(p comm.Process) bool { return !engine.InJob(p) }) {
		job = contact.Name.Job
	}
	ourJob := marshal(job, nil)
	theirJob, err := tell(ourJob)
	if err != nil {
		return nil, err
	}
	if job == 0 || !slices.Equal(theirJob, ourJob.Bytes) {
		contact, err = engine.Listen()
	}
	own := c.Instance.newContexts(true)
	defer own.closeUnless(&made)
	ours, err := c.AllgatherBlobs(marshal(member{contact, own.collectives.ID(), own.pointToPoint.ID()}, err))
	encoded, err := tell(marshal(ours, err))
	if err != nil {
		return nil, err
	}
	var theirs [][]byte
	if err := json.Unmarshal(encoded, &theirs); err != nil {
		return nil, errclass.Tag.Errorf("the other leader's message was not for this call: %w", err)
	}
	local, localErr := c.Instance.introduce(ours)
	remote, remoteErr := c.Instance.introduce(theirs)
	if err := cmp.Or(localErr, remoteErr); err != nil {
		return nil, err
	} else if remote.Size() == 0 || remote.Intersection(c.group).Size() > 0 {
		return nil, errclass.Group.Errorf("the two groups have a member in common, or one is empty")
	}
	return c.Instance.bindInter(own, side{c.group, local.ids}, remote, comm.Intercomm), nil
}

// introduce makes the members of a group known to the engine.
func (i *Instance) introduce(members [][]byte) (s side, err error) {
	processes := make([]comm.Process, len(members))
	for rank, encoded := range members {
		var m member
		if err = json.Unmarshal(encoded, &m); err == nil {
			processes[rank], err = i.Engine.Introduce(m.Contact)
		}
		if err != nil {
			return s, err
		}
		s.ids = append(s.ids, contextIDs{m.Collectives, m.PointToPoint})
	}
	s.Group = i.newGroup(processes)
	return s, nil
}
