package comm

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
)

// Standing is a persistent request that C may start, and then complete.
type Standing struct {
	Handle uintptr
	Route  uintptr
	Idle   atomic.Bool // Go has neither started it nor taken it over, and lets C start it
	Slot   int32       // while C has it under way, and otherwise NoSlot

	// A collective has a script, and a send or receive the rest.
	Script    *Script
	Receives  bool
	Buffer    uintptr
	Size      int
	Element   datatype.Element
	Peer, Tag int32

	pinner runtime.Pinner
}

// NumStanding is a power of two. The low bits of a request's handle are its place among that many.
const NumStanding = 1024

// Stand lends C a persistent request, and reports whether there was room for it.
func (r *Route) Stand(s *Standing) bool {
	e := r.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	place := &e.mu.lender.lanes.Standing[s.Handle%NumStanding]
	if *place != nil {
		return false
	}
	s.Route, s.Slot, *place = uintptr(unsafe.Pointer(r)), NoSlot, s
	s.pinner.Pin(s)
	return true
}

// StandCollective is Stand for a collective that has run once, if C can do all its steps. It cannot for an
// intercommunicator, whose collectives have another context than its route.
func (r *Route) StandCollective(s *Standing, from Recording) bool {
	if from.Schedule.context != r.context || !from.Schedule.suitsC(from.Op) || !r.Stand(s) {
		return false
	}
	e := r.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	s.Script = new(Script)
	s.Script.set(r, from)
	s.pinner.Pin(s.Script)
	return true
}

// Withdraw ends C's use of a request, unless that has ended with its Route.
func (e *Engine) Withdraw(s *Standing) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if place := &e.mu.lender.lanes.Standing[s.Handle%NumStanding]; *place == s {
		withdraw(place)
	}
}

func withdraw(place **Standing) {
	s := *place
	if *place = nil; s.Script != nil {
		s.Script.drop()
	}
	s.pinner.Unpin()
}
