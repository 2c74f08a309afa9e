package core

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Dup returns a communicator of the same groups and topology, whose messages never mix with c's.
func (c *Comm) Dup() (*Comm, error) {
	dup, err := c.split(comm.Dup, 0, 0, 0)
	if err == nil {
		dup.cart, dup.graph = c.cart, c.graph
	}
	return dup, err
}

// Split returns a communicator of the ranks that give the same color, ordered by key and then by rank.
// It is nil for the color Undefined, and in an intercommunicator for one that the remote group lacks.
func (c *Comm) Split(color, key int) (*Comm, error) { return c.split(comm.Split, 0, color, key) }

// SplitShared returns a communicator of the ranks that share memory with this one.
func (c *Comm) SplitShared() (*Comm, error) { return c.SplitHost(0, 0) }

// SplitHost is Split among the ranks that share memory with this one.
func (c *Comm) SplitHost(color, key int) (*Comm, error) {
	if all := c.everyone(); color != Undefined {
		color = color*all.Size() + slices.IndexFunc(all.processes, c.Instance.Engine.SharesMemory)
	}
	return c.SplitType(color, key)
}

// SplitType is Split as the step that all ranks take in a split by type, whichever types they give.
func (c *Comm) SplitType(color, key int) (*Comm, error) {
	return c.split(comm.SplitShared, 0, color, key)
}

// SplitInSteps is for a split by type that takes several collectives. Those ranks that give SplitType the color
// Undefined instead have no part in them.
func (c *Comm) SplitInSteps(steps func(rest *Comm) (*Comm, error)) (*Comm, error) {
	rest, err := c.SplitType(0, 0)
	if rest == nil {
		return nil, err
	}
	made, err := steps(rest)
	return made, cmp.Or(err, rest.Close())
}

// SplitFolder returns a communicator of the ranks that see each other's files in a folder.
// It is nil unless all name the same one, and can write to it.
func (c *Comm) SplitFolder(dir string, key int) (made *Comm, err error) {
	var probe string
	if dir != "" {
		if f, failure := os.CreateTemp(dir, ".muster-probe-"); failure == nil {
			probe = f.Name()
			defer func() { err = errors.Join(err, f.Close(), os.Remove(probe)) }() // after Split, when all have looked
		}
	}
	probes, err := c.AllgatherBlobs(Blob{Bytes: []byte(probe)})
	if err != nil {
		return nil, err
	}
	differs := func(p []byte) bool { return len(p) == 0 || filepath.Dir(string(p)) != filepath.Dir(probe) }
	if probe == "" || slices.ContainsFunc(probes, differs) {
		return c.Split(Undefined, key)
	}
	return c.Split(slices.IndexFunc(probes, func(p []byte) bool {
		_, missing := os.Lstat(string(p))
		return missing == nil
	}), key)
}

// Subset returns a communicator of some of c's group, or nil if the caller is not among them. All of c's ranks take
// part, and may give groups that have no member in common. The groups of an intercommunicator give one each.
func (c *Comm) Subset(g *Group) (*Comm, error) {
	ranks, err := g.Within(c.group)
	if err != nil {
		return nil, err
	}
	color := 0
	if g.rank == Undefined {
		color = Undefined
	} else if c.inter == nil {
		color = ranks[0]
	}
	return c.split(comm.Split, 0, color, g.rank)
}

// Self returns a new communicator of this process alone.
func (i *Instance) Self() *Comm {
	own := i.newContexts(false)
	return i.bind(own, side{i.Alone(), []contextIDs{own.ids()}}, comm.Create)
}

// StartDup is Dup that waits for nobody. The duplicate cannot carry messages until the request is complete.
func (c *Comm) StartDup() (*Comm, comm.Request, error) { return c.startCopy(comm.Dup) }

func (c *Comm) startCopy(kind comm.Collective) (made *Comm, r comm.Request, err error) {
	own := c.Instance.newContexts(c.inter != nil)
	defer own.closeUnless(&made)
	all := side{c.everyone(), make([]contextIDs, c.everyone().Size())}
	all.ids[all.rank] = own.ids()
	call := coll.Call{Does: comm.Allgather, Dst: datatype.Raw(datatype.BytesOf(all.ids))}
	call.Kind, call.Src = kind, datatype.Raw(datatype.BytesOf(all.ids[all.rank:][:1]))
	if !kind.Recovers() {
		if err := c.compare(&coll.Call{Signature: call.Signature}, check.Nonblocking); err != nil {
			return nil, r, err
		}
	}
	s, err := c.runner.Prepare(&call, false)
	if err != nil {
		return nil, r, err
	}
	var remote side
	if c.inter == nil {
		made = c.Instance.bind(own, all, kind)
	} else {
		remote = side{c.peers, all.ids[c.inter.remote[0]:][:c.peers.Size()]}
		made = c.Instance.bindInter(own, side{c.group, all.ids[c.inter.local[0]:][:c.Size()]}, remote, kind)
	}
	made.cart, made.graph = c.cart, c.graph
	s.Call(func() error {
		own.collectives.SetIDs(all.each(func(ids contextIDs) uint32 { return ids.collectives }))
		if own.pointToPoint != nil {
			own.pointToPoint.SetIDs(remote.each(func(ids contextIDs) uint32 { return ids.pointToPoint }))
		}
		return nil
	})
	return made, s.Start(), nil
}

