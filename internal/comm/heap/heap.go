// Package heap is the memory of MPI_Alloc_mem. The ranks of a host can map each other's, so a window over it is as
// quick as one that the library has allocated. The library takes small blocks from it too, which needs no system call.
package heap

import (
	"math/bits"
	"os"
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

const (
	// line is the least size and alignment of a block.
	line = 64
	// leastChunk is the size of the first chunk. Each costs a descriptor, so later ones grow with the heap.
	leastChunk = 1 << 20
	// maxIdle bounds the bytes of free blocks that keep their pages, so that using them again needs no faults.
	maxIdle = 64 << 20
)

// Regions is the part of an engine that makes shared memory.
type Regions interface {
	NewLastingRegion(size int) (transport.Region, error)
	OpenRegion(transport.Handle) (transport.Region, error)
}

// Heap cuts blocks from chunks of shared memory, which stay mapped for as long as the process lives. A block's size
// is rounded up to a class, and a free block waits for the next of its class. It is safe for concurrent use.
type Heap struct {
	regions Regions

	mu     sync.Mutex
	chunks []transport.Region
	total  int                // their bytes
	uncut  []byte             // the end of the last
	taken  map[uintptr][]byte // by address
	free   map[int][]block    // by size
	idle   int                // the bytes of the free blocks that are resident
	others map[transport.Handle]transport.Region
}

type block struct {
	bytes    []byte
	resident bool // it has whole pages, and has kept them
}

// New returns an empty heap.
func New(r Regions) *Heap {
	return &Heap{regions: r, taken: map[uintptr][]byte{}, free: map[int][]block{}, others: map[transport.Handle]transport.Region{}}
}

// classOf returns the size of the block for n bytes, and its alignment. There are four classes to each power of two.
func classOf(n int) (size, alignment int) {
	if alignment = line; n >= os.Getpagesize() {
		alignment = os.Getpagesize()
	}
	step := max(alignment, 1<<bits.Len(uint(n))>>3)
	return (max(n, 1) + step - 1) / step * step, alignment
}

// Address returns what Return takes for a block.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Take returns n bytes, or nil if the heap cannot have that many or so great an alignment. A nil heap has none.
func (h *Heap) Take(n, alignment int) []byte {
	size, natural := classOf(n)
	if h == nil || alignment > natural || size < n {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	var b block
	if list := h.free[size]; len(list) > 0 {
		if b, h.free[size] = list[len(list)-1], list[:len(list)-1]; b.resident {
			h.idle -= size
		}
	} else if b.bytes = h.cut(size); b.bytes == nil {
		return nil
	}
	h.taken[Address(b.bytes)] = b.bytes
	return b.bytes[:n]
}

func (h *Heap) cut(size int) []byte {
	_, alignment := classOf(size)
	skip := int(-Address(h.uncut) & uintptr(alignment-1))
	if len(h.uncut)-skip < size {
		chunk, err := h.regions.NewLastingRegion(max(size, leastChunk, h.total/2))
		if err != nil {
			return nil
		}
		h.chunks, h.uncut, skip = append(h.chunks, chunk), chunk.Bytes(), 0
		h.total += len(h.uncut)
	}
	b := h.uncut[skip:][:size:size]
	h.uncut = h.uncut[skip+size:]
	return b
}

// Return frees a block. It reports false if none has been taken at that address.
func (h *Heap) Return(at uintptr) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	b, size := block{bytes: h.taken[at]}, len(h.taken[at])
	if size == 0 {
		return false
	}
	if delete(h.taken, at); size >= os.Getpagesize() {
		if b.resident = h.idle+size <= maxIdle; b.resident {
			h.idle += size
		} else {
			discard(b.bytes)
		}
	}
	h.free[size] = append(h.free[size], b)
	return true
}

// Place is where some bytes of a heap lie. It holds no pointer, so it can be sent.
type Place struct {
	chunk        transport.Handle
	offset, size int
}

// Region returns the chunk that p lies in, and its offset there.
func (p Place) Region() (transport.Handle, int) { return p.chunk, p.offset }

// Find returns the place of some memory, if all of that is the heap's. Any heap has the place of no bytes.
func (h *Heap) Find(memory []byte) (p Place, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, chunk := range h.chunks {
		offset := int(Address(memory) - Address(chunk.Bytes()))
		if offset >= 0 && len(memory) <= len(chunk.Bytes())-offset {
			return Place{chunk.Handle(), offset, len(memory)}, true
		}
	}
	return Place{}, len(memory) == 0
}

// Map returns the bytes of a place in a neighbour's heap.
func (h *Heap) Map(p Place) (memory []byte, err error) {
	if p.size == 0 {
		return nil, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	chunk := h.others[p.chunk]
	if chunk == nil {
		if chunk, err = h.regions.OpenRegion(p.chunk); err != nil {
			return nil, err
		}
		h.others[p.chunk] = chunk
	}
	return chunk.Bytes()[p.offset:][:p.size], nil
}

// Withdraw frees the descriptors, once no more windows can be made. The program keeps its memory.
func (h *Heap) Withdraw() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, chunk := range h.chunks {
		chunk.Withdraw()
	}
}
