package rma

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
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

// TryFetch is the short way to Update one element: it replaces the start of operand by
// the earlier value, and keeps no reference to it. It does nothing and reports false
// unless the access is valid and needs no latch.
func (w *Window) TryFetch(operand []byte, rank, offset int, code Code) bool {
	t := &w.targets[rank]
	if !t.registered.Load() || uint(offset) >= uint(t.count) {
		return false
	}
	x := word{unsafe.Pointer(&t.memory[offset*w.size]), w.size == 8}
	switch {
	case code == codeAdd && w.ops.integer: // as updateWord would, less the call
		x.encode(operand, x.add(x.decode(operand)))
	case code == CodeSwap && w.ops.padded:
		return false
	default:
		x.encode(operand, w.updateWord(x, code, operand))
	}
	return true
}

func (w *Window) updateWords(t *target, u *update) {
	for i := 0; i < u.size; i += w.size {
		x := word{unsafe.Pointer(&t.memory[u.offset+i]), w.size == 8}
		if old := w.updateWord(x, u.code, u.src[i:]); u.old != nil {
			x.encode(u.old[i:], old)
		}
	}
}

func (w *Window) updateWord(x word, code Code, operand []byte) (old uint64) {
	v := x.decode(operand)
	switch {
	case code == codeAdd && w.ops.integer:
		return x.add(v)
	case code == codeKeep:
		return x.load()
	case code == codeReplace:
		return x.swap(v)
	case code == CodeSwap:
		for expected := x.decode(operand[w.size:]); ; {
			if old = x.load(); old != expected || x.compareAndSwap(old, v) {
				return old
			}
		}
	}
	b := w.scratch(2 * w.size)
	dst, src := (*b)[:w.size], (*b)[w.size:]
	x.encode(src, v)
	for {
		old = x.load()
		x.encode(dst, old)
		w.ops.kernels[code].Combine(dst, src)
		if x.compareAndSwap(old, x.decode(dst)) {
			w.pool.Put(b)
			return old
		}
	}
}
