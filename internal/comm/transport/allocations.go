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
	mu     sync.Mutex
	blocks map[uintptr]*Allocation // by their start
	long   []*Allocation           // those that are not so short that they would only ever be copied, by address
}

// Allocation is one block of that memory.
type Allocation struct {
	start, end uintptr
	removed    atomic.Bool
}

// Lives reports whether the block has not been removed, and so is not another at the same address.
func (a *Allocation) Lives() bool { return !a.removed.Load() }

func (all *Allocations) search(start uintptr) (int, bool) {
	return slices.BinarySearchFunc(all.long, start, func(a *Allocation, start uintptr) int { return cmp.Compare(a.start, start) })
}

// Add lists a block.
func (all *Allocations) Add(start uintptr, size int) {
	const short = 8 << 10
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.blocks == nil {
		all.blocks = map[uintptr]*Allocation{}
	}
	a := &Allocation{start: start, end: start + uintptr(size)}
	if all.blocks[start] = a; size > short {
		i, _ := all.search(start)
		all.long = slices.Insert(all.long, i, a)
	}
}

// Remove must come before a block is freed. It reports whether there is one.
func (all *Allocations) Remove(start uintptr) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	a := all.blocks[start]
	if a == nil {
		return false
	}
	a.removed.Store(true)
	delete(all.blocks, start)
	if i, found := all.search(start); found {
		all.long = slices.Delete(all.long, i, i+1)
	}
	return true
}

// Around returns the long block that holds all of b, or nil. A nil list has none.
func (all *Allocations) Around(b []byte) *Allocation {
	if all == nil {
		return nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	start := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	if i, _ := all.search(start + 1); i > 0 && start+uintptr(len(b)) <= all.long[i-1].end {
		return all.long[i-1]
	}
	return nil
}
