package core

import (
	"hash/fnv"
	"math"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Alone returns the group of only this process.
func (i *Instance) Alone() *Group { return i.World.group.pick([]int{i.World.Rank()}) }

// occasion is a hash of a tag and some processes, which all of them compute alike.
func (i *Instance) occasion(tag string, processes []comm.Process) int64 {
	text := fnv.New64a()
	text.Write([]byte(tag))
	h := int64(text.Sum64())
	for _, p := range processes {
		name := i.Engine.Name(p)
		h = comm.Hash(h, int(name.Job>>32), int(uint32(name.Job)), int(name.Rank))
	}
	return h
}

// FromGroup returns a communicator of a group's members, which all call it and need have no other in common.
// It is nil for the empty group. Creations for one group that run at the same time need different tags.
func (i *Instance) FromGroup(g *Group, tag string) (made *Comm, err error) {
	if g.Size() == 0 {
		return nil, nil
	} else if g.rank == Undefined {
		return nil, errclass.Group.Errorf("this process is not in the group")
	}
	own := i.newContexts(false)
	defer own.closeUnless(&made)
	ids, occasion := make([]contextIDs, g.Size()), i.occasion(tag, g.processes)
	ids[g.rank] = own.ids()
	signature := comm.Signature{Kind: comm.Create, Number: uint32(occasion & math.MaxInt32), Length: occasion}
	lobby := i.Engine.Lobby(g.processes, g.rank)
	if err := coll.AllgatherAmong(lobby, &signature, ranksFrom(0, g.Size()), g.rank, datatype.BytesOf(ids)); err != nil {
		return nil, err
	}
	return i.bind(own, side{g, ids}, comm.Create), nil
}

// IntercommFromGroups is FromGroup for two groups. Only the leader needs the remote group and its leader.
func (i *Instance) IntercommFromGroups(local *Group, leader int, remote *Group, remoteLeader int,
	tag string) (*Comm, error) {
	if local.Size() == 0 {
		return nil, nil
	} else if err := local.CheckRank(leader); err != nil {
		return nil, err
	}
	c, err := i.FromGroup(local, tag)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	// All return nil for an empty remote group, of which only the leader may know.
	var empty []byte
	if c.Rank() == leader && remote != nil && remote.Size() == 0 {
		empty = []byte{1}
	}
	if empty, err = c.share(Blob{Bytes: empty}, leader); err != nil || len(empty) > 0 {
		return nil, err
	}
	return c.meet(leader, func() (channel, error) {
		if remote == nil {
			return channel{}, errclass.Group.Errorf("the leader needs the remote group")
		} else if err := remote.CheckRank(remoteLeader); err != nil {
			return channel{}, err
		} else if remote.Intersection(local).Size() > 0 {
			return channel{}, errclass.Group.Errorf("the two groups have a member in common")
		}
		leaders, rank := []comm.Process{local.processes[leader], remote.processes[remoteLeader]}, 0
		if i.Engine.Name(leaders[1]).Compare(i.Engine.Name(leaders[0])) < 0 {
			leaders[0], leaders[1], rank = leaders[1], leaders[0], 1
		}
		return channel{i.Engine.Lobby(leaders, rank), 1 - rank, int(i.occasion(tag, leaders) & math.MaxInt32)}, nil
	})
}
