// Package stall explains a job of Go ranks that hangs. Whoever watches the job,
// a launcher or a test, asks each rank for its [State] now and then. Ranks do
// nothing for it until they are asked.
package stall

import "slices"

// Module is this module's path, by which a stack frame is told from the program's.
const Module = "github.com/muster-mpi/muster"

// MaxWaits bounds how many waits a rank describes.
const MaxWaits = 64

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
	Call      string
	Kind      Kind
	Peer, Tag int    // Peer is a rank of the world; -1 is any
	File      string // "" for a goroutine of the library's own
	Line      int
}

// State is one rank at one moment.
type State struct {
	Rank           int
	Stuck          bool // only a message can make it go on
	Sent, Received uint64
	Waits          []Wait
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
	if len(states) != size || slices.ContainsFunc(states, func(s State) bool { return !s.Stuck }) {
		return false
	}
	d.previous = slices.SortedFunc(slices.Values(states), func(a, b State) int { return a.Rank - b.Rank })
	var inFlight uint64
	for _, s := range states {
		inFlight += s.Sent - s.Received
	}
	return inFlight == 0 && slices.EqualFunc(previous, d.previous, func(a, b State) bool { return a.Sent == b.Sent && a.Received == b.Received })
}
