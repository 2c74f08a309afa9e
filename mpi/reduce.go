package mpi

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Allreduce combines all ranks' src, element by element, into every rank's dst. All
// must have the same length. To work in place, pass the same slice twice.
//
// All ranks get the same bits, and so does every run with the same ranks on the same
// hosts, whichever transports they use and in the nonblocking form too. [Bcast] gives the rules for all collectives.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	t := c.tally.Begin("MPI_Allreduce")
	var in datatype.Buffer
	out, err := view(dst)
	if err == nil {
		in, err = view(src)
	}
	if r := op.reduction(); err == nil {
		err = c.core.Allreduce(out, in, &r)
	}
	t.End(moved(in.Size, Undefined, err))
	return c.wrap("Allreduce", Undefined, err)
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return prepare(new(collective), c, comm.Allreduce, dst, src, Undefined).by(op.reduction()).start()
}

// AllreduceValue returns all ranks' v, combined. It is an [Allreduce] of one element.
func AllreduceValue[T any](c *Comm, v T, op Op[T]) (T, error) {
	value := [1]T{v}
	empty, err := view[T](nil)
	if err == nil && empty.Element.Size == 0 {
		_, err = view(make([]T, 1))
	}
	if err == nil {
		t := c.tally.Begin("MPI_Allreduce")
		err = c.core.AllreduceValue(datatype.BytesOf(value[:]), empty.Element, op.reduction())
		t.End(int(empty.Element.Size))
	}
	if err != nil {
		var zero T
		return zero, c.wrap("Allreduce", Undefined, err)
	}
	return value[0], nil
}

// Reduce is like [Allreduce], but only root gets the result. Other ranks pass nil for dst.
func Reduce[T any](c *Comm, dst, src []T, op Op[T], root int) error {
	return prepare(new(collective), c, comm.Reduce, dst, src, root).by(op.reduction()).run()
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) Request {
	return prepare(new(collective), c, comm.Reduce, dst, src, root).by(op.reduction()).start()
}

// Scan is like [Allreduce], but rank r gets the src of ranks 0 to r, combined.
func Scan[T any](c *Comm, dst, src []T, op Op[T]) error {
	return prepare(new(collective), c, comm.Scan, dst, src, Undefined).by(op.reduction()).run()
}

// Iscan starts a [Scan].
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return prepare(new(collective), c, comm.Scan, dst, src, Undefined).by(op.reduction()).start()
}

// Exscan is like [Scan], but leaves out the rank's own src. Rank 0's dst stays as it is.
func Exscan[T any](c *Comm, dst, src []T, op Op[T]) error {
	return prepare(new(collective), c, comm.Exscan, dst, src, Undefined).by(op.reduction()).run()
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return prepare(new(collective), c, comm.Exscan, dst, src, Undefined).by(op.reduction()).start()
}

// ReduceScatter combines all ranks' src, which has an equal part for each rank, and
// gives each its part of the result in dst. To work in place, pass src twice: the
// result is then at its start.
func ReduceScatter[T any](c *Comm, dst, src []T, op Op[T]) error {
	return prepare(new(collective), c, comm.ReduceScatter, dst, src, Undefined).by(op.reduction()).run()
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return prepare(new(collective), c, comm.ReduceScatter, dst, src, Undefined).by(op.reduction()).start()
}

// ReduceScatterv is like [ReduceScatter], but rank r's part has counts[r] elements.
// All ranks pass the same counts.
func ReduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) error {
	return prepare(new(collective), c, comm.ReduceScatterv, dst, src, Undefined).
		counted(nil, counts).by(op.reduction()).run()
}

// IreduceScatterv starts a [ReduceScatterv].
func IreduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) Request {
	return prepare(new(collective), c, comm.ReduceScatterv, dst, src, Undefined).
		counted(nil, counts).by(op.reduction()).start()
}
