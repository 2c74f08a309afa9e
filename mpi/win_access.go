package mpi

import (
	"fmt"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/reduce"
	"github.com/muster-mpi/muster/internal/comm/rma"
)

// NoOp leaves an element as it is. With it, [Win.FetchOp] and [Win.GetAccumulate] read atomically.
func NoOp[T any]() Reducer[T] { return Reducer[T]{reduce.Op{Kernel: rma.Keep{}, Builtin: true}} }

// winBytes needs no check, since T passed one when the window was made.
func winBytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// has reports whether rank is one of the window's.
func (w *Win[T]) has(rank int) bool { return uint(rank) < uint(w.size) }

// nobody is the result of a call whose rank is not one of the window's.
func (w *Win[T]) nobody(call string, rank int) error {
	if rank == ProcNull {
		return nil
	}
	return w.comm.wrap(call, rank, w.comm.checkRank(rank))
}

func (w *Win[T]) code(op Op[T]) (rma.Code, error) {
	if op == nil {
		return 0, fmt.Errorf("%w: op is nil", ErrArgument)
	}
	return w.window.Code(op().op)
}

// Put copies src into a rank's part. The caller may reuse src at once, but the target
// is sure to have the elements only after [Win.Flush] or the end of the epoch.
func (w *Win[T]) Put(src []T, rank, offset int) error {
	if !w.has(rank) {
		return w.nobody("Put", rank)
	}
	return w.comm.wrap("Put", rank, w.window.Put(winBytes(src), len(src), rank, offset))
}

// Get fills dst from a rank's part. The caller must not touch dst until [Win.Flush] or
// the end of the epoch.
func (w *Win[T]) Get(dst []T, rank, offset int) error {
	if !w.has(rank) {
		return w.nobody("Get", rank)
	}
	return w.comm.wrap("Get", rank, w.window.Get(winBytes(dst), len(dst), rank, offset))
}

// Accumulate is like [Win.Put], but combines each element of src with the target's,
// atomically. The op may be [Replace] or any other built-in one, but not one from [NewOp].
func (w *Win[T]) Accumulate(src []T, rank, offset int, op Op[T]) error {
	const call = "Accumulate"
	if !w.has(rank) {
		return w.nobody(call, rank)
	}
	code, err := w.code(op)
	if err == nil {
		err = w.window.Update(nil, winBytes(src), len(src), rank, offset, code)
	}
	return w.comm.wrap(call, rank, err)
}

// GetAccumulate is like [Win.Accumulate], but is complete when it returns, with the
// target's earlier elements in dst. The two slices must have the same length, and not overlap.
func (w *Win[T]) GetAccumulate(dst, src []T, rank, offset int, op Op[T]) error {
	const call = "GetAccumulate"
	if !w.has(rank) {
		return w.nobody(call, rank)
	}
	code, err := w.code(op)
	switch d, s := winBytes(dst), winBytes(src); {
	case err != nil:
	case len(dst) != len(src):
		err = fmt.Errorf("%w: dst has %d elements and src has %d", ErrArgument, len(dst), len(src))
	case overlap(d, s):
		err = errOverlap
	default:
		err = w.window.Update(d, s, len(src), rank, offset, code)
	}
	return w.comm.wrap(call, rank, err)
}

// FetchOp combines v with one element of a rank's part, atomically, and returns the
// element's earlier value. It is complete when it returns.
func (w *Win[T]) FetchOp(v T, rank, offset int, op Op[T]) (T, error) {
	const call = "FetchOp"
	var zero T
	if !w.has(rank) {
		return zero, w.nobody(call, rank)
	}
	operand := [1]T{v}
	if op != nil {
		if code, ok := w.window.Known(op().op.Kernel); ok && w.window.TryFetch(winBytes(operand[:]), rank, offset, code) {
			return operand[0], nil
		}
	}
	code, err := w.code(op)
	if err != nil {
		return zero, w.comm.wrap(call, rank, err)
	}
	return w.fetch(call, operand[:], rank, offset, code)
}

// CompareAndSwap sets one element of a rank's part to new if it equals old, atomically,
// and returns the element's earlier value: it has swapped if that is old. It is complete
// when it returns. It compares bits, so it tells 0.0 from -0.0, and refuses a struct with padding.
func CompareAndSwap[T comparable](w *Win[T], rank, offset int, old, new T) (T, error) {
	const call = "CompareAndSwap"
	if !w.has(rank) {
		var zero T
		return zero, w.nobody(call, rank)
	}
	operand := [2]T{new, old}
	if w.window.TryFetch(winBytes(operand[:]), rank, offset, rma.CodeSwap) {
		return operand[0], nil
	}
	return w.fetch(call, operand[:], rank, offset, rma.CodeSwap)
}

// fetch updates one element. It works on a copy of operand, which can then stay on the caller's stack.
func (w *Win[T]) fetch(call string, operand []T, rank, offset int, code rma.Code) (old T, err error) {
	cell, _ := w.cells.Get().(*[3]T)
	if cell == nil {
		cell = new([3]T)
	}
	src := append(cell[1:1], operand...)
	if err := w.window.Update(winBytes(cell[:1]), winBytes(src), 1, rank, offset, code); err != nil {
		return old, w.comm.wrap(call, rank, err)
	}
	old = cell[0]
	w.cells.Put(cell)
	return old, nil
}
