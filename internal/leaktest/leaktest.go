// Package leaktest lets a test check that what is closed is freed.
package leaktest

import (
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

// Usage is what this process holds.
type Usage struct {
	Mappings    int // of the library's shared memory
	Descriptors int
	Goroutines  int
	Heap        int // live bytes
}

// Measure collects garbage, and returns what is left. Without /proc it sees only what Go does.
func Measure() Usage {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	maps, _ := os.ReadFile("/proc/self/maps") // see above
	fds, _ := os.ReadDir("/proc/self/fd")     // likewise
	return Usage{strings.Count(string(maps), "memfd:muster"), len(fds), runtime.NumGoroutine(), int(m.HeapAlloc)}
}

// Check fails the test unless usage comes back to what it was, with some bytes of heap to spare.
// It waits a while, since a goroutine that has been told to end takes a moment to.
func (before Usage) Check(t testing.TB, spare int) {
	t.Helper()
	for tries := 0; ; tries++ {
		now := Measure()
		if now.Mappings <= before.Mappings && now.Descriptors <= before.Descriptors &&
			now.Goroutines <= before.Goroutines && now.Heap <= before.Heap+spare {
			return
		}
		if tries == 100 {
			t.Errorf("the process held %+v, and now holds %+v", before, now)
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}
