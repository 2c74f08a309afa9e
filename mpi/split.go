package mpi

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
)

// Dup returns a communicator of the same ranks, whose messages never mix with c's.
// A library should work on its own. It is collective.
func (c *Comm) Dup() (*Comm, error) { return c.split("Dup", 0, 0) }

// Split divides c: ranks that give the same color get one new communicator, in
// which they are ordered by key, and then by their rank in c. A color is 0 or
// more, or [Undefined] for a rank that wants a nil result. It is collective.
func (c *Comm) Split(color, key int) (*Comm, error) { return c.split("Split", color, key) }

// SplitShared divides c into the ranks that can share memory, which are those of a host.
// Where shared memory is switched off or missing, as on macOS, each rank is alone. It is collective.
func (c *Comm) SplitShared() (*Comm, error) {
	host, first := c.group.Host(c.Rank()), 0
	for c.group.Host(first) != host {
		first++
	}
	return c.split("SplitShared", first, 0)
}

func (c *Comm) split(call string, color, key int) (*Comm, error) {
	type wish struct {
		Color, Key int64
		Context    uint32
	}
	wishes := make([]wish, c.Size())
	if err := Allgather(c, wishes, []wish{{int64(color), int64(key), c.engine.NewContext()}}); err != nil {
		return nil, c.wrap(call, Undefined, cause(err))
	}
	// All ranks refuse a bad color, so that none goes on to wait for the one that gave it.
	if bad := slices.IndexFunc(wishes, func(w wish) bool { return w.Color < 0 && w.Color != Undefined }); bad >= 0 {
		return nil, c.wrap(call, bad, fmt.Errorf("%w: the color %d is negative, and not Undefined", ErrArgument, wishes[bad].Color))
	}
	if color == Undefined {
		return nil, nil
	}
	var ranks []int
	for rank, w := range wishes {
		if w.Color == int64(color) {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(wishes[a].Key, wishes[b].Key) })
	contexts := make([]uint32, len(ranks))
	for i, rank := range ranks {
		contexts[i] = wishes[rank].Context
	}
	return newComm(c.engine, c.group.Derive(ranks, contexts)), nil
}

// Create returns a communicator of a group: some of c's ranks, in the order
// given. Only those ranks take part, each with the same list and tag; any other
// gets nil at once. Creations that run at the same time need different tags.
func (c *Comm) Create(ranks []int, tag int) (*Comm, error) {
	contexts, err := c.exchangeContexts(ranks, tag)
	if contexts == nil || err != nil {
		return nil, c.wrap("Create", Undefined, err)
	}
	return newComm(c.engine, c.group.Derive(ranks, contexts)), nil
}

// exchangeContexts is Bruck's allgather among some ranks.
func (c *Comm) exchangeContexts(ranks []int, tag int) ([]uint32, error) {
	if err := c.checkDestination(ProcNull, tag); err != nil {
		return nil, err
	}
	sorted := slices.Sorted(slices.Values(ranks))
	for i, rank := range sorted {
		if err := c.checkRank(rank); err != nil {
			return nil, err
		} else if i > 0 && rank == sorted[i-1] {
			return nil, fmt.Errorf("%w: rank %d is in the group twice", ErrArgument, rank)
		}
	}
	own, n := slices.Index(ranks, c.Rank()), len(ranks)
	if own < 0 {
		return nil, nil
	}
	type member struct{ Rank, Context uint32 }
	members := make([]member, n) // from this rank on
	members[0] = member{uint32(c.Rank()), c.engine.NewContext()}
	aside := c.group.Aside()
	for have := 1; have < n; have *= 2 {
		dst, _ := comm.View(members[have:min(2*have, n)]) // a member holds no pointer
		src, _ := comm.View(members[:min(have, n-have)])
		if _, err := aside.Sendrecv(dst, ranks[(own+have)%n], tag, src, ranks[(own-have+n)%n], tag); err != nil {
			return nil, err
		}
	}
	contexts := make([]uint32, n)
	for i, m := range members {
		if int(m.Rank) != ranks[(own+i)%n] || m.Context == 0 {
			return nil, fmt.Errorf("%w: the ranks did not all give the same group", ErrArgument)
		}
		contexts[(own+i)%n] = m.Context
	}
	return contexts, nil
}
