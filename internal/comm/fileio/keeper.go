package fileio

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/heap"
	"github.com/muster-mpi/muster/internal/datatype"
)

// keeper is a rank's end of the service on rank 0, which has the shared file pointer and the locks of atomic mode.
type keeper struct {
	pointer *atomic.Int64 // rank 0's, or nil if this rank cannot reach that
	heap    *heap.Heap    // which that is from, on rank 0; may be nil
	used    atomic.Bool   // this rank may have moved the pointer since the view was set
	asking  sync.Mutex    // a rank asks for the pointer once at a time,
	locking sync.Mutex    // and holds one lock
	ended   *comm.Request // nil unless this rank serves
}

// What the keeper is asked.
const (
	askAdvance = iota
	askRead
	askWrite
	askUnlock
	askStop
)

// petition is a message to the keeper. An advance is by hi, and a lock is for the offsets from lo up to hi.
type petition struct{ ask, lo, hi int }

// claim is a lock that a rank holds or waits for.
type claim struct {
	petition
	rank    int
	granted bool
}

func (c claim) excludes(d claim) bool {
	return c.lo < d.hi && d.lo < c.hi && (c.ask == askWrite || d.ask == askWrite)
}

func bufferOf[T any](v []T) datatype.Buffer { return datatype.Raw(datatype.BytesOf(v)) }

// newPointer makes the shared file pointer on rank 0, if it can in a heap, where its neighbours can move it themselves.
func (k *keeper) newPointer(h *heap.Heap, position int) (p heap.Place) {
	k.pointer = new(atomic.Int64)
	if b := h.Take(8, 8); b != nil {
		k.pointer, k.heap = wordIn(b), h
		p, _ = h.Find(b)
	}
	k.pointer.Store(int64(position))
	return p
}

// findPointer is for the other ranks. Those that cannot map it ask the keeper.
func (k *keeper) findPointer(front *Team, h *heap.Heap, p heap.Place) {
	if h != nil && front.Engine().SharesMemory(front.Peers()[0]) {
		if b, _ := h.Map(p); b != nil {
			k.pointer = wordIn(b)
		}
	}
}

func wordIn(b []byte) *atomic.Int64 { return (*atomic.Int64)(unsafe.Pointer(&b[0])) }

// freePointer needs all ranks to be done with it.
func (k *keeper) freePointer() {
	if k.heap != nil {
		k.heap.Return(uintptr(unsafe.Pointer(k.pointer)))
	}
}

// start begins the service, if this is rank 0 of several. It uses the context of the program's calls.
func (k *keeper) start(front *Team) {
	if front.Rank() == 0 && front.Size() > 1 {
		ended, finish := front.Engine().External()
		k.ended = &ended
		go func() {
			defer finish(comm.Status{}, nil)
			k.serve(front.ForService())
		}()
	}
}

// serve ends when the file is closed, or when the engine fails, of which the program's own calls will tell it.
func (k *keeper) serve(c *comm.Context) {
	var claims []claim // first come, first served
	var s comm.Status
	p := make([]petition, 1)
	var server *comm.Server
	server = c.NewServer(bufferOf(p), tagKeeper, func(status comm.Status) bool {
		if s = status; p[0].ask == askAdvance {
			server.Send(bufferOf([]int{k.add(p[0].hi)}), s.Source, tagPointer)
		}
		return p[0].ask == askAdvance
	})
	for {
		err := server.Serve()
		if err != nil {
			return
		}
		switch p[0].ask {
		case askStop:
			return
		case askUnlock:
			claims = slices.DeleteFunc(claims, func(c claim) bool { return c.rank == s.Source })
		default:
			claims = append(claims, claim{petition: p[0], rank: s.Source})
		}
		for i, next := range claims {
			if err == nil && !next.granted && !slices.ContainsFunc(claims[:i], next.excludes) {
				claims[i].granted, err = true, c.Send(datatype.Raw(nil), next.rank, tagGrant, false)
			}
		}
		if err != nil {
			return
		}
	}
}

func (k *keeper) add(n int) int { return int(k.pointer.Add(int64(n))) - n }

func (p petition) send(c *comm.Context) error {
	return c.Send(bufferOf([]petition{p}), 0, tagKeeper, false)
}

func (k *keeper) stop(front *Team) error {
	if k.ended == nil {
		return nil
	}
	return cmp.Or(petition{ask: askStop}.send(front.Context), front.await([]comm.Request{*k.ended}))
}

// advance moves the shared file pointer, and returns where it was.
func (k *keeper) advance(front *Team, n int) (int, error) {
	if k.used.Store(true); k.pointer != nil {
		return k.add(n), nil
	}
	k.asking.Lock()
	defer k.asking.Unlock()
	position := []int{0}
	ask := bufferOf([]petition{{ask: askAdvance, hi: n}})
	_, err := front.Sendrecv(bufferOf(position), 0, tagPointer, ask, 0, tagKeeper)
	return position[0], err
}

// locked runs an access while no other that conflicts with it does.
func (k *keeper) locked(c *comm.Context, lock petition, access func() error) error {
	k.locking.Lock()
	defer k.locking.Unlock()
	if c.Size() == 1 {
		return access()
	}
	if _, err := c.Sendrecv(datatype.Raw(nil), 0, tagGrant, bufferOf([]petition{lock}), 0, tagKeeper); err != nil {
		return err
	}
	return cmp.Or(access(), petition{ask: askUnlock}.send(c))
}
