package face

import (
	"sync"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// This file has what the Fortran bindings cannot do through the C interface.

// FortranOp notes that a new op's function is written in Fortran.
func (l *Library) FortranOp(o *Op) error {
	o.fortran = true
	return nil
}

// FortranErrhandler notes that a new handler's function is written in Fortran.
func (l *Library) FortranErrhandler(h *Errhandler) error {
	h.fortran = true
	return nil
}

// forCallback returns a handle as a function in C or Fortran takes it.
func (t *handles) forCallback(h Handle, fortran bool) uintptr {
	if fortran {
		return uintptr(t.ToInt(uintptr(h)))
	}
	return uintptr(h)
}

// boxes hold the values of attributes that Fortran has set. The standard gives C the address of such a value.
type boxes struct {
	mu  sync.Mutex
	all map[Address]*box
}

type box struct {
	value int // as an int of C's too, on a machine that is little-endian
	uses  int // by attributes
}

// use adds to the uses of an attribute's value, if that is a box, and forgets it once it has none.
func (b *boxes) use(at Address, change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if found := b.all[at]; found != nil {
		if found.uses += change; found.uses <= 0 {
			delete(b.all, at)
		}
	}
}

// FortranBox returns the attribute for an integer. It is kept until it has been set and deleted, or is dropped.
func (l *Library) FortranBox(value int) (Address, error) {
	b, made := &l.boxes, &box{value: value}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.all == nil {
		b.all = map[Address]*box{}
	}
	at := Address(unsafe.Pointer(made))
	b.all[at] = made
	return at, nil
}

// FortranDrop forgets a box that could not be set.
func (l *Library) FortranDrop(at Address) error {
	l.boxes.use(at, 0)
	return nil
}

// FortranUnbox returns an attribute as Fortran sees it: an integer that it or MPI has set, or else C's address.
func (l *Library) FortranUnbox(key int, at Address) (int, error) {
	_, ofJob := l.jobAttributes[key]
	switch {
	case ofJob, key == l.constant("WIN_DISP_UNIT"), key == l.constant("WIN_CREATE_FLAVOR"),
		key == l.constant("WIN_MODEL"):
		return loadInt(at, 4), nil
	case key == l.constant("WIN_SIZE"):
		return loadInt(at, 8), nil
	}
	l.boxes.mu.Lock()
	defer l.boxes.mu.Unlock()
	if found := l.boxes.all[at]; found != nil {
		return found.value, nil
	}
	return int(at), nil
}

// watcher is a C function that keeps an array section and a request's copy of it alike.
type watcher struct{ function, state Address }

// FortranWatch has a function called with each event of a request.
func (l *Library) FortranWatch(r *Request, function, state Address) error {
	r.watchers = append(r.watchers, watcher{function, state})
	return nil
}

func (l *Library) tellWatchers(r *Request, event api.Event) {
	for _, w := range r.watchers {
		l.call(w.function, uintptr(w.state), uintptr(event))
	}
}

// FortranSection fails, on whichever object it is given, for a routine that cannot use an array section.
func (l *Library) FortranSection(routine string, _ *Comm, _ *Win, _ *File) error {
	return errclass.Buffer.Errorf("%s cannot use this array section: the count is too great for it, "+
		"or the routine needs an array without gaps", routine)
}
