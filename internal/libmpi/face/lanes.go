package face

import (
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// This file is the core's side of the front's fast path, which comm.Lanes describes.

// lent is what the front has been given.
type lent struct {
	lending sync.Once
	lanes   atomic.Pointer[comm.Lanes] // nil while the fast path is off
	lender  *comm.Engine
	pinner  runtime.Pinner
}

// openLanes lends the lanes, if that is still to do, and reports whether the fast path is on for an engine. The
// front takes one set of lanes for good, so it is off for that of a rank which has left its job and joined it again.
func (l *Library) openLanes(e *comm.Engine) bool {
	l.lending.Do(func() {
		if l.getenv("MUSTER_FAST_PATH") != "0" && l.check == nil {
			l.lender = l.instance.Load().Engine
			l.lanes.Store(l.lender.Lend(&l.pinner))
			atomic.StoreUintptr(&l.shared.Lanes, uintptr(unsafe.Pointer(l.lanes.Load())))
		}
	})
	return l.lender == e
}

// lend opens the fast path for a communicator, at its first call that could have taken it.
func (l *Library) lend(c *Comm) {
	if c.lent.Load() || c.lent.Swap(true) {
		return
	}
	if l.openLanes(c.Instance.Engine) {
		c.route.Store(c.Route())
		l.amend(c.handle, func(f *api.Fact) { atomic.StoreUintptr(&f.Route, uintptr(unsafe.Pointer(c.route.Load()))) })
	}
}

// lendAfter returns the result of a blocking collective, and lets the front do more like it.
func (l *Library) lendAfter(err error, c *Comm, kind comm.Collective, root int) error {
	if kind != comm.Bcast {
		root = core.Undefined
	}
	if l.lend(c); err == nil && c.route.Load() != nil {
		c.Lend(c.route.Load(), root)
	}
	return err
}

// adoptRequests gives the requests that the front has made objects, under the handles that they have.
func (l *Library) adoptRequests(lanes *comm.Lanes) {
	l.lender.Adopt(func(i int, receives bool, pending comm.Request) {
		slot, role := &lanes.Slots[i], sending
		if slot.Stands {
			l.adoptStanding(slot, pending)
			return
		} else if slot.Script != 0 {
			role = collective
		} else if receives {
			role = receiving
		}
		r := l.started(l.Comms.get(Handle(slot.Owner)), role, slot.Room, pending)
		r.slot, r.self = slot, r
		l.Requests.place(&r.object, Handle(l.shared.FirstRequest)+Handle(i))
	})
}

// usable tells the front that a committed type needs no packing.
func (l *Library) usable(t *Type) {
	if t.committed.Store(true); t.plain {
		l.amend(t.handle, func(f *api.Fact) {
			f.Element = [2]uint32{t.element.ID, t.element.Size}
			f.Number = t.number()
			atomic.StoreUint32(&f.Plain, 1)
		})
	}
}

func (t *Type) number() api.Number {
	if t.permanent {
		switch t.element.Basic() {
		case datatype.Int8, datatype.Int16, datatype.Int32, datatype.Int64, datatype.Char:
			return api.Signed
		case datatype.Uint8, datatype.Uint16, datatype.Uint32, datatype.Uint64:
			return api.Unsigned
		case datatype.Float32, datatype.Float64:
			return api.Real
		}
	}
	return 0
}

// lendWin gives a window its handle, and lets the front access it if that can be done by loads and stores.
func (l *Library) lendWin(w *Win) {
	h := l.Wins.add(w)
	if !l.openLanes(w.Instance().Engine) {
		return
	}
	if lane := w.Lend(&w.pinner); lane != nil {
		l.publish(h, api.WinFact, w.Rank(), w.Size())
		l.amend(h, func(f *api.Fact) { atomic.StoreUintptr(&f.Route, uintptr(unsafe.Pointer(lane))) })
	}
}
