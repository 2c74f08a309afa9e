package comm

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// A call from C into Go takes as long as a short message. So an engine can lend its rings in shared memory to C,
// which then does what quickSend and quickAccept would, on the engine's own counters. C does so only while it holds
// the engine's lock, and leaves all else to Go. C's declarations of these types are generated from them.

// Lanes is what an engine lends.
type Lanes struct {
	Lock *atomic.Uint32 // 1 while it is held

	// Go sets these when it lets go of the lock.
	MaySend, MayReceive bool
	Oversubscribed      bool
	SlowYield           time.Duration // see crowd; 0 unless C may wait by yielding
	Peers               []Lane        // by Process, for the job

	// C sets these, and Go takes them over when it gets the lock.
	Active         bool
	YieldedSlowly  bool
	Sent, Received uint64
	Unmatched      int

	// The requests that C has made, and of which Go has yet to learn.
	Owned       [NumSlots / 64]uint64 // a bit for each slot
	First, Last int32                 // of the receives that are posted, in their order; NoSlot if there are none
	Running     int32                 // the collective that follows a Script, or NoSlot
	Slots       [NumSlots]Slot

	Habits   [NumHabits]Habit // by the hash of a call
	Standing [NumStanding]*Standing
}

// Lane is the way to and from one peer.
type Lane struct {
	Out, In      transport.End
	Credit, Owed *int
	OwedLimit    int // from which credit must be given back, which is Go's job
}

// SlotState is how far a request of C's has got.
type SlotState = uint32

// The states.
const (
	SlotFree    SlotState = iota
	SlotPosted            // a receive in the list from Lanes.First
	SlotRunning           // a collective in Lanes.Running
	SlotSent
	SlotReceived
	SlotTaken // the engine has the operation
)

// These describe the slots, and the messages that C may handle.
const (
	NumSlots = 256
	NoSlot   = -1

	LaneEager       = transport.MaxOffer
	LaneKind        = kindEager
	LaneMessageCost = messageCost
	LaneMinRoom     = minRoom
)

// Slot is a send, receive or collective that C has started.
type Slot struct {
	State        atomic.Uint32
	Next         int32 // in the list; for a collective, its step
	Source, Tag  int32 // what a receive wants, and then what it has got
	Element      datatype.Element
	Room, Size   int
	Buffer       uintptr
	Route        uintptr // Go must not take it for a pointer, since it outlasts the Route
	Script       uintptr // of a collective
	Owner        uintptr // the handle of its communicator, or of its Standing
	Stands       bool
	FloatControl uint32 // the register of the thread that has started a collective
}

// lender is the engine's side of its Lanes.
type lender struct {
	engine  *Engine
	lanes   *Lanes
	senders int // the peers whose rings to this rank are in the lanes
	taken   [NumSlots]Request
	pinner  *runtime.Pinner
}

// Lend returns the engine's lanes, and holds in pinner what C may then use. It is called once.
func (e *Engine) Lend(pinner *runtime.Pinner) *Lanes {
	lanes := &Lanes{Lock: &e.mu.held, Oversubscribed: e.oversubscribed, Peers: make([]Lane, e.routes.size())}
	lanes.First, lanes.Last, lanes.Running = NoSlot, NoSlot, NoSlot
	pinner.Pin(lanes)
	pinner.Pin(lanes.Lock)
	pinner.Pin(&lanes.Peers[0])
	e.mu.Lock()
	defer e.mu.Unlock()
	e.mu.lender = &lender{engine: e, lanes: lanes, pinner: pinner}
	for _, p := range e.endpoints {
		if p != nil {
			e.mu.lender.addLink(p)
		}
	}
	return lanes
}

func (l *lender) lane(p *endpoint, end transport.End) *Lane {
	l.pinner.Pin(p)
	l.pinner.Pin(end.Ring)
	lane := &l.lanes.Peers[p.process]
	lane.Credit, lane.Owed, lane.OwedLimit = &p.credit, &p.owed, p.repayAt()
	return lane
}

func (l *lender) addLink(p *endpoint) {
	if link, ok := p.link.(transport.Lender); ok {
		l.lane(p, link.End()).Out = link.End()
	}
}

func (l *lender) lend() {
	e, lanes := l.engine, l.lanes
	// C makes no progress for others, so it waits until nothing needs any.
	lanes.MaySend = e.err == nil && len(e.backlogged) == 0 && e.ready.first == nil && e.forCaller.first == nil
	lanes.MayReceive = lanes.MaySend && e.posted.First() == nil && e.asleep+e.pollers+len(e.standby) <= 0
	if e.oversubscribed {
		lanes.SlowYield = e.crowd.limitForC()
	}
	if t := e.routes.shared; t != nil && t.Senders() != l.senders && e.err == nil {
		l.senders = t.Senders()
		for i := range l.senders {
			peer, end := t.Sender(i)
			if p, ok := peer.(*endpoint); ok {
				l.lane(p, end).In = end
			}
		}
	}
}

func (l *lender) reclaim() {
	e, lanes := l.engine, l.lanes
	if !lanes.Active {
		return
	}
	e.active, e.unmatched = true, e.unmatched+lanes.Unmatched
	e.sent, e.received = e.sent+lanes.Sent, e.received+lanes.Received
	lanes.Active, lanes.Sent, lanes.Received, lanes.Unmatched = false, 0, 0, 0
	if lanes.YieldedSlowly {
		lanes.YieldedSlowly = false
		e.crowd.wasSlow(e.crowd.score.Load())
	}
	for i := lanes.First; i != NoSlot; i = lanes.Slots[i].Next {
		s := &lanes.Slots[i]
		b := datatype.Buffer{Base: unsafe.Add(nil, s.Buffer), Size: s.Room, Element: s.Element}
		l.taken[i] = (*Route)(unsafe.Add(nil, s.Route)).context.receive(b, int(s.Source), int(s.Tag)).request()
		s.State.Store(SlotTaken)
	}
	lanes.First, lanes.Last = NoSlot, NoSlot
	if i := lanes.Running; i != NoSlot {
		s := &lanes.Slots[i]
		l.taken[i] = (*Script)(unsafe.Add(nil, s.Script)).resume(s)
		lanes.Running = NoSlot
		s.State.Store(SlotTaken)
	}
}

// Adopt turns the requests that C has made into the engine's. each runs under the engine's lock.
// A slot stays in use until its State is set to SlotFree.
func (e *Engine) Adopt(each func(slot int, receives bool, r Request)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	l := e.mu.lender
	for word := range l.lanes.Owned {
		for owned := l.lanes.Owned[word]; owned != 0; owned &= owned - 1 {
			i := 64*word + bits.TrailingZeros64(owned)
			s := &l.lanes.Slots[i]
			if s.State.Load() != SlotTaken {
				l.taken[i] = e.finished(Status{int(s.Source), int(s.Tag), s.Size, s.Element}, nil).request()
			}
			each(i, s.State.Swap(SlotTaken) != SlotSent, l.taken[i])
		}
		atomic.StoreUint64(&l.lanes.Owned[word], 0)
	}
}

// Exclusively runs f while C does not use the lanes.
func (e *Engine) Exclusively(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	f()
}

// Owns reports whether there is anything to Adopt. It needs no lock.
func (lanes *Lanes) Owns() bool {
	var owned uint64
	for word := range lanes.Owned {
		owned |= atomic.LoadUint64(&lanes.Owned[word])
	}
	return owned != 0
}
