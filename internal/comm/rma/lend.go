package rma

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
)

// Access is what the C library's fast path gets of a window whose parts are all mapped. With it C does as Write,
// Read, updatePiece, Flush and Fence would, on the window's own state. C's declarations are generated from these.
type Access struct {
	Fenced  *atomic.Bool
	Targets []Mapping
	Rounds  int // of a fence's barrier that C has begun, and has left to Go to finish
}

// Mapping is a target.
type Mapping struct {
	Memory      uintptr
	Size        int // in bytes
	Unit, Count int
	Control     *controlBlock
	Epoch       *atomic.Uint32
	From, To    *atomic.Int64
	Process     comm.Process
}

// These are the least values of Mapping.Epoch that allow an access, and a flush.
const (
	EpochOpen   = started
	EpochLocked = shared
)

// Lend returns nil unless C may use the window. It holds in pinner what C then needs, and is called once.
func (w *Window) Lend(pinner *runtime.Pinner) *Access {
	if w.polite || w.borrowed {
		return nil
	}
	w.lent = Access{Fenced: &w.fenced, Targets: make([]Mapping, len(w.targets))}
	for i := range w.targets {
		t := &w.targets[i]
		memory := uintptr(unsafe.Pointer(unsafe.SliceData(t.plainMemory())))
		w.lent.Targets[i] = Mapping{memory, t.size, t.unit, t.count, t.control, &t.epoch, &t.from, &t.to, w.context.Peers()[i]}
	}
	pinner.Pin(w)
	pinner.Pin(&w.targets[0])
	pinner.Pin(&w.lent.Targets[0])
	return &w.lent
}
