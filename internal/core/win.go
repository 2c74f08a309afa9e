package core

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Win is a window. Displacements count the target's units, and an access to ProcNull does nothing.
type Win struct {
	comm   *Comm // the window's own
	window *rma.Window
	size   int
}

// Part describes the caller's part of a new window.
type Part struct {
	Element  datatype.Element // its Size is the unit of displacements
	Count    int
	Borrowed bool // the part is the caller's Memory, and not the library's, which a host's ranks share
	Memory   []byte
	Err      error // a wrong argument, of which the other ranks must learn
}

// NewWin makes a window. If it fails for one rank it fails for all.
func (c *Comm) NewWin(p Part) (*Win, error) {
	if c.inter != nil {
		return nil, errInter
	}
	own, err := c.split(comm.NewWin, 0, 0, 0)
	if err != nil {
		return nil, err
	}
	own.setLabel("")
	if name := c.name.Load(); name != nil {
		own.SetName(*name)
	}
	if p.Err == nil && p.Element.Size == 0 {
		p.Err = errclass.Type.Errorf("the elements have no size")
	}
	window, err := rma.Open(rma.Config{
		Context: own.context, Runner: own.runner,
		Count: p.Count, Element: p.Element, Borrowed: p.Borrowed, Memory: p.Memory, Err: p.Err,
	})
	if err != nil {
		return nil, cmp.Or(err, own.Close())
	}
	return &Win{own, window, own.Size()}, nil
}

// Rank returns the caller's number.
func (w *Win) Rank() int { return w.comm.Rank() }

// Close waits for all ranks, and frees the window.
func (w *Win) Close() error {
	if err := w.window.Close(); err != nil {
		return err
	}
	return w.comm.Close()
}

// Memory returns a rank's part, if the caller can load from it and store to it.
func (w *Win) Memory(rank int) ([]byte, error) {
	if err := w.comm.group.CheckRank(rank); err != nil {
		return nil, err
	}
	return w.window.Memory(rank)
}

func (w *Win) has(rank int) bool { return uint(rank) < uint(w.size) }

// nobody is the result of a call whose rank is not one of the window's.
func (w *Win) nobody(rank int) error {
	if rank == ProcNull {
		return nil
	}
	return w.comm.group.CheckRank(rank)
}

// Put writes src, which may be reused at once.
func (w *Win) Put(src []byte, rank, displacement int) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	return w.window.Put(src, rank, displacement)
}

// Get fills dst by the next flush.
func (w *Win) Get(dst []byte, rank, displacement int) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	return w.window.Get(dst, rank, displacement)
}

// Accumulate combines src into a rank's part, atomically for each element.
func (w *Win) Accumulate(src []byte, rank, displacement int, o rma.Operation) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	return w.window.Update(nil, src, rank, displacement, o)
}

// GetAccumulate is Accumulate that is complete when it returns, with the earlier elements in dst.
func (w *Win) GetAccumulate(dst, src []byte, rank, displacement int, o rma.Operation) error {
	switch {
	case !w.has(rank):
		return w.nobody(rank)
	case len(dst) != len(src) && o.Op != rma.Swap:
		return errclass.Count.Errorf("dst has %d elements and src has %d", o.Element.Count(len(dst)), o.Element.Count(len(src)))
	case datatype.Raw(dst).Overlaps(datatype.Raw(src)):
		return errOverlap
	}
	return w.window.Update(dst, src, rank, displacement, o)
}

// TryFetch is the short way to GetAccumulate one element; see [rma.Window.TryFetch].
func (w *Win) TryFetch(operand []byte, rank, displacement int, o rma.Operation) bool {
	return w.window.TryFetch(operand, rank, displacement, o)
}

// Fence ends an epoch on all ranks and, if open, begins the next.
func (w *Win) Fence(open bool) error { return w.window.Fence(open) }

func (w *Win) checkRanks(ranks []int) error {
	for _, rank := range ranks {
		if err := w.comm.group.CheckRank(rank); err != nil {
			return err
		}
	}
	return nil
}

// Post opens the caller's part to some origins.
func (w *Win) Post(origins []int) error {
	if err := w.checkRanks(origins); err != nil {
		return err
	}
	return w.window.Post(origins)
}

// Start begins an epoch on some targets.
func (w *Win) Start(targets []int) error {
	if err := w.checkRanks(targets); err != nil {
		return err
	}
	return w.window.Start(targets)
}

// Complete ends the epoch of Start.
func (w *Win) Complete() error { return w.window.Complete() }

// Wait ends the epoch of Post.
func (w *Win) Wait() error { return w.window.Wait() }

// Lock begins an epoch on a target.
func (w *Win) Lock(rank int, exclusive bool) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	return w.window.Lock(rank, exclusive)
}

// Unlock ends the epoch of Lock.
func (w *Win) Unlock(rank int) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	return w.window.Unlock(rank)
}

// LockAll begins a shared epoch on all targets.
func (w *Win) LockAll() error { return w.window.LockAll() }

// UnlockAll ends the epoch of LockAll.
func (w *Win) UnlockAll() error { return w.window.UnlockAll() }

// Flush completes the accesses to a target.
func (w *Win) Flush(rank int) error {
	if !w.has(rank) {
		return w.nobody(rank)
	}
	return w.window.Flush(rank)
}

// FlushAll completes the accesses to all targets.
func (w *Win) FlushAll() error { return w.window.FlushAll() }
