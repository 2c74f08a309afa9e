package face

import (
	"slices"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// derive gives a new type its handle and its recipe. A large-count constructor has all that is
// listed in counts and addresses as its large counts, and the others have counts among their integers.
func (l *Library) derive(of *datatype.Type, err error, r recipe, large bool) (*Type, error) {
	if err != nil {
		return nil, err
	}
	if large {
		r.counts, r.addresses = slices.Concat(r.counts, r.addresses), nil
	} else {
		r.integers, r.counts = slices.Insert(r.integers, r.countsAt, r.counts...), nil
	}
	return l.addType(newType(of, &r)), nil
}

// lengthsFault checks block lengths, which are no counts to the peers.
func lengthsFault(lengths ...int) error {
	if len(lengths) > 0 && slices.Min(lengths) < 0 {
		return errclass.Arg.Errorf("the block length %d is negative", slices.Min(lengths))
	}
	return nil
}

// blocks is derive for a constructor with block lengths.
func (l *Library) blocks(lengths []int, of *datatype.Type, err error, r recipe, large bool) (*Type, error) {
	if fault := lengthsFault(lengths...); fault != nil {
		return nil, fault
	}
	return l.derive(of, err, r, large)
}

// TypeContiguous is MPI_Type_contiguous.
func (l *Library) TypeContiguous(large bool, count int, old *Type) (*Type, error) {
	t, err := datatype.Contiguous(count, old.Type)
	return l.derive(t, err, recipe{combiner: "CONTIGUOUS", counts: []int{count}, types: []*Type{old}}, large)
}

// TypeVector is MPI_Type_vector.
func (l *Library) TypeVector(large bool, count, length, stride int, old *Type) (*Type, error) {
	t, err := datatype.Vector(count, length, stride, old.Type)
	r := recipe{combiner: "VECTOR", counts: []int{count, length, stride}, types: []*Type{old}}
	return l.blocks([]int{length}, t, err, r, large)
}

// TypeCreateHvector is MPI_Type_create_hvector.
func (l *Library) TypeCreateHvector(large bool, count, length, stride int, old *Type) (*Type, error) {
	t, err := datatype.Hvector(count, length, stride, old.Type)
	r := recipe{combiner: "HVECTOR", counts: []int{count, length}, addresses: []int{stride}, types: []*Type{old}}
	return l.blocks([]int{length}, t, err, r, large)
}

// TypeIndexed is MPI_Type_indexed.
func (l *Library) TypeIndexed(large bool, count int, lengths, displacements []int, old *Type) (*Type, error) {
	t, err := datatype.Indexed(lengths, displacements, old.Type)
	r := recipe{combiner: "INDEXED", counts: slices.Concat([]int{count}, lengths, displacements), types: []*Type{old}}
	return l.blocks(lengths, t, err, r, large)
}

// TypeCreateHindexed is MPI_Type_create_hindexed.
func (l *Library) TypeCreateHindexed(large bool, count int, lengths, displacements []int, old *Type) (*Type, error) {
	t, err := datatype.Hindexed(lengths, displacements, old.Type)
	r := recipe{combiner: "HINDEXED", counts: append([]int{count}, lengths...), addresses: displacements, types: []*Type{old}}
	return l.blocks(lengths, t, err, r, large)
}

// TypeCreateIndexedBlock is MPI_Type_create_indexed_block.
func (l *Library) TypeCreateIndexedBlock(large bool, count, length int, displacements []int, old *Type) (*Type, error) {
	t, err := datatype.IndexedBlock(length, displacements, old.Type)
	r := recipe{combiner: "INDEXED_BLOCK", counts: append([]int{count, length}, displacements...), types: []*Type{old}}
	return l.blocks([]int{length}, t, err, r, large)
}

// TypeCreateHindexedBlock is MPI_Type_create_hindexed_block.
func (l *Library) TypeCreateHindexedBlock(
	large bool, count, length int, displacements []int, old *Type,
) (*Type, error) {
	t, err := datatype.HindexedBlock(length, displacements, old.Type)
	r := recipe{combiner: "HINDEXED_BLOCK", counts: []int{count, length}, addresses: displacements, types: []*Type{old}}
	return l.blocks([]int{length}, t, err, r, large)
}

// TypeCreateStruct is MPI_Type_create_struct.
func (l *Library) TypeCreateStruct(large bool, count int, lengths, displacements []int, types []*Type) (*Type, error) {
	members := make([]*datatype.Type, count)
	for i, t := range types {
		members[i] = t.Type
	}
	t, err := datatype.Struct(lengths, displacements, members)
	if err == nil {
		t, err = l.withMarkers(l.itemized(t), lengths, displacements, types)
	}
	r := recipe{combiner: "STRUCT", counts: append([]int{count}, lengths...), addresses: displacements, types: types}
	return l.blocks(lengths, t, err, r, large)
}

// withMarkers gives a struct the bounds that MPI_LB and MPI_UB set, as old programs have them.
func (l *Library) withMarkers(t *datatype.Type, lengths, displacements []int, types []*Type) (*datatype.Type, error) {
	marked := map[*Type][]int{l.Types.named("LB"): nil, l.Types.named("UB"): nil}
	for i, member := range types {
		if places, marker := marked[member]; marker && lengths[i] > 0 {
			marked[member] = append(places, displacements[i])
		}
	}
	lower, upper := marked[l.Types.named("LB")], marked[l.Types.named("UB")]
	if lower == nil && upper == nil {
		return t, nil
	}
	lb, extent := t.Extent()
	ub := lb + extent
	if lower != nil {
		lb = slices.Min(lower)
	}
	if upper != nil {
		ub = slices.Max(upper)
	}
	return datatype.Resized(t, lb, ub-lb)
}

func (l *Library) order(order int) (datatype.Order, error) {
	switch order {
	case l.constant("ORDER_C"):
		return datatype.OrderC, nil
	case l.constant("ORDER_FORTRAN"):
		return datatype.OrderFortran, nil
	}
	return 0, errclass.Arg.Errorf("the order %d is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order)
}

// TypeCreateSubarray is MPI_Type_create_subarray.
func (l *Library) TypeCreateSubarray(
	large bool, n int, sizes, subsizes, starts []int, order int, old *Type,
) (*Type, error) {
	o, err := l.order(order)
	if err != nil {
		return nil, err
	}
	t, err := datatype.Subarray(sizes, subsizes, starts, o, old.Type)
	return l.derive(t, err, recipe{
		combiner: "SUBARRAY", integers: []int{n, order}, countsAt: 1, counts: slices.Concat(sizes, subsizes, starts),
		types: []*Type{old},
	}, large)
}

// TypeCreateDarray is MPI_Type_create_darray.
func (l *Library) TypeCreateDarray(large bool, size, rank, n int, sizes, distributions, blocks, processes []int, order int,
	old *Type,
) (*Type, error) {
	o, err := l.order(order)
	if err != nil {
		return nil, err
	}
	dims := make([]datatype.Dimension, n)
	for i := range dims {
		known := slices.Index([]int{
			datatype.DistributeNone:   l.constant("DISTRIBUTE_NONE"),
			datatype.DistributeBlock:  l.constant("DISTRIBUTE_BLOCK"),
			datatype.DistributeCyclic: l.constant("DISTRIBUTE_CYCLIC"),
		}, distributions[i])
		if known < 0 {
			return nil, errclass.Arg.Errorf("the distribution %d of dimension %d is unknown", distributions[i], i)
		}
		dims[i] = datatype.Dimension{Size: sizes[i], Distribution: datatype.Distribution(known), Block: max(blocks[i], 0), Processes: processes[i]}
		if blocks[i] == l.constant("DISTRIBUTE_DFLT_DARG") {
			dims[i].Block = datatype.DefaultBlock
		}
	}
	t, err := datatype.Darray(size, rank, dims, o, old.Type)
	return l.derive(t, err, recipe{
		combiner: "DARRAY", integers: slices.Concat([]int{size, rank, n}, distributions, blocks, processes, []int{order}),
		countsAt: 3, counts: sizes, types: []*Type{old},
	}, large)
}

// TypeCreateResized is MPI_Type_create_resized.
func (l *Library) TypeCreateResized(large bool, old *Type, lb, extent int) (*Type, error) {
	t, err := datatype.Resized(old.Type, lb, extent)
	return l.derive(t, err, recipe{combiner: "RESIZED", addresses: []int{lb, extent}, types: []*Type{old}}, large)
}

// TypeDup is MPI_Type_dup.
func (l *Library) TypeDup(old *Type) (*Type, error) {
	t := l.addType(newType(old.Type, &recipe{combiner: "DUP", types: []*Type{old}}))
	t.committed.Store(old.committed.Load())
	return t, l.copyAttributes(&t.attributes, &old.attributes, old.handle, func() error { return l.TypeFree(t) })
}
