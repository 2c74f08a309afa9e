package fileio_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/fileio"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/leaktest"
)

var (
	writeAlone    = fileio.Way{Write: true}
	writeTogether = fileio.Way{Write: true, Collective: true}
	aggregated    = map[string]string{"romio_cb_read": "enable", "romio_cb_write": "enable"}
)

func access(way fileio.Way, offset int, data []byte) *fileio.Access {
	return &fileio.Access{Way: way, Offset: offset, Buffer: datatype.Raw(data)}
}

// As many bytes are sent twice as are not sent at all, so only their places tell that there are holes.
func TestOverlappingWritesKeepTheHoles(t *testing.T) {
	job(t, 2, func(world *core.Comm, name string) {
		f := open(world, name, aggregated)
		must(f.Do(access(writeTogether, 0, []byte("......"))))
		setView(f, 0, must(datatype.Vector(2, 1, 3, byteType)))
		must(f.Do(access(writeTogether, 0, []byte("ab"))))
		check(f.Close())
		if got := string(must(os.ReadFile(name))); got != "a..b.." {
			t.Errorf("the file has %q", got)
		}
	})
}

// A round for each chunk in between would never end.
func TestAggregatorsSkipWhatNobodyTouches(t *testing.T) {
	job(t, 3, func(world *core.Comm, name string) {
		hints := map[string]string{"romio_cb_read": "enable", "romio_cb_write": "enable", "cb_buffer_size": "8"}
		f := open(world, name, hints)
		setView(f, world.Rank(), must(datatype.Resized(byteType, 0, 1<<34)))
		want, got := []byte{byte(world.Rank()), 7, 9}, make([]byte, 4)
		must(f.Do(access(writeTogether, 0, want)))
		if n := must(f.Do(access(fileio.Way{Collective: true}, 0, got))); !bytes.Equal(got[:n], want) {
			t.Errorf("read %v, want %v", got[:n], want)
		}
		check(f.Close())
	})
}

// Rank 2 alone is wrong, or has gaps, so the others must learn from it which way the access goes.
func TestShortCollectivesGoTheSameWayOnAllRanks(t *testing.T) {
	ordered := fileio.Way{Write: true, Collective: true, Place: fileio.Shared}
	job(t, 3, func(world *core.Comm, name string) {
		f, rank := open(world, name, nil), world.Rank()
		own := bytes.Repeat([]byte{'a' + byte(rank)}, 2)
		for _, way := range []fileio.Way{writeTogether, ordered} {
			a := access(way, 2*rank, own)
			if rank == 2 {
				a.Err = errclass.Count.Errorf("it is wrong")
			}
			if _, err := f.Do(a); errclass.Of(err) != errclass.Count || must(f.Size()) != 0 {
				t.Errorf("rank %d has %v from %+v, and a file of %d bytes", rank, err, way, must(f.Size()))
			}
		}
		must(f.Do(access(ordered, 0, own)))
		setView(f, 6, must(datatype.Resized(byteType, 0, 1+rank/2)))
		must(f.Do(access(ordered, 0, own)))
		setView(f, 17+2*rank, must(datatype.Resized(byteType, 0, 1+rank/2)))
		must(f.Do(access(writeTogether, 0, own)))
		check(f.Close())
		if got := strings.ReplaceAll(string(must(os.ReadFile(name))), "\x00", "."); got != "aabbccaabb....c.caabbc.c" {
			t.Errorf("the file has %q", got)
		}
	})
}

func TestShortAccessesDoNotAllocate(t *testing.T) {
	job(t, 1, func(world *core.Comm, name string) {
		f, data := open(world, name, nil), []byte("data")
		for _, way := range []fileio.Way{writeAlone, {Place: fileio.Individual}, writeTogether, {Collective: true, Place: fileio.Shared}} {
			if n := testing.AllocsPerRun(100, func() { must(f.Do(access(way, 0, data))) }); n != 0 {
				t.Errorf("%+v allocates %v times", way, n)
			}
		}
		check(f.Close())
	})
}

func TestAtomicAccessesAreNotTorn(t *testing.T) {
	job(t, 4, func(world *core.Comm, name string) {
		f := open(world, name, nil)
		setView(f, 0, must(datatype.Resized(byteType, 0, sparseEnough)))
		check(f.SetAtomic(true))
		got := make([]byte, 50)
		for i := range 40 {
			way := fileio.Way{Write: true, Collective: i%8 == 0}
			must(f.Do(access(way, 0, bytes.Repeat([]byte{byte(4*i + world.Rank())}, len(got)))))
			if must(f.Do(access(fileio.Way{}, 0, got))); bytes.Count(got, got[:1]) != len(got) {
				t.Errorf("read %v", got)
			}
		}
		check(f.Close())
	})
}

