package rma

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Flavor says where a window's memory comes from.
type Flavor uint8

// The flavors.
const (
	Allocated Flavor = iota // the library, and the ranks of a host share it
	Borrowed                // the program
	Shared                  // as Allocated, and all ranks must be on one host
	Dynamic                 // the program, which attaches it later; displacements are addresses
)

func (f Flavor) String() string {
	return [...]string{"allocated memory", "the program's memory", "shared memory", "attached memory"}[f]
}

// maxSize keeps sums of sizes and displacements from overflowing.
const maxSize = math.MaxInt / 4

// Part describes one rank's part of a window.
type Part struct {
	Flavor     Flavor
	Size, Unit int              // in bytes; displacements into this part count its Unit
	Element    datatype.Element // of a language whose windows have a type; the ranks' must then match
	Memory     []byte           // if Borrowed; its length is Size
	Alignment  int              // of the library's memory, if more than a cache line; a power of two
	Sparse     bool             // the library's pages are made when they are first touched, and near the rank that does so
	Scattered  bool             // Shared parts need not follow one another, if all ranks say so
	Err        error            // a wrong argument, of which the other ranks must learn
}

// offer is what a rank tells the others when they make a window.
type offer struct {
	region, heap transport.Handle
	address      uint64        // of the program's memory
	key          transport.Key // of the part, if it is exposed
	exposed      bool
	start        int // of the part in region, or of all parts in heap
	size, unit   int
	alignment    int
	element      datatype.Element
	flavor       Flavor
	scattered    bool
	failed       bool
	class        errclass.Class // of the failure
}

// Open makes a window, with the context and runner of a communicator that it has to itself.
// All ranks call it, and if one fails, all do.
func Open(context *comm.Context, runner *coll.Runner, p Part) (*Window, error) {
	w := &Window{
		engine: context.Engine(), context: context, runner: runner, targets: make([]target, context.Size()),
		flavor: p.Flavor, borrowed: p.Flavor == Borrowed || p.Flavor == Dynamic, born: time.Now(),
	}
	w.own = &w.targets[context.Rank()]
	context.MakePrivate()
	offers, err := w.negotiate(p)
	if err == nil {
		_, err = w.agree(offers[context.Rank()], w.connect(offers))
	}
	if err != nil {
		return nil, errors.Join(err, w.unmap())
	}
	if w.own.region.Withdraw(); w.heap != nil { // after the last round all have mapped them
		w.heap.Withdraw()
	}
	if w.borrowed {
		w.own.memory = p.Memory // which also puts it on the heap, where it does not move
	}
	w.served = len(w.neighbours) < len(w.targets) || w.borrowed && len(w.targets) > 1
	if w.served {
		go w.serve()
	}
	w.polite = w.served || w.engine.Oversubscribed()
	return w, nil
}

// negotiate allocates this rank's memory, and returns the offers of all.
func (w *Window) negotiate(p Part) ([]offer, error) {
	own := offer{
		size: p.Size, unit: p.Unit, alignment: max(p.Alignment, line), element: p.Element, flavor: p.Flavor,
		scattered: p.Scattered, address: uint64(uintptr(unsafe.Pointer(unsafe.SliceData(p.Memory)))),
	}
	err := p.Err
	if err == nil && p.Size > maxSize/len(w.targets) && !w.borrowed {
		err = errclass.NoMem.Errorf("%d bytes of shared memory are needed, and no host has that many", p.Size)
	}
	var contiguous []offer
	if p.Flavor == Shared { // where its memory goes depends on the others
		offers, err := w.agree(own, cmp.Or(err, w.checkSharing()))
		if err != nil {
			return nil, err
		} else if slices.ContainsFunc(offers, func(o offer) bool { return !o.scattered }) {
			contiguous = offers
		}
	}
	if err == nil {
		err = w.allocate(&own, contiguous, p.Sparse)
	}
	if err == nil {
		w.expose(&own, p)
	}
	return w.agree(own, err)
}

func (w *Window) checkSharing() error {
	for rank, p := range w.context.Peers() {
		if rank != w.context.Rank() && !w.engine.SharesMemory(p) {
			return errclass.RMAShared.Errorf("rank %d shares no memory with this rank", rank)
		}
	}
	return nil
}

// allocate makes the region of this rank's control block. That holds its part too, unless
// the parts of some offers are to be contiguous: rank 0 then makes one more region for all.
func (w *Window) allocate(own *offer, contiguous []offer, sparse bool) (err error) {
	size := own.size
	if w.borrowed || contiguous != nil {
		size = 0
	}
	if w.own.region, own.start, err = w.newRegion(controlSize, size, own.alignment, sparse); err != nil {
		return err
	}
	if own.region = w.own.region.Handle(); contiguous == nil || w.context.Rank() != 0 {
		return nil
	}
	alignment := 0
	for _, o := range contiguous {
		size, alignment = size+o.size, max(alignment, o.alignment)
	}
	if w.heap, own.start, err = w.newRegion(0, size, alignment, sparse); err == nil {
		own.heap = w.heap.Handle()
	}
	return err
}

