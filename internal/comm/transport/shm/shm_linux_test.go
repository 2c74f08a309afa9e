package shm

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"unsafe"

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
