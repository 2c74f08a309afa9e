package transport

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Allocations lists memory outside Go's heap that only the library can free, as that of MPI_Alloc_mem. It keeps its
// pages until then, so a Fabric may keep it registered. The zero value is empty, and safe for many goroutines.
type Allocations struct {
	mu   sync.Mutex
	list []*Allocation // by address
}

// Allocation is one block of that memory.
type Allocation struct {
	start, end uintptr
	removed    atomic.Bool
}

// Lives reports whether the block has not been removed, and so is not another at the same address.
func (a *Allocation) Lives() bool { return !a.removed.Load() }

func (all *Allocations) search(start uintptr) (int, bool) {
	return slices.BinarySearchFunc(all.list, start, func(a *Allocation, start uintptr) int { return cmp.Compare(a.start, start) })
}

// Add lists a block, unless it is so short that it would only ever be copied.
func (all *Allocations) Add(start uintptr, size int) {
	const short = 8 << 10
	if size <= short {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	i, _ := all.search(start)
	all.list = slices.Insert(all.list, i, &Allocation{start: start, end: start + uintptr(size)})
}

// Remove must come before a block is freed.
func (all *Allocations) Remove(start uintptr) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if i, found := all.search(start); found {
		all.list[i].removed.Store(true)
		all.list = slices.Delete(all.list, i, i+1)
	}
}

// Around returns the block that holds all of b, or nil. A nil list has none.
func (all *Allocations) Around(b []byte) *Allocation {
	if all == nil {
		return nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	start := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	if i, _ := all.search(start + 1); i > 0 && start+uintptr(len(b)) <= all.list[i-1].end {
		return all.list[i-1]
	}
	return nil
}
