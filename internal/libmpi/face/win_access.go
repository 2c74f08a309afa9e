package face

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// place returns the target's side of an access to count items of t.
func (t *Type) place(rank, displacement, count int) (rma.Place, error) {
	if count > 0 && !t.committed.Load() {
		return rma.Place{}, errUncommitted
	}
	return rma.Place{Rank: rank, Displacement: displacement, Count: count, Type: t.Type}, nil
}

// Put is MPI_Put.
func (l *Library) Put(origin Address, count int, t *Type, rank, at, targetCount int, target *Type, w *Win) error {
	src, srcErr := t.items(origin, count)
	p, err := target.place(rank, at, targetCount)
	if srcErr != nil || err != nil {
		return cmp.Or(srcErr, err)
	}
	return w.Write(src, p)
}

// Get is MPI_Get.
func (l *Library) Get(origin Address, count int, t *Type, rank, at, targetCount int, target *Type, w *Win) error {
	dst, dstErr := t.items(origin, count)
	p, err := target.place(rank, at, targetCount)
	if dstErr != nil || err != nil {
		return cmp.Or(dstErr, err)
	}
	return w.Read(dst, p)
}

var errUserOp = errclass.Op.Errorf("a window takes only predefined ops")

// Accumulate is MPI_Accumulate.
func (l *Library) Accumulate(origin Address, count int, t *Type, rank, at, targetCount int, target *Type,
	o *Op, w *Win,
) error {
	src, srcErr := t.items(origin, count)
	switch p, err := target.place(rank, at, targetCount); {
	case srcErr != nil || err != nil:
		return cmp.Or(srcErr, err)
	case !o.op.Predefined():
		return errUserOp
	case o.op == datatype.NoOp:
		return errclass.Op.Errorf("MPI_NO_OP is only for the calls that fetch")
	default:
		return w.Win.Accumulate(src, p, o.op)
	}
}

// GetAccumulate is MPI_Get_accumulate. With MPI_NO_OP the origin's three arguments may be anything.
func (l *Library) GetAccumulate(origin Address, count int, t *Type, result Address, resultCount int, resultType *Type,
	rank, at, targetCount int, target *Type, o *Op, w *Win,
) error {
	if o.op == datatype.NoOp {
		count, t = 0, nil
	} else if !o.op.Predefined() {
		return errUserOp
	}
	src, srcErr := t.items(origin, count)
	dst, dstErr := resultType.items(result, resultCount)
	p, err := target.place(rank, at, targetCount)
	if srcErr != nil || dstErr != nil || err != nil {
		return cmp.Or(srcErr, dstErr, err)
	}
	return w.Fetch(dst, src, p, o.op)
}

// FetchAndOp is MPI_Fetch_and_op.
func (l *Library) FetchAndOp(origin, result Address, t *Type, rank, at int, o *Op, w *Win) error {
	if !t.permanent {
		return errclass.Type.Errorf("this call takes only a predefined datatype")
	}
	if n := t.Size(); t.plain && n <= 8 && result.real() && (origin.real() || o.op == datatype.NoOp) {
		var word [8]byte
		if o.op != datatype.NoOp {
			copy(word[:], slice[byte](origin, n))
		}
		if d := w.Direct(); n > 0 && d != nil && d.TryFetch(word[:], rank, at, rma.Operation{Op: o.op, Element: t.element}) {
			copy(slice[byte](result, n), word[:])
			return nil
		}
	}
	return l.GetAccumulate(origin, 1, t, result, 1, t, rank, at, 1, t, o, w)
}

// CompareAndSwap is MPI_Compare_and_swap.
func (l *Library) CompareAndSwap(origin, expected, result Address, t *Type, rank, at int, w *Win) error {
	b, n := t.element.Basic(), t.Size()
	switch integral := b.IsInteger() || b == datatype.Int128 || b == datatype.Char; {
	case !t.permanent || n == 0 || !integral && b != datatype.Bool && b != datatype.Byte:
		return errclass.Type.Errorf("this call takes only a predefined integer or logical datatype, or MPI_BYTE")
	case !origin.real() || !expected.real() || !result.real():
		return errNoBuffer
	}
	p := rma.Place{Rank: rank, Displacement: at, Count: 1, Type: t.Type}
	return w.Win.CompareAndSwap(slice[byte](result, n), slice[byte](origin, n), slice[byte](expected, n), p)
}

// requested returns the request for an access that has just been made, with the result err.
func (l *Library) requested(w *Win, rank int, err error) (*Request, error) {
	if err != nil {
		return nil, err
	}
	pending, err := w.Request(rank)
	if err != nil {
		return nil, err
	}
	return l.newRequest(&w.object, w.from.Instance.Engine, accessing, pending), nil
}

// Rput is MPI_Rput.
func (l *Library) Rput(origin Address, count int, t *Type, rank, at, targetCount int, target *Type,
	w *Win,
) (*Request, error) {
	return l.requested(w, rank, l.Put(origin, count, t, rank, at, targetCount, target, w))
}

// Rget is MPI_Rget.
func (l *Library) Rget(origin Address, count int, t *Type, rank, at, targetCount int, target *Type,
	w *Win,
) (*Request, error) {
	return l.requested(w, rank, l.Get(origin, count, t, rank, at, targetCount, target, w))
}

// Raccumulate is MPI_Raccumulate.
func (l *Library) Raccumulate(origin Address, count int, t *Type, rank, at, targetCount int, target *Type,
	o *Op, w *Win,
) (*Request, error) {
	return l.requested(w, rank, l.Accumulate(origin, count, t, rank, at, targetCount, target, o, w))
}

// RgetAccumulate is MPI_Rget_accumulate.
func (l *Library) RgetAccumulate(origin Address, count int, t *Type, result Address, resultCount int, resultType *Type,
	rank, at, targetCount int, target *Type, o *Op, w *Win,
) (*Request, error) {
	err := l.GetAccumulate(origin, count, t, result, resultCount, resultType, rank, at, targetCount, target, o, w)
	return l.requested(w, rank, err)
}
