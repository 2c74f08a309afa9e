package comm

import (
	"bytes"
	"runtime"
	"testing"
)

func TestScratchCostsWhatIsAskedFor(t *testing.T) {
	var (
		s             Schedule
		before, after runtime.MemStats
		pieces        [][]byte
		total         uint64
	)
	runtime.ReadMemStats(&before)
	for range 6 {
		for _, n := range []int{24, 2 * largeScratch, 0, largeScratch / 3} {
			pieces, total = append(pieces, s.Scratch(n)), total+uint64(n)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > total+3*largeScratch {
		t.Errorf("%d bytes took %d", total, after.TotalAlloc-before.TotalAlloc)
	}
	for i, p := range pieces {
		copy(p, bytes.Repeat([]byte{byte(i)}, len(p)))
	}
	for i, p := range pieces {
		if bytes.Count(p, []byte{byte(i)}) != len(p) {
			t.Errorf("piece %d overlaps another", i)
		}
	}
}
