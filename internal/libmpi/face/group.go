package face

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/core"
)

// Group is a group.
type Group struct {
	object
	*core.Group
	sessionBuffer *attachedBuffer // nil unless it comes from a session
}

// newGroup returns MPI_GROUP_EMPTY for a group without members.
func (l *Library) newGroup(g *core.Group, sessionBuffer *attachedBuffer) *Group {
	if g.Size() == 0 {
		return l.Groups.named("GROUP_EMPTY")
	}
	return &Group{Group: g, sessionBuffer: sessionBuffer}
}

// GroupFree is MPI_Group_free. It takes MPI_GROUP_EMPTY, since a constructor may have given that.
func (l *Library) GroupFree(g *Group) error {
	if !g.predefined {
		l.Groups.remove(&g.object)
	}
	return nil
}

// GroupSize is MPI_Group_size.
func (l *Library) GroupSize(g *Group) (int, error) { return g.Size(), nil }

// GroupRank is MPI_Group_rank.
func (l *Library) GroupRank(g *Group) (int, error) { return g.Rank(), nil }

func (l *Library) likeness(of core.Likeness) int {
	return l.constant([...]string{core.Identical: "IDENT", core.Similar: "SIMILAR", core.Unequal: "UNEQUAL"}[of])
}

// GroupCompare is MPI_Group_compare.
func (l *Library) GroupCompare(a, b *Group) (int, error) { return l.likeness(a.Compare(b.Group)), nil }

// GroupTranslateRanks is MPI_Group_translate_ranks.
func (l *Library) GroupTranslateRanks(from *Group, _ int, ranks []int, to *Group) ([]int, error) {
	all := from.RanksIn(to.Group)
	for i, rank := range ranks {
		if rank == l.procNull {
			continue
		} else if err := from.CheckRank(rank); err != nil {
			return nil, err
		}
		ranks[i] = l.programRank(all[rank])
	}
	return ranks, nil
}

// GroupUnion is MPI_Group_union.
func (l *Library) GroupUnion(a, b *Group) (*Group, error) {
	return l.newGroup(a.Union(b.Group), cmp.Or(a.sessionBuffer, b.sessionBuffer)), nil
}

// GroupIntersection is MPI_Group_intersection.
func (l *Library) GroupIntersection(a, b *Group) (*Group, error) {
	return l.newGroup(a.Intersection(b.Group), a.sessionBuffer), nil
}

// GroupDifference is MPI_Group_difference.
func (l *Library) GroupDifference(a, b *Group) (*Group, error) {
	return l.newGroup(a.Difference(b.Group), a.sessionBuffer), nil
}

func (l *Library) pick(g *Group, ranks []int, how func(*core.Group, []int) (*core.Group, error)) (*Group, error) {
	picked, err := how(g.Group, ranks)
	if err != nil {
		return nil, err
	}
	return l.newGroup(picked, g.sessionBuffer), nil
}

// GroupIncl is MPI_Group_incl.
func (l *Library) GroupIncl(g *Group, _ int, ranks []int) (*Group, error) {
	return l.pick(g, ranks, (*core.Group).Include)
}

// GroupExcl is MPI_Group_excl.
func (l *Library) GroupExcl(g *Group, _ int, ranks []int) (*Group, error) {
	return l.pick(g, ranks, (*core.Group).Exclude)
}

func (l *Library) pickRanges(
	g *Group, n int, ranges Address, how func(*core.Group, []int) (*core.Group, error),
) (*Group, error) {
	if n > 0 && !ranges.real() {
		return nil, errNull("the array of ranges")
	}
	ranks, err := g.Expand(slice[core.Range](ranges, n))
	if err != nil {
		return nil, err
	}
	return l.pick(g, ranks, how)
}

// GroupRangeIncl is MPI_Group_range_incl.
func (l *Library) GroupRangeIncl(g *Group, n int, ranges Address) (*Group, error) {
	return l.pickRanges(g, n, ranges, (*core.Group).Include)
}

// GroupRangeExcl is MPI_Group_range_excl.
func (l *Library) GroupRangeExcl(g *Group, n int, ranges Address) (*Group, error) {
	return l.pickRanges(g, n, ranges, (*core.Group).Exclude)
}
