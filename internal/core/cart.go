package core

import (
	"math"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Dims fills the zeros in dims so that their product with the other entries is
// size, with the new entries as close to each other as can be, and falling.
func Dims(size int, dims []int) error {
	free, left := 0, size
	for _, d := range dims {
		switch {
		case d == 0:
			free++
		case d < 0 || left%d != 0:
			left = 0
		default:
			left /= d
		}
	}
	factors := balanced(left, free)
	if left < 1 || factors == nil {
		return errclass.Dims.Errorf("no grid of the shape %v has %d ranks", dims, size)
	}
	for i, d := range dims {
		if d == 0 {
			dims[i], factors = factors[0], factors[1:]
		}
	}
	return nil
}

// balanced returns count falling factors of n, whose first and last are as close as can be, and of which
// then the least are as great as can be. It is nil if there are none.
func balanced(n, count int) (best []int) {
	if count == 0 && n == 1 {
		return []int{}
	}
	candidates, factors := divisors(n), make([]int, count)
	var fill func(i, left, most int)
	fill = func(i, left, most int) {
		for _, f := range candidates {
			// The last factor is at most the geometric mean of those to come, which falls as f rises.
			rest := float64(count - 1 - i)
			last := f
			if rest > 0 {
				last = int(math.Pow(float64(left)/float64(f), 1/rest) + 1e-6)
			}
			factors[i] = f
			switch {
			case f > most || f > left:
				return
			case left%f != 0 || last > f || rest == 0 && f != left:
			case best != nil && factors[0]-last > best[0]-best[count-1]:
				return
			case rest == 0:
				if best == nil || factors[0]-f < best[0]-best[count-1] || greaterFromTheEnd(factors, best) {
					best = slices.Clone(factors)
				}
			default:
				fill(i+1, left/f, f)
			}
		}
	}
	if count > 0 {
		fill(0, n, n)
	}
	return best
}

func greaterFromTheEnd(a, b []int) bool {
	for i, x := range slices.Backward(a) {
		if x != b[i] {
			return x > b[i]
		}
	}
	return false
}

// divisors returns those of n, rising.
func divisors(n int) []int {
	var low, high []int
	for f := 1; f <= n/f; f++ {
		if n%f == 0 {
			low, high = append(low, f), append(high, n/f)
		}
	}
	slices.Reverse(high)
	return slices.Compact(append(low, high...))
}

// Cart is a Cartesian topology, numbered with the last coordinate running fastest. It never changes.
type Cart struct {
	dims      []int
	periodic  []bool
	rank      int
	group     *Group
	neighbors coll.Neighbors
}

// Topology returns c's grid, or nil.
func (c *Comm) Topology() *Cart { return c.cart }

// GridSize returns the number of ranks in a grid, which must fit c.
func (c *Comm) GridSize(dims []int) (int, error) {
	if c.inter != nil {
		return 0, errInter
	}
	size := 1
	for _, d := range dims {
		if d < 1 || d > c.Size()/size {
			return 0, errclass.Dims.Errorf("a grid of %v does not fit %d ranks; Dims finds one that does", dims, c.Size())
		}
		size *= d
	}
	return size, nil
}

// Cart lays c's ranks out as a grid, keeping their order. Ranks beyond it get nil.
func (c *Comm) Cart(dims []int, periodic []bool) (*Comm, error) {
	size, err := c.GridSize(dims)
	if err != nil {
		return nil, err
	}
	if len(periodic) != len(dims) {
		return nil, errclass.Dims.Errorf("%d dimensions, but periodic has %d", len(dims), len(periodic))
	}
	color := 0
	if c.Rank() >= size {
		color = Undefined
	}
	return c.grid(comm.Cart, hashFlags(comm.Hash(0, dims...), periodic), color, slices.Clone(dims), slices.Clone(periodic))
}

func hashFlags(h int64, flags []bool) int64 {
	for i, set := range flags {
		if set {
			h = comm.Hash(h, -1-i)
		}
	}
	return h
}

// Sub divides c's grid into smaller ones that have only the dimensions to keep, and returns the caller's.
func (c *Comm) Sub(keep []bool) (*Comm, error) {
	g := c.cart
	if g == nil {
		return nil, errclass.Topology.Errorf("the communicator has no grid")
	} else if len(keep) != len(g.dims) {
		return nil, errclass.Dims.Errorf("%d choices for %d dimensions", len(keep), len(g.dims))
	}
	var dims []int
	var periodic []bool
	color := 0
	for i, coord := range g.coords(g.rank) {
		if keep[i] {
			dims, periodic = append(dims, g.dims[i]), append(periodic, g.periodic[i])
		} else {
			color = color*g.dims[i] + coord
		}
	}
	return c.grid(comm.CartSub, hashFlags(0, keep), color, dims, periodic)
}

func (c *Comm) grid(kind comm.Collective, arguments int64, color int, dims []int, periodic []bool) (*Comm, error) {
	made, err := c.split(kind, arguments, color, 0)
	if made == nil {
		return nil, err
	}
	g := &Cart{dims: dims, periodic: periodic, rank: made.Rank(), group: made.group}
	g.neighbors.InParts, g.neighbors.OutParts = 2*len(dims), 2*len(dims)
	edge := func(edges []coll.Edge, side int) []coll.Edge {
		if peer := g.neighbor(side/2, side%2*2-1); peer != ProcNull {
			return append(edges, coll.Edge{Rank: peer, Part: side})
		}
		return edges
	}
	for side := range 2 * len(dims) {
		// What goes down arrives from above, which matters where one rank is both neighbours.
		g.neighbors.Out, g.neighbors.In = edge(g.neighbors.Out, side), edge(g.neighbors.In, side^1)
	}
	made.cart = g
	return made, nil
}

// Dims returns the grid's length in each dimension.
func (g *Cart) Dims() []int { return slices.Clone(g.dims) }

// Periodic returns which dimensions wrap.
func (g *Cart) Periodic() []bool { return slices.Clone(g.periodic) }

// Coords returns where a rank is.
func (g *Cart) Coords(rank int) ([]int, error) {
	if err := g.group.CheckRank(rank); err != nil {
		return nil, err
	}
	return g.coords(rank), nil
}

func (g *Cart) coords(rank int) []int {
	coords := make([]int, len(g.dims))
	for i, d := range slices.Backward(g.dims) {
		coords[i], rank = rank%d, rank/d
	}
	return coords
}

// RankAt returns the rank at some coordinates, or ProcNull beyond an edge that does not wrap.
func (g *Cart) RankAt(coords []int) (int, error) {
	if len(coords) != len(g.dims) {
		return ProcNull, errclass.Dims.Errorf("%d coordinates for %d dimensions", len(coords), len(g.dims))
	}
	rank := 0
	for i, d := range g.dims {
		if !g.periodic[i] && (coords[i] < 0 || coords[i] >= d) {
			return ProcNull, nil
		}
		rank = rank*d + (coords[i]%d+d)%d
	}
	return rank, nil
}

// Shift returns the ranks to receive from and to send to, if all data is to move by some steps along a dimension.
func (g *Cart) Shift(dim, steps int) (from, to int, err error) {
	if dim < 0 || dim >= len(g.dims) {
		return ProcNull, ProcNull, errclass.Dims.Errorf("there is no dimension %d among %d", dim, len(g.dims))
	}
	return g.neighbor(dim, -steps), g.neighbor(dim, steps), nil
}

func (g *Cart) neighbor(dim, steps int) int {
	stride, length := 1, g.dims[dim]
	for _, d := range g.dims[dim+1:] {
		stride *= d
	}
	own := g.rank / stride % length
	if !g.periodic[dim] && (steps < -own || steps >= length-own) {
		return ProcNull
	}
	return g.rank + ((own+steps%length+length)%length-own)*stride
}
