package core

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Win is a window, with the communicator that it has to itself.
type Win struct {
	*rma.Window
	comm *Comm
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
	return &Win{window, own}, nil
}

// Rank returns the caller's number.
func (w *Win) Rank() int { return w.comm.Rank() }

// Close waits for all ranks, and frees the window.
func (w *Win) Close() error {
	if err := w.Window.Close(); err != nil {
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
