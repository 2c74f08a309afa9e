package mpi

import (
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
)

// Allreduce combines all ranks' src, element by element, into every rank's dst. All
// must have the same length. To work in place, pass the same slice twice.
//
// All ranks get the same bits, and so does every run with the same ranks on the same
// hosts. [Bcast] gives the rules for all collectives.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	var k collective
	return allreduceCall(&k, c, comm.Allreduce, dst, src, op).run()
}

// Iallreduce starts an [Allreduce].
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) Request {
	var k collective
	return allreduceCall(&k, c, comm.Allreduce, dst, src, op).start()
}

// AllreduceValue returns all ranks' v, combined. It is an [Allreduce] of one element.
func AllreduceValue[T any](c *Comm, v T, op Op[T]) (T, error) {
	var zero T
	if _, err := comm.View([]T(nil)); err != nil {
		return zero, c.wrap("Allreduce", Undefined, err)
	}
	if size := int(unsafe.Sizeof(v)); len(c.coll.value) <= size {
		c.coll.value = make([]byte, size&^63+64)
	}
	buf := unsafe.Slice((*T)(unsafe.Pointer(&c.coll.value[0])), 1)
	buf[0] = v
	if err := Allreduce(c, buf, buf, op); err != nil {
		return zero, err
	}
	return buf[0], nil
}

// Reduce is like [Allreduce], but only root gets the result. Other ranks pass nil for dst.
func Reduce[T any](c *Comm, dst, src []T, op Op[T], root int) error {
	var k collective
	return reduceCall(&k, c, dst, src, op, root).run()
}

// Ireduce starts a [Reduce].
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) Request {
	var k collective
	return reduceCall(&k, c, dst, src, op, root).start()
}

// Scan is like [Allreduce], but rank r gets the src of ranks 0 to r, combined.
func Scan[T any](c *Comm, dst, src []T, op Op[T]) error {
	var k collective
	return allreduceCall(&k, c, comm.Scan, dst, src, op).run()
}

// Iscan starts a [Scan].
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	var k collective
	return allreduceCall(&k, c, comm.Scan, dst, src, op).start()
}

// Exscan is like [Scan], but leaves out the rank's own src. Rank 0's dst stays as it is.
func Exscan[T any](c *Comm, dst, src []T, op Op[T]) error {
	var k collective
	return allreduceCall(&k, c, comm.Exscan, dst, src, op).run()
}

// Iexscan starts an [Exscan].
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	var k collective
	return allreduceCall(&k, c, comm.Exscan, dst, src, op).start()
}

// ReduceScatter combines all ranks' src, which has an equal part for each rank, and
// gives each its part of the result in dst. To work in place, pass src twice: the
// result is then at its start.
func ReduceScatter[T any](c *Comm, dst, src []T, op Op[T]) error {
	var k collective
	return reduceScatterCall(&k, c, dst, src, op).run()
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[T any](c *Comm, dst, src []T, op Op[T]) Request {
	var k collective
	return reduceScatterCall(&k, c, dst, src, op).start()
}

// ReduceScatterv is like [ReduceScatter], but rank r's part has counts[r] elements.
// All ranks pass the same counts.
func ReduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) error {
	var k collective
	return reduceScattervCall(&k, c, dst, src, counts, op).run()
}

// IreduceScatterv starts a [ReduceScatterv].
func IreduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) Request {
	var k collective
	return reduceScattervCall(&k, c, dst, src, counts, op).start()
}

func allreduceCall[T any](k *collective, c *Comm, kind comm.Collective, dst, src []T, op Op[T]) *collective {
	prepare(k, c, kind, dst, src)
	reduceWith(k, op)
	k.Length = int64(len(src))
	k.wantLength("dst", len(dst), len(src))
	k.apartOrSame()
	return k
}

func reduceCall[T any](k *collective, c *Comm, dst, src []T, op Op[T], root int) *collective {
	if root != c.Rank() {
		dst = src
	}
	if !allreduceCall(k, c, comm.Reduce, dst, src, op).rootedAt(root) {
		k.Dst = nil
	}
	return k
}

func reduceScatterCall[T any](k *collective, c *Comm, dst, src []T, op Op[T]) *collective {
	prepare(k, c, comm.ReduceScatter, dst, src)
	reduceWith(k, op)
	n := len(src) / c.Size()
	if k.Out = k.equalParts(n); k.Out.Count != len(src) {
		k.refuse("src has %d elements, which %d ranks cannot share equally", len(src), c.Size())
	}
	return k.scatterInto(len(dst), n)
}

func reduceScattervCall[T any](k *collective, c *Comm, dst, src []T, counts []int, op Op[T]) *collective {
	prepare(k, c, comm.ReduceScatterv, dst, src)
	reduceWith(k, op)
	k.Out = k.countedParts(counts, &c.coll.out)
	k.agreeOn(counts)
	k.wantLength("src", len(src), k.Out.Count)
	return k.scatterInto(len(dst), k.ownCount(counts))
}

// scatterInto checks a dst of got elements for a result of n.
func (k *collective) scatterInto(got, n int) *collective {
	if k.apartOrSame(); k.err == nil && identical(k.Dst, k.Src) {
		k.Dst = k.Dst[:n*int(k.Type.Size)]
	} else {
		k.wantLength("dst", got, n)
	}
	return k
}
