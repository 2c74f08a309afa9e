package face

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// TopoTest is MPI_Topo_test.
func (l *Library) TopoTest(c *Comm) (int, error) {
	switch g := c.Graph(); {
	case c.Topology() != nil:
		return l.constant("CART"), nil
	case g == nil:
		return l.undefined, nil
	case g.Distributed:
		return l.constant("DIST_GRAPH"), nil
	}
	return l.constant("GRAPH"), nil
}

// DimsCreate is MPI_Dims_create.
func (l *Library) DimsCreate(size, n int, at Address) error {
	if n < 0 {
		return errclass.Dims.Errorf("the number of dimensions is negative")
	}
	dims, err := Ints{at, 4}.read(n)
	if err == nil {
		err = core.Dims(size, dims)
	}
	if err != nil {
		return err
	}
	return Ints{at, 4}.write(dims)
}

func flags(values []int) []bool {
	set := make([]bool, len(values))
	for i, v := range values {
		set[i] = v != 0
	}
	return set
}

// CartCreate is MPI_Cart_create. The ranks keep their order.
func (l *Library) CartCreate(c *Comm, _ int, dims, periodic []int, _ bool) (*Comm, error) {
	return l.child(c)(c.Cart(dims, flags(periodic)))
}

// CartMap is MPI_Cart_map.
func (l *Library) CartMap(c *Comm, _ int, dims, _ []int) (int, error) {
	size, err := c.GridSize(dims)
	return c.rankAmong(size), err
}

// rankAmong returns the caller's rank if it is one of the first n, or else core.Undefined.
func (c *Comm) rankAmong(n int) int {
	if c.Rank() < n {
		return c.Rank()
	}
	return core.Undefined
}

// grid returns c's grid, which must have at most some dimensions.
func (c *Comm) grid(room int) (*core.Cart, error) {
	g := c.Topology()
	if g == nil {
		return nil, errclass.Topology.Errorf("the communicator has no grid")
	} else if n := len(g.Dims()); n > room {
		return nil, errclass.Arg.Errorf("the grid has %d dimensions, and the arrays have room for %d", n, room)
	}
	return g, nil
}

// CartdimGet is MPI_Cartdim_get.
func (l *Library) CartdimGet(c *Comm) (int, error) {
	g, err := c.grid(Unlimited)
	if err != nil {
		return 0, err
	}
	return len(g.Dims()), nil
}

// perDimension reads an array with an element for each dimension.
func (l *Library) perDimension(c *Comm, a Ints) ([]int, error) {
	n, err := l.CartdimGet(c)
	values, failure := a.read(n)
	return values, cmp.Or(err, failure)
}

// CartSub is MPI_Cart_sub.
func (l *Library) CartSub(c *Comm, keep Ints) (*Comm, error) {
	values, err := l.perDimension(c, keep)
	if err != nil {
		return nil, err
	}
	sub, err := c.Sub(flags(values))
	// A grid of no dimensions has one rank. Open MPI makes one for each; to MPICH it is the first, as in
	// MPI_Cart_create.
	if err == nil && len(sub.Topology().Dims()) == 0 && c.Rank() > 0 && l.setup.ABI != api.OpenMPI {
		return nil, sub.Close()
	}
	return l.child(c)(sub, err)
}

// CartGet is MPI_Cart_get.
func (l *Library) CartGet(c *Comm, room int) (dims, periodic, coords []int, err error) {
	if coords, err = l.CartCoords(c, c.Rank(), room); err != nil {
		return nil, nil, nil, err
	}
	for _, wraps := range c.Topology().Periodic() {
		periodic = append(periodic, truth(wraps))
	}
	return c.Topology().Dims(), periodic, coords, nil
}

// CartCoords is MPI_Cart_coords.
func (l *Library) CartCoords(c *Comm, rank, room int) ([]int, error) {
	g, err := c.grid(room)
	if err != nil {
		return nil, err
	}
	return g.Coords(rank)
}

// CartRank is MPI_Cart_rank.
func (l *Library) CartRank(c *Comm, at Ints) (int, error) {
	coords, err := l.perDimension(c, at)
	if err != nil {
		return 0, err
	}
	rank, err := c.Topology().RankAt(coords)
	if rank == core.ProcNull {
		return l.procNull, errclass.Arg.Errorf("the coordinates %v are outside the grid %v", coords, c.Topology().Dims())
	}
	return rank, err
}

// CartShift is MPI_Cart_shift.
func (l *Library) CartShift(c *Comm, dim, steps int) (from, to int, err error) {
	g, err := c.grid(Unlimited)
	if err != nil {
		return core.ProcNull, core.ProcNull, err
	}
	return g.Shift(dim, steps)
}
