package face

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

func readEdges(index []int, edges Ints) ([]int, error) {
	if len(index) == 0 {
		return nil, nil
	}
	return edges.read(index[len(index)-1])
}

// GraphCreate is MPI_Graph_create. The ranks keep their order.
func (l *Library) GraphCreate(c *Comm, _ int, index []int, at Ints, _ bool) (*Comm, error) {
	edges, err := readEdges(index, at)
	if err != nil {
		return nil, err
	}
	return l.child(c)(c.WholeGraph(index, edges))
}

// GraphMap is MPI_Graph_map.
func (l *Library) GraphMap(c *Comm, n int, index []int, at Ints) (int, error) {
	edges, err := readEdges(index, at)
	return c.rankAmong(n), cmp.Or(err, c.CheckGraph(index, edges))
}

// graph returns c's graph, or an empty one and an error.
func (c *Comm) graph(distributed bool) (*core.Graph, error) {
	if g := c.Graph(); g != nil && g.Distributed == distributed {
		return g, nil
	}
	return new(core.Graph), errclass.Topology.Errorf("the communicator has no graph of the kind that this call is for")
}

// GraphdimsGet is MPI_Graphdims_get.
func (l *Library) GraphdimsGet(c *Comm) (nodes, edges int, err error) {
	g, err := c.graph(false)
	return len(g.Index), len(g.Edges), err
}

// GraphGet is MPI_Graph_get.
func (l *Library) GraphGet(c *Comm, _, _ int) (index, edges []int, err error) {
	g, err := c.graph(false)
	return g.Index, g.Edges, err
}

// GraphNeighbors is MPI_Graph_neighbors.
func (l *Library) GraphNeighbors(c *Comm, rank, _ int) ([]int, error) {
	g, err := c.graph(false)
	neighbors, failure := g.NeighborsOf(rank)
	return neighbors, cmp.Or(err, failure)
}

// GraphNeighborsCount is MPI_Graph_neighbors_count.
func (l *Library) GraphNeighborsCount(c *Comm, rank int) (int, error) {
	neighbors, err := l.GraphNeighbors(c, rank, Unlimited)
	return len(neighbors), err
}

func (l *Library) weighted(weights Address) bool { return weights != Address(l.constant("UNWEIGHTED")) }

// adjacent takes the program's ranks, and reads their weights if there are any.
func (l *Library) adjacent(ranks []int, weights Address) (a core.Adjacent, err error) {
	for _, rank := range ranks {
		a.Ranks = append(a.Ranks, l.coreRank(rank))
	}
	if l.weighted(weights) {
		a.Weights, err = Ints{weights, 4}.read(len(ranks))
	}
	return a, err
}

// DistGraphCreateAdjacent is MPI_Dist_graph_create_adjacent.
func (l *Library) DistGraphCreateAdjacent(c *Comm, _ int, sources []int, sourceWeights Address, _ int, destinations []int,
	destinationWeights Address, _ *Info, _ bool,
) (*Comm, error) {
	in, inErr := l.adjacent(sources, sourceWeights)
	out, outErr := l.adjacent(destinations, destinationWeights)
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	return l.child(c)(c.AdjacentGraph(in, out, l.weighted(sourceWeights) && l.weighted(destinationWeights)))
}

// DistGraphCreate is MPI_Dist_graph_create.
func (l *Library) DistGraphCreate(
	c *Comm, _ int, nodes, degrees []int, at Ints, weights Address, _ *Info, _ bool,
) (*Comm, error) {
	var sources []int
	for i, degree := range degrees {
		if degree < 0 {
			return nil, errclass.Arg.Errorf("the degree %d is negative", degree)
		}
		sources = append(sources, slices.Repeat([]int{l.coreRank(nodes[i])}, degree)...)
	}
	destinations, err := at.read(len(sources))
	out, failure := l.adjacent(destinations, weights)
	if err := cmp.Or(err, failure); err != nil {
		return nil, err
	}
	return l.child(c)(c.DistributedGraph(sources, out, l.weighted(weights)))
}

// DistGraphNeighborsCount is MPI_Dist_graph_neighbors_count.
func (l *Library) DistGraphNeighborsCount(c *Comm) (in, out int, weighted bool, err error) {
	g, err := c.graph(true)
	return len(g.Sources.Ranks), len(g.Destinations.Ranks), g.Weighted, err
}

// DistGraphNeighbors is MPI_Dist_graph_neighbors.
func (l *Library) DistGraphNeighbors(c *Comm, maxIn int, sourceWeights Address, maxOut int, destinationWeights Address,
) (sources, destinations []int, err error) {
	g, err := c.graph(true)
	tell := func(a core.Adjacent, room int, weights Address) (ranks []int) {
		if g.Weighted && l.weighted(weights) {
			err = cmp.Or(err, Ints{weights, 4}.write(a.Weights[:min(room, len(a.Weights))]))
		}
		for _, rank := range a.Ranks {
			ranks = append(ranks, l.programRank(rank))
		}
		return ranks
	}
	sources, destinations = tell(g.Sources, maxIn, sourceWeights), tell(g.Destinations, maxOut, destinationWeights)
	return sources, destinations, err
}
