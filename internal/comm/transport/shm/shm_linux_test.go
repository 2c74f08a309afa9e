package shm

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/transporttest"
)

func open(name transport.Name, e transport.Engine) (transport.Transport, error) {
	return Open(Config{Name: func() transport.Name { return name }, SingleCopy: true}, e)
}

func TestTransport(t *testing.T) { transporttest.Run(t, open) }
func TestMemory(t *testing.T)    { transporttest.RunMemory(t, Memory{}) }

// A rank that connects may never send, and until its ring exists it hides those of later ranks.
func TestConnectRingsTheBell(t *testing.T) {
	ends := transporttest.Open(t, open, 2)
	ends[0].Arm()
	ends[1].Link(ends[0])
	if ends[0].Transport.(*Transport).dir.armed.Load() != 0 {
		t.Error("the sleeper was not woken")
	}
}

// The first slot has a long ring, and the last is beyond those that are polled directly.
func TestAFailedConnectHidesNoLaterPeer(t *testing.T) {
	for name, room := range map[string]func(slot int) int{"for no ring": shortOffset, "for the short ring": longOffset} {
		t.Run(name, func(t *testing.T) {
			ends := transporttest.Open(t, open, directSlots+3)
			reader, failing, later := ends[0], ends[1], ends[2:]
			restore := limitFileSize(t, room(0))
			_, err := failing.Connect(reader.Name, reader.Address())
			if restore(); !errors.Is(err, unix.EFBIG) {
				t.Fatalf("got %v, want a lack of room", err)
			}
			for _, e := range append(later, failing) {
				e.Link(reader).Send(new(transport.Header), nil)
			}
			for range len(ends) { // a poll accepts one slot
				if _, err := reader.Poll(); err != nil {
					t.Fatal(err)
				}
			}
			if got, want := len(reader.Packets), len(later)+1; got != want {
				t.Errorf("%d packets have arrived, want %d", got, want)
			}
			if slices.ContainsFunc(reader.Transport.(*Transport).holder[:], func(in *inbound) bool { return in != nil && in.to == nil }) {
				t.Error("a long ring is kept for a peer that will never use it")
			}
		})
	}
}

func limitFileSize(t *testing.T, size int) (restore func()) {
	var old unix.Rlimit
	set := func(limit unix.Rlimit) {
		if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
			t.Fatal(err)
		}
	}
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &old); err != nil {
		t.Fatal(err)
	}
	set(unix.Rlimit{Cur: uint64(size), Max: old.Max})
	return func() { set(old) }
}

func TestPublishedMemoryIsMappedAndThenUnmapped(t *testing.T) {
	mappings := func() int {
		maps, _ := os.ReadFile("/proc/self/maps")
		return bytes.Count(maps, []byte("muster-region"))
	}
	region, err := Memory{}.NewSparseRegion(1 << 20)
	if err != nil {
		t.Fatal(err)
	}
	defer region.Close()
	theirs, before := region.Bytes(), mappings()
	start := uint64(uintptr(unsafe.Pointer(&theirs[0])))
	t.Run("linked", func(t *testing.T) {
		ends := transporttest.Open(t, open, 2)
		c := ends[0].Link(ends[1]).Copier().(*mappingCopier)
		c.copier = -1 // no such process, so only a mapping can work
		got := make([]byte, 5)
		if c.Read(got, start) == nil {
			t.Error("memory was read before it was published")
		}
		ends[1].Transport.(*Transport).Publish(region)
		last := start + uint64(len(theirs)-5)
		if err := errors.Join(c.Write(last, []byte("hello")), c.Read(got, last)); err != nil ||
			string(got) != "hello" || !bytes.HasSuffix(theirs, got) {
			t.Errorf("got %q, %v", got, err)
		}
		if c.Read(got, last+1) == nil || c.Write(start-1, got) == nil {
			t.Error("a copy reached beyond the region")
		}
	})
	if after := mappings(); after != before {
		t.Errorf("%d mappings have become %d", before, after)
	}
}
