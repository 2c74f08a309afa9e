package tally

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/site"
)

// Recorder is a process's hold on its rank's file. It is safe for concurrent use, and lasts as long as the process.
type Recorder struct {
	Books
	clock  clock
	timers [NumTracks]Timer

	mu      sync.Mutex // guards the rest, and the writing of Index
	indexed int
	texts   map[string]Excerpt
}

// Books is what a call needs, and so what C gets.
type Books struct {
	Sheet  *Sheet
	Peers  []Peer
	Events []Event
	Index  []Known // a hash table with linear probing, which is read without a lock
}

// Known is the Line of a call that this process has made before.
type Known struct {
	Caller   atomic.Uintptr // 0 if the place is free
	Function uintptr
	Line     uint32
}

// The search for a caller starts at the top IndexBits bits of its product with IndexHash.
const (
	IndexBits = 13
	IndexHash = 0x9e3779b97f4a7c15
)

// Open returns the recorder of the file that the environment names. There is none without a file, or after a warning.
func Open(getenv func(string) string, warn func(string)) *Recorder {
	path := getenv(Variable)
	if path == "" {
		return nil
	}
	r, err := open(path)
	if err != nil {
		warn(fmt.Sprint("this rank's calls are left out of the profile: ", err))
	}
	return r
}

func open(path string) (*Recorder, error) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var p Preamble
	if _, err := f.ReadAt(bytesOf(&p), 0); err != nil || p.Version != version || p.size() != info.Size() {
		return nil, errors.New("the program and the launcher are of different releases of muster")
	}
	memory, err := unix.Mmap(int(f.Fd()), 0, int(p.size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", path, err)
	}
	r := &Recorder{clock: newClock(p.Counter != 0), texts: map[string]Excerpt{"": {}}}
	r.Sheet, r.Index = (*Sheet)(unsafe.Pointer(&memory[0])), make([]Known, 1<<IndexBits)
	r.Peers = unsafe.Slice((*Peer)(unsafe.Pointer(&memory[peersAt])), p.Ranks+1)
	if p.Room > 0 {
		r.Events = unsafe.Slice((*Event)(unsafe.Pointer(&memory[p.eventsAt()])), p.Room)
	}
	for i := range r.timers {
		r.timers[i] = Timer{r, &r.Sheet.Tracks[i], uint16(i)}
	}
	r.Sheet.Opened.Add(1)
	return r, nil
}

func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// find returns a call's place in the index, or else the free one that it would have.
func (r *Recorder) find(caller, function uintptr) (k *Known, found bool) {
	for i := uint64(caller) * IndexHash >> (64 - IndexBits); ; i = (i + 1) % (1 << IndexBits) {
		k = &r.Index[i]
		if c := k.Caller.Load(); c == 0 {
			return k, false
		} else if c == caller && k.Function == function {
			return k, true
		}
	}
}

// anywhere is the caller of the calls whose sites have found no room.
const anywhere = 1

// Learn returns the Line for a call that is not in the index. The function may be any word that stands for its name.
func (r *Recorder) Learn(caller, function uintptr, name string, at site.Site) uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.remember(caller, function, func() uint32 {
		if line := r.newLine(name, at, spareLines, spareText); line != 0 {
			return line
		}
		return r.remember(anywhere, function, func() uint32 { return r.newLine(name, site.Site{}, 0, 0) })
	})
}

// remember looks a call up, and asks for its line if it is new.
func (r *Recorder) remember(caller, function uintptr, newLine func() uint32) uint32 {
	if k, found := r.find(caller, function); found {
		return k.Line
	}
	line := newLine()
	// A search ends at a free place, and is short while there are many.
	if r.indexed < len(r.Index)*3/4 || caller == anywhere && r.indexed < len(r.Index)-1 {
		k, _ := r.find(caller, function)
		k.Function, k.Line = function, line
		k.Caller.Store(caller)
		r.indexed++
	}
	return line
}

// newLine returns 0 if it would leave less than some lines and bytes of text.
func (r *Recorder) newLine(name string, at site.Site, spareLines, spareText int) uint32 {
	label := Label{Line: int64(at.Line), Offset: at.Offset, Modified: at.Modified}
	fits := true
	keep := func(text string) Excerpt {
		e, known := r.texts[text]
		if !known && fits {
			if e.Start, fits = reserve(&r.Sheet.TextUsed, len(text), textRoom-spareText); fits {
				e.End = e.Start + uint32(copy(r.Sheet.Text[e.Start:], text))
				r.texts[text] = e
			}
		}
		return e
	}
	label.Call, label.File, label.Function, label.Binary = keep(name), keep(at.File), keep(at.Function), keep(at.Binary)
	if !fits {
		return 0
	}
	before, fits := reserve(&r.Sheet.LinesUsed, 1, numLines-1-spareLines)
	if !fits {
		return 0
	}
	r.Sheet.Labels[before+1] = label
	return before + 1
}

// reserve takes n more of something that other processes may be taking too.
func reserve(used *atomic.Uint32, n, limit int) (start uint32, ok bool) {
	for {
		if start = used.Load(); int(start)+n > limit {
			return 0, false
		} else if used.CompareAndSwap(start, start+uint32(n)) {
			return start, true
		}
	}
}

// Peer returns the figures for a rank of the job. Any greater number is another job's process.
func (b *Books) Peer(process int) *Peer { return &b.Peers[min(process, len(b.Peers)-1)] }
