//go:build !race

package mpi_test

import (
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/muster-mpi/muster/mpi"
)

// The race detector makes pools drop what they are given.
func TestWindowsShareTheirBuffers(t *testing.T) {
	const windows, most = 200, 32 << 10 // each has buffers of 128 KiB
	over(t, 2, func(t testing.TB, c *mpi.Comm) {
		var before, after runtime.MemStats
		own, data := make([]byte, 16<<10), make([]byte, 16<<10)
		runtime.ReadMemStats(&before)
		for range windows {
			w := must(mpi.WinOver(c, own))
			check(t, errors.Join(w.Fence(), w.Put(data, 1-c.Rank(), 0), w.Fence(), w.Close()))
		}
		runtime.ReadMemStats(&after)
		if each := (after.TotalAlloc - before.TotalAlloc) / (2 * windows); each > most {
			t.Errorf("a window allocates %d bytes on each rank, want at most %d", each, most)
		}
	}, forcedTCP)
}

func TestMessageAbove2GiB(t *testing.T) {
	if os.Getenv("CI") == "" {
		t.Skip("needs 3 GiB of memory; set CI=1")
	}
	const size, step = 1<<31 + 12345, 1<<20 + 1
	buffers := [][]byte{make([]byte, size), make([]byte, size)}
	for i := size - 1; i >= 0; i -= step {
		buffers[0][i] = byte(i/step) | 1
	}
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		buf := buffers[c.Rank()]
		if c.Rank() == 0 {
			check(t, mpi.Send(c, buf, 1, 0))
			return
		}
		if s := recv(t, c, buf, 0, 0); s.Count != size {
			t.Errorf("got %d bytes", s.Count)
		}
		for i := size - 1; i >= 0; i -= step {
			if buf[i] != byte(i/step)|1 {
				t.Fatalf("byte %d is wrong", i)
			}
			buf[i] = 0
		}
	})
}
