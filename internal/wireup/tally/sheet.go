// Package tally is the record of a rank's MPI calls, for --profile and --trace.
//
// The agent makes a file for each rank, and names it in [Variable]. The rank maps it and counts in place, and the agent
// reads it when the rank has gone. So nothing is sent or flushed, and a rank that is killed leaves all that it did,
// with the call that it was in. The processes of one rank, such as those of a task's script, add to the same file.
//
// The file is a Sheet, a Peer for each rank of the job and one for all other jobs, and room for some Events. C's
// declarations of these types are generated from them.
package tally

import (
	"sync/atomic"
	"unsafe"
)

// Variable names a rank's file.
const Variable = "MUSTER_TALLY"

// version changes with the layout. A Go program may have been built with another release than its launcher.
const version = 1

const (
	// NumTracks is how many calls at once a rank can be seen to be in. More are only added up.
	NumTracks = 256

	numLines   = 4096
	spareLines = 768 // are left for the calls whose sites have found no room: one for each MPI function
	textRoom   = 256 << 10
	spareText  = 32 << 10
)

// Sheet is the start of the file.
type Sheet struct {
	Preamble
	Opened     atomic.Uint32 // by so many processes
	LinesUsed  atomic.Uint32
	TextUsed   atomic.Uint32
	EventsSeen atomic.Uint64 // including those that later ones have replaced
	_          [24]byte

	Tracks [NumTracks]Track
	Lines  [numLines]Line // the first is for calls that have found no room at all
	Labels [numLines]Label
	Text   [textRoom]byte
}

// Preamble is what the agent writes.
type Preamble struct {
	Version uint32
	Counter uint32 // 1 if ticks are the processor's, and 0 if they are nanoseconds of CLOCK_MONOTONIC
	Ranks   uint32
	Room    uint32 // for events; even
}

// Track holds a call in progress. A call takes the first that is free, so only the first is used unless threads call
// at the same time.
type Track struct {
	Line  atomic.Uint32 // plus 1; 0 while it is free
	Since uint64        // the tick at which that last changed
	Ticks uint64        // of all its calls
	_     [40]byte
}

// Line adds up the calls of one function from one place.
type Line struct {
	Own    Sums // of the first track, whose holder needs no atomic instructions
	Shared Sums // of all others
}

// Sums are those of some calls.
type Sums struct{ Count, Ticks, Bytes, Longest uint64 }

// Label says what a Line is about. It is a function's name and a site.Site.
type Label struct {
	Call, File, Function, Binary Excerpt
	Line                         int64
	Offset                       uint64
	Modified                     int64
}

// Excerpt is a part of Sheet.Text.
type Excerpt struct{ Start, End uint32 }

// Peer is the data that has gone between the rank and one other.
type Peer struct {
	Sent  Volume // in messages, under the engine's lock
	Given Volume // in collectives and to its windows
	Taken Volume // from its windows
}

// Volume is an amount of data.
type Volume struct{ Messages, Bytes uint64 }

// Add is for any thread.
func (v *Volume) Add(bytes int) {
	atomic.AddUint64(&v.Messages, 1)
	atomic.AddUint64(&v.Bytes, uint64(bytes))
}

// Event is a call in a trace.
type Event struct {
	Start, Ticks, Bytes uint64
	Line                uint32
	Track               uint16
	Resumed             bool // it is the rest of a call, after a callback
}

// placeOf returns where the event of a number goes. The first half of the room keeps the first events, and the second
// half is a ring of the latest.
func placeOf(number, room uint64) uint64 {
	if number < room {
		return number
	}
	return room/2 + number%(room/2)
}

const peersAt = int64(unsafe.Sizeof(Sheet{}))

func (p Preamble) eventsAt() int64 { return peersAt + (int64(p.Ranks)+1)*int64(unsafe.Sizeof(Peer{})) }
func (p Preamble) size() int64     { return p.eventsAt() + int64(p.Room)*int64(unsafe.Sizeof(Event{})) }
