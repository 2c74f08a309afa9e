package mpi_test

import (
	"bytes"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/mpi"
)

func TestBcastFromReadOnlyMemory(t *testing.T) {
	const root = 2
	want := noise(1, 300_000)
	source := must(unix.Mmap(-1, 0, len(want), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON))
	defer func() { check(t, unix.Munmap(source)) }()
	copy(source, want)
	check(t, unix.Mprotect(source, unix.PROT_READ))
	for _, ranks := range []int{5, 21} { // long parts, and short ones
		run(t, ranks, func(t testing.TB, c *mpi.Comm) {
			buf := source
			if c.Rank() != root {
				buf = make([]byte, len(want))
			}
			if check(t, mpi.Bcast(c, buf, root)); !bytes.Equal(buf, want) {
				t.Errorf("rank %d of %d got wrong bytes", c.Rank(), ranks)
			}
		})
	}
}
