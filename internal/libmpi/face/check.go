package face

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/check"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/wireup/finding"
)

// This file has the part of --check that concerns C's calls and handles.

// checking is the state of that.
type checking struct {
	check     *check.Checker // nil without --check
	functions []checkedFunction
	located   sync.Map // callKey to *check.Call
	gone      sync.Map // for a goneHandle, the *check.Call that has freed it
	initCall  atomic.Pointer[check.Call]
	sessions  atomic.Bool // the program has opened one
	callers   callers
	declared  declarations
}

type checkedFunction struct {
	name         string
	params       []api.Param
	anyTime      bool // it needs no MPI_Init, and any thread may call it
	gives, takes int  // the first and the last datatype among its arguments, or -1
}

type callKey struct {
	function     int64
	at           CallSite
	gives, takes *Type
}

type goneHandle struct {
	table  *handles
	handle Handle
}

// startChecking precedes the predefined objects.
func (l *Library) startChecking() {
	if !finding.On(l.getenv(finding.Switch)) {
		return
	}
	for _, f := range functionTable() {
		c := checkedFunction{name: f.Name, params: f.Passed(), anyTime: worksAnyTime(f), gives: -1, takes: -1}
		for i, p := range c.params {
			if p.Kind.Name == "type" && p.Mode == api.In && !p.Array {
				if c.takes = i; c.gives < 0 {
					c.gives = i
				}
			}
		}
		l.functions = append(l.functions, c)
	}
	l.check = check.New(l.config(), check.Face{
		Locate: l.locate, Probe: probe, Inspect: l.inspect, Resolve: l.declared.resolver.Resolve,
		ReadClock: func() bool { return atomic.SwapInt32(&l.shared.ClockUnread, 1) == 0 },
	})
	l.keeper.Check = l.check
	l.stay() // so that Exit is called
}

// worksAnyTime has the standard's list, with what only converts, and what the bindings call for themselves.
func worksAnyTime(f api.Function) bool {
	return f.Tool || f.Converts != "" || !strings.HasPrefix(f.Name, "MPI_") || slices.ContainsFunc([]string{
		"Initialized", "Finalized", "Get_version", "Get_library_version", "Info_", "Session_", "Errhandler_free", "Error_",
		"Add_error_", "Remove_error_", "Abi_", "T_", "Abort", "Query_thread", "Is_thread_main", "Status_c2", "Status_f",
		"Get_address",
	}, func(prefix string) bool { return strings.HasPrefix(f.Name[len("MPI_"):], prefix) })
}

// locate is check.Face's Locate.
func (l *Library) locate() *check.Call {
	c := l.currentCall()
	if first := l.initCall.Load(); c == nil && first != nil { // which joins the job on a thread of Go's
		return first
	} else if c == nil || c.Function < 0 {
		return l.callAt(callKey{function: api.Exit})
	}
	f := Frame{l: l, call: c}
	key := callKey{function: c.Function, at: l.callerOf(c)}
	if function := &l.functions[c.Function]; function.gives >= 0 {
		predefined := func(i int) *Type {
			if t := l.Types.get(Handle(f.Word(i))); t != nil && t.predefined {
				return t
			}
			return nil
		}
		key.gives, key.takes = predefined(function.gives), predefined(function.takes)
	}
	return l.callAt(key)
}

func (l *Library) callAt(key callKey) *check.Call {
	known, ok := l.located.Load(key)
	if !ok {
		c := check.Call{Name: "exit"}
		if c.Site.Function = "the end of the program"; key.function >= 0 {
			c = check.Call{Name: l.functions[key.function].name, Site: l.Site(key.at)}
		}
		if key.gives != nil {
			c.Gives = l.Types.name(key.gives.handle)
		}
		if key.takes != nil {
			c.Takes = l.Types.name(key.takes.handle)
		}
		known, _ = l.located.LoadOrStore(key, check.NewCall(c))
	}
	return known.(*check.Call)
}

// blame reports a mistake that the current call makes by itself.
func (l *Library) blame(m check.Mistake, does string) {
	l.check.Report(m, l.check.Side(l.check.Here(), "%s", does))
}

