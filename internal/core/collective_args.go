package core

import (
	"math"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

func (k *Call) refuse(class errclass.Class, format string, args ...any) {
	if k.err == nil {
		k.err = class.Errorf(format, args...)
	}
}

// check completes a call: its signature, its op, and which buffers this rank uses.
func (c *Comm) check(k *Call, root int) error {
	k.c, k.Does, k.Element = c, k.Kind, k.Src.Element
	if c.inter != nil && k.Kind != comm.Barrier {
		k.Sides = &coll.Sides{Local: c.inter.local, Remote: c.inter.remote, Rank: c.Rank()}
	}
	switch k.Kind {
	case comm.Allreduce, comm.Scan, comm.Exscan:
		k.reduction(true, true)
		if k.Kind != comm.Allreduce && c.inter != nil {
			return errInter
		}
	case comm.Reduce:
		k.reduction(k.rooted(root))
	case comm.Bcast:
		k.bcast(k.rooted(root))
	case comm.ReduceScatter, comm.ReduceScatterv:
		k.reduceScatter()
	case comm.Gather, comm.Gatherv:
		isRoot, gives := k.rooted(root)
		k.wholeAndPart(&k.Dst, &k.Src, &k.DstCounts, isRoot, gives)
	case comm.Scatter, comm.Scatterv:
		isRoot, takes := k.rooted(root)
		k.wholeAndPart(&k.Src, &k.Dst, &k.SrcCounts, isRoot, takes)
	case comm.Allgather, comm.Allgatherv:
		k.wholeAndPart(&k.Dst, &k.Src, &k.DstCounts, true, true)
	case comm.Alltoall, comm.Alltoallv:
		k.alltoall()
	case comm.NeighborAllgather, comm.NeighborAlltoall, comm.NeighborAllgatherv, comm.NeighborAlltoallv:
		k.neighbors()
	}
	if k.Sides != nil {
		k.Length = 0 // the groups may differ in it; each message is still checked
	}
	return k.err
}

// rooted checks a root. It reports whether that is this rank, and whether this rank is one of the many
// on the other end, which in an intracommunicator all are.
func (k *Call) rooted(root int) (isRoot, oneOfMany bool) {
	if k.Sides != nil && (root == Root || root == ProcNull) {
		k.Sides.HasRoot, k.Root = true, ProcNull
		if root == Root {
			k.Root = int32(k.c.Rank())
		}
		return root == Root, false
	}
	if err := k.c.peers.CheckRank(root); err != nil {
		k.refuse(errclass.Root, "%w", err)
	}
	k.Root = int32(root)
	return k.Sides == nil && root == k.c.Rank(), true
}

func (k *Call) name(b *datatype.Buffer) string {
	if b == &k.Dst {
		return "dst"
	}
	return "src"
}

func (k *Call) wantSize(b *datatype.Buffer, size int) {
	if b.Size != size {
		k.refuse(errclass.Count, "%s has %d elements, and must have %d", k.name(b), b.Count(), b.Element.Count(size))
	}
}

// share returns one of the equal parts of a buffer.
func (k *Call) share(b *datatype.Buffer, ranks int) int {
	if b.Count()%ranks != 0 {
		k.refuse(errclass.Count, "%s has %d elements, which %d ranks cannot share equally", k.name(b), b.Count(), ranks)
	}
	return b.Size / ranks
}

// divided checks the counts that divide a buffer among a group, and returns where this rank's part lies, in bytes.
func (k *Call) divided(b *datatype.Buffer, counts []int, g *Group) (offset, size int) {
	if len(counts) != g.Size() {
		k.refuse(errclass.Count, "counts has %d elements, and must have %d", len(counts), g.Size())
	}
	total := 0
	for rank, n := range counts {
		if n < 0 || n > math.MaxInt-total {
			k.refuse(errclass.Count, "the count for rank %d is %d", rank, n)
		}
		if rank == g.rank {
			offset, size = total, n
		}
		total += n
	}
	if total != b.Count() {
		k.refuse(errclass.Count, "%s has %d elements, and must have %d", k.name(b), b.Count(), total)
	}
	return offset * int(b.Element.Size), size * int(b.Element.Size)
}

// hashCounts goes by bytes, since C's ranks may describe the same data with different types.
func hashCounts(counts []int, e datatype.Element) (h int64) {
	for _, n := range counts {
		h = comm.Hash(h, n*int(e.Size))
	}
	return h
}

// apartOrSame checks that the buffers do not overlap, unless they are one.
func (k *Call) apartOrSame() {
	if k.Dst.Overlaps(k.Src) && (!k.Dst.Same(k.Src) || k.Sides != nil) {
		k.refuse(errclass.Buffer, "dst and src overlap, but are not the same slice")
	}
}

func (k *Call) resolve() {
	k.Op = k.Reduction.Op
	if err := k.Reduction.Resolve(k.Element); k.err == nil {
		k.err = err
	}
}

func (k *Call) reduction(takes, gives bool) {
	if !gives {
		k.Src, k.Element = datatype.Buffer{}, k.Dst.Element
	}
	if !takes {
		k.Dst = datatype.Buffer{}
	}
	if takes || gives {
		k.resolve()
	}
	k.Length = int64(k.Src.Size)
	if takes && gives {
		k.wantSize(&k.Dst, k.Src.Size)
		k.apartOrSame()
	}
}

func (k *Call) bcast(isRoot, takes bool) {
	k.Element, k.Length, k.Src = k.Dst.Element, int64(k.Dst.Size), datatype.Buffer{}
	if isRoot {
		k.Src = k.Dst
	}
	if isRoot || !takes {
		k.Dst = datatype.Buffer{}
	}
}

func (k *Call) reduceScatter() {
	k.resolve()
	var size int
	if k.Kind == comm.ReduceScatterv {
		_, size = k.divided(&k.Src, k.SrcCounts, k.c.group)
		k.Length = hashCounts(k.SrcCounts, k.Src.Element)
	} else {
		size = k.share(&k.Src, k.c.Size())
		k.Length = int64(size)
	}
	k.apartOrSame()
	if k.err == nil && k.Dst.Same(k.Src) {
		k.Dst.Size = size // the result is at the start
	}
	k.wantSize(&k.Dst, size)
}

// wholeAndPart checks a gather or scatter, between a buffer with a part for each peer and one with this rank's.
func (k *Call) wholeAndPart(whole, part *datatype.Buffer, counts *[]int, hasWhole, hasPart bool) {
	varies := k.Kind == comm.Gatherv || k.Kind == comm.Scatterv || k.Kind == comm.Allgatherv
	k.Element = part.Element
	if !hasPart {
		*part, k.Element = datatype.Buffer{}, whole.Element
	}
	if !varies {
		k.Length = int64(part.Size)
	} else if k.Kind == comm.Allgatherv {
		k.Length = hashCounts(*counts, whole.Element)
	}
	if !hasWhole {
		*whole, *counts = datatype.Buffer{}, nil
		return
	}
	offset, size := k.c.Rank()*part.Size, part.Size
	switch {
	case varies:
		offset, size = k.divided(whole, *counts, k.c.peers)
	case k.Sides != nil:
		k.share(whole, k.c.peers.Size())
	default:
		k.wantSize(whole, part.Size*k.c.Size())
	}
	if k.Sides == nil {
		k.wantSize(part, size)
	}
	if k.err == nil && part.Overlaps(*whole) && (k.Sides != nil || part.Base != unsafe.Add(whole.Base, min(offset, whole.Size-1))) {
		k.refuse(errclass.Buffer, "dst and src overlap, but one is not this rank's part of the other")
	}
}

func (k *Call) alltoall() {
	if k.Kind == comm.Alltoallv {
		_, due := k.divided(&k.Dst, k.DstCounts, k.c.peers)
		if _, sent := k.divided(&k.Src, k.SrcCounts, k.c.peers); sent != due {
			k.refuse(errclass.Count, "this rank sends itself %d elements where %d are due", k.Element.Count(sent), k.Element.Count(due))
		}
	} else {
		k.Length = int64(k.Src.Size)
		k.share(&k.Src, k.c.peers.Size())
		if k.Sides == nil {
			k.wantSize(&k.Dst, k.Src.Size)
		}
		k.share(&k.Dst, k.c.peers.Size())
	}
	k.apartOrSame()
}

func (k *Call) neighbors() {
	if k.Neighbors = k.c.neighbors(); k.Neighbors == nil {
		k.refuse(errclass.Topology, "%w", errNoTopology)
		return
	}
	// Only on a grid, and with equal parts, must all ranks agree on a length. Each message is checked anyway.
	if divided := k.Kind == comm.NeighborAlltoall; k.c.cart != nil && (divided || k.Kind == comm.NeighborAllgather) {
		parts, size := k.Neighbors.InParts, k.Src.Size
		if divided {
			size = k.Dst.Count() / max(parts, 1) * int(k.Dst.Element.Size)
		}
		if k.Dst.Size != parts*size || divided && k.Src.Size != k.Dst.Size {
			k.refuse(errclass.Count, "dst has %d elements and src %d, which does not make %d equal parts",
				k.Dst.Count(), k.Src.Count(), parts)
		}
		k.Length = int64(size)
	}
	if k.Dst.Overlaps(k.Src) {
		k.refuse(errclass.Buffer, "%w", errOverlap)
	}
}
