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
	create("vader_segment.elm.0.46a676c2.1").Close()
	create("open_mpi.tar.gz").Close()
	create("osc_sm.results.csv").Close()
	create("open_mpi.0000") // held by descriptor
	mapped := create("osc_rdma.elm.7c3e0001.4")
	memory, err := unix.Mmap(int(mapped.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		t.Fatal(err)
	}
	mapped.Close()
	if err := os.Symlink("dataset", filepath.Join(dir, "osc_sm.elm.7c3e0001.0.3")); err != nil {
		t.Fatal(err)
	}

	removeOrphanSegments(dir, time.Now().Add(time.Hour))
	left("dataset", "mpich_shar_tmpOrphan", "open_mpi.0000", "open_mpi.tar.gz", "osc_rdma.elm.7c3e0001.4", "osc_sm.elm.7c3e0001.0.3", "osc_sm.results.csv", "vader_segment.elm.0.46a676c2.1")
	removeOrphanSegments(dir, time.Now().Add(-time.Hour))
	left("dataset", "open_mpi.0000", "open_mpi.tar.gz", "osc_rdma.elm.7c3e0001.4", "osc_sm.elm.7c3e0001.0.3", "osc_sm.results.csv")
	if err := unix.Munmap(memory); err != nil {
		t.Fatal(err)
	}
	removeOrphanSegments(dir, time.Now().Add(-time.Hour))
	left("dataset", "open_mpi.0000", "open_mpi.tar.gz", "osc_sm.elm.7c3e0001.0.3", "osc_sm.results.csv")
}
