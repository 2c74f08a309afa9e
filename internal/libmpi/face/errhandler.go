package face

import (
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Errhandler is an error handler. One that neither returns nor has a function ends the job.
type Errhandler struct {
	object
	adapted
	returns bool
	fortran bool         // the function takes its handle as an integer
	memory  Address      // its handle, if that has to be an address
	serves  *handles     // the kind of object that the function takes
	refs    atomic.Int32 // the program's, and those of the objects that have it
}

func (l *Library) defineErrhandlers() {
	fatal := new(Errhandler)
	l.Errhandlers.define("ERRORS_ARE_FATAL", fatal)
	l.Errhandlers.define("ERRORS_ABORT", new(Errhandler))
	l.Errhandlers.define("ERRORS_RETURN", &Errhandler{returns: true})
	l.defineThrowing()
	l.initial.Store(fatal)
}

// handlerOf returns the handler for an error on an object, which may be nil, and the object that it is called with.
// MPI 4.0 moved errors on no object from the world to MPI_COMM_SELF, and programs of either age set only one.
// MPICH, against the standard, does the same for an object whose handler has not been chosen.
func (l *Library) handlerOf(o *object) (*object, *Errhandler) {
	if o != nil && (l.setup.ABI != api.MPICH || o.predefined || !o.defers.Load()) {
		return o, o.errhandler.Load()
	}
	c := l.Comms.named("COMM_SELF")
	if c != nil && c.defers.Load() {
		c = l.Comms.named("COMM_WORLD")
	}
	if c == nil {
		return nil, l.initial.Load()
	}
	return &c.object, c.errhandler.Load()
}

// createErrhandler makes a handler for one kind of object.
func (l *Library) createErrhandler(serves *handles, function Address) (*Errhandler, error) {
	if function == 0 {
		return nil, errNull("the function")
	}
	return (&Errhandler{adapted: adapted{function: function}, serves: serves}).hold(), nil
}

func (h *Errhandler) hold() *Errhandler {
	h.refs.Add(1)
	return h
}

// release undoes hold.
func (l *Library) release(h *Errhandler) {
	if h != nil && h.refs.Add(-1) == 0 && !h.predefined {
		l.Errhandlers.embodied.Delete(h.handle)
		l.Errhandlers.remove(&h.object)
		l.destroy(&h.adapted)
	}
}

// onlyReturns reports whether an error goes no further than the call's result. A request may outlive its communicator,
// and so the state that the handler's function needs.
func (h *Errhandler) onlyReturns() bool { return h.returns || h.destructor != 0 && h.refs.Load() == 0 }

// setErrhandler gives an object of some kind a handler, which it holds.
func (l *Library) setErrhandler(kind *handles, o *object, h *Errhandler) error {
	if h.function != 0 && h.serves != kind {
		return errclass.Arg.Errorf("the handler has been made for a %s", h.serves.known[0].Type)
	}
	o.defers.Store(false)
	l.release(o.errhandler.Swap(h.hold()))
	return nil
}

// CommCreateErrhandler is MPI_Comm_create_errhandler.
func (l *Library) CommCreateErrhandler(function Address) (*Errhandler, error) {
	return l.createErrhandler(&l.Comms.handles, function)
}

// CommGetErrhandler is MPI_Comm_get_errhandler.
func (l *Library) CommGetErrhandler(c *Comm) (*Errhandler, error) {
	return c.errhandler.Load().hold(), nil
}

// CommSetErrhandler is MPI_Comm_set_errhandler.
func (l *Library) CommSetErrhandler(c *Comm, h *Errhandler) error {
	return l.setErrhandler(&l.Comms.handles, &c.object, h)
}

// CommCallErrhandler is MPI_Comm_call_errhandler.
func (l *Library) CommCallErrhandler(_ *Comm, code int) error { return raised{l.errorOf(code)} }

// ErrhandlerFree is MPI_Errhandler_free.
func (l *Library) ErrhandlerFree(h *Errhandler) error {
	l.release(h)
	return nil
}
