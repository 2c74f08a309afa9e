package rma

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
)

// A target that is waiting in the library does a short access sooner than the kernel copies it. But an origin cannot
// know that it is waiting, and must not depend on it. So it leaves the request on the target's desk, rings with a
// message, and takes the request back if the service has not come for it in a moment.

const (
	deskSize = 2 << 10
	// patience is a few times what a polling target takes to come.
	patience = 3 * time.Microsecond
	// longestPause bounds the accesses between two tries. A ring in vain may interrupt a target that is computing.
	longestPause = 4095
)

// The states of a desk. An origin moves it from free to held, and to asked. From there either the origin moves it back
// to held, or the service on to taken, and to refused or done. The origin then frees it.
const (
	deskFree uint64 = iota
	deskHeld
	deskTaken
	deskRefused
	deskDone
	deskAsked // plus the origin's rank
)

// desk follows the mailboxes of a part that is the program's memory. All but state belongs to whoever has moved that last.
type desk struct {
	state       atomic.Uint64
	pause, skip int64 // how many accesses leave it alone after a try, and how many still must
	request     [headerSize]byte
	data        [deskSize]byte // the operand, and then the reply
}

// deskOffset returns where in a head the desk is.
func (w *Window) deskOffset() int { return (w.mailboxesEnd() + line - 1) &^ (line - 1) }

func (w *Window) deskOf(t *target) *desk { return (*desk)(unsafe.Pointer(&t.head[w.deskOffset()])) }

// delegate reports whether a neighbour's service has done a request. If not, it never will.
func (w *Window) delegate(t *target, r *request, operand, reply []byte) (done bool, err error) {
	if r.layout != nil || max(r.size, len(operand)) > deskSize || w.engine.Oversubscribed() {
		return false, nil
	}
	d := w.deskOf(t)
	if !d.state.CompareAndSwap(deskFree, deskHeld) {
		return false, nil
	}
	if d.skip > 0 {
		d.skip--
		d.state.Store(deskFree)
		return false, nil
	}
	r.operand = copy(d.data[:], operand)
	r.append(d.request[:0])
	if done, err = w.ring(t, d); err != nil {
		return false, err // the service may still have the desk
	} else if done {
		copy(reply, d.data[:])
		d.pause -= (d.pause + 7) / 8
	} else {
		d.pause = min(2*d.pause+1, longestPause)
	}
	d.skip = d.pause
	d.state.Store(deskFree)
	return done, nil
}

// bell is the message that has a service look at its desk.
var bell = datatype.Raw((&request{kind: kindDesk}).append(nil))

// ring offers the request on a desk, and returns with the desk back in this rank's hands.
func (w *Window) ring(t *target, d *desk) (done bool, err error) {
	asked := deskAsked + uint64(w.own.rank)
	d.state.Store(asked)
	if err := w.context.Send(bell, t.rank, tagRequests, false); err != nil {
		return false, err
	}
	for start := time.Now(); d.state.Load() == asked; {
		w.engine.Poll() // the target may be waiting at this rank's desk
		if time.Since(start) > w.patience && d.state.CompareAndSwap(asked, deskHeld) {
			t.unheard.Store(true)
			return false, nil
		}
	}
	err = w.await(w.context, goal{&d.state, ^uint64(0), deskRefused, deskDone}, t.rank, nil)
	return d.state.Load() == deskDone, err
}

// confirmRings has the next flush wait until the services have had all rings, so that none outlives the window.
func (w *Window) confirmRings() {
	for _, t := range w.neighbours {
		if t.unheard.Load() {
			t.mu.Lock()
			t.dirty = true
			t.busy.Store(true)
			t.mu.Unlock()
		}
	}
}

// attendDesk answers a ring. The origin may have taken its request back, or have put a later one there.
func (s *service) attendDesk() {
	d, outcome := s.w.deskOf(s.w.own), deskRefused
	if !d.state.CompareAndSwap(deskAsked+uint64(s.origin), deskTaken) {
		return
	}
	if r := decodeRequest(d.request[:]); s.tryInPlace(&r, d.data[:]) {
		outcome = deskDone
	}
	s.w.orderMemory()
	d.state.Store(outcome)
	wake(s.server, &s.w.targets[s.origin])
}

// tryInPlace does an access unless it would have to wait, and replaces its operand with the reply.
func (s *service) tryInPlace(r *request, data []byte) bool {
	w := s.w
	switch {
	case w.flavor == Dynamic && !w.attached.cover(r.site):
		return false
	case r.kind == kindPut:
		copy(w.own.buffer(r.site).Bytes(), data)
	case r.kind == kindGet:
		copy(data, w.own.buffer(r.site).Bytes())
	case !w.tryLatch(w.own):
		return false
	default:
		copy(data, s.updateLatched(r, data[:r.operand]))
	}
	return true
}
