package rma

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// stretch is the addresses from lo up to hi.
type stretch struct{ lo, hi int }

// stretches are in order, and neither overlap nor are empty.
type stretches []stretch

// search returns the index of the first stretch that ends after an address.
func (list stretches) search(at int) int {
	i, _ := slices.BinarySearchFunc(list, at, func(s stretch, at int) int { return cmp.Compare(s.hi-1, at) })
	return i
}

// hold reports whether the stretches cover the addresses from lo up to hi.
func (list stretches) hold(lo, hi int) bool {
	for i := list.search(lo); lo < hi && i < len(list) && list[i].lo <= lo; i++ {
		if lo = list[i].hi; lo >= hi {
			return true
		}
	}
	return false
}

// cover reports whether the stretches hold all of a site. Its gaps may lie outside them.
func (list stretches) cover(s site) bool {
	if reach := s.reach(); list.hold(reach.lo, reach.hi) {
		return true
	}
	held := true
	s.pieces(func(at, n int) { held = held && list.hold(at, at+n) })
	return held
}

// attachments is the memory of this rank in a dynamic window.
type attachments struct {
	mu    sync.RWMutex // a writer holds the latch too, for neighbours that copy the list
	list  stretches
	empty map[int]int // how often each address has been attached with no bytes
}

func (a *attachments) cover(s site) bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.list.cover(s)
}

// snapshot is a copy of a neighbour's list. What it holds is attached until the next detachment.
type snapshot struct {
	list        stretches
	detachments uint64
}

// Attach adds memory to a dynamic window. It must stay where it is until Detach.
func (w *Window) Attach(base uintptr, size int) error {
	added := stretch{int(base), int(base) + size}
	return w.changeAttachments(func(a *attachments) error {
		i := a.list.search(added.lo)
		switch {
		case size == 0:
			if a.empty == nil {
				a.empty = map[int]int{}
			}
			a.empty[added.lo]++
		case added.hi < added.lo:
			return errclass.Size.Errorf("no memory has %d bytes", size)
		case i < len(a.list) && a.list[i].lo < added.hi:
			return errclass.RMAAttach.Errorf("the %d bytes at %#x overlap the %d that are attached at %#x",
				size, added.lo, a.list[i].hi-a.list[i].lo, a.list[i].lo)
		default:
			a.list = slices.Insert(a.list, i, added)
		}
		return nil
	})
}

// Detach undoes the Attach of an address.
func (w *Window) Detach(base uintptr) error {
	at := int(base)
	return w.changeAttachments(func(a *attachments) error {
		switch i := a.list.search(at); {
		case a.empty[at] > 0:
			if a.empty[at]--; a.empty[at] == 0 {
				delete(a.empty, at)
			}
		case i < len(a.list) && a.list[i].lo == at:
			a.list = slices.Delete(a.list, i, i+1)
			w.own.control.detachments.Add(1)
		default:
			return errclass.Base.Errorf("no attached memory begins at %#x", at)
		}
		return nil
	})
}

func (w *Window) changeAttachments(change func(*attachments) error) error {
	if err := w.usable(); err != nil {
		return err
	} else if w.flavor != Dynamic {
		return errclass.RMAFlavor.Errorf("the window is not dynamic: it was made of %v", w.flavor)
	}
	if err := w.latch(w.context, w.own); err != nil {
		return err
	}
	defer w.unlatch(w.context, w.own)
	a := &w.attached
	a.mu.Lock()
	defer a.mu.Unlock()
	err := change(a)
	w.own.control.listAddress.Store(uint64(uintptr(unsafe.Pointer(unsafe.SliceData(a.list)))))
	w.own.control.listLength.Store(uint64(len(a.list)))
	return err
}

// findAttached checks a site of a dynamic window, unless the target's service will.
func (w *Window) findAttached(t *target, s site) (_ site, err error) {
	attached := true
	if t == w.own {
		attached = w.attached.cover(s)
	} else if t.control != nil && !t.denied.Load() {
		known := t.known.Load()
		if known == nil || known.detachments != t.control.detachments.Load() || !known.list.cover(s) {
			known, err = w.copyAttachments(t)
			attached = known == nil || known.list.cover(s)
		}
	}
	if !attached {
		return s, errclass.RMARange.Errorf("rank %d has not attached all of the %d bytes at displacement %#x",
			t.rank, s.size, s.at)
	}
	if err == nil && s.layout != nil && 0 < s.at && s.at < os.Getpagesize() {
		// The layout holds addresses, and Go takes a pointer into the first page for a sign of corruption.
		s.layout, err = datatype.Hindexed([]int{s.size / s.layout.Size()}, []int{s.at}, s.layout)
		s.at = 0
	}
	return s, err
}

// copyAttachments reads a neighbour's list. There is none if that is denied.
func (w *Window) copyAttachments(t *target) (*snapshot, error) {
	c := w.copier(t, site{})
	if c == nil {
		return nil, nil
	}
	if err := w.latch(w.context, t); err != nil {
		return nil, err
	}
	defer w.unlatch(w.context, t)
	known := &snapshot{make(stretches, t.control.listLength.Load()), t.control.detachments.Load()}
	if c.Read(datatype.BytesOf(known.list), t.control.listAddress.Load()) != nil {
		t.denied.Store(true)
		known = nil
	}
	t.known.Store(known)
	return known, nil
}

var errRefused = errclass.RMARange.Errorf("one of the accesses that this call completes was to memory " +
	"that its target has not attached")

// completed is the result of a call that completes accesses: err, or else that a service has refused one.
func (w *Window) completed(err error) error {
	if err == nil && w.refused.Load() && w.refused.Swap(false) {
		return errRefused
	}
	return err
}
