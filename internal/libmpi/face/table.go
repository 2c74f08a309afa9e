package face

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Handle is a handle of the program's, as a number. Package api has the layout, which Fortran's bindings know too.
type Handle uintptr

const (
	indexBits = api.IndexBits
	firstInt  = api.FirstInt
)

// object is what all that has a handle begins with.
type object struct {
	handle     Handle // 0 until it is in a Table
	index      int
	predefined bool
	self       any                        // what it is part of
	errhandler atomic.Pointer[Errhandler] // nil unless it is a communicator, file, session or window
	defers     atomic.Bool                // the program has chosen no handler for it; see handlerOf
}

func (o *object) base() *object { return o }

type handled interface {
	comparable
	base() *object
}

// Table holds the objects of one kind. Looking one up takes no lock.
type Table[T handled] struct{ handles }

// handles is the part of a Table that needs no type.
type handles struct {
	l      *Library
	class  errclass.Class
	width  int
	mark   Handle
	null   Handle
	known  []api.Constant // the predefined ones, by index. The first is null.
	index  handleIndex    // of those
	byName map[string]Handle

	embodied sync.Map // the objects whose handles are addresses, other than predefined ones

	slots atomic.Pointer[[]atomic.Pointer[object]]
	mu    sync.Mutex // is held to change the slots
	free  []int
	used  int
	kept  int // the indices below this are predefined or reserved
}

func (t *handles) open(l *Library, kind string, class errclass.Class, all []api.Constant) {
	t.l, t.class, t.width, t.mark = l, class, l.setup.ABI.HandleSize(kind), Handle(api.HandleMark(kind))
	l.tables[kind], t.byName = t, map[string]Handle{}
	for _, c := range all {
		if c.Type == kind {
			t.known, t.byName[c.Name] = append(t.known, c), Handle(c.Value)
		}
	}
	t.index = newHandleIndex(t.known)
	slots := make([]atomic.Pointer[object], 2*len(t.known))
	t.slots.Store(&slots)
	t.null, t.used, t.kept = Handle(t.known[0].Value), len(t.known), len(t.known)
}

func (t *handles) load(a Address) Handle {
	if t.width == 4 {
		return Handle(load[uint32](a))
	}
	return load[Handle](a)
}

func (t *handles) store(a Address, h Handle) { storeInt(a, t.width, int(h)) }

// find returns nil for a handle that is null or wrong.
func (t *handles) find(h Handle) *object {
	slots, i := *t.slots.Load(), int(h^t.mark)
	if h>>indexBits != t.mark>>indexBits {
		if i, _ = t.index.find(h); i == 0 && h != t.null {
			found, _ := t.embodied.Load(h)
			o, _ := found.(*object)
			return o
		}
	}
	if i >= len(slots) {
		return nil
	}
	return slots[i].Load()
}

// name returns that of a predefined handle, or nothing.
func (t *handles) name(h Handle) string {
	if i, ok := t.index.find(h); ok {
		return "MPI_" + t.known[i].Name
	}
	return ""
}

// wrong says why a handle stands for nothing.
func (t *handles) wrong(h Handle) error {
	switch what := t.known[0].Type; {
	case h == t.null:
		return t.class.Errorf("the %s is null", what)
	case strings.HasPrefix(t.name(h), "MPI_COMM_"):
		return t.l.notRunning()
	case h>>indexBits == t.mark>>indexBits:
		return t.class.Errorf("the %s has been freed", what)
	default:
		return t.class.Errorf("it is no %s that this library has given out; was a part of the program built for another MPI?", what)
	}
}

// define gives an object one of the predefined handles.
func (t *Table[T]) define(name string, v T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := v.base()
	o.handle, o.predefined, o.self = t.handleOf(name), true, v
	o.index, _ = t.index.find(o.handle)
	(*t.slots.Load())[o.index].Store(o)
}

func (t *handles) handleOf(name string) Handle {
	h, ok := t.byName[name]
	if !ok {
		panic("the table has no handle " + name)
	}
	return h
}

// named returns a predefined object, or nil if it does not exist now.
func (t *Table[T]) named(name string) T { return t.get(t.handleOf(name)) }

func (t *Table[T]) get(h Handle) (v T) {
	if o := t.find(h); o != nil {
		v = o.self.(T) // only add and define fill the slots
	}
	return v
}

// add gives an object a handle, unless it has one, and returns that. Nil has the null handle.
func (t *Table[T]) add(v T) Handle {
	var none T
	if v == none {
		return t.null
	}
	o := v.base()
	if o.handle == 0 {
		o.self = v
		t.insert(o)
	}
	return o.handle
}

func (t *handles) insert(o *object) {
	t.mu.Lock()
	slots := *t.slots.Load()
	if last := len(t.free) - 1; last >= 0 && t.l.check == nil {
		o.index, t.free = t.free[last], t.free[:last]
	} else if last >= quarantine {
		o.index, t.free = t.free[0], t.free[1:]
	} else if o.index, t.used = t.used, t.used+1; t.used > len(slots) {
		grown := make([]atomic.Pointer[object], 2*len(slots))
		for i := range slots {
			grown[i].Store(slots[i].Load())
		}
		slots = grown
		t.slots.Store(&grown)
	}
	o.handle = t.mark | Handle(o.index)
	slots[o.index].Store(o)
	t.mu.Unlock()
}

// reserve sets handles aside for place, before any has been given out, and returns the first.
func (t *handles) reserve(n int) Handle {
	first, slots := t.mark|Handle(t.used), make([]atomic.Pointer[object], 2*(t.used+n))
	t.slots.Store(&slots)
	t.used, t.kept = t.used+n, t.used+n
	return first
}

// place gives an object a reserved handle.
func (t *handles) place(o *object, h Handle) {
	t.mu.Lock()
	o.handle, o.index = h, int(h^t.mark)
	(*t.slots.Load())[o.index].Store(o)
	t.mu.Unlock()
}

// remove frees an object's handle.
func (t *handles) remove(o *object) {
	if t.l.check != nil {
		t.noteFreed(o)
	}
	t.mu.Lock()
	if (*t.slots.Load())[o.index].CompareAndSwap(o, nil) && o.index >= t.kept {
		t.free = append(t.free, o.index)
	}
	t.mu.Unlock()
}

// refusePredefined fails for an object that the program may not free.
func (t *handles) refusePredefined(o *object) error {
	if o.predefined {
		return t.class.Errorf("it is predefined, and cannot be freed")
	}
	return nil
}

// ToInt returns the integer that stands for a handle, as in Fortran.
func (t *handles) ToInt(word uintptr) int64 {
	h := Handle(word)
	if i, ok := t.index.find(h); ok {
		return int64(t.known[i].Fortran)
	} else if t.width == 4 {
		return int64(int32(h))
	} else if h>>indexBits != t.mark>>indexBits {
		return -1
	}
	return firstInt + int64(h^t.mark)
}

// FromInt undoes ToInt.
func (t *handles) FromInt(word uintptr) int64 {
	n := int32(word)
	if t.width == 4 {
		return int64(n)
	} else if n >= firstInt && n-firstInt < 1<<indexBits {
		return int64(t.mark) + int64(n-firstInt)
	}
	for _, c := range t.known {
		if c.Fortran == n {
			return c.Value
		}
	}
	return 0
}
