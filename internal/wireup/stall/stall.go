// Package stall explains a job that hangs on our library. Whoever watches the job,
// a launcher or a test, asks each rank for its [State] now and then. Ranks do
// nothing for it until they are asked.
package stall

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/site"
)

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
	Peer, Tag  int    // Peer is a rank of the world; -1 is any
	PeerJob    uint64 // the State.Job of that world, unless it is the rank's own
	site.Site
	Origin   Origin `json:",omitzero"`
	Returned bool   // the program's function has ended, so there is no File
	Panic    string // the file and line of the panic that the call was deferred for
}

// MayHideFailure reports whether the call could be a deferred one that keeps an error or a
// panic from being printed. Go tells the first from an ordinary call in no way, but Close is the usual one.
func (w Wait) MayHideFailure() bool { return w.Panic != "" || w.Call == "Close" }

// Message is one that has arrived, and that no receive has taken.
type Message struct {
	From, Tag int    // From is a rank of the world
	FromJob   uint64 // as Wait.PeerJob
	Comm      string
	Origin    Origin `json:",omitzero"`
}

// Traffic counts a rank's packets to and from another job.
type Traffic struct {
	Job            uint64
	Sent, Received uint64
	Connected      bool // that job could send more
}

// State is one rank at one moment.
type State struct {
	Rank           int
	Spawn          int           // the launcher's number for its job, unless that is the first
	Job            uint64        // the library's name for its job
	Stuck          bool          // only a message or a Timer can make it go on
	Timer          time.Duration // how soon the next fires, or 0
	Sent, Received uint64        // packets within its job
	Abroad         []Traffic
	Waits          []Wait
	Unreceived     []Message
}

func (s State) mayMove() bool { return !s.Stuck || 0 < s.Timer && s.Timer <= soon }

// packets only ever grows.
func (s State) packets() uint64 {
	n := s.Sent + s.Received
	for _, t := range s.Abroad {
		n += t.Sent + t.Received
	}
	return n
}

func compare(a, b State) int { return cmp.Or(a.Spawn-b.Spawn, a.Rank-b.Rank) }

// Unresolved reports whether the ranks' binaries may tell more of where they wait.
func Unresolved(states []State) bool {
	return slices.ContainsFunc(states, func(s State) bool { return slices.ContainsFunc(s.Sites(), (*site.Site).Unresolved) })
}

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

// Deadlocked takes a survey of a run's jobs, which have size ranks in all. It may lack ranks that are not
// stuck. A survey is no snapshot, as ranks answer at different times; but if
// two in a row agree, then all ranks were stuck at once between them, and if all
// that was sent has been received, nothing can ever wake one.
func (d *Detector) Deadlocked(states []State, size int) bool {
	previous := d.previous
	d.previous = nil
	if size == 0 || len(states) != size || slices.ContainsFunc(states, State.mayMove) {
		return false
	}
	d.previous = slices.SortedFunc(slices.Values(states), compare)
	surveyed := map[uint64]bool{}
	for _, s := range states {
		surveyed[s.Job] = true
	}
	var inFlight uint64
	for _, s := range states {
		inFlight += s.Sent - s.Received
		for _, t := range s.Abroad {
			if surveyed[t.Job] {
				inFlight += t.Sent - t.Received
			} else if t.Connected {
				return false
			}
		}
	}
	unmoved := func(a, b State) bool { return a.name() == b.name() && a.packets() == b.packets() }
	return inFlight == 0 && slices.EqualFunc(previous, d.previous, unmoved)
}
