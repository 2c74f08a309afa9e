package rma

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Config describes one rank's part of a window.
type Config struct {
	Context *comm.Context // with Runner, of a communicator that the window has to itself
	Runner  *coll.Runner

	Count    int              // of the part, in units
	Element  datatype.Element // its Size is the unit of displacements, and the ranks' must match
	Borrowed bool             // the part is the caller's Memory
	Memory   []byte
	Err      error // a bad argument, of which the other ranks must learn
}

// part is what a rank tells the others when they make a window.
type part struct {
	region   transport.Handle
	address  uint64 // of the caller's memory
	count    int
	element  datatype.Element
	borrowed bool
	failed   bool
	class    errclass.Class // of the failure
}

// Open makes a window. All ranks call it, and if one fails, all do.
func Open(c Config) (*Window, error) {
	w := &Window{
		engine: c.Context.Engine(), context: c.Context, runner: c.Runner,
		borrowed: c.Borrowed, targets: make([]target, c.Context.Size()),
	}
	w.own = &w.targets[c.Context.Rank()]
	c.Context.MakePrivate()
	own, err := w.allocate(c)
	parts, err := w.agree(own, err)
	if err == nil {
		_, err = w.agree(own, w.connect(parts))
	}
	if err != nil {
		return nil, errors.Join(err, w.unmap())
	}
	w.own.region.Withdraw() // after the second round all have mapped it
	if w.borrowed {
		w.own.memory = c.Memory // which also puts it on the heap, where it does not move
	}
	w.served = len(w.neighbours) < len(w.targets) || w.borrowed && len(w.targets) > 1
	if w.served {
		go (&service{w: w, context: c.Context.ForService()}).run()
	}
	w.polite = w.served || w.engine.Oversubscribed()
	return w, nil
}

func (w *Window) allocate(c Config) (p part, err error) {
	p = part{count: c.Count, element: c.Element, borrowed: c.Borrowed}
	size, unit := controlSize, int(c.Element.Size)
	switch {
	case c.Err != nil:
		return p, c.Err
	case c.Count < 0 || c.Count > math.MaxInt/2/unit:
		return p, errclass.Count.Errorf("a window cannot have %d elements", c.Count)
	case c.Borrowed:
		p.address = uint64(uintptr(unsafe.Pointer(unsafe.SliceData(c.Memory))))
	default:
		size += c.Count * unit
	}
	if w.own.region, err = w.engine.NewRegion(size); err == nil {
		p.region = w.own.region.Handle()
	}
	return p, err
}

// agree exchanges the parts, and fails if any rank has failed or the ranks disagree.
func (w *Window) agree(own part, failure error) ([]part, error) {
	own.failed, own.class = failure != nil, errclass.Of(failure)
	parts := make([]part, len(w.targets))
	call := coll.Call{Does: comm.Allgather, Dst: datatype.Raw(datatype.BytesOf(parts)), Src: datatype.Raw(datatype.BytesOf([]part{own}))}
	call.Kind = comm.NewWin
	if err := cmp.Or(failure, w.runner.Run(&call)); err != nil { // which runs even so
		return nil, err
	}
	for rank, p := range parts {
		switch {
		case p.failed:
			if p.class != errclass.Type && p.class != errclass.Count {
				p.class = errclass.NoMem
			}
			return nil, p.class.Errorf("rank %d could not make its part of the window", rank)
		case !p.element.Matches(own.element):
			return nil, errclass.Type.Errorf("rank %d's window holds %v, and this one %v", rank, p.element, own.element)
		case p.borrowed != own.borrowed:
			return nil, errclass.NotSame.Errorf("of rank %d and this one, one called NewWin and the other WinOver", rank)
		}
	}
	return parts, nil
}

// connect maps the regions of the ranks that share memory with this one.
func (w *Window) connect(parts []part) (err error) {
	for rank, p := range parts {
		t := &w.targets[rank]
		t.rank, t.count, t.unit, t.address = rank, p.count, int(p.element.Size), p.address
		if t != w.own {
			if !w.engine.SharesMemory(w.context.Peers()[rank]) {
				continue
			}
			if t.region, err = w.engine.OpenRegion(p.region); err != nil {
				return fmt.Errorf("mapping rank %d's part: %w", rank, err)
			}
		}
		t.control = (*controlBlock)(unsafe.Pointer(unsafe.SliceData(t.region.Bytes())))
		t.mapped = !w.borrowed || t == w.own
		if !w.borrowed {
			t.memory = t.region.Bytes()[controlSize:][:t.count*t.unit]
		}
		w.neighbours = append(w.neighbours, t)
	}
	return nil
}

func (w *Window) unmap() (err error) {
	for i := range w.targets {
		if t := &w.targets[i]; t.region != nil {
			err = errors.Join(err, t.region.Close())
			t.region, t.memory = nil, nil
		}
	}
	return err
}

// Close waits for all ranks, and frees the window.
func (w *Window) Close() error {
	if err := w.collective(); err != nil {
		return err
	}
	w.fenced.Store(false)
	if w.closed.Swap(true) {
		return errClosed
	}
	err := w.flushAll()
	if err == nil {
		err = w.runner.Run(&coll.Call{Signature: comm.Signature{Kind: comm.CloseWin}, Does: comm.Barrier})
	}
	w.observe()
	if err == nil && w.served {
		err = w.call(w.own, header{kind: kindStop}, nil, nil)
	}
	if err != nil { // the service or a peer may still be at work in the memory
		return err
	}
	return w.unmap()
}