// sparseEnough is a stride at which each byte takes a system call, also to read.
const sparseEnough = 16 << 10

func TestSharedPointerGivesEachWriteItsOwnPlace(t *testing.T) {
	job(t, 4, func(world *core.Comm, name string) {
		f, own := open(world, name, nil), []byte{'a' + byte(world.Rank())}
		var requests []comm.Request
		for range 25 {
			requests = append(requests, must(f.Start(access(fileio.Way{Write: true, Place: fileio.Shared}, 0, own))))
		}
		must(f.Do(access(fileio.Way{Write: true, Collective: true, Place: fileio.Shared}, 0, own)))
		for _, r := range requests {
			must(f.Engine().Wait(context.Background(), r))
		}
		position := must(f.SharedPosition())
		check(f.Close())
		got := must(os.ReadFile(name))
		if position != 104 || bytes.Count(got, own) != 26 || string(got[100:]) != "abcd" {
			t.Errorf("the pointer is at %d of %q", position, got)
		}
	})
}

// Rank 0 goes on to an independent access and a message, which the others wait for before they begin.
func TestNonblockingCollectivesWaitForNobody(t *testing.T) {
	job(t, 3, func(world *core.Comm, name string) {
		f, rank := open(world, name, aggregated), world.Rank()
		if rank > 0 {
			check(world.Barrier())
		}
		var requests []comm.Request
		for i := range 3 {
			requests = append(requests, must(f.Start(access(writeTogether, 3*i+rank, []byte{'0' + byte(3*i+rank)}))))
		}
		if rank == 0 {
			f.PretendRemote()
			must(f.Engine().Wait(context.Background(), must(f.Start(access(writeAlone, 9, []byte("!"))))))
			check(world.Barrier())
		}
		for _, r := range slices.Backward(requests) {
			must(f.Engine().Wait(context.Background(), r))
		}
		check(f.Close())
		if got := string(must(os.ReadFile(name))); got != "012345678!" {
			t.Errorf("the file has %q", got)
		}
	})
}

// Nothing is collected meanwhile, so garbage counts too.
func TestTheHintBoundsTheMemoryOfManyFiles(t *testing.T) {
	const ranks, hint, size = 2, 1 << 20, 8 << 20
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.GC() // which drops the spare buffers of other tests
	job(t, ranks, func(world *core.Comm, name string) {
		var before, after runtime.MemStats
		data, run := make([]byte, size), must(datatype.Contiguous(1024, byteType))
		check(world.Barrier())
		runtime.ReadMemStats(&before)
		for range 3 {
			f := open(world, name, map[string]string{"cb_buffer_size": fmt.Sprint(hint)})
			setView(f, 1024*world.Rank(), must(datatype.Resized(run, 0, 1024*ranks)))
			must(f.Do(access(writeTogether, 0, data)))
			must(f.Do(access(fileio.Way{Collective: true}, 0, data)))
			check(f.Close())
		}
		runtime.ReadMemStats(&after)
		if each := (after.TotalAlloc - before.TotalAlloc) / ranks; each > 2*hint {
			t.Errorf("a rank has allocated %d bytes, and the hint is %d", each, hint)
		}
	})
}

func TestClosingFreesAll(t *testing.T) {
	job(t, 3, func(world *core.Comm, name string) {
		use := func() {
			f := open(world, name, aggregated)
			must(f.Engine().Wait(context.Background(), must(f.Start(access(writeTogether, world.Rank(), []byte{1})))))
			for range 70 { // after which its communicator has shared memory
				must(f.Do(access(writeTogether, world.Rank(), []byte{2})))
			}
			check(f.Close())
			astray := fileio.Opening{Name: name + []string{"", "", "?"}[world.Rank()], Mode: fileio.ReadOnly}
			if _, err := world.OpenFile(astray); err == nil {
				t.Error("a file that one rank lacks has been opened")
			}
			check(world.Barrier())
		}
		use()
		use()
		before := leaktest.Measure()
		check(world.Barrier())
		for range 10 {
			use()
		}
		if world.Rank() == 0 {
			before.Check(t, 200<<10)
		}
		check(world.Barrier())
	})
}
