package tally

import (
	"cmp"
	"io"
	"iter"
	"os"
	"time"
	"unsafe"

	"github.com/muster-mpi/muster/internal/site"
)

// File is the agent's side of a rank's file.
type File struct {
	Path     string
	preamble Preamble
	clock    clock
	start    moment
}

// Create makes the file for one of a job's ranks, with room for some events. Times count from now.
func Create(path string, ranks, events int) (*File, error) {
	f := &File{Path: path, preamble: Preamble{Version: version, Ranks: uint32(ranks), Room: uint32(events &^ 1)}}
	if f.clock = newClock(counterIsSteady()); f.clock.counter {
		f.preamble.Counter = 1
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err = allocate(out, f.preamble.size()); err == nil {
		_, err = out.WriteAt(bytesOf(&f.preamble), 0)
	}
	if err = cmp.Or(err, out.Close()); err != nil {
		_ = os.Remove(path) // its folder goes in the end anyway
		return nil, err
	}
	f.start = f.clock.moment()
	return f, nil
}

// Start returns when the file was made.
func (f *File) Start() time.Time { return f.start.time }

// Record is what a rank has done in MPI.
type Record struct {
	Calls   []Call
	Flows   []Flow
	InMPI   time.Duration // the time of its busiest track
	Last    time.Duration // when its last call ended
	Threads int           // the most calls that it was in at once
}

// Call is the calls of one function from one place.
type Call struct {
	Name          string
	Site          site.Site
	Count, Bytes  uint64
	Time, Longest time.Duration
	Unfinished    bool // the rank ended in one of them
}

// Flow is data that the rank has sent or, if Taken, has read from a window.
type Flow struct {
	_               struct{} `cbor:",toarray"`
	Peer            int      // a rank, or the job's size for other jobs
	Taken           bool
	Messages, Bytes uint64
}

// Span is a call in a trace.
type Span struct {
	_             struct{} `cbor:",toarray"`
	Call, Track   int
	Start, Length time.Duration
	Bytes         uint64
	Dropped       uint64 // the calls just before it that there was no room for
	Resumed       bool   // as in an Event
	Unfinished    bool
}

// Read returns the record of a rank that has ended at some time, or nil if it has never called our library. The
// trace reads on in the file. A stray pointer of the program's may have written anything there.
func (f *File) Read(ended time.Time) (record *Record, trace iter.Seq[Span], err error) {
	in, err := os.Open(f.Path)
	if err != nil {
		return nil, nil, err
	}
	defer in.Close()
	var opened uint32
	if _, err := in.ReadAt(bytesOf(&opened), int64(unsafe.Offsetof(Sheet{}.Opened))); err != nil || opened == 0 {
		return nil, nil, err
	}
	r := reading{File: f, sheet: new(Sheet), scale: scale{f.start, f.clock.moment()}}
	if _, err := io.ReadFull(in, bytesOf(r.sheet)); err != nil {
		return nil, nil, err
	}
	peers := make([]Peer, f.preamble.Ranks+1)
	if err := readSlice(in, peers, peersAt); err != nil {
		return nil, nil, err
	}
	r.addLines()
	r.addTracks(ended.Sub(f.start.time))
	r.addFlows(peers)
	return &r.Record, r.trace, nil
}

func readSlice[T any](in *os.File, items []T, at int64) error {
	_, err := in.ReadAt(unsafe.Slice((*byte)(unsafe.Pointer(&items[0])), len(items)*int(unsafe.Sizeof(items[0]))), at)
	return err
}

type reading struct {
	*File
	Record
	sheet      *Sheet
	scale      scale
	unfinished []Span
}

func (r *reading) text(e Excerpt) string {
	if e.Start > e.End || e.End > textRoom {
		return ""
	}
	return string(r.sheet.Text[e.Start:e.End])
}

// addLines gives each line a Call of the same number.
func (r *reading) addLines() {
	for i := range min(r.sheet.LinesUsed.Load(), numLines-1) + 1 {
		label, own, shared := r.sheet.Labels[i], r.sheet.Lines[i].Own, r.sheet.Lines[i].Shared
		r.Calls = append(r.Calls, Call{
			Name: cmp.Or(r.text(label.Call), "other calls"),
			Site: site.Site{
				File: r.text(label.File), Line: int(label.Line), Function: r.text(label.Function),
				Binary: r.text(label.Binary), Offset: label.Offset, Modified: label.Modified,
			},
			Count: own.Count + shared.Count, Bytes: own.Bytes + shared.Bytes,
			Time: r.scale.length(own.Ticks + shared.Ticks), Longest: r.scale.length(max(own.Longest, shared.Longest)),
		})
	}
}

// addTracks ends the calls that are still in progress.
func (r *reading) addTracks(end time.Duration) {
	for i := range r.sheet.Tracks {
		track := &r.sheet.Tracks[i]
		if track.Since == 0 {
			continue
		}
		busy, last := r.scale.length(track.Ticks), r.scale.at(track.Since)
		if line := int(track.Line.Load()) - 1; line >= 0 && line < len(r.Calls) {
			c, length := &r.Calls[line], max(end-last, 0)
			c.Count, c.Time, c.Longest, c.Unfinished = c.Count+1, c.Time+length, max(c.Longest, length), true
			r.unfinished = append(r.unfinished, Span{Call: line, Track: i, Start: last, Length: length, Unfinished: true})
			busy, last = busy+length, last+length
		}
		r.InMPI, r.Last, r.Threads = max(r.InMPI, busy), max(r.Last, last), i+1
	}
}

func (r *reading) addFlows(peers []Peer) {
	for rank, p := range peers {
		if n := p.Sent.Messages + p.Given.Messages; n > 0 {
			r.Flows = append(r.Flows, Flow{Peer: rank, Messages: n, Bytes: p.Sent.Bytes + p.Given.Bytes})
		}
		if p.Taken.Messages > 0 {
			r.Flows = append(r.Flows, Flow{Peer: rank, Taken: true, Messages: p.Taken.Messages, Bytes: p.Taken.Bytes})
		}
	}
}

// trace yields the events in the order in which they ended. Any that cannot be read count as dropped, since the
// record has the number of calls.
func (r *reading) trace(yield func(Span) bool) {
	room, seen := uint64(r.preamble.Room), r.sheet.EventsSeen.Load()
	if room == 0 {
		return
	}
	in, err := os.Open(r.Path)
	if err != nil {
		return
	}
	defer in.Close()
	events := make([]Event, min(seen, room))
	if seen > 0 && readSlice(in, events, r.preamble.eventsAt()) != nil {
		return
	}
	for i := range uint64(len(events)) {
		number, dropped := i, uint64(0)
		if i >= room/2 && seen > room {
			if number += seen - room; i == room/2 {
				dropped = seen - room
			}
		}
		e := events[placeOf(number, room)]
		if e.Start == 0 || int(e.Line) >= len(r.Calls) || e.Track >= NumTracks {
			continue
		}
		start := r.scale.at(e.Start)
		span := Span{Call: int(e.Line), Track: int(e.Track), Start: start, Bytes: e.Bytes, Dropped: dropped, Resumed: e.Resumed}
		if span.Length = max(r.scale.at(e.Start+e.Ticks)-start, 0); !yield(span) {
			return
		}
	}
	for _, span := range r.unfinished {
		if !yield(span) {
			return
		}
	}
}
