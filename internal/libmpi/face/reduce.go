package face

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// operate gives a call its op. The handles of both may be wrong.
func (l *Library) operate(k *collectiveCall, o *Op, t *Type) {
	switch {
	case t == nil:
		k.check(errNoType)
	case o == nil:
		k.check(errclass.Op.Errorf("the op is null, has been freed, or is from code that was built for another MPI"))
	case o.function != 0:
		k.held = userOp{o, t}
		fallthrough
	default:
		k.Reduction, k.number = l.reduction(o, t), t.number()
		unordered := t.Size() < api.LeastOrdered && o.op != datatype.Sum
		k.unique = k.unique || k.number == 0 || unordered || o.function != 0
	}
}

// operands fills in a reduction in which this rank both gives and takes count items.
func (l *Library) operands(k *collectiveCall, how Occasion, src, dst Address, count int, t *Type, o *Op, c *Comm) {
	l.operate(k, o, t)
	if k.Dst = k.items(dst, count, t); l.inPlaceOn(c, src) {
		k.Src = k.Dst
	} else {
		k.Src = k.items(src, count, t)
		l.apart(k, how)
	}
}

// Reduce is MPI_Reduce.
func (l *Library) Reduce(how Occasion, src, dst Address, count int, t *Type, o *Op, root int, c *Comm) (*Request, error) {
	var k collectiveCall
	switch takes, gives := roles(c, root); {
	case takes && gives:
		l.operands(&k, how, src, dst, count, t, o, c)
	case takes:
		l.operate(&k, o, t)
		k.Dst = k.items(dst, count, t)
	case gives:
		l.operate(&k, o, t)
		k.Src = k.items(src, count, t)
	}
	return l.run(how, c, comm.Reduce, &k, root)
}

// Allreduce is MPI_Allreduce.
func (l *Library) Allreduce(how Occasion, src, dst Address, count int, t *Type, o *Op, c *Comm) (*Request, error) {
	var k collectiveCall
	if l.operands(&k, how, src, dst, count, t, o, c); k.err == nil && how == (Occasion{Form: Blocking}) {
		return nil, l.lendAfter(c.Allreduce(k.Dst, k.Src, &k.Reduction), c, comm.Allreduce, core.Undefined)
	}
	return l.run(how, c, comm.Allreduce, &k, core.Undefined)
}

// Scan is MPI_Scan.
func (l *Library) Scan(how Occasion, src, dst Address, count int, t *Type, o *Op, c *Comm) (*Request, error) {
	var k collectiveCall
	l.operands(&k, how, src, dst, count, t, o, c)
	return l.run(how, c, comm.Scan, &k, core.Undefined)
}

// Exscan is MPI_Exscan.
func (l *Library) Exscan(how Occasion, src, dst Address, count int, t *Type, o *Op, c *Comm) (*Request, error) {
	var k collectiveCall
	if c.Rank() == 0 && src != l.inPlace && src != dst { // which gets no result, and need have no room for one
		l.operate(&k, o, t)
		if k.Src = k.items(src, count, t); k.err == nil {
			k.Dst, k.unique = k.Src.Clone(), true
		}
	} else {
		l.operands(&k, how, src, dst, count, t, o, c)
	}
	return l.run(how, c, comm.Exscan, &k, core.Undefined)
}

func (l *Library) reduceScatter(
	k *collectiveCall, how Occasion, src, dst Address, total, own int, t *Type, o *Op, c *Comm,
) {
	if l.inPlaceOn(c, src) {
		l.operands(k, how, src, dst, total, t, o, c)
		return
	}
	l.operate(k, o, t)
	k.Src, k.Dst = k.items(src, total, t), k.items(dst, own, t)
	l.apart(k, how)
}

// ReduceScatter is MPI_Reduce_scatter.
func (l *Library) ReduceScatter(how Occasion, src, dst Address, counts Ints, t *Type, o *Op, c *Comm) (*Request, error) {
	var k collectiveCall
	total := 0
	k.SrcCounts = k.read(counts, c.Size())
	for _, n := range k.SrcCounts {
		total += n
	}
	l.reduceScatter(&k, how, src, dst, total, k.SrcCounts[c.Rank()], t, o, c)
	inElements(k.SrcCounts, t.element, t)
	return l.run(how, c, comm.ReduceScatterv, &k, core.Undefined)
}

// ReduceScatterBlock is MPI_Reduce_scatter_block.
func (l *Library) ReduceScatterBlock(
	how Occasion, src, dst Address, count int, t *Type, o *Op, c *Comm,
) (*Request, error) {
	var k collectiveCall
	l.reduceScatter(&k, how, src, dst, count*c.Size(), count, t, o, c)
	return l.run(how, c, comm.ReduceScatter, &k, core.Undefined)
}
