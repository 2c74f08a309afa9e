package face

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
)

// operate gives a call its op. The handles of both may be wrong.
func (l *Library) operate(k *collectiveCall, o *Op, t *Type) {
	switch {
	case t == nil:
		k.check(errNoType)
	case o == nil:
		k.check(errclass.Op.Errorf("the op is null, has been freed, or is from code that was built for another MPI"))
	case o.function != 0:
		k.held = t
		fallthrough
	default:
		k.Reduction = l.reduction(o, t)
	}
}

// operands fills in a reduction in which this rank both gives and takes count items.
func (l *Library) operands(k *collectiveCall, form Form, src, dst Address, count int, t *Type, o *Op, c *Comm) {
	l.operate(k, o, t)
	if k.Dst = k.items(dst, count, t); l.inPlaceOn(c, src) {
		k.Src = k.Dst
	} else {
		k.Src = k.items(src, count, t)
		l.apart(k, form)
	}
}

// Reduce is MPI_Reduce.
func (l *Library) Reduce(form Form, src, dst Address, count int, t *Type, o *Op, root int, c *Comm) (*Request, error) {
	var k collectiveCall
	switch takes, gives := roles(c, root); {
	case takes && gives:
		l.operands(&k, form, src, dst, count, t, o, c)
	case takes:
		l.operate(&k, o, t)
		k.Dst = k.items(dst, count, t)
	case gives:
		l.operate(&k, o, t)
		k.Src = k.items(src, count, t)
	}
	return l.run(form, c, comm.Reduce, &k, root)
}

// Allreduce is MPI_Allreduce.
func (l *Library) Allreduce(form Form, src, dst Address, count int, t *Type, o *Op, c *Comm) (*Request, error) {
	var k collectiveCall
	if l.operands(&k, form, src, dst, count, t, o, c); k.err == nil && form == Blocking {
		return nil, l.lendAfter(c.Allreduce(k.Dst, k.Src, &k.Reduction), c, core.Undefined)
	}
	r, err := l.run(form, c, comm.Allreduce, &k, core.Undefined)
	if err == nil && form == Nonblocking && t.number() != 0 && o.op.Predefined() {
		if l.lend(c); c.route.Load() != nil {
			c.LendScript(c.route.Load(), count*t.Size(), t.element, o.op)
		}
	}
	return r, err
}

// Scan is MPI_Scan.
func (l *Library) Scan(form Form, src, dst Address, count int, t *Type, o *Op, c *Comm) (*Request, error) {
	var k collectiveCall
	l.operands(&k, form, src, dst, count, t, o, c)
	return l.run(form, c, comm.Scan, &k, core.Undefined)
}

// Exscan is MPI_Exscan.
func (l *Library) Exscan(form Form, src, dst Address, count int, t *Type, o *Op, c *Comm) (*Request, error) {
	var k collectiveCall
	if c.Rank() == 0 && src != l.inPlace && src != dst { // which gets no result, and need have no room for one
		l.operate(&k, o, t)
		if k.Src = k.items(src, count, t); k.err == nil {
			k.Dst = k.Src.Clone()
		}
	} else {
		l.operands(&k, form, src, dst, count, t, o, c)
	}
	return l.run(form, c, comm.Exscan, &k, core.Undefined)
}

func (l *Library) reduceScatter(
	k *collectiveCall, form Form, src, dst Address, total, own int, t *Type, o *Op, c *Comm,
) {
	if l.inPlaceOn(c, src) {
		l.operands(k, form, src, dst, total, t, o, c)
		return
	}
	l.operate(k, o, t)
	k.Src, k.Dst = k.items(src, total, t), k.items(dst, own, t)
	l.apart(k, form)
}

// ReduceScatter is MPI_Reduce_scatter.
func (l *Library) ReduceScatter(form Form, src, dst Address, counts Ints, t *Type, o *Op, c *Comm) (*Request, error) {
	var k collectiveCall
	total := 0
	k.SrcCounts = k.read(counts, c.Size())
	for _, n := range k.SrcCounts {
		total += n
	}
	l.reduceScatter(&k, form, src, dst, total, k.SrcCounts[c.Rank()], t, o, c)
	inElements(k.SrcCounts, t.element, t)
	return l.run(form, c, comm.ReduceScatterv, &k, core.Undefined)
}

// ReduceScatterBlock is MPI_Reduce_scatter_block.
func (l *Library) ReduceScatterBlock(
	form Form, src, dst Address, count int, t *Type, o *Op, c *Comm,
) (*Request, error) {
	var k collectiveCall
	l.reduceScatter(&k, form, src, dst, count*c.Size(), count, t, o, c)
	return l.run(form, c, comm.ReduceScatter, &k, core.Undefined)
}
