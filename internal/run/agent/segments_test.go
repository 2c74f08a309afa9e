package agent

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestOnlyOrphanSegmentsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	create := func(name string) *os.File {
		f, err := os.Create(filepath.Join(dir, name))
		if err == nil {
			err = f.Truncate(4096)
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		return f
	}
	left := func(want ...string) {
		t.Helper()
		var got []string
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			got = append(got, entry.Name())
		}
		if !slices.Equal(got, want) {
			t.Errorf("left %q, want %q", got, want)
		}
	}
	create("dataset").Close()
	probe, err := os.Open(filepath.Join(dir, "dataset"))
	if err != nil {
		t.Fatal(err)
	}
	defer probe.Close()
	if _, err := unix.FcntlInt(probe.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		t.Skip("this file system has no leases:", err)
	}

	create("mpich_shar_tmpOrphan").Close()
	create("open_mpi.0000") // held by descriptor
	mapped := create("osc_rdma.mapped")
	memory, err := unix.Mmap(int(mapped.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	mapped.Close()
	if err := os.Symlink("dataset", filepath.Join(dir, "osc_sm.link")); err != nil {
		t.Fatal(err)
	}

	removeOrphanSegments(dir, time.Now().Add(time.Hour))
	left("dataset", "mpich_shar_tmpOrphan", "open_mpi.0000", "osc_rdma.mapped", "osc_sm.link")
	removeOrphanSegments(dir, time.Now().Add(-time.Hour))
	left("dataset", "open_mpi.0000", "osc_rdma.mapped", "osc_sm.link")
	if err := unix.Munmap(memory); err != nil {
		t.Fatal(err)
	}
	removeOrphanSegments(dir, time.Now().Add(-time.Hour))
	left("dataset", "open_mpi.0000", "osc_sm.link")
}
