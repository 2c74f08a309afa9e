// Package face is the core's face for C. Each function in package api's table has a method of [Library]. The
// generated glue reads a call's arguments through a [Frame], which checks them and turns handles into objects,
// and sends any error that the method returns to the right handler.
//
// The package serves all three binary interfaces: it is told at the start which one the program has, and
// works on that one's own handles, constants and statuses.
package face

import (
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Library is the state of MPI in a C program. Any thread may call its methods.
type Library struct {
	Comms       Table[*Comm]
	Errhandlers Table[*Errhandler]
	Files       Table[*File]
	Groups      Table[*Group]
	Infos       Table[*Info]
	Messages    Table[*Message]
	Ops         Table[*Op]
	Requests    Table[*Request]
	Sessions    Table[*Session]
	Types       Table[*Type]
	Wins        Table[*Win]

	tables    map[string]*handles // by their kind
	setup     api.Setup
	shared    *api.Shared
	callC     Caller
	constants map[string]int
	values

	lifecycle
	guest
	lent
	checking
	allocator
	tools     tools
	keyvals   keyvals
	boxes     boxes
	codes     errorCodes
	suspended suspended
	buffer    attachedBuffer // the process's own
	madeTypes madeTypes
	io        fileState
	factsMu   sync.Mutex
	spare     sync.Pool // of *Request
	sites     sync.Map  // a site.Site for each CallSite that has been asked for
	binaries  binaries
	initial   atomic.Pointer[Errhandler]
}

// values are the constants that are needed too often to be looked up by name.
type values struct {
	anySource, anyTag, procNull, root, undefined int
	inPlace, statusIgnore                        Address
	status                                       api.StatusLayout
}

// Caller calls a C function that takes integers and pointers, from Go. The function must return.
type Caller func(function Address, args [6]uintptr) uintptr

// New returns the library of a process, which has yet to join its job.
func New(setup *api.Setup, callC Caller) *Library {
	l := &Library{setup: *setup, shared: (*api.Shared)(Address(setup.Shared).pointer()), callC: callC}
	l.tables = map[string]*handles{}
	constants := setup.ABI.Constants()
	l.constants = make(map[string]int, len(constants))
	for _, c := range constants {
		if c.Symbol == "" { // the front's own callbacks are called like any other
			l.constants[c.Name] = int(c.Value)
		}
	}
	l.values = values{
		l.constant("ANY_SOURCE"), l.constant("ANY_TAG"), l.constant("PROC_NULL"), l.constant("ROOT"),
		l.constant("UNDEFINED"), Address(l.constant("IN_PLACE")), Address(l.constant("STATUS_IGNORE")), setup.ABI.Status(),
	}
	handles, objects := setup.ABI.Handles(), Address(setup.Objects)
	for i := range handles {
		if handles[i].Symbol != "" {
			handles[i].Value, objects = load[int64](objects), objects+8
		}
	}
	l.Comms.open(l, "comm", errclass.Comm, handles)
	l.Errhandlers.open(l, "errhandler", errclass.Errhandler, handles)
	l.Files.open(l, "file", errclass.File, handles)
	l.Groups.open(l, "group", errclass.Group, handles)
	l.Infos.open(l, "info", errclass.Info, handles)
	l.Messages.open(l, "message", errclass.Request, handles)
	l.Ops.open(l, "op", errclass.Op, handles)
	l.Requests.open(l, "request", errclass.Request, handles)
	l.Sessions.open(l, "session", errclass.Session, handles)
	l.Types.open(l, "type", errclass.Type, handles)
	l.Wins.open(l, "win", errclass.Win, handles)

	l.startChecking()
	l.shared.FirstRequest = uintptr(l.Requests.reserve(comm.NumSlots))
	l.defineErrhandlers()
	l.defineFiles()
	l.defineTypes()
	l.defineOps()
	l.Groups.define("GROUP_EMPTY", &Group{Group: core.EmptyGroup()})
	l.Messages.define("MESSAGE_NO_PROC", new(Message))
	l.Infos.define("INFO_ENV", new(Info))
	l.openTally()
	return l
}

// constant returns the program's value of a constant, whose name lacks MPI_.
func (l *Library) constant(name string) int {
	value, ok := l.constants[name]
	if !ok {
		panic("the table has no constant " + name)
	}
	return value
}

// call calls a C function that is no error handler and no attribute's callback, and returns its int.
func (l *Library) call(function Address, args ...uintptr) int {
	var words [6]uintptr
	copy(words[:], args)
	return int(int32(l.callC(function, words)))
}

// publish lets the front answer questions about an object by itself, if there is a place for that.
func (l *Library) publish(h Handle, kind api.FactKind, rank, size int) {
	if l.check != nil { // which must see every call
		return
	}
	l.factsMu.Lock()
	defer l.factsMu.Unlock()
	for side := range 2 {
		if f := &l.shared.Facts[api.FactIndex(uintptr(h))^side]; f.Handle == 0 {
			f.Kind, f.Rank, f.Size = kind, int32(rank), int64(size)
			atomic.StoreUintptr(&f.Handle, uintptr(h))
			return
		}
	}
}

// amend changes what has been published, if anything has.
func (l *Library) amend(h Handle, change func(*api.Fact)) {
	l.factsMu.Lock()
	defer l.factsMu.Unlock()
	for side := range 2 {
		if f := &l.shared.Facts[api.FactIndex(uintptr(h))^side]; f.Handle == uintptr(h) {
			change(f)
		}
	}
}

// retract undoes publish.
func (l *Library) retract(h Handle) { l.amend(h, func(f *api.Fact) { *f = api.Fact{} }) }
