package core

import (
	"cmp"
	"sync"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Win is a window, with the communicator that it has to itself.
type Win struct {
	accessor // the window, or Checked
	unchecked
	Checked *check.Window // nil without --check
	comm    *Comm
	ranks   func() map[comm.Process]int
}

// NewWin makes a window. If it fails for one rank it fails for all.
func (c *Comm) NewWin(p rma.Part) (*Win, error) {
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
	p.Err = cmp.Or(p.Err, checkShape(p.Size, p.Unit), c.readable(datatype.Raw(p.Memory)))
	window, err := rma.Open(own.context, own.runner, &c.Instance.spares, p)
	if err != nil {
		return nil, cmp.Or(err, own.Close())
	}
	w := &Win{accessor: window, unchecked: unchecked{window}, comm: own}
	if own.checked != nil {
		w.Checked = own.checked.NewWindow(window)
		w.accessor = w.Checked
	}
	w.ranks = sync.OnceValue(func() map[comm.Process]int {
		ranks := make(map[comm.Process]int, own.Size())
		for rank, p := range own.group.processes {
			ranks[p] = rank
		}
		return ranks
	})
	return w, nil
}

func checkShape(size, unit int) error {
	if size < 0 {
		return errclass.Size.Errorf("the size %d is negative", size)
	} else if unit < 1 {
		return errclass.Disp.Errorf("the unit of displacements is %d, and must be positive", unit)
	}
	return nil
}

// Rank returns the caller's number.
func (w *Win) Rank() int { return w.comm.Rank() }

// Instance returns the library that the window belongs to.
func (w *Win) Instance() *Instance { return w.comm.Instance }

// Group returns the window's ranks.
func (w *Win) Group() *Group { return w.comm.group }

// SetName says what reports call the window.
func (w *Win) SetName(name string) { w.comm.SetName(name) }

// RanksOf returns the rank in the window of each member of a group.
func (w *Win) RanksOf(g *Group) ([]int, error) {
	index, ranks := w.ranks(), make([]int, g.Size())
	for i, p := range g.processes {
		var ok bool
		if ranks[i], ok = index[p]; !ok {
			return nil, errclass.Group.Errorf("rank %d of the group is not in the window", i)
		}
	}
	return ranks, nil
}

// Query returns a rank's part and its unit of displacements. The part is nil if the caller cannot load
// from it and store to it. ProcNull stands for the first rank of which it can reach any bytes, or else for rank 0.
func (w *Win) Query(rank int) (part []byte, unit int, err error) {
	if w.Flavor() == rma.Dynamic {
		return nil, 0, errclass.RMAFlavor.Errorf("a dynamic window has no parts to share")
	}
	if rank == ProcNull {
		for rank = range w.Size() {
			if size, _ := w.Shape(rank); size > 0 {
				return w.Query(rank)
			}
		}
		rank = 0
	}
	if err := cmp.Or(w.comm.usable(), w.Group().CheckRank(rank)); err != nil {
		return nil, 0, err
	}
	part, _ = w.Memory(rank) // which is left to fail only where memory is not shared
	_, unit = w.Shape(rank)
	return part, unit, nil
}

// Close waits for all ranks, and frees the window.
func (w *Win) Close() error {
	if err := w.accessor.Close(); err != nil {
		return err
	}
	return w.comm.Close()
}

// GetAccumulate is an Update that is complete when it returns, with the earlier elements in dst.
func (w *Win) GetAccumulate(dst, src []byte, rank, displacement int, o rma.Operation) error {
	switch {
	case rank == ProcNull:
	case len(dst) != len(src) && o.Op != rma.Swap:
		return errclass.Count.Errorf("dst has %d elements and src has %d", o.Element.Count(len(dst)), o.Element.Count(len(src)))
	case datatype.Raw(dst).Overlaps(datatype.Raw(src)):
		return errOverlap
	}
	return w.Update(dst, src, rank, displacement, o)
}