// newRegion makes a region with a head, and then size bytes from an aligned start on.
// It has a byte to spare, so that even an empty part has an address in it.
func (w *Window) newRegion(head, size, alignment int, sparse bool) (r transport.Region, start int, err error) {
	create := w.engine.NewRegion
	if sparse {
		create = w.engine.NewSparseRegion
	}
	if r, err = create(head + alignment + size); err != nil {
		return nil, 0, err
	}
	address := uintptr(unsafe.Pointer(&r.Bytes()[head]))
	return r, head + int(-address&uintptr(alignment-1)), nil
}

// agree exchanges the offers, and fails if any rank has failed or the ranks disagree.
func (w *Window) agree(own offer, failure error) ([]offer, error) {
	own.failed, own.class = failure != nil, errclass.Of(failure)
	offers := make([]offer, len(w.targets))
	call := coll.Call{Does: comm.Allgather}
	call.Dst, call.Src = datatype.Raw(datatype.BytesOf(offers)), datatype.Raw(datatype.BytesOf([]offer{own}))
	call.Kind = comm.NewWin
	if err := cmp.Or(failure, w.runner.Run(&call)); err != nil { // which runs even so
		return nil, err
	}
	for rank, o := range offers {
		switch {
		case o.failed:
			if o.class == errclass.Other || o.class == errclass.ProcAborted {
				o.class = errclass.NoMem
			}
			return nil, o.class.Errorf("rank %d could not make its part of the window", rank)
		case !o.element.Matches(own.element):
			return nil, errclass.Type.Errorf("rank %d's window holds %v, and this one %v", rank, o.element, own.element)
		case o.flavor != own.flavor:
			return nil, errclass.NotSame.Errorf("rank %d asked for a window of %v, and this one for one of %v",
				rank, o.flavor, own.flavor)
		}
	}
	return offers, nil
}

// connect maps the regions of the ranks that share memory with this one.
func (w *Window) connect(offers []offer) (err error) {
	if h := offers[0].heap; w.heap == nil && h != (transport.Handle{}) {
		if w.heap, err = w.engine.OpenRegion(h); err != nil {
			return fmt.Errorf("mapping the parts: %w", err)
		}
	}
	next := offers[0].start
	for rank, o := range offers {
		t := &w.targets[rank]
		t.rank, t.size, t.unit, t.count, t.address = rank, o.size, o.unit, o.size/o.unit, o.address
		if t != w.own {
			if !w.engine.SharesMemory(w.context.Peers()[rank]) {
				if o.exposed {
					t.remote = w.context.Remote(rank, o.key)
				}
				continue
			}
			if t.region, err = w.engine.OpenRegion(o.region); err != nil {
				return fmt.Errorf("mapping rank %d's part: %w", rank, err)
			}
		}
		t.control = (*controlBlock)(unsafe.Pointer(unsafe.SliceData(t.region.Bytes())))
		t.mapped = !w.borrowed || t == w.own
		if w.heap != nil {
			t.memory, next = w.heap.Bytes()[next:][:t.size], next+t.size
		} else if !w.borrowed {
			t.memory = t.region.Bytes()[o.start:][:t.size]
		}
		w.neighbours = append(w.neighbours, t)
	}
	return nil
}

func (w *Window) unmap() (err error) {
	if w.conceal != nil {
		w.conceal()
		w.conceal = nil
	}
	for i := range w.targets {
		if t := &w.targets[i]; t.region != nil {
			err = errors.Join(err, t.region.Close())
			t.region, t.memory = nil, nil
		}
	}
	if w.heap != nil {
		err, w.heap = errors.Join(err, w.heap.Close()), nil
	}
	return err
}

// Close waits for all ranks, and frees the window.
func (w *Window) Close() error {
	if err := w.Closable(); err != nil {
		return err
	}
	w.fenced.Store(false)
	if w.closed.Swap(true) {
		return errClosed
	}
	err := w.flushAll()
	if err == nil {
		err = w.runner.Run(&coll.Call{Signature: comm.Signature{Kind: comm.CloseWin}, Does: comm.Barrier})
	}
	w.observe()
	if err == nil && w.served {
		err = w.call(w.own, &request{kind: kindStop}, nil, nil)
	}
	if err != nil { // the service or a peer may still be at work in the memory
		return err
	}
	return w.unmap()
}