// enterChecked begins a call under --check.
func (f *Frame) enterChecked() {
	l := f.l
	if f.function < 0 {
		return
	}
	function := &l.functions[f.function]
	initialized, finalized := atomic.LoadInt32(&l.shared.Initialized) != 0, atomic.LoadInt32(&l.shared.Finalized) != 0
	initializes := function.name == "MPI_Init" || function.name == "MPI_Init_thread"
	switch f.told = true; {
	case function.name == "MPI_Session_init":
		l.sessions.Store(true)
	case function.anyTime:
	case initializes && initialized:
		l.check.Report(check.InitTwice, l.check.Side(l.check.Here(), "comes second"), l.check.Side(l.initCall.Load(), "has come first"))
		return
	case initializes:
		l.initCall.Store(l.check.Here())
	case l.sessions.Load():
	case finalized:
		l.check.Report(check.AfterFinalize, l.check.Side(l.check.Here(), "comes too late"),
			l.check.Side(l.callers.finalizer.Load(), "has come before"))
		return
	case !initialized:
		l.blame(check.BeforeInit, "comes too early")
		return
	default:
		f.enterThread(function.name == "MPI_Finalize")
	}
	if f.told = false; function.name == "MPI_Finalize" {
		l.callers.finalizer.Store(l.check.Here())
	}
}

// tellOf reports an error if it is a misuse, and returns whether the user knows of it now.
func (f *Frame) tellOf(err error) bool {
	_, programs := errors.AsType[codeError](err)
	if f.told || f.returns || programs {
		return f.told
	}
	function := &f.l.functions[f.function]
	var more []finding.Side
	for i, p := range function.params {
		if at := f.Address(i); p.Kind.Handle && p.Mode != api.Out && (p.Mode == api.In && !p.Array || f.l.reaches(at)) {
			t, h := f.l.tables[p.Kind.Name], Handle(at)
			if p.Mode != api.In || p.Array {
				h = t.load(at)
			}
			o := t.find(h)
			if by, ok := f.l.gone.Load(goneHandle{t, h}); ok && o == nil {
				more = append(more, f.l.check.Side(by.(*check.Call), "has freed that %s", p.Kind.Name))
			} else if by := f.l.check.Maker(o); by != nil && errors.Is(err, errUncommitted) && isUncommitted(o) {
				more = append(more, f.l.check.Side(by, "has made that type"))
			}
		}
	}
	return f.l.check.Failed(err, func() string {
		args, rest, _ := strings.Cut(strings.TrimPrefix(f.describe(err), function.name+"("), "): ")
		return strings.TrimPrefix(args+": "+rest, ": ")
	}, more...)
}

func isUncommitted(o *object) bool {
	t, ok := o.self.(*Type)
	return ok && !t.committed.Load()
}

var errWildPointer = errclass.Arg.Errorf("it points to no memory")

// reaches reports whether there is memory at an address.
func (l *Library) reaches(a Address) bool {
	return a.real() && touch(uintptr(a), false)
}

// accessible is the checker's Accessible, for the buffers that the core does not see. It passes on err.
func (l *Library) accessible(b datatype.Buffer, write bool, err error) error {
	if err != nil || l.check == nil {
		return err
	}
	return l.check.Accessible(b, write)
}

// noteMade follows a call that has given the program an object.
func (l *Library) noteMade(o *object) {
	what := ""
	switch made := o.self.(type) {
	case *Comm:
		if made != l.parent {
			what = "a communicator"
		}
	case *Type:
		if !made.permanent {
			what = "a datatype"
		}
	case *Group:
		what = "a group"
	case *Op:
		what = "an op"
	case *File:
		what = "a file handle"
	case *Message:
		what = "the handle of a message"
	case *Request:
		if what = "a persistent request"; made.active {
			l.check.Started(made.pending)
			return
		}
	}
	if what != "" && !o.predefined {
		l.check.Made(o, what)
	}
}

// noteFreed follows a call that has taken an object's handle away.
func (t *handles) noteFreed(o *object) {
	t.l.check.Released(o)
	t.l.gone.Store(goneHandle{t, o.handle}, t.l.check.Here())
}

// quarantine is how many handles of a kind stay unused under --check, so that a copy of one that was freed shows as such.
const quarantine = 1 << 12

// exitChecked reports whether the process must end with a status that tells of an error.
func (l *Library) exitChecked() bool {
	if atomic.LoadInt32(&l.shared.Initialized) != 0 && l.callers.finalizer.Load() == nil {
		l.check.Report(check.NoFinalize, l.check.Side(l.initCall.Load(), "has no MPI_Finalize to match it"))
	}
	return l.check.MustFail()
}

// itemized returns a struct as --check needs it.
func (l *Library) itemized(t *datatype.Type) *datatype.Type {
	if l.check == nil || t == nil || t.Element().Basic() != datatype.Mixed {
		return t
	}
	return t.Itemized()
}
