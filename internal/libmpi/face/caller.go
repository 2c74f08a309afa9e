package face

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/site"
)

// CallSite is a word that stands for a place in the program: a return address, or a script's line with api.ScriptMark.
type CallSite uintptr

// Caller returns where the program has made the call. It may take Python's lock, so the engine's must not be held.
func (f *Frame) Caller() CallSite { return f.l.callerOf(f.call) }

// callerOf must run on the call's own thread.
func (l *Library) callerOf(c *api.Call) CallSite {
	return CallSite(l.callC(Address(l.setup.Caller), [6]uintptr{c.Caller}))
}

// Site says what a CallSite stands for. Any goroutine may ask.
func (l *Library) Site(at CallSite) site.Site {
	if at&api.ScriptMark != 0 {
		return site.Site{File: Address(l.shared.Scripts[at&^api.ScriptMark>>32]).text(), Line: int(uint32(at))}
	} else if known, ok := l.sites.Load(at); ok {
		return known.(site.Site)
	}
	address := uintptr(at) - 1 // what follows a call may belong to the next line
	s := l.binaries.at(address)
	if s.Binary != "" {
		s.Offset = uint64(address - l.callC(Address(l.setup.Base), [6]uintptr{address}))
	}
	l.sites.Store(at, s)
	return s
}

// binaries are those in which calls have been made. To read the mappings for each site would take a millisecond.
type binaries struct {
	mu    sync.Mutex
	known []codeRange
}

type codeRange struct {
	start, end uintptr
	site.Site
}

// at returns a site with only its Binary and Modified.
func (all *binaries) at(address uintptr) site.Site {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, b := range all.known {
		if b.start <= address && address < b.end {
			return b.Site
		}
	}
	m := mappingAt(address)
	s := site.Site{Binary: m.file}
	if info, err := os.Stat(m.file); err == nil {
		s.Modified = info.ModTime().UnixNano()
		all.known = append(all.known, codeRange{m.start, m.end, s})
	}
	return s
}

// mapping is a row of /proc/self/maps. Unlike the loader, that has a file's whole path, and marks one that has been
// replaced since.
type mapping struct {
	start, end        uintptr
	permissions, file string
	isStack           bool // the main thread's
}

// mappingAt returns the zero mapping if none is known.
func mappingAt(address uintptr) (m mapping) {
	rows, _ := os.ReadFile("/proc/self/maps")
	for row := range strings.Lines(string(rows)) {
		if _, err := fmt.Sscanf(row, "%x-%x %s", &m.start, &m.end, &m.permissions); err == nil && m.start <= address && address < m.end {
			if i := strings.IndexByte(row, '/'); i >= 0 {
				m.file = strings.TrimSuffix(row[i:], "\n")
			}
			m.isStack = strings.HasSuffix(row, " [stack]\n")
			return m
		}
	}
	return mapping{}
}

// currentCall returns the call that this thread is in, or nil on a thread of Go's.
func (l *Library) currentCall() *api.Call {
	at := Address(l.callC(Address(l.setup.Current), [6]uintptr{}))
	if at == 0 { // the compiler takes pointer's result never to be nil
		return nil
	}
	return (*api.Call)(at.pointer())
}
