package mpi

import "github.com/muster-mpi/muster/internal/comm"

// Gather puts every rank's src into root's dst, in rank order. All src must have the
// same length. Other ranks pass nil for dst. To work in place, root passes its own
// part of dst as src. [Bcast] gives the rules for all collectives.
func Gather[T any](c *Comm, dst, src []T, root int) error {
	var k collective
	return gatherCall(&k, c, dst, src, root).run()
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, dst, src []T, root int) Request {
	var k collective
	return gatherCall(&k, c, dst, src, root).start()
}

// Gatherv is like [Gather], but rank r's src has counts[r] elements. Only root passes counts.
//
// In every call whose name ends in v, counts follows the buffer that it divides. The
// parts lie in rank order, without gaps, and fill the buffer.
func Gatherv[T any](c *Comm, dst []T, counts []int, src []T, root int) error {
	var k collective
	return gathervCall(&k, c, dst, counts, src, root).run()
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, dst []T, counts []int, src []T, root int) Request {
	var k collective
	return gathervCall(&k, c, dst, counts, src, root).start()
}

// Scatter fills every rank's dst with its part of root's src, in rank order. All dst
// must have the same length. Other ranks pass nil for src. To work in place, root
// passes its own part of src as dst.
func Scatter[T any](c *Comm, dst, src []T, root int) error {
	var k collective
	return scatterCall(&k, c, dst, src, root).run()
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	var k collective
	return scatterCall(&k, c, dst, src, root).start()
}

// Scatterv is like [Scatter], but rank r's dst has counts[r] elements. Only root passes counts.
func Scatterv[T any](c *Comm, dst, src []T, counts []int, root int) error {
	var k collective
	return scattervCall(&k, c, dst, src, counts, root).run()
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, dst, src []T, counts []int, root int) Request {
	var k collective
	return scattervCall(&k, c, dst, src, counts, root).start()
}

// Allgather puts every rank's src into every rank's dst, in rank order. All src must
// have the same length. To work in place, pass the rank's own part of dst as src.
func Allgather[T any](c *Comm, dst, src []T) error {
	var k collective
	return allgatherCall(&k, c, dst, src).run()
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *Comm, dst, src []T) Request {
	var k collective
	return allgatherCall(&k, c, dst, src).start()
}

// Allgatherv is like [Allgather], but rank r's src has counts[r] elements. All ranks
// pass the same counts.
func Allgatherv[T any](c *Comm, dst []T, counts []int, src []T) error {
	var k collective
	return allgathervCall(&k, c, dst, counts, src).run()
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[T any](c *Comm, dst []T, counts []int, src []T) Request {
	var k collective
	return allgathervCall(&k, c, dst, counts, src).start()
}

// Alltoall sends part r of src to rank r, and receives part r of dst from it. All parts
// must have the same length. To work in place, pass the same slice twice.
func Alltoall[T any](c *Comm, dst, src []T) error {
	var k collective
	return alltoallCall(&k, c, dst, src).run()
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	var k collective
	return alltoallCall(&k, c, dst, src).start()
}

// Alltoallv is like [Alltoall], but sends srcCounts[r] elements to rank r, and receives
// exactly dstCounts[r] from it.
func Alltoallv[T any](c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	var k collective
	return alltoallvCall(&k, c, dst, dstCounts, src, srcCounts).run()
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) Request {
	var k collective
	return alltoallvCall(&k, c, dst, dstCounts, src, srcCounts).start()
}

func gatherCall[T any](k *collective, c *Comm, dst, src []T, root int) *collective {
	prepare(k, c, comm.Gather, dst, src)
	if k.In = k.equalParts(len(src)); !k.rootedAt(root) {
		k.Dst = nil
		return k
	}
	k.wantLength("dst", len(dst), k.In.Count)
	k.apartOrOwn(k.Src, k.Dst, k.In)
	return k
}

func gathervCall[T any](k *collective, c *Comm, dst []T, counts []int, src []T, root int) *collective {
	if prepare(k, c, comm.Gatherv, dst, src); k.rootedAt(root) {
		k.gatherInto(len(dst), counts, len(src))
	}
	return k
}

func allgatherCall[T any](k *collective, c *Comm, dst, src []T) *collective {
	prepare(k, c, comm.Allgather, dst, src)
	k.In = k.equalParts(len(src))
	k.wantLength("dst", len(dst), k.In.Count)
	k.apartOrOwn(k.Src, k.Dst, k.In)
	return k
}

func allgathervCall[T any](k *collective, c *Comm, dst []T, counts []int, src []T) *collective {
	prepare(k, c, comm.Allgatherv, dst, src)
	k.agreeOn(counts)
	k.gatherInto(len(dst), counts, len(src))
	return k
}

// gatherInto checks the lengths of a dst that counts divides, and of src.
func (k *collective) gatherInto(dst int, counts []int, src int) {
	k.In = k.countedParts(counts, &k.c.coll.in)
	k.wantLength("dst", dst, k.In.Count)
	k.wantLength("src", src, k.ownCount(counts))
	k.apartOrOwn(k.Src, k.Dst, k.In)
}

func scatterCall[T any](k *collective, c *Comm, dst, src []T, root int) *collective {
	prepare(k, c, comm.Scatter, dst, src)
	if k.Out = k.equalParts(len(dst)); !k.rootedAt(root) {
		k.Src = nil
		return k
	}
	k.wantLength("src", len(src), k.Out.Count)
	k.apartOrOwn(k.Dst, k.Src, k.Out)
	return k
}

func scattervCall[T any](k *collective, c *Comm, dst, src []T, counts []int, root int) *collective {
	if prepare(k, c, comm.Scatterv, dst, src); k.rootedAt(root) {
		k.Out = k.countedParts(counts, &c.coll.out)
		k.wantLength("src", len(src), k.Out.Count)
		k.wantLength("dst", len(dst), k.ownCount(counts))
		k.apartOrOwn(k.Dst, k.Src, k.Out)
	}
	return k
}

func alltoallCall[T any](k *collective, c *Comm, dst, src []T) *collective {
	prepare(k, c, comm.Alltoall, dst, src)
	k.Out = k.equalParts(len(src) / c.Size())
	if k.In, k.Length = k.Out, int64(len(src)); k.Out.Count != len(src) {
		k.refuse("src has %d elements, which %d ranks cannot share equally", len(src), c.Size())
	}
	k.wantLength("dst", len(dst), len(src))
	k.apartOrSame()
	return k
}

func alltoallvCall[T any](k *collective, c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) *collective {
	prepare(k, c, comm.Alltoallv, dst, src)
	k.In, k.Out = k.countedParts(dstCounts, &c.coll.in), k.countedParts(srcCounts, &c.coll.out)
	k.wantLength("dst", len(dst), k.In.Count)
	k.wantLength("src", len(src), k.Out.Count)
	if in, out := k.ownCount(dstCounts), k.ownCount(srcCounts); in != out {
		k.refuse("this rank sends itself %d elements where %d are due", out, in)
	}
	k.apartOrSame()
	return k
}
