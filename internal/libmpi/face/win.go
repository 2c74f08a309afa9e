package face

import (
	"math"
	"math/bits"
	"runtime"
	"strconv"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Win is a window.
type Win struct {
	object
	attributes
	label
	*core.Win
	from  *Comm // which it may outlive
	hints hints
	modes
	pinner runtime.Pinner // holds what the front has been lent

	origins, targets latestRanks

	// The predefined attributes. The program gets pointers to all but the first.
	address             Address
	size                int
	unit, flavor, model int32
}

// addressLimit is above all of a process's memory, and below what Go refuses as the length of a slice.
const addressLimit = 1 << 48

// checkMemory fails unless the program could have size bytes at an address. A negative size is the core's to refuse.
func checkMemory(base Address, size int) error {
	if size > 0 && !base.real() {
		return errclass.Base.Errorf("no memory is at that address")
	} else if size >= addressLimit {
		return errclass.Size.Errorf("no memory has that many bytes")
	}
	return nil
}

// newWin makes a window. base is the address of the program's memory, if it has any.
func (l *Library) newWin(c *Comm, info *Info, p rma.Part, base Address) (*Win, error) {
	scattered, _ := info.get("alloc_shared_noncontig")
	alignment, _ := info.get("mpi_minimum_memory_alignment")
	if n, err := strconv.ParseUint(alignment, 10, 32); err == nil && bits.OnesCount64(n) == 1 {
		p.Alignment = int(n)
	}
	p.Scattered, p.Sparse = scattered == "true", true // programs size a window generously, as they do with malloc
	p.Heap = l.heap.Load()
	made, err := c.NewWin(p)
	if err != nil {
		return nil, err
	}
	if p.Flavor == rma.Allocated || p.Flavor == rma.Shared {
		part, _, _ := made.Query(made.Rank()) // which cannot fail for these flavors
		base = Address(unsafe.Pointer(unsafe.SliceData(part)))
	}
	flavor := [...]string{rma.Allocated: "ALLOCATE", rma.Borrowed: "CREATE", rma.Shared: "SHARED", rma.Dynamic: "DYNAMIC"}
	w := &Win{
		Win: made, from: c, modes: l.modes(), address: base, size: p.Size, unit: int32(p.Unit),
		flavor: int32(l.constant("WIN_FLAVOR_" + flavor[p.Flavor])), model: int32(l.constant("WIN_UNIFIED")),
	}
	if p.Unit > math.MaxInt32 {
		w.unit = int32(l.undefined)
	}
	w.errhandler.Store(l.Errhandlers.named("ERRORS_ARE_FATAL").hold())
	w.defers.Store(true)
	if p.Alignment != 0 {
		w.hints.given.set("mpi_minimum_memory_alignment", alignment)
	}
	l.lendWin(w)
	return w, l.WinSetInfo(w, info)
}

// WinCreate is MPI_Win_create.
func (l *Library) WinCreate(base Address, size, unit int, info *Info, c *Comm) (*Win, error) {
	p := rma.Part{Flavor: rma.Borrowed, Size: size, Unit: unit, Err: checkMemory(base, size)}
	if p.Err == nil && size > 0 {
		p.Memory = slice[byte](base, size)
	}
	return l.newWin(c, info, p, base)
}

func (l *Library) allocateWin(p rma.Part, info *Info, c *Comm) (Address, *Win, error) {
	w, err := l.newWin(c, info, p, 0)
	if err != nil {
		return 0, nil, err
	}
	return w.address, w, nil
}

// WinAllocate is MPI_Win_allocate.
func (l *Library) WinAllocate(size, unit int, info *Info, c *Comm) (Address, *Win, error) {
	return l.allocateWin(rma.Part{Flavor: rma.Allocated, Size: size, Unit: unit}, info, c)
}

// WinAllocateShared is MPI_Win_allocate_shared.
func (l *Library) WinAllocateShared(size, unit int, info *Info, c *Comm) (Address, *Win, error) {
	return l.allocateWin(rma.Part{Flavor: rma.Shared, Size: size, Unit: unit}, info, c)
}

// WinCreateDynamic is MPI_Win_create_dynamic.
func (l *Library) WinCreateDynamic(info *Info, c *Comm) (*Win, error) {
	return l.newWin(c, info, rma.Part{Flavor: rma.Dynamic, Unit: 1}, 0)
}

// WinAttach is MPI_Win_attach.
func (l *Library) WinAttach(w *Win, base Address, size int) error {
	if err := checkMemory(base, size); err != nil {
		return err
	}
	if size > 0 {
		if err := l.accessible(datatype.Raw(slice[byte](base, size)), false, nil); err != nil {
			return err
		}
	}
	return w.Attach(uintptr(base), size)
}

// WinDetach is MPI_Win_detach.
func (l *Library) WinDetach(w *Win, base Address) error { return w.Detach(uintptr(base)) }

// WinSharedQuery is MPI_Win_shared_query. A part without bytes is at the null pointer, as in the peers.
func (l *Library) WinSharedQuery(w *Win, rank int) (size, unit int, base Address, err error) {
	part, unit, err := w.Query(rank)
	if len(part) > 0 {
		base = Address(unsafe.Pointer(&part[0]))
	}
	return len(part), unit, base, err
}

// WinFree is MPI_Win_free. A window that is still in an epoch keeps its attributes.
func (l *Library) WinFree(w *Win) error {
	if err := w.Closable(); err != nil {
		return err
	}
	return l.deleteAttributes(&w.attributes, w.handle, func() error {
		l.retract(w.handle)
		w.pinner.Unpin()
		if err := w.Close(); err != nil {
			return err
		}
		l.Wins.remove(&w.object)
		l.release(w.errhandler.Load())
		return nil
	})
}
