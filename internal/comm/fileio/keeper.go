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

	// The rest is only rank 0's, and the engine's lock guards it.
	server *comm.Server
	asked  [1]petition
	claims []claim // first come, first served
}

// What the keeper is asked.
const (
	askAdvance = iota
	askRead
	askWrite
	askUnlock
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
		k.server = front.ForService().NewServer(bufferOf(k.asked[:]), tagKeeper, k.answer)
		k.server.Start()
	}
}

func (k *keeper) answer(s comm.Status) (finished bool) {
	switch p := k.asked[0]; p.ask {
	case askAdvance:
		k.server.Send(bufferOf([]int{k.add(p.hi)}), s.Source, tagPointer)
		return true
	case askUnlock:
		k.claims = slices.DeleteFunc(k.claims, func(c claim) bool { return c.rank == s.Source })
	default:
		k.claims = append(k.claims, claim{petition: p, rank: s.Source})
	}
	for i, next := range k.claims {
		if !next.granted && !slices.ContainsFunc(k.claims[:i], next.excludes) {
			k.claims[i].granted = true
			k.server.Send(datatype.Raw(nil), next.rank, tagGrant)
		}
	}
	return true
}

func (k *keeper) add(n int) int { return int(k.pointer.Add(int64(n))) - n }

func (p petition) send(c *comm.Context) error {
	return c.Send(bufferOf([]petition{p}), 0, tagKeeper, false)
}

func (k *keeper) stop() {
	if k.server != nil {
		k.server.Stop()
	}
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
