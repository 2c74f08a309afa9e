package mpi

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/rma"
)

// The kinds of [Error] that only windows give. The window still works afterwards.
var (
	// ErrRange is an access that does not fit in the target's part of a window.
	ErrRange = rma.ErrRange
	// ErrEpoch is an access outside an epoch, or a call that opens or closes one out of turn.
	ErrEpoch = rma.ErrEpoch
)

// Win is a window: memory, of which each rank has a part, that ranks read and write
// without the owner's help. The rank that makes an access is its origin, and the one
// whose part it touches is its target. Offsets count elements from the start of the
// target's part. An access to [ProcNull] does nothing.
//
// Every access belongs to an epoch, and is complete when that ends. There are three kinds:
//
//   - All ranks call [Win.Fence] before and after.
//   - A target calls [Win.Post] and [Win.Wait], and its origins [Win.Start] and [Win.Complete].
//   - The origin alone calls [Win.Lock] or [Win.RLock] and [Win.Unlock], or [Win.LockAll]
//     and [Win.UnlockAll]. The target may be computing meanwhile.
//
// [Win.Accumulate], [Win.GetAccumulate], [Win.FetchOp] and [CompareAndSwap] are atomic
// for each element, against one another, and an origin's take effect in the order that
// it made them. Otherwise two accesses to one element, of which one writes, are a data
// race unless the first is complete before the second begins. That holds for loads and
// stores through [Win.Local] and [Win.Shared] too.
//
// Any goroutine may make accesses and flush them. An epoch belongs to the whole rank,
// and must not end while one of its accesses is being made.
type Win[T any] struct {
	comm   *Comm // the window's own
	window *rma.Window
	size   int       // comm's
	cells  sync.Pool // of *[3]T, for single elements that have to be on the heap
}

// NewWin makes a window in which the caller's part is n zeroed elements. All ranks
// call it, with the same T and any n, and if it fails for one it fails for all.
//
// The memory is shared between the ranks of a host, which makes this the faster kind of window.
func NewWin[T any](c *Comm, n int) (*Win[T], error) {
	w, err := openWin[T](c, nil, n, false)
	return w, c.wrap("NewWin", Undefined, err)
}

// WinOver is like [NewWin], but the caller's part is buf, which may be nil.
func WinOver[T any](c *Comm, buf []T) (*Win[T], error) {
	w, err := openWin(c, buf, len(buf), true)
	return w, c.wrap("WinOver", Undefined, err)
}

func openWin[T any](c *Comm, buf []T, n int, borrowed bool) (*Win[T], error) {
	own, err := c.Dup()
	if err != nil {
		return nil, cause(err)
	}
	memory, bad := comm.View(buf)
	window, err := rma.Open(rma.Config{
		Engine: own.engine, Group: own.group, Team: winTeam{own},
		Element: reflect.TypeFor[T](), Count: n, Borrowed: borrowed, Memory: memory, Err: bad,
	})
	if err != nil {
		_ = own.Close() // the first error says more
		return nil, err
	}
	return &Win[T]{comm: own, window: window, size: own.Size()}, nil
}

type winTeam struct{ c *Comm }

func (t winTeam) Barrier() error { return cause(t.c.Barrier()) }

func (t winTeam) Allgather(all []rma.Card, own rma.Card) error {
	return cause(Allgather(t.c, all, []rma.Card{own}))
}

// Local returns the caller's part, or nil after Close.
func (w *Win[T]) Local() []T {
	part, _ := w.Shared(w.comm.Rank())
	return part
}

// Shared returns a rank's part, to load from and store to directly. The window must
// come from [NewWin], and the rank must be on the caller's host, as all are after
// [Comm.SplitShared]. A call that completes the accesses to that rank, such as
// [Win.Fence] or [Win.Flush], completes these loads and stores too.
func (w *Win[T]) Shared(rank int) ([]T, error) {
	var b []byte
	err := w.comm.checkRank(rank)
	if err == nil {
		b, err = w.window.Memory(rank)
	}
	if len(b) == 0 {
		return nil, w.comm.wrap("Shared", rank, err)
	}
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/int(unsafe.Sizeof(zero))), nil
}

// Close frees the window. All ranks call it, with no epoch open but a fence's. The memory
// of [NewWin] is then gone, and a program that uses a slice of it may crash.
func (w *Win[T]) Close() error {
	err := w.window.Close()
	if err == nil {
		err = cause(w.comm.Close())
	}
	return w.comm.wrap("Close", Undefined, err)
}
