package check

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// This file has the collectives in which ranks need not all have the same data: those with a count for each rank,
// among neighbours, and between two groups. Their notes go wherever data does.

// parts returns the signature of each of some parts of a buffer. Without counts they are equal.
func parts(b datatype.Buffer, counts []int, n int) []datatype.Signature {
	all, offset := make([]datatype.Signature, n), 0
	for i := range all {
		size := b.Size / n
		if counts != nil {
			size = counts[i] * int(b.Element.Size)
		}
		all[i], offset = b.Signature(offset, size), offset+size
	}
	return all
}

func (a *agreement) give(to int, data datatype.Signature) {
	h := a.head
	h.data = data
	a.tell(to, tagPair, h)
}

func (a *agreement) take(from int, data datatype.Signature) {
	h := a.head
	h.data, h.takes = data, true
	a.expect(from, tagPair, h)
}

func (a *agreement) pairUp(x *Collective) {
	if x.Neighbors != nil {
		a.pairNeighbors(x)
		return
	} else if !a.inter && x.Kind != comm.Gatherv && x.Kind != comm.Scatterv && x.Kind != comm.Alltoallv {
		return
	}
	peers, peer := a.notes.Size(), func(i int) int { return i }
	isRoot, oneOfMany := int(x.Root) == a.notes.Rank(), true
	if s := x.Sides; s != nil {
		peers, peer = len(s.Remote), func(i int) int { return int(s.Remote[i]) }
		isRoot, oneOfMany = s.HasRoot && x.Root != comm.ProcNull, !s.HasRoot
	}
	withAll := func(do func(int, datatype.Signature), b datatype.Buffer, counts []int, divided bool) {
		if divided {
			for i, data := range parts(b, counts, peers) {
				do(peer(i), data)
			}
			return
		}
		for i := range peers {
			do(peer(i), whole(b))
		}
	}
	switch x.Kind {
	case comm.Bcast, comm.Scatter, comm.Scatterv:
		if isRoot {
			withAll(a.give, x.Src, x.SrcCounts, x.Kind != comm.Bcast)
		}
		if oneOfMany {
			a.take(peer(int(x.Root)), whole(x.Dst))
		}
	case comm.Reduce, comm.Gather, comm.Gatherv:
		if oneOfMany {
			a.give(peer(int(x.Root)), whole(x.Src))
		}
		if isRoot {
			withAll(a.take, x.Dst, x.DstCounts, x.Kind != comm.Reduce)
		}
	case comm.Allreduce, comm.Allgather, comm.Allgatherv, comm.Alltoall, comm.Alltoallv:
		withAll(a.give, x.Src, x.SrcCounts, x.Kind == comm.Alltoall || x.Kind == comm.Alltoallv)
		withAll(a.take, x.Dst, x.DstCounts, x.Kind != comm.Allreduce)
	}
}

func (a *agreement) pairNeighbors(x *Collective) {
	n := x.Neighbors
	var given []datatype.Signature
	if x.Kind == comm.NeighborAlltoall || x.Kind == comm.NeighborAlltoallv {
		given = parts(x.Src, x.SrcCounts, n.OutParts)
	}
	for _, e := range n.Out {
		if given == nil {
			a.give(e.Rank, whole(x.Src))
		} else {
			a.give(e.Rank, given[e.Part])
		}
	}
	taken := parts(x.Dst, x.DstCounts, n.InParts)
	for _, e := range n.In {
		a.take(e.Rank, taken[e.Part])
	}
}
