package comm

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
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
	Script    Script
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

// Script is the schedule of a short nonblocking Allreduce in place. C carries out its steps again and again, one
// call at a time. If Go takes the lock while one is under way, the engine goes on with the schedule, and C has it
// no more.
type Script struct {
	Steps     []Step
	Value     []byte  // the operand, and then the result; empty if there is no script
	Number    *uint32 // of the latest nonblocking collective
	Signature [2]uint64
	Element   datatype.Element
	Plane     uint32
	Op        datatype.Op

	schedule *Schedule
	pinner   runtime.Pinner
	offers   int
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

// WantsScript is asked at each call that a script could have done. Most programs do other things while a
// collective is under way, and would not repay one each time.
func (r *Route) WantsScript() bool {
	r.Script.offers++
	return r.Script.offers%8 == 0
}

// SetScript gives C a schedule that works on a value, and has no call as a step.
func (r *Route) SetScript(s *Schedule, value []byte, op datatype.Op, number *uint32) {
	e, p := r.context.engine, &r.Script
	e.mu.Lock()
	defer e.mu.Unlock()
	if old := p.take(); old != nil {
		old.Free()
	}
	p.Steps, p.Value, p.Element, p.Plane, p.Op, p.schedule = s.Steps, value, s.element, uint32(s.plane), op, s
	copy(datatype.BytesOf(p.Signature[:]), s.signature[:])
	p.pinner.Pin(unsafe.SliceData(s.Steps))
	p.Number = number
	p.pinner.Pin(number)
	p.pinner.Pin(&value[0])
	for _, step := range s.Steps {
		p.pinner.Pin(step.dst)
		p.pinner.Pin(step.src)
	}
}

func (p *Script) take() (s *Schedule) {
	s, p.schedule, p.Steps, p.Value = p.schedule, nil, nil, nil
	p.pinner.Unpin()
	return s
}

// resume goes on with the call of the script's that a slot holds.
func (p *Script) resume(slot *Slot) Request {
	value := p.Value
	s := p.take()
	s.Wait()
	s.Copy(unsafe.Slice((*byte)(unsafe.Add(nil, slot.Buffer)), len(value)), value)
	s.tag, s.mode = slot.Tag, datatype.ModeOf(slot.FloatControl)
	return s.startAt(slot.Next)
}

// Close ends C's use of the route.
func (r *Route) Close() {
	r.Script.take()
	r.pinner.Unpin()
}
