package rma

import (
	"encoding/binary"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
)

// word is an element of 4 or 8 bytes in shared memory.
type word struct {
	p    unsafe.Pointer
	wide bool
}

func (x word) load() uint64 {
	if x.wide {
		return atomic.LoadUint64((*uint64)(x.p))
	}
	return uint64(atomic.LoadUint32((*uint32)(x.p)))
}

func (x word) add(v uint64) (old uint64) {
	if x.wide {
		return atomic.AddUint64((*uint64)(x.p), v) - v
	}
	return uint64(atomic.AddUint32((*uint32)(x.p), uint32(v)) - uint32(v))
}

func (x word) swap(v uint64) (old uint64) {
	if x.wide {
		return atomic.SwapUint64((*uint64)(x.p), v)
	}
	return uint64(atomic.SwapUint32((*uint32)(x.p), uint32(v)))
}

func (x word) compareAndSwap(old, v uint64) bool {
	if x.wide {
		return atomic.CompareAndSwapUint64((*uint64)(x.p), old, v)
	}
	return atomic.CompareAndSwapUint32((*uint32)(x.p), uint32(old), uint32(v))
}

func (x word) decode(b []byte) uint64 {
	if x.wide {
		return binary.NativeEndian.Uint64(b)
	}
	return uint64(binary.NativeEndian.Uint32(b))
}

func (x word) encode(b []byte, v uint64) {
	if x.wide {
		binary.NativeEndian.PutUint64(b, v)
	} else {
		binary.NativeEndian.PutUint32(b, uint32(v))
	}
}

// isWord reports whether elements are shared words, on which atomic instructions work if they are aligned.
func (w *Window) isWord(e datatype.Element) bool { return !w.borrowed && (e.Size == 4 || e.Size == 8) }

// inWords reports whether elements at an offset are aligned words. All ranks agree, as they map whole pages.
func (w *Window) inWords(t *target, e datatype.Element, at int) bool {
	return w.isWord(e) && uintptr(t.pointer(at))&uintptr(e.Size-1) == 0
}

// lockFree reports whether this rank may update the word at an offset without the latch.
func (t *target) lockFree(at int) bool { return int64(at) < t.to.Load() && int64(at) >= t.from.Load() }

// register lets this rank update the words around an offset without the latch, which the caller holds.
func (t *target) register(at int) {
	const around = 256
	lo, hi, c := at&^(around-1), at|(around-1)+1, t.control
	if !t.registered.Load() {
		if t.registered.Store(true); c.lockFree.Add(1) == 1 {
			c.hot = stretch{lo, hi}
		}
		t.from.Store(int64(lo))
	}
	c.hot = stretch{min(c.hot.lo, lo), max(c.hot.hi, hi+8)} // a word may begin just before hi
	t.from.Store(min(t.from.Load(), int64(lo)))
	t.to.Store(max(t.to.Load(), int64(hi)))
}

// deregister undoes register, at the end of an epoch.
func (t *target) deregister() {
	if t.registered.Load() {
		t.to.Store(0)
		t.registered.Store(false)
		t.control.lockFree.Add(-1)
	}
}

// contested reports whether some origin may update a site's words without the latch, which the caller holds.
func (t *target) contested(s site) bool {
	if t.control.lockFree.Load() == 0 {
		return false
	}
	reach := s.reach()
	return reach.lo < t.control.hot.hi && t.control.hot.lo < reach.hi
}

// TryFetch is the short way to Update one element: it replaces the start of operand by
// the earlier value, and keeps no reference to it. It does nothing and reports false
// unless the access is valid and needs no latch.
func (w *Window) TryFetch(operand []byte, rank, displacement int, o Operation) bool {
	if !w.has(rank) {
		return false
	}
	t := &w.targets[rank]
	at, size := displacement*t.unit, int(o.Element.Size)
	if !t.lockFree(at) || uint(displacement) >= uint(t.count) || size > len(t.memory)-at || w.engine.Err() != nil {
		return false
	}
	if p := t.pointer(at); size == 8 && uintptr(p)%8 == 0 && o.adds() { // a counter, as updateWord would do it
		v := binary.NativeEndian.Uint64(operand)
		binary.NativeEndian.PutUint64(operand, atomic.AddUint64((*uint64)(p), v)-v)
		return true
	}
	return w.fetchWord(t, operand, at, o)
}

func (w *Window) fetchWord(t *target, operand []byte, at int, o Operation) bool {
	if !w.inWords(t, o.Element, at) || !o.adds() && o.check() != nil {
		return false
	}
	x := word{t.pointer(at), o.Element.Size == 8}
	x.encode(operand, w.updateWord(x, o, operand))
	return true
}

func (o Operation) adds() bool { return o.Op == datatype.Sum && o.Element.Basic().IsInteger() }

// updateWords applies u, whose elements are aligned and side by side, by atomic instructions.
func (w *Window) updateWords(t *target, u *update) {
	for i := 0; i < u.size; i += int(u.Element.Size) {
		x := word{unsafe.Pointer(&t.memory[u.at+i]), u.Element.Size == 8}
		if old := w.updateWord(x, u.Operation, u.operand(i, len(u.src))); u.old != nil {
			x.encode(u.old[i:], old)
		}
	}
}

func (w *Window) updateWord(x word, o Operation, operand []byte) (old uint64) {
	if o.Op == datatype.NoOp { // which needs no operand
		return x.load()
	}
	v, size := x.decode(operand), int(o.Element.Size)
	switch {
	case o.adds():
		return x.add(v)
	case o.Op == datatype.Replace:
		return x.swap(v)
	case o.Op == datatype.Sum && o.Element.Basic() == datatype.Float64:
		for {
			if old = x.load(); x.compareAndSwap(old, math.Float64bits(math.Float64frombits(old)+math.Float64frombits(v))) {
				return old
			}
		}
	case o.Op == Swap:
		for expected := x.decode(operand[size:]); ; {
			if old = x.load(); old != expected || x.compareAndSwap(old, v) {
				return old
			}
		}
	}
	b := w.spares.scratch.get(2 * size)
	dst, src := (*b)[:size], (*b)[size:]
	x.encode(src, v)
	for {
		old = x.load()
		x.encode(dst, old)
		o.kernel()(dst, src)
		if x.compareAndSwap(old, x.decode(dst)) {
			w.spares.scratch.put(b)
			return old
		}
	}
}
