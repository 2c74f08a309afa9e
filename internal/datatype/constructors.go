package datatype

import "github.com/muster-mpi/muster/internal/errclass"

// These are the standard's constructors, under its names. Those that start with H take
// strides and displacements in bytes, and their twins in extents of the old type.
// MPI_Type_dup needs none, as a Type never changes.

// Contiguous returns count items of old, side by side.
func Contiguous(count int, old *Type) (*Type, error) {
	var m maker
	return m.result(m.repeat(count, old.extent(), old))
}

// Vector returns count blocks of length items each, at a stride.
func Vector(count, length, stride int, old *Type) (*Type, error) {
	var m maker
	return m.result(m.repeat(count, m.mul(stride, old.extent()), m.repeat(length, old.extent(), old)))
}

// Hvector is Vector with a stride in bytes.
func Hvector(count, length, stride int, old *Type) (*Type, error) {
	var m maker
	return m.result(m.repeat(count, stride, m.repeat(length, old.extent(), old)))
}

// Indexed returns a block of old for each length and displacement.
func Indexed(lengths, displacements []int, old *Type) (*Type, error) {
	var m maker
	return m.result(m.list(m.blocks(lengths, displacements, old.extent(), old)))
}

// Hindexed is Indexed with displacements in bytes.
func Hindexed(lengths, displacements []int, old *Type) (*Type, error) {
	var m maker
	return m.result(m.list(m.blocks(lengths, displacements, 1, old)))
}

// IndexedBlock is Indexed with one length for all blocks.
func IndexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return Indexed(each(length, displacements), displacements, old)
}

// HindexedBlock is IndexedBlock with displacements in bytes.
func HindexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return Hindexed(each(length, displacements), displacements, old)
}

func each(length int, displacements []int) []int {
	lengths := make([]int, len(displacements))
	for i := range lengths {
		lengths[i] = length
	}
	return lengths
}

// Struct is Hindexed with a type for each block. Its extent includes the padding that C would add.
func Struct(lengths, displacements []int, types []*Type) (*Type, error) {
	var m maker
	blocks := m.blocks(lengths, displacements, 1, nil)
	if len(types) != len(lengths) {
		return nil, errclass.Arg.Errorf("%d block lengths, but %d types", len(lengths), len(types))
	}
	for i := range blocks {
		blocks[i].typ = types[i]
	}
	return m.result(m.pad(m.list(blocks)))
}

func (m *maker) blocks(lengths, displacements []int, unit int, old *Type) []block {
	if len(lengths) != len(displacements) {
		m.refuse(errclass.Arg, "%d block lengths, but %d displacements", len(lengths), len(displacements))
		return nil
	}
	blocks := make([]block, len(lengths))
	for i, length := range lengths {
		blocks[i] = block{typ: old, count: length, displacement: m.mul(displacements[i], unit)}
	}
	return blocks
}

// Resized returns old with another lower bound and extent.
func Resized(old *Type, lb, extent int) (*Type, error) {
	var m maker
	return m.result(m.resize(old, lb, extent))
}

// Order is how an array of several dimensions lies in memory.
type Order uint8

// The orders.
const (
	OrderC       Order = iota // the last index runs fastest
	OrderFortran              // the first does
)

// dimension returns which of n dimensions is the i-th fastest.
func (o Order) dimension(i, n int) int {
	if o == OrderC {
		return n - 1 - i
	}
	return i
}

// Subarray returns the box of subsizes that begins at starts in an array of sizes. Its extent is the whole array's.
func Subarray(sizes, subsizes, starts []int, order Order, old *Type) (*Type, error) {
	n := len(sizes)
	if n == 0 || len(subsizes) != n || len(starts) != n {
		return nil, errclass.Arg.Errorf("%d sizes, %d subsizes and %d starts; each dimension needs one of each",
			n, len(subsizes), len(starts))
	}
	var m maker
	t, stride, offset := old, old.extent(), 0
	for i := range n {
		d := order.dimension(i, n)
		if subsizes[d] < 0 || starts[d] < 0 || sizes[d] < 0 || starts[d] > sizes[d]-subsizes[d] {
			return nil, errclass.Arg.Errorf("%d elements from %d on do not fit the %d of dimension %d",
				subsizes[d], starts[d], sizes[d], d)
		}
		t, offset = m.repeat(subsizes[d], stride, t), m.add(offset, m.mul(starts[d], stride))
		stride = m.mul(stride, sizes[d])
	}
	return m.result(m.resize(m.list([]block{{typ: t, count: 1, displacement: offset}}), 0, stride))
}

// Distribution is how Darray deals out one dimension.
type Distribution uint8

// The distributions.
const (
	DistributeNone Distribution = iota
	DistributeBlock
	DistributeCyclic
)

// DefaultBlock is the Block of a Dimension that asks for the distribution's usual length.
const DefaultBlock = -1

// Dimension is one dimension of a distributed array.
type Dimension struct {
	Size         int // of the whole array
	Distribution Distribution
	Block        int // elements that a process gets in one turn
	Processes    int
}

// Darray returns the part of a distributed array that belongs to a rank, in a grid of processes
// that is numbered with the last coordinate running fastest. Its extent is the whole array's.
func Darray(size, rank int, dims []Dimension, order Order, old *Type) (*Type, error) {
	var m maker
	coords, processes := make([]int, len(dims)), 1
	for d := len(dims) - 1; d >= 0; d-- {
		if dims[d].Processes < 1 || dims[d].Size < 0 {
			return nil, errclass.Arg.Errorf("dimension %d has %d elements and %d processes", d, dims[d].Size, dims[d].Processes)
		}
		coords[d] = rank / processes % dims[d].Processes
		if processes = m.mul(processes, dims[d].Processes); m.err != nil {
			return nil, m.err
		}
	}
	if len(dims) == 0 || processes != size {
		return nil, errclass.Arg.Errorf("a grid of %d dimensions and %d processes does not fit %d ranks", len(dims), processes, size)
	}
	if rank < 0 || rank >= size {
		return nil, errclass.Rank.Errorf("there is no rank %d, only 0 to %d", rank, size-1)
	}
	t := old
	for i := range dims {
		d := order.dimension(i, len(dims))
		t = m.deal(dims[d], coords[d], t)
	}
	return m.result(t)
}

// deal returns one process's share of a dimension. Every distribution is a cyclic one with some block length.
func (m *maker) deal(d Dimension, coord int, inner *Type) *Type {
	length := d.Block
	switch {
	case d.Distribution == DistributeNone:
		length = max(d.Size, 1)
	case length == DefaultBlock && d.Distribution == DistributeCyclic:
		length = 1
	case length == DefaultBlock:
		length = max(1, (d.Size+d.Processes-1)/d.Processes)
	}
	round := m.mul(length, d.Processes)
	if round < 1 || d.Distribution == DistributeBlock && round < d.Size {
		m.refuse(errclass.Arg, "blocks of %d on %d processes cannot hold %d elements", length, d.Processes, d.Size)
		return inner
	}
	extent, first := inner.extent(), min(coord*length, d.Size)
	whole, rest := (d.Size-first)/round, (d.Size-first)%round
	turns := m.repeat(whole, m.mul(round, extent), m.repeat(length, extent, inner))
	return m.resize(m.list([]block{
		{typ: turns, count: 1, displacement: m.mul(first, extent)},
		{typ: inner, count: min(rest, length), displacement: m.mul(first+whole*round, extent)},
	}), 0, m.mul(d.Size, extent))
}
