package rma

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/transport"
)

// The kinds of error. Package mpi documents them.
var (
	ErrRange = errors.New("outside the window")
	ErrEpoch = errors.New("wrong epoch")

	errClosed = fmt.Errorf("%w: the window is closed", comm.ErrClosed)
)

// Card is what a rank tells the others when they make a window.
type Card struct {
	region   comm.RegionHandle
	address  uint64 // of the caller's memory
	count    int
	typ      comm.Type
	borrowed bool
	failure  uint8 // 0, or 1 + an index in failures
}

// Team is the communicator that a window has to itself.
type Team interface {
	Barrier() error
	Allgather(all []Card, own Card) error
}

// Config describes one rank's part of a window.
type Config struct {
	Engine *comm.Engine
	Group  *comm.Group // the team's
	Team   Team

	Element  reflect.Type
	Count    int
	Borrowed bool        // the memory is the caller's
	Memory   comm.Buffer // its Bytes only if Borrowed
	Err      error       // a bad argument, of which the other ranks must learn
}

// Window is one rank's view of a window. Its methods take valid ranks, and are safe
// for concurrent use.
type Window struct {
	engine *comm.Engine
	group  *comm.Group
	team   Team

	size     int // of an element
	piece    int // the most bytes in one step of an update
	borrowed bool
	words    bool // elements are shared words, on which atomic instructions work
	served   bool // the service is running
	polite   bool // other goroutines or ranks need this CPU
	ops      ops

	targets    []target
	own        *target
	neighbours []*target // the ranks of this host, own among them

	fenced atomic.Bool // a fence has opened an epoch on every target
	closed atomic.Bool
	order  atomic.Uint32 // see orderMemory
	spare  atomic.Pointer[condition]
	pool   sync.Pool // of *[]byte

	mu sync.Mutex // never held while waiting
	epochs
}

// target is a rank's part, as this rank sees it.
type target struct {
	rank, count int
	region      *comm.Region
	control     *control // nil on another host
	mapped      bool
	memory      []byte // if mapped
	address     uint64

	epoch      atomic.Uint32
	registered atomic.Bool // counted in control.lockFree
	plain      atomic.Bool // memory has been used other than for updates
	denied     atomic.Bool // a direct copy has failed
	client
}

// plainMemory returns t.memory for ordinary loads and stores, which a flush must order.
func (t *target) plainMemory() []byte {
	if !t.plain.Load() {
		t.plain.Store(true)
	}
	return t.memory
}

// Open makes a window. All ranks call it, and if one fails, all do.
func Open(c Config) (*Window, error) {
	w := &Window{
		engine: c.Engine, group: c.Group, team: c.Team,
		size: max(1, int(c.Memory.Type.Size)), borrowed: c.Borrowed,
		targets: make([]target, c.Group.Size()),
	}
	w.own = &w.targets[c.Group.Rank()]
	w.piece = max(1, pieceSize/w.size) * w.size
	w.words = !w.borrowed && (w.size == 4 || w.size == 8)
	w.ops.init(c.Element)

	own, err := w.allocate(c)
	cards, err := w.agree(own, err)
	if err == nil {
		// The second round also keeps each region open until all have mapped it.
		_, err = w.agree(own, w.connect(cards))
	}
	if err != nil {
		w.unmap()
		return nil, err
	}
	if w.borrowed {
		w.own.memory = c.Memory.Bytes // which also puts it on the heap, where it does not move
	}
	if w.served = len(w.neighbours) < len(w.targets) || w.borrowed && len(w.targets) > 1; w.served {
		go (&service{w: w}).run()
	}
	w.polite = w.served || w.group.Crowded()
	return w, nil
}

func (w *Window) allocate(c Config) (card Card, err error) {
	card = Card{count: c.Count, typ: c.Memory.Type, borrowed: c.Borrowed}
	size := controlSize
	switch {
	case c.Err != nil:
		return card, c.Err
	case c.Memory.Type.Size == 0:
		return card, fmt.Errorf("%w: %v has no size", comm.ErrType, c.Element)
	case c.Count < 0 || c.Count > math.MaxInt/2/w.size:
		return card, fmt.Errorf("%w: a window cannot have %d elements", comm.ErrArgument, c.Count)
	case c.Borrowed:
		card.address = uint64(uintptr(unsafe.Pointer(unsafe.SliceData(c.Memory.Bytes))))
	default:
		size += c.Count * w.size
	}
	if w.own.region, err = w.group.NewRegion(size); err == nil {
		card.region = w.own.region.Handle
	}
	return card, err
}

