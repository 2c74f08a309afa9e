package mpi

import (
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

func (w *Win[T]) operation(op Op[T]) rma.Operation {
	o := rma.Operation{Element: w.element}
	if op != nil {
		o.Op = op().op
	}
	return o
}

// Put copies src into a rank's part. The caller may reuse src at once, but the target
// is sure to have the elements only after [Win.Flush] or the end of the epoch.
func (w *Win[T]) Put(src []T, rank, offset int) error {
	t := w.tally.Begin("MPI_Put")
	err := w.core.Put(datatype.BytesOf(src), rank, offset)
	w.noteAccess(t, len(src), rank, false, err)
	return w.wrap("Put", rank, err)
}

// Get fills dst from a rank's part. The caller must not touch dst until [Win.Flush] or
// the end of the epoch.
func (w *Win[T]) Get(dst []T, rank, offset int) error {
	t := w.tally.Begin("MPI_Get")
	err := w.core.Get(datatype.BytesOf(dst), rank, offset)
	w.noteAccess(t, len(dst), rank, true, err)
	return w.wrap("Get", rank, err)
}

// Accumulate is like [Win.Put], but combines each element of src with the target's,
// atomically. The op may be [Replace] or any other built-in one, but not one from [NewOp].
func (w *Win[T]) Accumulate(src []T, rank, offset int, op Op[T]) error {
	t := w.tally.Begin("MPI_Accumulate")
	err := w.core.Update(nil, datatype.BytesOf(src), rank, offset, w.operation(op))
	w.noteAccess(t, len(src), rank, false, err)
	return w.wrap("Accumulate", rank, err)
}

// GetAccumulate is like [Win.Accumulate], but is complete when it returns, with the
// target's earlier elements in dst. The two slices must have the same length, and not overlap.
func (w *Win[T]) GetAccumulate(dst, src []T, rank, offset int, op Op[T]) error {
	t := w.tally.Begin("MPI_Get_accumulate")
	err := w.core.GetAccumulate(datatype.BytesOf(dst), datatype.BytesOf(src), rank, offset, w.operation(op))
	w.noteAccess(t, len(src), rank, false, err)
	return w.wrap("GetAccumulate", rank, err)
}

// FetchOp combines v with one element of a rank's part, atomically, and returns the
// element's earlier value. It is complete when it returns.
func (w *Win[T]) FetchOp(v T, rank, offset int, op Op[T]) (T, error) {
	operand, o := [1]T{v}, w.operation(op)
	t := w.tally.Begin("MPI_Fetch_and_op")
	if w.direct != nil && w.direct.TryFetch(datatype.BytesOf(operand[:]), rank, offset, o) {
		if t != nil { // which spares a call
			w.noteAccess(t, 1, rank, false, nil)
		}
		return operand[0], nil
	}
	return w.fetch(t, "FetchOp", operand[:], rank, offset, o)
}

// CompareAndSwap sets one element of a rank's part to new if it equals old, atomically,
// and returns the element's earlier value: it has swapped if that is old. It is complete
// when it returns. It compares bits, so it tells 0.0 from -0.0, and refuses a struct with padding.
func CompareAndSwap[T comparable](w *Win[T], rank, offset int, old, new T) (T, error) {
	const call = "CompareAndSwap"
	operand, o := [2]T{new, old}, rma.Operation{Op: rma.Swap, Element: w.element}
	if w.padded && rank != ProcNull {
		var zero T
		return zero, w.wrap(call, rank, errclass.Type.Errorf("the elements have padding, so their bits cannot be compared"))
	}
	t := w.tally.Begin("MPI_Compare_and_swap")
	if w.direct != nil && w.direct.TryFetch(datatype.BytesOf(operand[:]), rank, offset, o) {
		w.noteAccess(t, 1, rank, false, nil)
		return operand[0], nil
	}
	return w.fetch(t, call, operand[:], rank, offset, o)
}

// fetch updates one element. It works on a copy of operand, which can then stay on the caller's stack.
func (w *Win[T]) fetch(t *tally.Timer, call string, operand []T, rank, offset int, o rma.Operation) (old T, err error) {
	cell, _ := w.cells.Get().(*[3]T)
	if cell == nil {
		cell = new([3]T)
	}
	src := append(cell[1:1], operand...)
	cell[0] = old // for ProcNull
	err = w.core.GetAccumulate(datatype.BytesOf(cell[:1]), datatype.BytesOf(src), rank, offset, o)
	if w.noteAccess(t, 1, rank, false, err); err != nil {
		return old, w.wrap(call, rank, err)
	}
	old = cell[0]
	w.cells.Put(cell)
	return old, nil
}
