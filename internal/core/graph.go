package core

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Graph is a graph topology. It never changes.
type Graph struct {
	Sources, Destinations Adjacent // of this rank
	Weighted              bool

	// Every rank has the whole of a graph that is not distributed. Index holds where each rank's Edges end.
	Distributed  bool
	Index, Edges []int

	neighbors coll.Neighbors
}

// Adjacent is the far ends of some edges, with their weights if the graph has any.
type Adjacent struct{ Ranks, Weights []int }

// Graph returns c's graph, or nil.
func (c *Comm) Graph() *Graph { return c.graph }

var errNoTopology = errclass.Topology.Errorf("the communicator has no topology")

func (c *Comm) neighbors() *coll.Neighbors {
	switch {
	case c.cart != nil:
		return &c.cart.neighbors
	case c.graph != nil:
		return &c.graph.neighbors
	}
	return nil
}

// Degrees returns how many parts the two buffers of a collective among neighbours have.
func (c *Comm) Degrees() (in, out int, err error) {
	if n := c.neighbors(); n != nil {
		return n.InParts, n.OutParts, nil
	}
	return 0, 0, errNoTopology
}

// NeighborsOf returns a rank's neighbours, in a graph that is not distributed.
func (g *Graph) NeighborsOf(rank int) ([]int, error) {
	switch {
	case rank < 0 || rank >= len(g.Index):
		return nil, errclass.Rank.Errorf("there is no rank %d, only 0 to %d", rank, len(g.Index)-1)
	case rank == 0:
		return g.Edges[:g.Index[0]], nil
	}
	return g.Edges[g.Index[rank-1]:g.Index[rank]], nil
}

// CheckGraph fails unless a graph is well formed, and fits c.
func (c *Comm) CheckGraph(index, edges []int) error {
	switch {
	case c.inter != nil:
		return errInter
	case len(index) > c.Size():
		return errclass.Arg.Errorf("a graph of %d nodes does not fit %d ranks", len(index), c.Size())
	case !slices.IsSorted(index) || len(index) > 0 && index[0] < 0:
		return errclass.Arg.Errorf("the index of a graph adds up the degrees, so it cannot be negative or fall")
	}
	if i := slices.IndexFunc(edges, func(to int) bool { return to < 0 || to >= len(index) }); i >= 0 {
		return errclass.Arg.Errorf("edge %d leads to node %d, and there are only 0 to %d", i, edges[i], len(index)-1)
	}
	return nil
}

// WholeGraph makes c's first ranks the nodes of a graph, which all ranks give. The others get nil.
func (c *Comm) WholeGraph(index, edges []int) (*Comm, error) {
	if err := c.CheckGraph(index, edges); err != nil {
		return nil, err
	}
	g, color := &Graph{Index: index, Edges: edges}, Undefined
	if own, err := g.NeighborsOf(c.Rank()); err == nil {
		g.Sources.Ranks, g.Destinations.Ranks, color = own, own, 0
	}
	return c.withGraph(g, comm.Hash(comm.Hash(0, index...), edges...), color)
}

func (c *Comm) withGraph(g *Graph, arguments int64, color int) (*Comm, error) {
	made, err := c.split(comm.Graph, arguments, color, 0)
	if made != nil {
		in, out := g.Sources, g.Destinations
		g.neighbors = coll.Neighbors{In: in.edges(), Out: out.edges(), InParts: len(in.Ranks), OutParts: len(out.Ranks)}
		made.graph = g
	}
	return made, err
}

func (a Adjacent) edges() (edges []coll.Edge) {
	for part, rank := range a.Ranks {
		if rank != ProcNull {
			edges = append(edges, coll.Edge{Rank: rank, Part: part})
		}
	}
	return edges
}

func (c *Comm) checkAdjacent(a Adjacent) error {
	if c.inter != nil {
		return errInter
	} else if len(a.Weights) > 0 && slices.Min(a.Weights) < 0 {
		return errclass.Arg.Errorf("the weight %d is negative", slices.Min(a.Weights))
	}
	for _, e := range a.edges() {
		if err := c.group.CheckRank(e.Rank); err != nil {
			return err
		}
	}
	return nil
}

// AdjacentGraph returns a communicator with a distributed graph, of which each rank gives its own edges.
func (c *Comm) AdjacentGraph(sources, destinations Adjacent, weighted bool) (*Comm, error) {
	if err := cmp.Or(c.checkAdjacent(sources), c.checkAdjacent(destinations)); err != nil {
		return nil, err
	}
	return c.withGraph(&Graph{Sources: sources, Destinations: destinations, Weighted: weighted, Distributed: true}, 0, 0)
}

// DistributedGraph is AdjacentGraph where any rank may give any edge: from each of sources to that of destinations.
func (c *Comm) DistributedGraph(sources []int, destinations Adjacent, weighted bool) (*Comm, error) {
	if err := cmp.Or(c.checkAdjacent(Adjacent{Ranks: sources}), c.checkAdjacent(destinations)); err != nil {
		return nil, err
	}
	type edge struct{ from, to, weight int }
	concerning := map[int][]edge{}
	for i, from := range sources {
		e := edge{from: from, to: destinations.Ranks[i]}
		if weighted {
			e.weight = destinations.Weights[i]
		}
		if concerning[e.from] = append(concerning[e.from], e); e.to != e.from {
			concerning[e.to] = append(concerning[e.to], e)
		}
	}
	var parts []coll.Part
	for rank, edges := range concerning {
		parts = append(parts, coll.Part{Rank: rank, Data: datatype.Raw(datatype.BytesOf(edges))})
	}
	told := make([][]byte, c.Size())
	err := c.Exchange(datatype.Raw(nil).Element, parts, func(s comm.Status) datatype.Buffer {
		told[s.Source] = datatype.Aligned(s.Size)
		return datatype.Raw(told[s.Source])
	})
	if err != nil {
		return nil, err
	}
	var in, out Adjacent
	for _, edges := range told { // in the order of the ranks, so that every run has the same
		for _, e := range datatype.SliceOf[edge](edges) {
			if e.to == c.Rank() {
				in.Ranks, in.Weights = append(in.Ranks, e.from), append(in.Weights, e.weight)
			}
			if e.from == c.Rank() {
				out.Ranks, out.Weights = append(out.Ranks, e.to), append(out.Weights, e.weight)
			}
		}
	}
	return c.AdjacentGraph(in, out, weighted)
}