// failures are the kinds of error that a card can carry. The last stands for any other.
func failures() [3]error { return [...]error{comm.ErrArgument, comm.ErrType, transport.ErrResource} }

// agree exchanges cards, and fails if any rank has failed or the ranks disagree.
func (w *Window) agree(own Card, failure error) ([]Card, error) {
	if failure != nil {
		for _, kind := range failures() {
			if own.failure++; errors.Is(failure, kind) {
				break
			}
		}
	}
	cards := make([]Card, len(w.targets))
	err := w.team.Allgather(cards, own)
	if failure != nil {
		return nil, failure
	}
	if err != nil {
		return nil, err
	}
	for rank, c := range cards {
		switch {
		case c.failure != 0:
			return nil, fmt.Errorf("%w: rank %d could not make its part of the window", failures()[c.failure-1], rank)
		case c.typ != own.typ:
			return nil, fmt.Errorf("%w: rank %d's window holds %v, and this one %v", comm.ErrType, rank, c.typ, own.typ)
		case c.borrowed != own.borrowed:
			return nil, fmt.Errorf("%w: of rank %d and this one, one called NewWin and the other WinOver", comm.ErrArgument, rank)
		}
	}
	return cards, nil
}

// connect maps the regions of this host.
func (w *Window) connect(cards []Card) (err error) {
	host := w.group.Host(w.group.Rank())
	for rank, c := range cards {
		t := &w.targets[rank]
		t.rank, t.count, t.address = rank, c.count, c.address
		if t != w.own {
			if w.group.Host(rank) != host {
				continue
			}
			if t.region, err = w.group.OpenRegion(c.region); err != nil {
				return fmt.Errorf("mapping rank %d's part: %w", rank, err)
			}
		}
		t.control = (*control)(unsafe.Pointer(unsafe.SliceData(t.region.Bytes)))
		t.mapped = !w.borrowed || t == w.own
		if !w.borrowed {
			t.memory = t.region.Bytes[controlSize:][:c.count*w.size]
		}
		w.neighbours = append(w.neighbours, t)
	}
	return nil
}

func (w *Window) unmap() {
	for i := range w.targets {
		if r := w.targets[i].region; r != nil {
			r.Close()
		}
	}
}

// Memory returns a rank's part, if this rank can load from it and store to it.
func (w *Window) Memory(rank int) ([]byte, error) {
	switch t := &w.targets[rank]; {
	case w.closed.Load():
		return nil, errClosed
	case t.mapped:
		return t.plainMemory(), nil
	case w.borrowed:
		return nil, fmt.Errorf("%w: only the memory of NewWin is shared, and this window is from WinOver", comm.ErrArgument)
	}
	return nil, fmt.Errorf("%w: it shares no memory with this rank", comm.ErrArgument)
}

// Close waits for all ranks, and frees the window.
func (w *Window) Close() error {
	if err := w.collective(); err != nil {
		return err
	}
	w.fenced.Store(false)
	if w.closed.Swap(true) {
		return errClosed
	}
	err := w.rendezvous()
	if err == nil && w.served {
		err = w.call(w.own, header{kind: kindStop}, nil, nil)
	}
	if err == nil { // or else the service may still be at work in the memory
		w.unmap()
	}
	return err
}

// scratch returns n bytes, aligned for any element, to be put back in w.pool.
func (w *Window) scratch(n int) *[]byte {
	b, _ := w.pool.Get().(*[]byte)
	if b == nil {
		b = new([]byte)
	}
	*b = resize(*b, n)
	return b
}

func resize(b []byte, n int) []byte {
	if cap(b) < n {
		b = make([]byte, (n+63)&^63)
	}
	return b[:n]
}
