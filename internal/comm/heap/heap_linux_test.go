package heap

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
)

type regions struct{ shm.Memory }

func (r regions) NewLastingRegion(size int) (transport.Region, error) { return r.NewSparseRegion(size) }

func newHeap(t *testing.T) *Heap {
	h := New(regions{})
	t.Cleanup(h.Withdraw)
	return h
}

func take(t *testing.T, h *Heap, n int) []byte {
	b := h.Take(n, line)
	if len(b) != n || Address(b)%line != 0 {
		t.Fatalf("got %d bytes at %#x, want %d", len(b), Address(b), n)
	}
	return b
}

func TestBlocksAreApartAndANeighbourSeesThem(t *testing.T) {
	h, neighbour, random := newHeap(t), newHeap(t), rand.New(rand.NewPCG(1, 2))
	var live [200][]byte
	for range 5000 {
		i := random.IntN(len(live))
		if b := live[i]; b != nil {
			p, found := h.Find(b)
			seen, err := neighbour.Map(p)
			if !found || err != nil || bytes.Count(seen, []byte{byte(i)}) != len(b) || !h.Return(Address(b)) || h.Return(Address(b)) {
				t.Fatalf("block %d of %d bytes is wrong: %v, %v", i, len(b), found, err)
			}
		}
		live[i] = take(t, h, 1+random.IntN(1<<random.IntN(18)))
		copy(live[i], bytes.Repeat([]byte{byte(i)}, len(live[i])))
	}
	if len(h.chunks) > 8 || len(neighbour.others) > len(h.chunks) {
		t.Errorf("there are %d chunks, and %d mappings of them", len(h.chunks), len(neighbour.others))
	}
}

func TestWhatTheHeapCannotDoIsRefused(t *testing.T) {
	h := newHeap(t)
	b := take(t, h, leastChunk)
	_, foreign := h.Find(make([]byte, 8))
	_, beyond := h.Find(unsafe.Slice(&b[1], cap(b)))
	if foreign || beyond || h.Return(Address(b[line:])) || h.Take(8, 128) != nil || h.Take(math.MaxInt, line) != nil {
		t.Error("one has been accepted")
	}
}

func TestFreeBlocksGiveTheirPagesBack(t *testing.T) {
	const size = maxIdle / 2
	h := newHeap(t)
	blocks := [][]byte{take(t, h, size), take(t, h, size), take(t, h, size), take(t, h, size)}
	for _, b := range blocks {
		clear(b)
		h.Return(Address(b))
	}
	resident := 0
	for _, chunk := range h.chunks {
		var s unix.Stat_t
		if err := unix.Fstat(int(chunk.Handle().FD), &s); err != nil {
			t.Fatal(err)
		}
		resident += int(s.Blocks) * 512
	}
	if resident < maxIdle || resident > maxIdle+size/2 {
		t.Errorf("%d bytes are resident", resident)
	}
}
