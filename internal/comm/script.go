package comm

import (
	"cmp"
	"runtime"
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/datatype"
)

// A program makes the same collective calls again and again. So C keeps the schedules of those that it has seen a few
// times, and carries them out itself, one at a time. If Go takes the lock while one is under way, the engine goes on
// with that run of it.

// Script is a schedule, as C sees it.
type Script struct {
	Route     uintptr // 0 while there is no schedule
	Steps     []Step
	Signature [2]uint64
	Element   datatype.Element
	Plane     uint32
	Tag       int32   // of a persistent collective
	Started   *uint64 // a nonblocking one's count of those, which gives it its tag
	Op        datatype.Op
	Number    uint8 // the face's name for the kind of number that the op works on
	Counted   bool  // see envelope
	Busy      bool  // a run is under way, in C or in Go

	// For a profile.
	Bytes int64
	Gifts []Gift

	schedule *Schedule
	pinner   runtime.Pinner
}

// Gift is what a collective has for one process.
type Gift struct {
	Process Process
	Bytes   int
}

// Habit is a call that C has seen, with the script for it once there is one.
type Habit struct {
	Script

	// C sets these when it asks for a script.
	Words   [maxWords]uintptr // the function and its arguments, but for the places of its buffers and its request
	Asker   uintptr           // the Route
	Buffers [2]Span           // for sending and for receiving; C moves the steps when a call has them elsewhere

	Arrays []Array

	Rival  uint64 // the hash of the latest call that has found no script here
	Misses uint64 // how often it has
}

// Span is a buffer: the address that the program gives, or 0, and the bytes that the steps use.
type Span struct{ At, Lo, Hi uintptr }

// Array is an argument that a call passes by its address, and what it held when the script was made.
type Array struct {
	At   uintptr
	Held []byte
}

// MaxCompared bounds the bytes of a minimum or a maximum, which C takes one number at a time.
const MaxCompared = 128

// NumHabits is a power of two.
const NumHabits = 128

const (
	maxWords   = 10
	maxSteps   = 256
	maxScratch = 128 << 10 // and the longest copy, since C holds the lock

)

// suitsC reports whether C can do all the steps.
func (s *Schedule) suitsC(op datatype.Op) bool {
	return len(s.Steps) <= maxSteps && s.blocks == nil && s.used <= maxScratch && !slices.ContainsFunc(s.Steps, func(step Step) bool {
		switch step.Kind {
		case StepSend, StepRecv:
			return signatureSize+step.size > LaneEager || int(step.Peer) == s.context.rank
		case StepCopy:
			return step.size > maxScratch
		case StepCombine:
			return op != datatype.Sum && (op != datatype.Min && op != datatype.Max || step.size > MaxCompared)
		}
		return true
	})
}

// receiveLast moves each receive behind the other steps that do not wait for it. In C a receive holds up all later ones.
func (s *Schedule) receiveLast() {
	for rest := s.Steps; len(rest) > 0; {
		n := 1
		for n < len(rest) && !rest[n].Waits {
			n++
		}
		stage, waits := rest[:n], rest[0].Waits
		stage[0].Waits = false
		slices.SortStableFunc(stage, func(a, b Step) int { return cmp.Compare(a.lateness(), b.lateness()) })
		stage[0].Waits, rest = waits, rest[n:]
	}
}

func (s *Step) lateness() int {
	if s.Kind == StepRecv {
		return 1
	}
	return 0
}

// Recording is a schedule, and what else a Script needs to know.
type Recording struct {
	Schedule *Schedule
	Started  *uint64
	Op       datatype.Op
	Number   uint8
	Bytes    int
	Gifts    []Gift
}

// set needs the engine's lock.
func (p *Script) set(r *Route, from Recording) {
	s := from.Schedule
	s.receiveLast()
	s.script = p
	*p = Script{
		Route: uintptr(unsafe.Pointer(r)), Steps: s.Steps, Element: s.element, Plane: uint32(s.plane), Tag: s.tag,
		Started: from.Started, Op: from.Op, Number: from.Number, Counted: s.streams, Bytes: int64(from.Bytes), Gifts: from.Gifts,
		schedule: s,
	}
	copy(datatype.BytesOf(p.Signature[:]), s.signature[:])
	p.pinner.Pin(unsafe.SliceData(p.Steps))
	p.pinner.Pin(unsafe.SliceData(p.Gifts))
	p.pinner.Pin(p.Started)
	for i := range s.Steps {
		step := &s.Steps[i]
		if step.size == 0 {
			step.dst, step.src = nil, nil
		}
		p.pinner.Pin(step.dst)
		p.pinner.Pin(step.src)
	}
}

// drop needs the engine's lock. A run that is under way goes on.
func (p *Script) drop() {
	if p.schedule != nil {
		p.schedule.script = nil
	}
	p.pinner.Unpin()
	*p = Script{}
}

// resume goes on with the run that a slot holds.
func (p *Script) resume(slot *Slot) Request {
	s := p.schedule
	s.tag, s.mode = slot.Tag, datatype.ModeOf(slot.FloatControl)
	return s.startAt(slot.Next)
}

// Teach gives C the script that it has asked for, unless that has steps which only Go can do. The schedule works on
// src and dst, and holds for as long as the arrays do not change.
func (r *Route) Teach(h *Habit, from Recording, src, dst datatype.Buffer, arrays []Array) {
	e := r.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if h.Asker != uintptr(unsafe.Pointer(r)) || !from.Schedule.suitsC(from.Op) { // another thread has asked meanwhile
		return
	}
	h.drop()
	h.set(r, from)
	h.Asker, h.Arrays = 0, arrays
	h.pinner.Pin(unsafe.SliceData(arrays))
	for _, a := range arrays {
		h.pinner.Pin(unsafe.SliceData(a.Held))
	}
	for i, b := range [...]datatype.Buffer{src, dst} {
		span := &h.Buffers[i]
		if span.At == 0 { // the call works in place, or has one buffer
			span = &h.Buffers[1-i]
		}
		span.include(b)
	}
}

func (s *Span) include(b datatype.Buffer) {
	switch lo, hi := uintptr(b.Base), uintptr(b.Base)+uintptr(b.Size); {
	case b.Size == 0:
	case s.Lo == s.Hi:
		s.Lo, s.Hi = lo, hi
	default:
		s.Lo, s.Hi = min(s.Lo, lo), max(s.Hi, hi)
	}
}
