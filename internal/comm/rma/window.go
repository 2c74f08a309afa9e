package rma

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/comm/heap"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

var errClosed = errclass.WinFreed.Errorf("the window is closed")

// Window is one rank's view of a window. Its methods check their arguments, and are safe for concurrent
// use. Displacements count the target's units, and an access to ProcNull does nothing.
type Window struct {
	engine  *comm.Engine
	context *comm.Context
	runner  *coll.Runner
	service *service // if served

	flavor   Flavor
	borrowed bool // the memory is the program's, and neighbours cannot map it
	oneHost  bool // all ranks share memory
	served   bool // the service is running
	polite   bool // other goroutines or ranks need this CPU

	targets    []target
	own        *target
	neighbours []*target // the ranks of this host, own among them

	fenced  atomic.Bool // a fence has opened an epoch on every target
	closed  atomic.Bool
	refused atomic.Bool   // a target has refused an access, and no call has reported that yet
	fences  atomic.Uint32 // how many have begun
	order   atomic.Uint32 // see orderMemory
	spare   atomic.Pointer[condition]
	spares  *Spares
	lists   sync.Pool        // of *[]transport.Piece
	joint   transport.Region // holds all parts of a contiguous window
	heap    *heap.Heap       // may be nil
	conceal func()           // ends the exposure of this rank's part to a fabric; nil if there is none

	patience time.Duration // at a desk

	born      time.Time
	nextYield atomic.Int64 // as a time.Duration since then

	attached attachments
	lent     Access

	mu sync.Mutex // guards epochs, and is never held while waiting
	epochs
}

// target is a rank's part, as this rank sees it.
type target struct {
	rank       int
	size, unit int // in bytes
	count      int // of whole units
	region     transport.Region
	head       []byte        // begins with the control block; of the region, if there is one
	control    *controlBlock // nil on another host
	mapped     bool
	memory     []byte                   // if mapped
	address    uint64                   // of the program's memory, in its own process
	remote     *comm.Remote             // nil unless the part is exposed to a fabric that this rank has too
	known      atomic.Pointer[snapshot] // what a neighbour has attached

	noticed [numNotices]uint64 // how many of its notices have been taken from the mailbox

	epoch      atomic.Uint32
	posting    sync.Mutex   // held by the one goroutine that receives its post
	unchecked  atomic.Bool  // the epoch is a lock's, but the program has promised that it need not be taken
	registered atomic.Bool  // counted in control.lockFree
	from, to   atomic.Int64 // the offsets that it has registered for; none if it has not
	plain      atomic.Bool  // memory has been used other than for updates
	denied     atomic.Bool  // a direct copy has failed
	unheard    atomic.Bool  // its service may have yet to receive a ring
	client
}

// plainMemory returns t.memory for ordinary loads and stores, which a flush must order.
func (t *target) plainMemory() []byte {
	if !t.plain.Load() {
		t.plain.Store(true)
	}
	return t.memory
}

// Memory returns a rank's part, if this rank can load from it and store to it.
func (w *Window) Memory(rank int) ([]byte, error) {
	if !w.has(rank) {
		return nil, w.noRank(rank)
	}
	switch t := &w.targets[rank]; {
	case w.closed.Load():
		return nil, errClosed
	case t.mapped:
		return t.plainMemory(), nil
	case w.borrowed:
		return nil, errclass.RMAFlavor.Errorf("only the memory of NewWin is shared, and this window is from WinOver")
	}
	return nil, errclass.Rank.Errorf("it shares no memory with this rank")
}

// Flavor returns how the window was made.
func (w *Window) Flavor() Flavor { return w.flavor }

// Size returns the number of ranks.
func (w *Window) Size() int { return len(w.targets) }

// Shape returns the bytes in the part of one of the window's ranks, and in its unit of displacements.
func (w *Window) Shape(rank int) (size, unit int) { return w.targets[rank].size, w.targets[rank].unit }

// usable fails once the window is closed, or the engine has stopped.
func (w *Window) usable() error {
	if w.closed.Load() {
		return errClosed
	}
	return w.engine.Err()
}

// pointer returns the address of an offset in a mapped part. In a dynamic window the offset is the address.
//
//go:nocheckptr
func (t *target) pointer(at int) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(t.memory)), at)
}

// buffer returns a site of a mapped part. Its packed form includes what the site skips.
func (t *target) buffer(s site) datatype.Buffer {
	return datatype.Buffer{Base: t.pointer(s.at), Size: s.skip + s.size, Layout: s.layout, Element: plainBytes}
}
