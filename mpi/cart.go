package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
)

// Dims fills the zeros in dims so that their product with the other entries is
// size, with the new entries as close to each other as can be, and falling.
func Dims(size int, dims []int) error {
	if err := core.Dims(size, dims); err != nil {
		return newError("Dims", Undefined, Undefined, err)
	}
	return nil
}

// Cart is a communicator whose ranks form a grid, numbered with the last coordinate running fastest.
type Cart struct {
	*Comm
	grid *core.Cart
}

// Cart lays c's ranks out as a grid, keeping their order. A periodic dimension
// wraps round; nil means that none does. Ranks beyond the grid get nil. It is collective.
func (c *Comm) Cart(dims []int, periodic []bool) (*Cart, error) {
	defer c.tally.Begin("MPI_Cart_create").End(0)
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	made, err := c.core.Cart(dims, periodic)
	return c.derivedGrid("Cart", made, err)
}

func (c *Comm) derivedGrid(call string, made *core.Comm, err error) (*Cart, error) {
	inner, err := c.derived(call, made, err)
	if inner == nil {
		return nil, err
	}
	return &Cart{inner, made.Topology()}, nil
}

// Dims returns the grid's length in each dimension.
func (g *Cart) Dims() []int { return g.grid.Dims() }

// Coords returns where a rank is.
func (g *Cart) Coords(rank int) ([]int, error) {
	coords, err := g.grid.Coords(rank)
	return coords, g.wrap("Coords", rank, err)
}

// RankAt returns the rank at some coordinates, or [ProcNull] beyond an edge that does not wrap.
func (g *Cart) RankAt(coords ...int) (int, error) {
	rank, err := g.grid.RankAt(coords)
	return rank, g.wrap("RankAt", Undefined, err)
}

// Shift returns the ranks to receive from and to send to, if all data is to move
// by some steps along a dimension. Beyond an edge that does not wrap they are [ProcNull].
func (g *Cart) Shift(dim, steps int) (from, to int, err error) {
	from, to, err = g.grid.Shift(dim, steps)
	return from, to, g.wrap("Shift", Undefined, err)
}

// Sub divides the grid into smaller ones that have only the dimensions to keep,
// such as its rows, and returns the caller's. It is collective.
func (g *Cart) Sub(keep ...bool) (*Cart, error) {
	defer g.tally.Begin("MPI_Cart_sub").End(0)
	made, err := g.core.Sub(keep)
	return g.derivedGrid("Sub", made, err)
}

// NeighborAllgather sends src to each neighbour in the grid, and puts theirs in
// dst. dst has two equal parts for each dimension: from the neighbour below, then
// from the one above. A part beyond an edge stays as it is. It is collective.
func NeighborAllgather[T any](g *Cart, dst, src []T) error {
	return prepare(new(collective), g.Comm, comm.NeighborAllgather, dst, src, Undefined).run()
}

// NeighborAlltoall is like [NeighborAllgather], but src too has a part for each neighbour.
func NeighborAlltoall[T any](g *Cart, dst, src []T) error {
	return prepare(new(collective), g.Comm, comm.NeighborAlltoall, dst, src, Undefined).run()
}
