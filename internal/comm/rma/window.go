package rma

import (
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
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

	borrowed bool
	served   bool // the service is running
	polite   bool // other goroutines or ranks need this CPU

	targets    []target
	own        *target
	neighbours []*target // the ranks of this host, own among them

	fenced atomic.Bool // a fence has opened an epoch on every target
	closed atomic.Bool
	fences atomic.Uint32 // how many have begun
	order  atomic.Uint32 // see orderMemory
	spare  atomic.Pointer[condition]
	pool   sync.Pool // of *[]byte

	mu sync.Mutex // guards epochs, and is never held while waiting
	epochs
}

// target is a rank's part, as this rank sees it.
type target struct {
	rank        int
	count, unit int // its size is count units of so many bytes
	region      transport.Region
	control     *controlBlock // nil on another host
	mapped      bool
	memory      []byte // if mapped
	address     uint64

	epoch      atomic.Uint32
	registered atomic.Bool // counted in control.lockFree
	plain      atomic.Bool // memory has been used other than for updates
	denied     atomic.Bool // a direct copy has failed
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

// usable fails once the window is closed, or the engine has stopped.
func (w *Window) usable() error {
	if w.closed.Load() {
		return errClosed
	}
	return w.engine.Err()
}

// scratch returns n bytes, aligned for any element, to be put back in w.pool.
func (w *Window) scratch(n int) *[]byte {
	b, _ := w.pool.Get().(*[]byte)
	if b == nil {
		b = new([]byte)
	}
	*b = resize(*b, n)
	return b
}

func resize(b []byte, n int) []byte {
	if cap(b) < n {
		b = datatype.Aligned(n)
	}
	return b[:n]
}
