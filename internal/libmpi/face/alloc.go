package face

import (
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/heap"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/errclass"
)

// allocator is the state of MPI_Alloc_mem, which takes from C's heap what it cannot have from the shared one.
type allocator struct {
	heap        atomic.Pointer[heap.Heap] // nil unless the rank is in a job, and has a neighbour that could map its memory
	formerHeap  atomic.Pointer[heap.Heap] // from before it has left its job; the program may still have blocks of that
	allocations transport.Allocations     // the blocks of all heaps
}

// openHeap follows the joining of a job.
func (l *Library) openHeap(e *comm.Engine) {
	world := e.World()
	isNeighbour := func(p comm.Process) bool { return p != world.Peers()[world.Rank()] && e.SharesMemory(p) }
	if l.check == nil && l.getenv("MUSTER_SHARED_HEAP") != "0" && slices.ContainsFunc(world.Peers(), isNeighbour) {
		l.heap.Store(heap.New(e))
	}
}

// closeHeap follows the leaving.
func (l *Library) closeHeap() {
	if h := l.heap.Load(); h != nil {
		l.formerHeap.Store(h)
		l.heap.Store(nil)
		h.Withdraw()
	}
}

// AllocMem is MPI_Alloc_mem.
func (l *Library) AllocMem(size int, info *Info) (Address, error) {
	alignment, err := alignmentIn(info)
	if err != nil {
		return 0, err
	} else if size < 0 {
		return 0, errclass.Arg.Errorf("the size %d is negative", size)
	}
	if b := l.heap.Load().Take(size, alignment); b != nil {
		l.allocations.Add(heap.Address(b), size)
		return Address(heap.Address(b)), nil
	}
	at := Address(l.callC(Address(l.setup.Alloc), [6]uintptr{uintptr(alignment), uintptr(max(size, 1)+alignment-1) &^ uintptr(alignment-1)}))
	if at == 0 {
		return 0, errclass.NoMem.Errorf("%d bytes cannot be had", size)
	}
	l.allocations.Add(uintptr(at), size)
	return at, nil
}

// alignmentIn returns what an info asks of new memory, and at least a cache line.
func alignmentIn(info *Info) (int, error) {
	const line = 64
	value, given := info.get("mpi_minimum_memory_alignment")
	if !given {
		return line, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 || n&(n-1) != 0 {
		return 0, errclass.InfoValue.Errorf("mpi_minimum_memory_alignment is %q, and must be a power of two", value)
	}
	return max(n, line), nil
}

// FreeMem is MPI_Free_mem.
func (l *Library) FreeMem(at Address) error {
	if at != 0 && !l.allocations.Remove(uintptr(at)) {
		return errclass.Base.Errorf("the memory is not from MPI_Alloc_mem, or has been freed")
	}
	for _, h := range [...]*heap.Heap{l.heap.Load(), l.formerHeap.Load()} {
		if h != nil && h.Return(uintptr(at)) {
			return nil
		}
	}
	l.call(Address(l.setup.Free), uintptr(at))
	return nil
}
