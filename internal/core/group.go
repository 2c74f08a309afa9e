package core

import (
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Group is processes in an order. It never changes, so communicators share it.
type Group struct {
	processes []comm.Process
	rank      int // the caller's, or Undefined
	hierarchy coll.Hierarchy
}

func (i *Instance) newGroup(processes []comm.Process) *Group {
	g := &Group{processes: processes, rank: Undefined}
	if own := slices.Index(processes, comm.Process(i.Engine.World().Rank())); own >= 0 {
		g.rank = own
	}
	return g
}

// EmptyGroup returns a group without members.
func EmptyGroup() *Group { return &Group{rank: Undefined} }

// Size returns the number of members.
func (g *Group) Size() int { return len(g.processes) }

// Rank returns the caller's number, or Undefined.
func (g *Group) Rank() int { return g.rank }

// CheckRank fails unless the group has a rank.
func (g *Group) CheckRank(rank int) error {
	if uint(rank) >= uint(g.Size()) {
		return errclass.Rank.Errorf("there is no rank %d, only 0 to %d", rank, g.Size()-1)
	}
	return nil
}

// marks returns which ranks a list has, and fails unless it has each at most once.
func (g *Group) marks(ranks []int) (map[int]bool, error) {
	marked := make(map[int]bool, len(ranks))
	for _, rank := range ranks {
		if err := g.CheckRank(rank); err != nil {
			return nil, err
		} else if marked[rank] {
			return nil, errclass.Rank.Errorf("rank %d is in the group twice", rank)
		}
		marked[rank] = true
	}
	return marked, nil
}

// pick returns the members with some ranks, which have been checked. That is g itself if it can be.
func (g *Group) pick(ranks []int) *Group {
	picked := &Group{processes: make([]comm.Process, len(ranks)), rank: Undefined}
	for i, rank := range ranks {
		picked.processes[i] = g.processes[rank]
		if rank == g.rank {
			picked.rank = i
		}
	}
	if slices.Equal(picked.processes, g.processes) {
		return g
	}
	return picked
}

// where returns the members for whose rank keep is true.
func (g *Group) where(keep func(rank int) bool) *Group {
	var ranks []int
	for rank := range g.processes {
		if keep(rank) {
			ranks = append(ranks, rank)
		}
	}
	return g.pick(ranks)
}

// Include returns the members with some ranks, in that order.
func (g *Group) Include(ranks []int) (*Group, error) {
	if _, err := g.marks(ranks); err != nil {
		return nil, err
	}
	return g.pick(ranks), nil
}

// Exclude returns the members without some ranks.
func (g *Group) Exclude(ranks []int) (*Group, error) {
	marked, err := g.marks(ranks)
	if err != nil {
		return nil, err
	}
	return g.where(func(rank int) bool { return !marked[rank] }), nil
}

// Range is the ranks from First up to or down to Last, in steps.
type Range struct{ First, Last, Stride int32 }

// Expand returns the ranks in some ranges.
func (g *Group) Expand(ranges []Range) (ranks []int, err error) {
	for _, r := range ranges {
		first, last, stride := int(r.First), int(r.Last), int(r.Stride)
		if stride == 0 || (last-first)*stride < 0 {
			return nil, errclass.Arg.Errorf("steps of %d do not lead from rank %d to %d", stride, first, last)
		}
		for i := 0; i <= (last-first)/stride; i++ {
			if err := g.CheckRank(first + i*stride); err != nil {
				return nil, err
			}
			ranks = append(ranks, first+i*stride)
		}
	}
	return ranks, nil
}

// RanksIn returns the rank that each member has in another group, or Undefined.
func (g *Group) RanksIn(other *Group) []int {
	index := make(map[comm.Process]int, other.Size())
	for rank, p := range other.processes {
		index[p] = rank
	}
	ranks := make([]int, g.Size())
	for i, p := range g.processes {
		rank, ok := index[p]
		if !ok {
			rank = Undefined
		}
		ranks[i] = rank
	}
	return ranks
}

// Within is RanksIn for a group that must have all of g's members.
func (g *Group) Within(other *Group) ([]int, error) {
	ranks := g.RanksIn(other)
	if i := slices.Index(ranks, Undefined); i >= 0 {
		return nil, errclass.Group.Errorf("the group's rank %d is no member of the communicator or window", i)
	}
	return ranks, nil
}

// Intersection returns g's members that are in another group too.
func (g *Group) Intersection(other *Group) *Group {
	ranks := g.RanksIn(other)
	return g.where(func(rank int) bool { return ranks[rank] != Undefined })
}

// Difference returns g's members that are not in another group.
func (g *Group) Difference(other *Group) *Group {
	ranks := g.RanksIn(other)
	return g.where(func(rank int) bool { return ranks[rank] == Undefined })
}

// Union returns g's members, and then those that only another group has.
func (g *Group) Union(other *Group) *Group {
	rest := other.Difference(g)
	union := &Group{processes: slices.Concat(g.processes, rest.processes), rank: g.rank}
	if rest.rank != Undefined {
		union.rank = g.Size() + rest.rank
	}
	return union
}

// Likeness is the result of comparing two groups.
type Likeness uint8

// The likenesses.
const (
	Identical Likeness = iota
	Similar            // the same members, in another order
	Unequal
)

// Compare says how alike two groups are.
func (g *Group) Compare(other *Group) Likeness {
	switch {
	case slices.Equal(g.processes, other.processes):
		return Identical
	case g.Size() == other.Size() && g.Difference(other).Size() == 0:
		return Similar
	}
	return Unequal
}
