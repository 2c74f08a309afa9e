package face

import (
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// This file is the core's side of --profile. The front times the calls, in tally.c.

// openTally lends the rank's books to the front, if the launcher has made any.
func (l *Library) openTally() {
	r := tally.Open(l.getenv, l.config().Warn)
	if l.keeper.Recorder = r; r != nil {
		l.pinner.Pin(r)
		l.pinner.Pin(&r.Index[0])
		atomic.StoreUintptr(&l.shared.Books, uintptr(unsafe.Pointer(&r.Books)))
	}
}

// Learn is api.Learn.
func (l *Library) Learn(c *api.Call) {
	args := load[[3]uintptr](Address(c.Args))
	caller, function, name := args[0], args[1], Address(args[2]).text()
	c.Code = int64(l.keeper.Recorder.Learn(caller, function, name, l.Site(CallSite(caller))))
}

// Tallied reports whether the front wants to know how much a call has moved. The glue then calls one of the methods below.
func (f *Frame) Tallied() bool { return f.call.Tallied }

// Moved is for a call with one buffer, whose peer may be nobody.
func (f *Frame) Moved(count int, t *Type, peer int) {
	if t != nil && peer != core.ProcNull {
		f.call.Bytes = int64(count * t.Size())
	}
}

// Received is for a blocking receive.
func (f *Frame) Received(s Status) {
	if s.at != 0 {
		bytes, _ := f.l.hidden(s)
		f.call.Bytes = int64(bytes)
	}
}

// Gave is for a collective with buffers of two shapes.
func (f *Frame) Gave(c *Comm) { f.call.Bytes = int64(c.Given()) }

// Accessed is for an access to a window.
func (f *Frame) Accessed(count int, t *Type, rank int, w *Win, taken bool) {
	f.Moved(count, t, rank)
	w.CountAccess(rank, int(f.call.Bytes), taken)
}
