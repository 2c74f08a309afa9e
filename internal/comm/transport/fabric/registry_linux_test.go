package fabric

import (
	"errors"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/fabric/ofi"
)

// adapter counts registrations, and refuses to pin more than its limit, as the kernel does.
type adapter struct {
	sizes               map[uint64]int
	made, pinned, limit int
}

func (a *adapter) Register(b []byte, _ ofi.Access) (ofi.Region, error) {
	if a.pinned+len(b) > a.limit {
		return ofi.Region{}, errors.New("too much")
	}
	a.made, a.pinned = a.made+1, a.pinned+len(b)
	a.sizes[uint64(a.made)] = len(b)
	return ofi.Region{Key: uint64(a.made)}, nil
}

func (a *adapter) Deregister(r ofi.Region) error {
	a.pinned -= a.sizes[r.Key]
	delete(a.sizes, r.Key)
	return nil
}

const mib = 1 << 20

func newRegistry(t *testing.T, limit int) (*registry, *adapter) {
	a := &adapter{sizes: map[uint64]int{}, limit: 1 << 30}
	g := &registry{registrar: a, limit: limit, pins: true, caches: true}
	t.Cleanup(func() {
		if err := g.close(); err != nil || a.pinned != 0 {
			t.Errorf("%d bytes stay pinned: %v", a.pinned, err)
		}
	})
	return g, a
}

// keyOf uses b once, and returns its region's key, or 0.
func keyOf(g *registry, b []byte) uint64 {
	r := g.acquire(b, ofi.RemoteRead)
	if r == nil {
		return 0
	}
	defer r.Release()
	return r.Key
}

func TestGosMemoryIsKeptWhileItLives(t *testing.T) {
	g, _ := newRegistry(t, 64*mib)
	b := make([]byte, 2*mib)
	first := keyOf(g, b[1:mib])
	runtime.GC()
	if keyOf(g, b[1:mib]) != first || keyOf(g, b[100:200]) != first {
		t.Error("live memory was registered again")
	}
	if keyOf(g, b[:mib]) == first || keyOf(g, b[2:mib+1]) == first || g.acquire(b[1:mib], ofi.Destination).Key == first {
		t.Error("a region served for more than it covers or allows")
	}
	g, a := newRegistry(t, 64*mib)
	seen, reused := map[uintptr]bool{}, false
	for round := range 20 {
		b := make([]byte, mib)
		reused, seen[startOf(b)] = reused || seen[startOf(b)], true
		if keyOf(g, b) != uint64(round+1) || a.pinned != mib {
			t.Fatalf("round %d has a dead object's region, or %d bytes are pinned", round, a.pinned)
		}
		runtime.GC()
	}
	if !reused {
		t.Error("no address was used twice, so nothing was shown")
	}
}

func mapped(t *testing.T, size int) []byte {
	b, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(b) })
	return b
}

func TestOtherMemoryIsNotKept(t *testing.T) {
	g, a := newRegistry(t, 64*mib)
	b := mapped(t, mib)
	if first := keyOf(g, b); keyOf(g, b) == first || a.pinned != 0 {
		t.Error("a region was kept, whose memory could have been mapped anew")
	}
}

func TestAnAllocationIsKeptUntilItIsFreed(t *testing.T) {
	g, a := newRegistry(t, 64*mib)
	all := mapped(t, 4*mib)
	b := all[mib : 2*mib]
	g.allocations = new(transport.Allocations)
	g.allocations.Add(startOf(all[2*mib:]), mib)
	g.allocations.Add(startOf(b), mib)
	first := keyOf(g, b)
	for _, astride := range [][]byte{all[mib-1:][:2], all[2*mib-1:][:2], all[3*mib:]} {
		keyOf(g, astride)
	}
	if keyOf(g, b[1:]) != first || a.pinned != mib {
		t.Errorf("the block was registered again, or %d bytes are pinned", a.pinned)
	}
	g.allocations.Remove(startOf(b))
	g.allocations.Add(startOf(b), mib)
	if keyOf(g, b) == first || a.pinned != mib {
		t.Errorf("a new block has the region of an old one, or %d bytes are pinned", a.pinned)
	}
}

func TestABorrowedLibraryGetsNoneOfGosMemory(t *testing.T) {
	g, _ := newRegistry(t, 64*mib)
	if g.borrowed = true; keyOf(g, make([]byte, mib)) != 0 || keyOf(g, mapped(t, mib)) == 0 {
		t.Error("want only C's memory to be registered")
	}
}

func TestPinningIsBounded(t *testing.T) {
	g, a := newRegistry(t, 4*mib)
	b := make([]byte, 10*mib)
	part := func(i int) []byte { return b[i*mib:][:mib] }
	favourite := keyOf(g, part(0))
	for i := range 10 {
		if keyOf(g, part(i)) == 0 || keyOf(g, part(0)) != favourite || a.pinned > 4*mib {
			t.Fatalf("part %d: %d bytes are pinned, or the wrong region has gone", i, a.pinned)
		}
	}
	for i := range 5 {
		if r := g.acquire(part(i), ofi.RemoteRead); (r == nil) != (i == 4) {
			t.Errorf("part %d, with the earlier ones in use: %v", i, r)
		}
	}
	const both = ofi.RemoteRead | ofi.RemoteWrite
	if g.acquire(b[:4*mib], both) == nil || g.acquire(b[4*mib:][:1], both) != nil {
		t.Error("windows must have as much again, and no more")
	}

	g, a = newRegistry(t, 64*mib)
	a.limit = 3 * mib
	for i := range 10 {
		if keyOf(g, part(i)) == 0 {
			t.Fatalf("part %d: the cache did not give way to the kernel's limit", i)
		}
	}
	for i := range 2 * maxCached {
		keyOf(g, b[i:][:1])
	}
	if len(a.sizes) > maxCached {
		t.Errorf("%d regions are kept", len(a.sizes))
	}
}
