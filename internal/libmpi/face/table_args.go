package face

// This file has the readers and writers of a Frame's arguments that are handles.

// Need says which handles an argument may be.
type Need uint8

// The needs. A handle that is allowed, and stands for nothing, reads as nil.
const (
	Required  Need = iota
	Nullable       // it may be null
	Unchecked      // it may be anything, since the call may not use it
)

// Arg reads a handle. The first object of a call that has an error handler lends it to the call.
func (t *Table[T]) Arg(f *Frame, i int, need Need) T { return t.resolve(f, i, Handle(f.Word(i)), need) }

func (t *Table[T]) resolve(f *Frame, i int, h Handle, need Need) (v T) {
	o := t.find(h)
	if o == nil {
		if need == Required || need == Nullable && h != t.null {
			f.refuse(i, t.wrong(h))
		}
		return v
	}
	if f.owner == nil && o.errhandler.Load() != nil {
		f.owner = o
	}
	return o.self.(T) // only add and define fill the slots
}

// Pointed reads a handle that is passed by its address.
func (t *Table[T]) Pointed(f *Frame, i int) (v T) {
	if !f.Out(i) {
		return v
	}
	return t.resolve(f, i, t.load(f.Address(i)), Required)
}

// Freed is Pointed for a handle that becomes null if the call succeeds.
func (t *Table[T]) Freed(f *Frame, i int) T {
	f.freed = slot{f.Address(i), &t.handles}
	return t.Pointed(f, i)
}

// List reads an array of handles.
func (t *Table[T]) List(f *Frame, i, n int, need Need) []T {
	if n <= 0 || !f.Out(i) {
		return nil
	}
	list := make([]T, n)
	for j := range list {
		list[j] = t.resolve(f, i, t.load(f.Address(i)+Address(j*t.width)), need)
	}
	return list
}

// Handles is an array of handles that stays where the program has it.
type Handles[T handled] struct {
	table *Table[T]
	at    Address
	n     int // if it is known
}

// View reads an array whose length only the method knows.
func (t *Table[T]) View(f *Frame, i int) Handles[T] { return Handles[T]{table: t, at: f.Address(i)} }

// Slots reads an array of handles that may be null, and that the method may set to null.
func (t *Table[T]) Slots(f *Frame, i, n int) Handles[T] {
	a := Handles[T]{t, f.Address(i), n}
	if n > 0 && f.Out(i) {
		for j := range n {
			if h := t.load(a.place(j)); h != t.null && t.find(h) == nil {
				f.refuse(i, t.wrong(h))
			}
		}
	}
	return a
}

func (a Handles[T]) place(i int) Address { return a.at + Address(i*a.table.width) }

// get returns nil for a handle that stands for nothing.
func (a Handles[T]) get(i int) T { return a.table.get(a.table.load(a.place(i))) }

func (a Handles[T]) setNull(i int) { a.table.store(a.place(i), a.table.null) }

// Set stores an object's handle, which it gets now if it has none.
func (t *Table[T]) Set(f *Frame, i int, v T) {
	if t.store(f.Address(i), t.add(v)); f.made.table == nil {
		f.made = slot{f.Address(i), &t.handles}
	}
	if none := *new(T); t.l.check != nil && v != none {
		t.l.noteMade(v.base())
	}
}

// SetList stores the handles of some objects.
func (t *Table[T]) SetList(f *Frame, i int, list []T) {
	if len(list) > 0 && f.Out(i) {
		for j, v := range list {
			t.store(f.Address(i)+Address(j*t.width), t.add(v))
		}
	}
}
