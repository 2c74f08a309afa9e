package comm

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// Route is a context, as C sees it through the Lanes.
type Route struct {
	ID      uint32
	Rank    int32
	Peers   []Process
	IDs     []uint32 // empty if all have the same
	Queued  *int
	Revoked *atomic.Bool
	context *Context
	pinner  runtime.Pinner

	Order     Order
	Broadcast Broadcast
	Area      Area
}

// Order is a communicator's count of its blocking collectives.
type Order struct {
	Number *uint32 // of the latest
	Calls  *uint64 // the same, without wrapping
	Until  uint64  // the first of those that Go must see; 0 for any
}

// Broadcast is a rank's part in short broadcasts from one root.
type Broadcast struct {
	Limit       int    // the greatest length; 0 if there is no plan
	Signature   uint64 // its second word; the first is the length
	Plane       uint32
	Root        int32
	Parent      int32 // negative at the root
	NumChildren int32
	Children    [8]int32
}

// Area is the shared memory of a communicator whose ranks all look at each other.
type Area struct {
	Slots  uintptr // one for each rank; 0 if there is none
	Step   *uint64
	Posted uint64 // the latest step that C has posted; if that is beyond Step, Go is to post it again and wait
}

// Route returns c's, which C may use until it is closed.
func (c *Context) Route() *Route {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	r := &Route{ID: c.id, Rank: int32(c.rank), Peers: c.peers, IDs: c.ids, Queued: &c.queued, Revoked: &c.revoked, context: c}
	r.pinner.Pin(r)
	r.pinner.Pin(r.Queued)
	r.pinner.Pin(unsafe.SliceData(r.Peers))
	r.pinner.Pin(unsafe.SliceData(r.IDs))
	return r
}

// Allow lets C do the blocking collectives before a certain one.
func (r *Route) Allow(number *uint32, calls *uint64, until uint64) {
	if r.Order.Number == nil {
		r.pinner.Pin(number)
		r.pinner.Pin(calls)
	}
	r.Order = Order{number, calls, until}
}

// PlanBroadcast begins a plan for broadcasts from a root. The caller fills in the tree and the limit.
func (r *Route) PlanBroadcast(root int) *Broadcast {
	s := Signature{Kind: Bcast, Root: int32(root)}
	r.Broadcast = Broadcast{Signature: s.secondWord(), Plane: collectives, Root: s.Root}
	return &r.Broadcast
}

// Close ends C's use of the route, and of the scripts and requests on it.
func (r *Route) Close() {
	e, address := r.context.engine, uintptr(unsafe.Pointer(r))
	e.mu.Lock()
	defer e.mu.Unlock()
	lanes := e.mu.lender.lanes
	for i := range lanes.Habits {
		if h := &lanes.Habits[i]; h.Route == address {
			h.drop()
		}
	}
	for i, s := range &lanes.Standing {
		if s != nil && s.Route == address {
			withdraw(&lanes.Standing[i])
		}
	}
	r.pinner.Unpin()
}
