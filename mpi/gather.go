package mpi

import "github.com/muster-mpi/muster/internal/comm"

// Gather puts every rank's src into root's dst, in rank order. All src must have the
// same length. Other ranks pass nil for dst. To work in place, root passes its own
// part of dst as src. [Bcast] gives the rules for all collectives.
func Gather[T any](c *Comm, dst, src []T, root int) error {
	return prepare(new(collective), c, comm.Gather, dst, src, root).run()
}

// Igather starts a [Gather].
func Igather[T any](c *Comm, dst, src []T, root int) Request {
	return prepare(new(collective), c, comm.Gather, dst, src, root).start()
}

// Gatherv is like [Gather], but rank r's src has counts[r] elements. Only root passes counts.
//
// In every call whose name ends in v, counts follows the buffer that it divides. The
// parts lie in rank order, without gaps, and fill the buffer.
func Gatherv[T any](c *Comm, dst []T, counts []int, src []T, root int) error {
	return prepare(new(collective), c, comm.Gatherv, dst, src, root).counted(counts, nil).run()
}

// Igatherv starts a [Gatherv].
func Igatherv[T any](c *Comm, dst []T, counts []int, src []T, root int) Request {
	return prepare(new(collective), c, comm.Gatherv, dst, src, root).counted(counts, nil).start()
}

// Scatter fills every rank's dst with its part of root's src, in rank order. All dst
// must have the same length. Other ranks pass nil for src. To work in place, root
// passes its own part of src as dst.
func Scatter[T any](c *Comm, dst, src []T, root int) error {
	return prepare(new(collective), c, comm.Scatter, dst, src, root).run()
}

// Iscatter starts a [Scatter].
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	return prepare(new(collective), c, comm.Scatter, dst, src, root).start()
}

// Scatterv is like [Scatter], but rank r's dst has counts[r] elements. Only root passes counts.
func Scatterv[T any](c *Comm, dst, src []T, counts []int, root int) error {
	return prepare(new(collective), c, comm.Scatterv, dst, src, root).counted(nil, counts).run()
}

// Iscatterv starts a [Scatterv].
func Iscatterv[T any](c *Comm, dst, src []T, counts []int, root int) Request {
	return prepare(new(collective), c, comm.Scatterv, dst, src, root).counted(nil, counts).start()
}

// Allgather puts every rank's src into every rank's dst, in rank order. All src must
// have the same length. To work in place, pass the rank's own part of dst as src.
func Allgather[T any](c *Comm, dst, src []T) error {
	return prepare(new(collective), c, comm.Allgather, dst, src, Undefined).run()
}

// Iallgather starts an [Allgather].
func Iallgather[T any](c *Comm, dst, src []T) Request {
	return prepare(new(collective), c, comm.Allgather, dst, src, Undefined).start()
}

// Allgatherv is like [Allgather], but rank r's src has counts[r] elements. All ranks
// pass the same counts.
func Allgatherv[T any](c *Comm, dst []T, counts []int, src []T) error {
	return prepare(new(collective), c, comm.Allgatherv, dst, src, Undefined).counted(counts, nil).run()
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[T any](c *Comm, dst []T, counts []int, src []T) Request {
	return prepare(new(collective), c, comm.Allgatherv, dst, src, Undefined).counted(counts, nil).start()
}

// Alltoall sends part r of src to rank r, and receives part r of dst from it. All parts
// must have the same length. To work in place, pass the same slice twice.
func Alltoall[T any](c *Comm, dst, src []T) error {
	return prepare(new(collective), c, comm.Alltoall, dst, src, Undefined).run()
}

// Ialltoall starts an [Alltoall].
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	return prepare(new(collective), c, comm.Alltoall, dst, src, Undefined).start()
}

// Alltoallv is like [Alltoall], but sends srcCounts[r] elements to rank r, and receives
// exactly dstCounts[r] from it.
func Alltoallv[T any](c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	return prepare(new(collective), c, comm.Alltoallv, dst, src, Undefined).counted(dstCounts, srcCounts).run()
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[T any](c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) Request {
	return prepare(new(collective), c, comm.Alltoallv, dst, src, Undefined).counted(dstCounts, srcCounts).start()
}
