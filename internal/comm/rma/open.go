package rma

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/comm/heap"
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

// longPart is the size from which a part begins a page. Copies are quickest between like places in their pages.
const longPart = 16 << 10

// Part describes one rank's part of a window.
type Part struct {
	Flavor     Flavor
	Size, Unit int              // in bytes; displacements into this part count its Unit
	Element    datatype.Element // of a language whose windows have a type; the ranks' must then match
	Memory     []byte           // if Borrowed; its length is Size
	Heap       *heap.Heap       // nil, or that of which Memory may be a part
	Alignment  int              // of the library's memory, if more than a cache line; a power of two
	Sparse     bool             // the library's pages are made when they are first touched, and near the rank that does so
	Scattered  bool             // Shared parts need not follow one another, if all ranks say so
	Err        error            // a wrong argument, of which the other ranks must learn
}

// offer is what a rank tells the others when they make a window.
type offer struct {
	region, joint transport.Handle
	address       uint64        // of the program's memory
	key           transport.Key // of the part, if it is exposed
	exposed       bool
	head          heap.Place // if there is no region
	place         heap.Place // of the program's memory, if it is mappable
	mappable      bool
	start         int // of the part in region, or of all parts in joint
	size, unit    int
	alignment     int
	element       datatype.Element
	flavor        Flavor
	scattered     bool
	failed        bool
	class         errclass.Class // of the failure
}

// Open makes a window, with the context and runner of a communicator that it has to itself.
// All ranks call it, and if one fails, all do.
func Open(context *comm.Context, runner *coll.Runner, spares *Spares, p Part) (*Window, error) {
	w := &Window{
		engine: context.Engine(), context: context, runner: runner, targets: make([]target, context.Size()),
		flavor: p.Flavor, borrowed: p.Flavor == Borrowed || p.Flavor == Dynamic, born: time.Now(), heap: p.Heap,
		patience: patience, spares: spares,
	}
	w.own = &w.targets[context.Rank()]
	w.oneHost = w.checkSharing() == nil
	context.MakePrivate()
	offers := make([]offer, len(w.targets))
	err := w.negotiate(p, offers)
	if err == nil {
		err = w.connect(offers)
		own, parts := offers[context.Rank()], w.mapHeaps(p, offers)
		own.mappable = parts != nil
		if err = w.agree(offers, own, err); err == nil && allMappable(offers) {
			w.share(parts)
		}
	}
	if err != nil {
		return nil, errors.Join(err, w.unmap())
	}
	for _, r := range [...]transport.Region{w.own.region, w.joint} {
		if r != nil { // after the last round all have mapped it
			r.Withdraw()
		}
	}
	if w.borrowed {
		w.own.memory = p.Memory // which also puts it on the heap, where it does not move
	}
	w.served = !w.oneHost || w.borrowed && len(w.targets) > 1
	if w.served {
		w.service = w.serve()
	}
	w.polite = w.served || w.engine.Oversubscribed()
	return w, nil
}

