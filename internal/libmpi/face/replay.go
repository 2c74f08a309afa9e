package face

import (
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// This file is the core's side of what the front repeats: collectives from scripts, and persistent requests.
// A collective's note is 1 more than the slot in which the front has begun it, or 1 less than minus the habit that
// wants a script for it.

// teach gives the front a script for the collective that is about to be called, if there can be one.
func (l *Library) teach(how Occasion, c *Comm, k *collectiveCall, root int) {
	if !k.scriptable() {
		return
	}
	call := k.Call
	from := c.Record(&call, root, how.Form == Nonblocking)
	if from.Number = uint8(k.number); from.Schedule == nil {
		return
	}
	var arrays []comm.Array
	for _, a := range k.arrays[:k.known] {
		if a.size > 0 {
			arrays = append(arrays, comm.Array{At: uintptr(a.at), Held: slices.Clone(unsafe.Slice((*byte)(a.at.pointer()), a.size))})
		}
	}
	c.route.Load().Teach(&l.lanes.Load().Habits[-how.Note-1], from, call.Src, call.Dst, arrays)
}

// goOn is for a collective that the front has begun, and whose request has therefore been adopted.
func (l *Library) goOn(how Occasion, c *Comm) (*Request, error) {
	r := l.Requests.get(Handle(l.shared.FirstRequest) + Handle(how.Note-1))
	if c.NoteBytes(int64(r.room)); how.Form == Nonblocking {
		return r, nil
	}
	defer l.discard(r)
	return nil, c.Await(r.pending)
}

// describe follows the making of a persistent send or receive.
func (r *Request) describe(c *Comm, b datatype.Buffer, peer, tag int) {
	if b.Layout == nil && peer >= 0 && c.route.Load() != nil {
		r.mayStand, r.standing = c, &comm.Standing{
			Receives: r.role == receiving, Buffer: uintptr(b.Base), Size: b.Size, Element: b.Element, Peer: int32(peer), Tag: int32(tag),
		}
	}
}

// stand follows the completion of a persistent request, and lets the front start it next time. By then a Fortran
// binding has added any watchers, and a collective has no prelude left.
func (r *Request) stand() {
	if c := r.mayStand; c != nil {
		s, route := r.standing, c.route.Load()
		if r.mayStand, r.standing = nil, nil; route == nil || r.watchers != nil {
			return
		} else if s == nil {
			s = new(comm.Standing)
		}
		s.Handle = uintptr(r.handle)
		if from := r.persistent.Recording; from != nil && route.StandCollective(s, *from) || from == nil && route.Stand(s) {
			r.standing = s
		}
	}
	if r.standing != nil {
		r.standing.Idle.Store(true)
	}
}

func (r *Request) withdraw() {
	if r.standing != nil {
		r.engine.Withdraw(r.standing)
	}
}

// adoptStanding takes over a persistent request that the front has started.
func (l *Library) adoptStanding(slot *comm.Slot, pending comm.Request) {
	r := l.Requests.get(Handle(slot.Owner))
	r.pending, r.active, r.standing.Slot = pending, true, comm.NoSlot
	r.persistent.Adopt(pending)
	r.standing.Idle.Store(false)
	slot.State.Store(comm.SlotFree)
}
