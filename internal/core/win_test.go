package core

import (
	"cmp"
	"runtime"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

func address[T any](s []T) int64 { return int64(uintptr(unsafe.Pointer(unsafe.SliceData(s)))) }

// addresses returns where each rank has s.
func addresses(c *Comm, s []int64) []int64 {
	all := make([]int64, c.Size())
	all[c.Rank()] = int64(uintptr(words(s).Base))
	succeed(c.Collective(call(comm.Allgather, words(all), words(all[c.Rank():][:1])), 0))
	return all
}

func TestWinSharedParts(t *testing.T) {
	job(4, func(world *Comm) {
		_, err := world.NewWin(rma.Part{Flavor: rma.Shared, Unit: 1})
		wantClass(t, "two hosts", err, errclass.RMAShared)
		c := must(world.SplitShared())
		query := func(w *Win, rank int) []byte {
			part, unit, err := w.Query(rank)
			if succeed(err); rank != ProcNull && unit != rank+1 {
				t.Errorf("rank %d has the unit %d", rank, unit)
			}
			return part
		}
		// One rank's wish for scattered parts is not enough.
		part := rma.Part{Flavor: rma.Shared, Size: 3 + 8*c.Rank(), Unit: c.Rank() + 1, Scattered: c.Rank() == 0}
		w := must(c.NewWin(part))
		want(t, "distance", []int64{address(query(w, 1)) - address(query(w, 0))}, 3)
		succeed(w.LockAll(false))
		succeed(w.Accumulate(words([]int64{5}), rma.Place{Rank: 1, Count: 1, Type: int64Type}, datatype.Sum))
		succeed(w.UnlockAll())
		succeed(w.Fence(false))
		want(t, "a sum that is not aligned", query(w, 1)[:8], datatype.BytesOf([]int64{10})...)
		succeed(w.Close())

		part.Size, part.Scattered, part.Alignment = c.Rank(), true, 4096
		w = must(c.NewWin(part))
		want(t, "the first with bytes", []int64{address(query(w, ProcNull))}, address(query(w, 1)))
		want(t, "alignment", []int64{address(query(w, 1)) % 4096}, 0)
		succeed(w.Close())

		w = must(world.NewWin(rma.Part{Size: 4, Unit: world.Rank() + 1}))
		want(t, "sizes here and there", []int{len(query(w, world.Rank()^1)), len(query(w, world.Rank()^2))}, 4, 0)
		succeed(w.Close())

		_, err = world.NewWin(rma.Part{Size: -world.Rank() / 3, Unit: 1})
		wantClass(t, "one rank's size", err, errclass.Size)
		_, err = world.NewWin(rma.Part{Unit: world.Rank()})
		wantClass(t, "one rank's unit", err, errclass.Disp)
	})
}

func TestWinAttachments(t *testing.T) {
	job(3, func(c *Comm) {
		w, memory := must(c.NewWin(rma.Part{Flavor: rma.Dynamic, Unit: 1})), make([]int64, 20_000)
		at := func(i int) uintptr { return uintptr(address(memory[i:])) }
		for _, i := range []int{4, 0, 1} {
			succeed(w.Attach(at(i), 8))
		}
		wantClass(t, "overlap", w.Attach(at(3), 9), errclass.RMAAttach)
		wantClass(t, "detach", w.Detach(at(2)), errclass.Base)
		succeed(cmp.Or(w.Attach(at(4), 0), w.Detach(at(4))))
		bases := addresses(c, memory)
		// Whether the origin or the service finds the fault, it is known once the access is complete.
		add := func(rank, index int, typ *datatype.Type) error {
			p := rma.Place{Rank: rank, Displacement: int(bases[rank]) + 8*index, Count: 1, Type: typ}
			ones := make([]int64, typ.Size()/8)
			ones[0], ones[len(ones)-1] = 1, 1
			return cmp.Or(w.Accumulate(words(ones), p, datatype.Sum), w.Flush(rank))
		}
		succeed(w.LockAll(false))
		for rank := range c.Size() {
			succeed(add(rank, 0, must(datatype.Contiguous(2, int64Type))))
			succeed(add(rank, 1, must(datatype.Vector(2, 1, 3, int64Type))))
			wantClass(t, "a gap", add(rank, 1, must(datatype.Contiguous(4, int64Type))), errclass.RMARange)
			long := must(datatype.Contiguous(len(memory), int64Type))
			wantClass(t, "a long one", add(rank, 0, long), errclass.RMARange)
		}
		succeed(c.Barrier())
		succeed(cmp.Or(w.Detach(at(4)), w.Attach(at(2), 8), c.Barrier()))
		for rank := range c.Size() {
			wantClass(t, "detached", add(rank, 4, int64Type), errclass.RMARange)
			succeed(add(rank, 2, int64Type))
		}
		succeed(w.UnlockAll())
		succeed(w.Close())
		want(t, "sums", memory[:5], 3, 6, 3, 0, 3)
	})
}

func TestWinStartBeforePost(t *testing.T) {
	job(3, func(c *Comm) {
		eachFlavor(c, 1, func(w testWin) {
			everyone := must(w.RanksOf(c.Group()))
			for round := range int64(3) {
				succeed(w.StartEarly(everyone))
				w.local[0] = round
				succeed(w.Post(everyone))
				if must(w.Test()) {
					t.Error("the epoch is over before this rank has completed")
				}
				succeed(w.Accumulate(words([]int64{10}), w.place((c.Rank()+1)%3, 0, 1, int64Type), datatype.Sum))
				succeed(w.Complete())
				for !must(w.Test()) {
					runtime.Gosched()
				}
				want(t, "sum", w.local, round+10)
			}
			_, err := w.Test()
			wantClass(t, "no post", err, errclass.RMASync)
		})
	})
}

// An unchecked lock neither waits for the real one nor releases it.
func TestWinUncheckedLock(t *testing.T) {
	job(3, func(c *Comm) {
		eachFlavor(c, 1, func(w testWin) {
			if c.Rank() == 0 {
				succeed(w.Lock(0, rma.LockMode{Exclusive: true}))
			}
			if succeed(c.Barrier()); c.Rank() != 0 {
				succeed(w.Lock(0, rma.LockMode{Exclusive: true, Unchecked: true}))
				succeed(w.Accumulate(words([]int64{1}), w.place(0, 0, 1, int64Type), datatype.Sum))
				succeed(w.Unlock(0))
			}
			if succeed(c.Barrier()); c.Rank() == 0 {
				succeed(w.Sync())
				want(t, "sum", w.local, 2)
				succeed(w.Unlock(0))
			}
			succeed(w.Lock(0, rma.LockMode{Exclusive: true}))
			succeed(w.Unlock(0))
		})
	})
}
