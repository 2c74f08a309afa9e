package coll

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Call is a collective, with arguments that have been checked. It is used once.
// A buffer that this rank does not use is empty.
type Call struct {
	comm.Signature                 // all but its Number
	Does           comm.Collective // the same as Kind, unless that is built on another collective
	Dst, Src       datatype.Buffer // a broadcast has Src at its root, and Dst elsewhere
	// These divide the buffers of a v form, in each buffer's elements. The parts lie side by side in the
	// packed form, so displacements are a matter of the buffer's Layout.
	DstCounts, SrcCounts []int
	Reduction            datatype.Reduction
	Neighbors            *Neighbors
	Sides                *Sides

	progress
}

// execution is one collective on one rank. It records steps, and if the call is a blocking one
// with a shared area, runs them whenever it turns to that.
type execution Call

// progress is the runner's part of a Call. Were the call behind a pointer in it instead, Go would put that on the heap.
type progress struct {
	*Hierarchy
	runner     *Runner
	rank, size int
	steps      *comm.Schedule // nil until it is needed
	area       *area          // nil if this host's ranks must use messages
	settled    bool           // a rank that only sends need not wait to hear that the others agree
	err        error          // after which nothing more is run
}

func (x *execution) schedule() *comm.Schedule {
	if x.steps == nil {
		x.steps = x.runner.context.NewSchedule(&x.Signature, &x.Reduction)
	}
	return x.steps
}

func (x *execution) all() team { return team{Schedule: x.schedule(), rank: x.rank, size: x.size} }

// checkRoot comes before an algorithm in which some ranks only send.
func (x *execution) checkRoot(t *team) {
	if !x.settled {
		agree(t)
	}
}

// oneWay reports whether some ranks only send, in a collective within a group.
func (x *execution) oneWay() bool {
	return x.Does == comm.Bcast || x.Does == comm.Reduce || comm.Gather <= x.Does && x.Does <= comm.Scatterv ||
		(x.Does == comm.Scan || x.Does == comm.Exscan) && x.size == 2
}

// mayRunAhead reports whether the call is one of the program's in which some ranks only send.
func (x *execution) mayRunAhead() bool {
	return x.Kind&^comm.Nonblocking == x.Does && x.Sides == nil && x.oneWay()
}

// streams reports whether a blocking call on one host goes by messages alone, even if there is a shared area.
func (x *execution) streams() bool {
	if !x.settled || !x.oneHost() || x.Sides != nil {
		return false
	}
	switch x.Does {
	case comm.Bcast, comm.Reduce, comm.Gather, comm.Scatter, comm.Scan, comm.Exscan:
		traits := when(x.runner.crowded, crowded) | when(x.Does == comm.Bcast, spreads)
		return x.mayRunAhead() && streamRules.choose(x.size, int(x.Length), traits) == streamed
	case comm.Gatherv, comm.Scatterv, comm.Allgatherv, comm.Alltoallv: // for which the area has no way
		return true
	case comm.Allgather, comm.Alltoall:
		return x.runner.allInC && pairRules.choose(x.size, x.Dst.Size, 0) == streamed
	case comm.Allreduce, comm.ReduceScatter, comm.ReduceScatterv:
		return x.runner.allInC && x.Op == datatype.Sum && x.Kind == x.Does && (x.Does != comm.Allreduce || x.Length > shortPayload) &&
			pairSumRules.choose(x.size, x.Src.Size, 0) == streamed
	}
	return x.Neighbors != nil
}

// record goes through the whole collective. The algorithms work on packed bytes.
func (x *execution) record() {
	if x.Dst.Layout == nil && x.Src.Layout == nil {
		x.dispatch(x.Dst.Bytes(), x.Src.Bytes())
		return
	}
	// These leave some of dst as it is.
	partly := x.Does == comm.Exscan || x.Neighbors != nil
	dst, b := x.packed(x.Dst, partly), x.Dst
	x.dispatch(dst, x.packed(x.Src, true))
	if b.Layout != nil {
		x.steps.Call(func() error {
			b.Unpack(dst, 0)
			return nil
		})
	}
}

// packed returns room for b's packed form, filled if asked.
func (x *execution) packed(b datatype.Buffer, fill bool) []byte {
	if b.Layout == nil {
		return b.Bytes()
	}
	room := x.schedule().Scratch(b.Size)
	if fill {
		x.steps.Call(func() error {
			b.Pack(room, 0)
			return nil
		})
	}
	return room
}

func (x *execution) dispatch(dst, src []byte) {
	if x.Sides != nil {
		x.between(dst, src)
		return
	}
	switch root := int(x.Root); x.Does {
	case comm.Barrier:
		x.barrier()
	case comm.Bcast:
		if x.rank == root {
			dst = src
		}
		x.bcast(dst, root)
	case comm.Reduce:
		x.reduce(dst, src, root)
	case comm.Allreduce:
		x.allreduce(dst, src)
	case comm.NeighborAllgather, comm.NeighborAlltoall, comm.NeighborAllgatherv, comm.NeighborAlltoallv:
		x.amongNeighbors(dst, src)
	default:
		if !x.oneHost() || !x.wholeInArea(dst, src) {
			x.byMessages(dst, src)
		}
	}
}

func (x *execution) amongNeighbors(dst, src []byte) {
	all, edges := x.all(), x.Neighbors
	in := x.partsOf(edges.InParts, x.DstCounts, x.Dst, len(dst)/max(edges.InParts, 1))
	if x.Does == comm.NeighborAllgather || x.Does == comm.NeighborAllgatherv {
		neighbors(&all, dst, &in, src, nil, edges)
		return
	}
	out := x.partsOf(edges.OutParts, x.SrcCounts, x.Src, len(src)/max(edges.OutParts, 1))
	neighbors(&all, dst, &in, src, &out, edges)
}

func (x *execution) byMessages(dst, src []byte) {
	all, root := x.all(), int(x.Root)
	if x.oneWay() && (x.area == nil || !x.oneHost()) {
		x.checkRoot(&all)
	}
	// In the forms with equal parts, the buffer that is not divided has one of them.
	in, out := x.parts(x.DstCounts, x.Dst, len(src)), x.parts(x.SrcCounts, x.Src, len(dst))
	switch x.Does {
	case comm.Scan, comm.Exscan:
		scan(&all, dst, src, x.Does == comm.Scan)
	case comm.ReduceScatter, comm.ReduceScatterv:
		reduceScatter(&all, dst, src, &out, &x.Reduction)
	case comm.Gather:
		gather(&all, dst, src, &in, root)
	case comm.Gatherv:
		gatherv(&all, dst, src, &in, root)
	case comm.Scatter:
		scatter(&all, dst, src, &out, root)
	case comm.Scatterv:
		scatterv(&all, dst, src, &out, root)
	case comm.Allgather, comm.Allgatherv:
		x.allgather(dst, src, &in)
	case comm.Alltoall:
		alltoall(&all, dst, src)
	case comm.Alltoallv:
		alltoallv(&all, dst, &in, src, &out)
	}
}

// parts returns the layout that counts give a buffer, or without them equal parts of n bytes.
func (x *execution) parts(counts []int, b datatype.Buffer, n int) layout {
	return x.partsOf(x.size, counts, b, n)
}

func (x *execution) partsOf(ranks int, counts []int, b datatype.Buffer, n int) layout {
	if counts == nil {
		return equalParts(n, ranks)
	}
	all := x.all()
	offsets := all.offsets(len(counts))
	for i, count := range counts {
		offsets[i+1] = offsets[i] + count*int(b.Element.Size)
	}
	return atOffsets(offsets)
}