// wish is what a rank tells the others in a split.
type wish struct {
	color, key int64
	ids        contextIDs
}

// contextIDs are a rank's for a new communicator. Only an intercommunicator has both.
type contextIDs struct{ collectives, pointToPoint uint32 }

// contexts are those that a rank has opened for a communicator that is being made.
type contexts struct{ collectives, pointToPoint *comm.Context }

func (i *Instance) newContexts(inter bool) (c contexts) {
	c.collectives = i.Engine.NewContext()
	if inter {
		c.pointToPoint = i.Engine.NewContext()
	}
	return c
}

func (c contexts) ids() (ids contextIDs) {
	ids.collectives = c.collectives.ID()
	if c.pointToPoint != nil {
		ids.pointToPoint = c.pointToPoint.ID()
	}
	return ids
}

// closeUnless closes the contexts, unless a communicator has been made of them.
func (c contexts) closeUnless(made **Comm) {
	if *made != nil {
		return
	}
	c.collectives.Close()
	if c.pointToPoint != nil {
		c.pointToPoint.Close()
	}
}

// everyone returns the group of c's collectives.
func (c *Comm) everyone() *Group {
	if c.inter != nil {
		return c.inter.both
	}
	return c.group
}

// allgatherWishes also has the ranks agree on the call, and on a hash of its other arguments.
func (c *Comm) allgatherWishes(kind comm.Collective, arguments int64, own wish) ([]wish, error) {
	g := c.everyone()
	wishes := make([]wish, g.Size())
	wishes[g.rank] = own
	call := coll.Call{Does: comm.Allgather, Dst: datatype.Raw(datatype.BytesOf(wishes)), Src: datatype.Raw(datatype.BytesOf(wishes[g.rank:][:1]))}
	call.Kind, call.Length = kind, arguments
	if err := c.compareKind(call.Signature, datatype.Buffer{}); err != nil {
		return nil, err
	}
	return wishes, c.runner.Run(&call)
}

func (c *Comm) split(kind comm.Collective, arguments int64, color, key int) (made *Comm, err error) {
	own := c.Instance.newContexts(c.inter != nil)
	defer own.closeUnless(&made)
	wishes, err := c.allgatherWishes(kind, arguments, wish{int64(color), int64(key), own.ids()})
	if err != nil {
		return nil, err
	}
	// All ranks refuse a bad color, so that none goes on to wait for the one that gave it.
	if bad := slices.IndexFunc(wishes, func(w wish) bool { return w.color < 0 && w.color != Undefined }); bad >= 0 {
		return nil, errclass.Arg.Errorf("rank %d gave the color %d, which is negative, and not Undefined", bad, wishes[bad].color)
	}
	if color == Undefined {
		return nil, nil
	}
	if c.inter == nil {
		return c.Instance.bind(own, chosen(c.group, wishes, color), kind), nil
	}
	local := chosen(c.group, wishes[c.inter.local[0]:][:c.Size()], color)
	remote := chosen(c.peers, wishes[c.inter.remote[0]:][:c.peers.Size()], color)
	if len(remote.ids) == 0 {
		return nil, nil
	}
	return c.Instance.bindInter(own, local, remote, kind), nil
}

// side is a group of a new communicator, with its members' contexts.
type side struct {
	*Group
	ids []contextIDs
}

// chosen returns the members of g that have given a color.
func chosen(g *Group, wishes []wish, color int) (s side) {
	var ranks []int
	for rank, w := range wishes {
		if w.color == int64(color) {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(wishes[a].key, wishes[b].key) })
	for _, rank := range ranks {
		s.ids = append(s.ids, wishes[rank].ids)
	}
	s.Group = g.pick(ranks)
	return s
}

func (s side) each(id func(contextIDs) uint32) []uint32 {
	ids := make([]uint32, len(s.ids))
	for i := range ids {
		ids[i] = id(s.ids[i])
	}
	return ids
}

func (i *Instance) bind(own contexts, s side, kind comm.Collective) *Comm {
	own.collectives.Bind(s.processes, s.each(func(ids contextIDs) uint32 { return ids.collectives }), s.rank)
	c := i.newComm(own.collectives, s.Group)
	c.setLabel("a communicator from " + kind.String())
	return c
}

// Create returns a communicator of some of c's ranks, in the order given. Only those take part,
// and any other gets nil at once. Creations that run at the same time need different tags.
func (c *Comm) Create(ranks []int, tag int) (made *Comm, err error) {
	if err := c.CheckDestination(ProcNull, tag); err != nil {
		return nil, err
	} else if c.inter != nil {
		return nil, errInter
	}
	g, err := c.group.Include(ranks)
	if err != nil || g.rank == Undefined {
		return nil, err
	}
	own := c.Instance.newContexts(false)
	defer own.closeUnless(&made)
	members, ids := make([]int32, len(ranks)), make([]contextIDs, len(ranks))
	for i, rank := range ranks {
		members[i] = int32(rank)
	}
	ids[g.rank] = own.ids()
	signature := comm.Signature{Kind: comm.Create, Number: uint32(tag), Length: comm.Hash(0, ranks...)}
	if err := coll.AllgatherAmong(c.context, &signature, members, g.rank, datatype.BytesOf(ids)); err != nil {
		return nil, err
	}
	return c.Instance.bind(own, side{g, ids}, comm.Create), nil
}
