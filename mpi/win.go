package mpi

import (
	"math"
	"reflect"
	"sync"

	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/tally"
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
	core    core.Win
	direct  *rma.Window // nil if the rank is checked
	tally   *tally.Recorder
	element datatype.Element
	padded  bool      // T has bytes that belong to no value
	cells   sync.Pool // of *[3]T, for single elements that have to be on the heap
}

func (w *Win[T]) wrap(call string, peer int, err error) error {
	if err == nil {
		return nil
	}
	return checkedError(w.core.Instance().Check, call, w.core.Rank(), peer, err)
}

// NewWin makes a window in which the caller's part is n zeroed elements. All ranks
// call it, with the same T and any n, and if it fails for one it fails for all.
//
// The memory is shared between the ranks of a host, which makes this the faster kind of window.
func NewWin[T any](c *Comm, n int) (*Win[T], error) {
	defer c.tally.Begin("MPI_Win_allocate").End(0)
	w, err := openWin[T](c, nil, n, rma.Allocated)
	return w, c.wrap("NewWin", Undefined, err)
}

// WinOver is like [NewWin], but the caller's part is buf, which may be nil.
func WinOver[T any](c *Comm, buf []T) (*Win[T], error) {
	defer c.tally.Begin("MPI_Win_create").End(0)
	w, err := openWin(c, buf, len(buf), rma.Borrowed)
	return w, c.wrap("WinOver", Undefined, err)
}

func openWin[T any](c *Comm, buf []T, n int, flavor rma.Flavor) (*Win[T], error) {
	t := reflect.TypeFor[T]()
	memory, bad := view(buf)
	unit := int(memory.Element.Size)
	switch {
	case bad != nil:
	case unit == 0:
		bad = errclass.Type.Errorf("the elements have no size")
	case n < 0 || n > math.MaxInt/2/unit:
		bad = errclass.Count.Errorf("a window cannot have %d elements", n)
	}
	win, err := c.core.NewWin(rma.Part{
		Flavor: flavor, Size: n * unit, Unit: unit, Element: memory.Element, Memory: memory.Bytes(), Err: bad,
	})
	if err != nil {
		return nil, err
	}
	return &Win[T]{core: *win, direct: win.Direct(), tally: c.tally, element: memory.Element, padded: filled(t) != t.Size()}, nil
}

// Local returns the caller's part, or nil after Close.
func (w *Win[T]) Local() []T {
	part, _ := w.Shared(w.core.Rank()) // which fails only after Close
	return part
}

// Shared returns a rank's part, to load from and store to directly. The window must
// come from [NewWin], and the rank must be on the caller's host, as all are after
// [Comm.SplitShared]. A call that completes the accesses to that rank, such as
// [Win.Fence] or [Win.Flush], completes these loads and stores too.
func (w *Win[T]) Shared(rank int) ([]T, error) {
	b, err := w.core.Memory(rank)
	return datatype.SliceOf[T](b), w.wrap("Shared", rank, err)
}

// Close frees the window. All ranks call it, with no epoch open but a fence's. The memory
// of [NewWin] is then gone, and a program that uses a slice of it may crash. After [Finalize]
// it fails with [ErrClosed], and the memory stays until the process ends.
func (w *Win[T]) Close() error {
	defer w.tally.Begin("MPI_Win_free").End(0)
	return w.wrap("Close", Undefined, w.core.Close())
}
