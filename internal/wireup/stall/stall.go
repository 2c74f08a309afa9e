// Package stall explains a job of Go ranks that hangs. Whoever watches the job,
// a launcher or a test, asks each rank for its [State] now and then. Ranks do
// nothing for it until they are asked.
package stall

import (
	"slices"
	"time"
)

// Module is this module's path, by which a stack frame is told from the program's.
const Module = "github.com/muster-mpi/muster"

// These bound what a rank describes.
const (
	MaxWaits    = 64
	MaxMessages = 4
)

// soon is how near a timer must be for a job that waits for it to go unreported.
const soon = time.Minute

// Kind is what sort of thing a call waits for.
type Kind uint8

// The kinds.
const (
	Receive Kind = iota
	Send
	Inside // a step of a collective, or of a window's synchronization
)

// Wait is a blocked call.
type Wait struct {
	Call       string // "" for a goroutine of the library's own
	Collective string // the nonblocking one that the call waits for
	Failure    string // what has gone wrong in that, or in the call itself, which cannot return yet
	Comm       string // the communicator's name, unless it is the world
	Kind       Kind
	Peer, Tag  int // Peer is a rank of the world; -1 is any
	File       string
	Line       int
	Returned   bool   // the program's function has ended, so there is no File
	Panic      string // the file and line of the panic that the call was deferred for
}

// MayHideFailure reports whether the call could be a deferred one that keeps an error or a
// panic from being printed. Go tells the first from an ordinary call in no way, but Close is the usual one.
func (w Wait) MayHideFailure() bool { return w.Panic != "" || w.Call == "Close" }

// Message is one that has arrived, and that no receive has taken.
type Message struct {
	From, Tag int // From is a rank of the world
	Comm      string
}

// State is one rank at one moment.
type State struct {
	Rank           int
	Stuck          bool          // only a message or a Timer can make it go on
	Timer          time.Duration // how soon the next fires, or 0
	Sent, Received uint64
	Waits          []Wait
	Unreceived     []Message
}

func (s State) mayMove() bool { return !s.Stuck || 0 < s.Timer && s.Timer <= soon }

// Certain reports whether a deadlock will last. If not, a timer that is far off may yet end it.
func Certain(states []State) bool {
	return !slices.ContainsFunc(states, func(s State) bool { return s.Timer > 0 })
}

// HidesFailure reports whether some rank of a deadlock should be told to give up.
func HidesFailure(states []State) bool {
	return slices.ContainsFunc(states, func(s State) bool { return slices.ContainsFunc(s.Waits, Wait.MayHideFailure) })
}

// Detector finds a deadlock in a series of surveys.
type Detector struct{ previous []State }

// Deadlocked takes a survey of a job of some size. It may lack ranks that are not
// stuck. A survey is no snapshot, as ranks answer at different times; but if
// two in a row agree, then all ranks were stuck at once between them, and if all
// that was sent has been received, nothing can ever wake one.
func (d *Detector) Deadlocked(states []State, size int) bool {
	previous := d.previous
	d.previous = nil
	if len(states) != size || slices.ContainsFunc(states, State.mayMove) {
		return false
	}
	d.previous = slices.SortedFunc(slices.Values(states), func(a, b State) int { return a.Rank - b.Rank })
	var inFlight uint64
	for _, s := range states {
		inFlight += s.Sent - s.Received
	}
	unmoved := func(a, b State) bool { return a.Sent == b.Sent && a.Received == b.Received }
	return inFlight == 0 && slices.EqualFunc(previous, d.previous, unmoved)
}
