package face

import (
	"cmp"
	"math"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Op is a predefined op, or a function of the program's.
type Op struct {
	object
	adapted
	op      datatype.Op
	large   bool         // the function takes an MPI_Count
	fortran bool         // and its handle as an integer
	refs    atomic.Int32 // the program's, and those of requests
}

func (l *Library) defineOps() {
	for name, op := range map[string]datatype.Op{
		"SUM": datatype.Sum, "PROD": datatype.Prod, "MIN": datatype.Min, "MAX": datatype.Max,
		"BAND": datatype.BitAnd, "BOR": datatype.BitOr, "BXOR": datatype.BitXor,
		"LAND": datatype.LogicalAnd, "LOR": datatype.LogicalOr, "LXOR": datatype.LogicalXor,
		"MINLOC": datatype.MinLoc, "MAXLOC": datatype.MaxLoc, "REPLACE": datatype.Replace, "NO_OP": datatype.NoOp,
	} {
		l.Ops.define(name, &Op{op: op})
	}
}

// OpCreate is MPI_Op_create.
func (l *Library) OpCreate(large bool, function Address, commutative bool) (*Op, error) {
	if function == 0 {
		return nil, errNull("the function")
	}
	o := &Op{op: datatype.User, adapted: adapted{function: function}, large: large}
	if o.refs.Store(1); commutative {
		o.op = datatype.UserCommutative
	}
	return o, nil
}

func (l *Library) releaseOp(o *Op) {
	if o.refs.Add(-1) == 0 {
		l.destroy(&o.adapted)
	}
}

// userOp is an op of the program's, and the type whose handle it is called with. The zero value is none.
type userOp struct {
	op *Op
	t  *Type
}

// hold keeps both for a request, which may outlive the program's handles.
func (u userOp) hold() userOp {
	if u.op != nil {
		u.op.refs.Add(1)
		u.t.refs.Add(1)
	}
	return u
}

// OpCommutative is MPI_Op_commutative.
func (l *Library) OpCommutative(o *Op) (bool, error) {
	return o.op != datatype.User && o.op < datatype.Replace, nil
}

// OpFree is MPI_Op_free.
func (l *Library) OpFree(o *Op) error {
	err := l.Ops.refusePredefined(&o.object)
	if err == nil {
		l.Ops.remove(&o.object)
		l.releaseOp(o)
	}
	return err
}

// reduction returns an op, ready for items of t.
func (l *Library) reduction(o *Op, t *Type) datatype.Reduction {
	if o.function == 0 {
		return datatype.Reduction{Op: o.op}
	}
	return datatype.Foreign(func(in, inout uintptr, count int) { l.apply(o, t, in, inout, count) }, o.op != datatype.User, t.Type)
}

// apply calls the program's function, several times if it cannot count that far.
func (l *Library) apply(o *Op, t *Type, in, inout uintptr, count int) {
	var pinner runtime.Pinner // which puts the memory where it does not move
	defer pinner.Unpin()
	args := new([2]uintptr)
	pinner.Pin(args)
	for n := count; count > 0; count -= n {
		if !o.large {
			n = min(count, math.MaxInt32)
		}
		*args = [2]uintptr{uintptr(n), l.Types.forCallback(t.handle, o.fortran)}
		l.call(o.function, in, inout, uintptr(unsafe.Pointer(&args[0])), uintptr(unsafe.Pointer(&args[1])),
			o.extra[0], o.extra[1])
		in, inout = in+uintptr(n*t.extent()), inout+uintptr(n*t.extent())
	}
}

// ReduceLocal is MPI_Reduce_local.
func (l *Library) ReduceLocal(in, inout Address, count int, t *Type, o *Op) error {
	src, srcErr := t.items(in, count)
	dst, dstErr := t.items(inout, count)
	if err := l.accessible(dst, true, l.accessible(src, false, cmp.Or(srcErr, dstErr))); err != nil {
		return err
	} else if in == inout && dst.Size > 0 {
		return errclass.Buffer.Errorf("the two buffers are the same")
	} else if o.function != 0 {
		l.apply(o, t, uintptr(in), uintptr(inout), count)
		return nil
	}
	r := l.reduction(o, t)
	switch err := r.Resolve(t.element); {
	case err != nil:
		return err
	case dst.Layout == nil:
		r.Kernel(dst.Bytes(), src.Bytes())
	default:
		sum := dst.Clone().Bytes()
		r.Kernel(sum, src.Clone().Bytes())
		dst.Unpack(sum, 0)
	}
	return nil
}