// negotiate allocates this rank's memory, and fills in the offers of all.
func (w *Window) negotiate(p Part, offers []offer) error {
	own := offer{
		size: p.Size, unit: p.Unit, alignment: max(p.Alignment, line), element: p.Element, flavor: p.Flavor,
		scattered: p.Scattered, address: uint64(uintptr(unsafe.Pointer(unsafe.SliceData(p.Memory)))),
	}
	if p.Size >= longPart {
		own.alignment = max(own.alignment, os.Getpagesize())
	}
	if p.Flavor == Borrowed && p.Heap != nil {
		own.place, own.mappable = p.Heap.Find(p.Memory)
	}
	err := p.Err
	if err == nil && p.Size > maxSize/len(w.targets) && !w.borrowed {
		err = errclass.NoMem.Errorf("%d bytes of shared memory are needed, and no host has that many", p.Size)
	}
	var contiguous []offer
	if p.Flavor == Shared { // where its memory goes depends on the others
		if err := w.agree(offers, own, cmp.Or(err, w.checkSharing())); err != nil {
			return err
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
	return w.agree(offers, own, err)
}

func (w *Window) checkSharing() error {
	for rank, p := range w.context.Peers() {
		if rank != w.context.Rank() && !w.engine.SharesMemory(p) {
			return errclass.RMAShared.Errorf("rank %d shares no memory with this rank", rank)
		}
	}
	return nil
}

// headSize returns the bytes before a part in its region: the control block, any mailboxes, and any desk.
func (w *Window) headSize() int {
	if w.borrowed {
		return w.deskOffset() + int(unsafe.Sizeof(desk{}))
	}
	return w.mailboxesEnd()
}

// allocate makes the region of this rank's control block. That holds its part too, unless
// the parts of some offers are to be contiguous: rank 0 then makes one more region for all.
func (w *Window) allocate(own *offer, contiguous []offer, sparse bool) (err error) {
	if w.borrowed { // a region of its own would take most of the time of making such a window
		if w.own.head = w.heap.Take(w.headSize(), 1); w.own.head != nil {
			clear(w.own.head)
			own.head, _ = w.heap.Find(w.own.head)
			return nil
		}
	}
	size := own.size
	if w.borrowed || contiguous != nil {
		size = 0
	}
	if w.own.region, own.start, err = w.newRegion(w.headSize(), size, own.alignment, sparse); err != nil {
		return err
	}
	if own.region, w.own.head = w.own.region.Handle(), w.own.region.Bytes(); contiguous == nil || w.context.Rank() != 0 {
		return nil
	}
	alignment := 0
	for _, o := range contiguous {
		size, alignment = size+o.size, max(alignment, o.alignment)
	}
	if w.joint, own.start, err = w.newRegion(0, size, alignment, sparse); err == nil {
		own.joint = w.joint.Handle()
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
func (w *Window) agree(offers []offer, own offer, failure error) error {
	own.failed, own.class = failure != nil, errclass.Of(failure)
	mine := offers[w.context.Rank():][:1]
	mine[0] = own
	call := coll.Call{Does: comm.Allgather}
	call.Dst, call.Src = datatype.Raw(datatype.BytesOf(offers)), datatype.Raw(datatype.BytesOf(mine))
	call.Kind = comm.NewWin
	if err := cmp.Or(failure, w.runner.Run(&call)); err != nil { // which runs even so
		return err
	}
	for rank, o := range offers {
		switch {
		case o.failed:
			if o.class == errclass.Other || o.class == errclass.ProcAborted {
				o.class = errclass.NoMem
			}
			return o.class.Errorf("rank %d could not make its part of the window", rank)
		case !o.element.Matches(own.element):
			return errclass.Type.Errorf("rank %d's window holds %v, and this one %v", rank, o.element, own.element)
		case o.flavor != own.flavor:
			return errclass.NotSame.Errorf("rank %d asked for a window of %v, and this one for one of %v",
				rank, o.flavor, own.flavor)
		}
	}
	return nil
}

// connect maps the regions of the ranks that share memory with this one.
func (w *Window) connect(offers []offer) (err error) {
	if h := offers[0].joint; w.joint == nil && h != (transport.Handle{}) {
		if w.joint, err = w.engine.OpenRegion(h); err != nil {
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
			if err = w.mapHead(t, o); err != nil {
				return fmt.Errorf("mapping rank %d's part: %w", rank, err)
			}
		}
		t.control = (*controlBlock)(unsafe.Pointer(unsafe.SliceData(t.head)))
		t.mapped = !w.borrowed || t == w.own
		if w.joint != nil {
			t.memory, next = w.joint.Bytes()[next:][:t.size], next+t.size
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
	if w.own.region == nil && w.own.head != nil {
		w.heap.Return(heap.Address(w.own.head))
		w.own.head = nil
	}
	for i := range w.targets {
		if t := &w.targets[i]; t.region != nil {
			err = errors.Join(err, t.region.Close())
			t.region, t.memory = nil, nil
		}
	}
	if w.joint != nil {
		err, w.joint = errors.Join(err, w.joint.Close()), nil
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
	w.confirmRings()
	err := w.flushAll()
	if err == nil {
		err = w.runner.Run(&coll.Call{Signature: comm.Signature{Kind: comm.CloseWin}, Does: comm.Barrier})
	}
	w.observe()
	if err == nil && w.served {
		w.service.stop()
	}
	if err != nil { // the service or a peer may still be at work in the memory
		return err
	}
	return w.unmap()
}
