package face

import (
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// This file serves the peers' own C++ libraries. They call the C interface, but for callbacks, whose arguments they
// must turn into objects. The front's cxx_*.c have the private functions that they import for that.

// adapted is a callback of the program's, or an adapter that stands in for one.
type adapted struct {
	function Address
	extra    [2]uintptr // what an adapter gets after the usual arguments: a word of its own, and the callback

	destructor Address // of that word; may be 0
}

// destroy follows the last use of a callback.
func (l *Library) destroy(a *adapted) {
	if a.destructor != 0 {
		l.call(a.destructor, a.extra[0])
	}
}

func (a *adapted) adapt(adapter, extra Address) {
	a.function, a.extra = adapter, [2]uintptr{uintptr(extra), uintptr(a.function)}
}

// CxxOp gives a new op an adapter. Without one, its own function gets the extra word.
func (l *Library) CxxOp(o *Op, adapter, extra Address) error {
	if adapter == 0 {
		adapter = o.function
	}
	o.adapt(adapter, extra)
	return nil
}

// CxxErrhandler gives a new handler an adapter.
func (l *Library) CxxErrhandler(h *Errhandler, adapter, extra Address) error {
	h.adapt(adapter, extra)
	return nil
}

// CxxDestructor gives a destructor to an op or else a handler, which has its adapter.
func (l *Library) CxxDestructor(o *Op, h *Errhandler, destructor Address) error {
	if o != nil {
		o.destructor = destructor
	} else {
		h.destructor = destructor
	}
	return nil
}

// CxxKeyval gives a new key adapters and their state, where it stores the key's two callbacks and their own state.
func (l *Library) CxxKeyval(key int, onCopy, onDelete, state Address) error {
	l.keyvals.mu.Lock()
	defer l.keyvals.mu.Unlock()
	k := l.keyvals.keys[key]
	if k == nil {
		return errclass.Keyval.Errorf("the key is predefined, or has been freed")
	}
	store(state, [3]Address{k.onCopy, k.onDelete, k.state})
	k.onCopy, k.onDelete, k.state = onCopy, onDelete, state
	return nil
}

// CxxEmbody makes some zeroed memory a new handler's handle, since Open MPI's C++ library writes an adapter there.
func (l *Library) CxxEmbody(h *Errhandler, memory Address) error {
	h.adapt(h.function, 0)
	h.memory, h.handle = memory, Handle(memory)
	l.Errhandlers.embodied.Store(h.handle, &h.object)
	return nil
}

// defineThrowing defines MPI::ERRORS_THROW_EXCEPTIONS. MPICH's library throws by itself when a call has failed.
func (l *Library) defineThrowing() {
	h := &Errhandler{returns: l.setup.ABI != api.OpenMPI}
	if l.Errhandlers.define("ERRORS_THROW_EXCEPTIONS", h); !h.returns {
		h.memory = Address(h.handle)
	}
}

// callback returns the function to call for an error, or 0. Where in its memory an adapter lies depends on how
// Open MPI was built, but nothing else is written there.
func (h *Errhandler) callback() Address {
	if h.memory != 0 {
		kind, _ := api.KindNamed("errhandler")
		for at := h.memory; at < h.memory+Address(kind.Object); at += 8 {
			if adapter := load[Address](at); adapter != 0 {
				return adapter
			}
		}
	}
	return h.function
}
