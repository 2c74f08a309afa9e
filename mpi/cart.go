package mpi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/comm"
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
	factors := balanced(left, free, left)
	if left < 1 || factors == nil {
		return &Error{Call: "Dims", Rank: Undefined, Peer: Undefined, Err: fmt.Errorf("%w: no grid of the shape %v has %d ranks", ErrArgument, dims, size)}
	}
	for i, d := range dims {
		if d == 0 {
			dims[i], factors = factors[0], factors[1:]
		}
	}
	return nil
}

// balanced returns count falling factors of n, none above most, with the least first one. It is nil if there are none.
func balanced(n, count, most int) []int {
	if count == 0 && n == 1 {
		return []int{}
	}
	if count == 1 && n <= most {
		return []int{n}
	}
	for f := 1; f <= min(n, most) && count > 1; f++ {
		if n%f == 0 {
			if rest := balanced(n/f, count-1, f); rest != nil {
				return append([]int{f}, rest...)
			}
		}
	}
	return nil
}

// Cart is a communicator whose ranks form a grid, numbered with the last coordinate running fastest.
type Cart struct {
	*Comm
	dims     []int
	periodic []bool
	halo     *comm.Group // keeps neighbour exchanges apart from other messages
}

// Cart lays c's ranks out as a grid, keeping their order. A periodic dimension
// wraps round; nil means that none does. Ranks beyond the grid get nil. It is collective.
func (c *Comm) Cart(dims []int, periodic []bool) (*Cart, error) {
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	size := 1
	for _, d := range dims {
		if d < 1 || d > c.Size()/size {
			return nil, c.wrap("Cart", Undefined, fmt.Errorf("%w: a grid of %v does not fit %d ranks; Dims finds one that does", ErrArgument, dims, c.Size()))
		}
		size *= d
	}
	if len(periodic) != len(dims) {
		return nil, c.wrap("Cart", Undefined, fmt.Errorf("%w: %d dimensions, but periodic has %d", ErrArgument, len(dims), len(periodic)))
	}
	color := 0
	if c.Rank() >= size {
		color = Undefined
	}
	return c.grid("Cart", color, slices.Clone(dims), slices.Clone(periodic))
}

func (c *Comm) grid(call string, color int, dims []int, periodic []bool) (*Cart, error) {
	inner, err := c.split(call, color, 0)
	if inner == nil {
		return nil, err
	}
	return &Cart{inner, dims, periodic, inner.group.Halo()}, nil
}

// Dims returns the grid's length in each dimension.
func (g *Cart) Dims() []int { return slices.Clone(g.dims) }

// Coords returns where a rank is.
func (g *Cart) Coords(rank int) ([]int, error) {
	if err := g.checkRank(rank); err != nil {
		return nil, g.wrap("Coords", rank, err)
	}
	coords := make([]int, len(g.dims))
	for i, d := range slices.Backward(g.dims) {
		coords[i], rank = rank%d, rank/d
	}
	return coords, nil
}

// RankAt returns the rank at some coordinates, or [ProcNull] beyond an edge that does not wrap.
func (g *Cart) RankAt(coords ...int) (int, error) {
	if len(coords) != len(g.dims) {
		return ProcNull, g.wrap("RankAt", Undefined, fmt.Errorf("%w: %d coordinates for %d dimensions", ErrArgument, len(coords), len(g.dims)))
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

// Shift returns the ranks to receive from and to send to, if all data is to move
// by some steps along a dimension. Beyond an edge that does not wrap they are [ProcNull].
func (g *Cart) Shift(dim, steps int) (from, to int, err error) {
	if dim < 0 || dim >= len(g.dims) {
		return ProcNull, ProcNull, g.wrap("Shift", Undefined, fmt.Errorf("%w: there is no dimension %d among %d", ErrArgument, dim, len(g.dims)))
	}
	return g.neighbor(dim, -steps), g.neighbor(dim, steps), nil
}

func (g *Cart) neighbor(dim, steps int) int {
	stride, length := 1, g.dims[dim]
	for _, d := range g.dims[dim+1:] {
		stride *= d
	}
	own := g.Rank() / stride % length
	if !g.periodic[dim] && (steps < -own || steps >= length-own) {
		return ProcNull
	}
	return g.Rank() + ((own+steps%length+length)%length-own)*stride
}

// Sub divides the grid into smaller ones that have only the dimensions to keep,
// such as its rows, and returns the caller's. It is collective.
func (g *Cart) Sub(keep ...bool) (*Cart, error) {
	if len(keep) != len(g.dims) {
		return nil, g.wrap("Sub", Undefined, fmt.Errorf("%w: %d choices for %d dimensions", ErrArgument, len(keep), len(g.dims)))
	}
	coords, _ := g.Coords(g.Rank()) // the caller's own rank exists
	var dims []int
	var periodic []bool
	color := 0
	for i, d := range g.dims {
		if keep[i] {
			dims, periodic = append(dims, d), append(periodic, g.periodic[i])
		} else {
			color = color*d + coords[i]
		}
	}
	return g.grid("Sub", color, dims, periodic)
}

// NeighborAllgather sends src to each neighbour in the grid, and puts theirs in
// dst. dst has two equal parts for each dimension: from the neighbour below, then
// from the one above. A part beyond an edge stays as it is. It is collective.
func NeighborAllgather[T any](g *Cart, dst, src []T) error {
	return g.wrap("NeighborAllgather", Undefined, exchange(g, dst, src, len(src), false))
}

// NeighborAlltoall is like [NeighborAllgather], but src too has a part for each neighbour.
func NeighborAlltoall[T any](g *Cart, dst, src []T) error {
	n := len(dst) / max(2*len(g.dims), 1)
	return g.wrap("NeighborAlltoall", Undefined, exchange(g, dst, src, n, true))
}

// exchange sends n elements to each neighbour: its own part of src if that is divided, or else all of it.
func exchange[T any](g *Cart, dst, src []T, n int, divided bool) error {
	sides, step := 2*len(g.dims), 0
	if divided {
		step = n
	}
	in, err := incoming(g.Comm, dst, ProcNull, 0)
	out, _ := comm.View(src) // it fails just when dst's does
	switch {
	case err != nil:
		return err
	case len(dst) != sides*n || divided && len(src) != len(dst):
		return fmt.Errorf("%w: dst has %d elements and src %d, which does not make %d equal parts", ErrArgument, len(dst), len(src), sides)
	case overlap(in.Bytes, out.Bytes):
		return errOverlap
	}
	part := func(b comm.Buffer, at int) comm.Buffer {
		return comm.Buffer{Bytes: b.Bytes[at*int(b.Type.Size):][:n*int(b.Type.Size)], Type: b.Type}
	}
	type transfer struct {
		request comm.Request
		from    int
	}
	transfers := make([]transfer, 0, 16)
	for side := range sides {
		// The tag is the sender's side, which tells the two apart where one rank is both neighbours.
		if peer := g.neighbor(side/2, side%2*2-1); peer != ProcNull {
			transfers = append(transfers, transfer{g.halo.Irecv(part(in, side*n), peer, side^1), peer},
				transfer{g.halo.Isend(part(out, side*step), peer, side), ProcNull})
		}
	}
	for _, t := range transfers {
		s, failure := g.engine.Wait(context.Background(), t.request)
		if failure == nil && t.from != ProcNull && s.Count != n {
			failure = fmt.Errorf("%w: rank %d sent %d elements where %d were due", ErrArgument, t.from, s.Count, n)
		}
		err = cmp.Or(err, failure)
	}
	return err
}
