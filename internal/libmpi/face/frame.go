package face

import (
	"math"

	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Frame is a call in progress. Its readers take an argument's index, and note the first that is wrong.
type Frame struct {
	l        *Library
	call     *api.Call
	function int64
	owner    *object // whose error handler applies; nil for that of no object
	err      error
	blamed   int // the argument that err is about, plus 1
	length   int // of the latest string that has been stored
	returns  bool
	onFiles  bool
	told     bool // --check has reported that the call is wrong as a whole
	thread   int  // if --check has noted that it is in the call

	made, freed slot // handles that become null if the call fails, and if it does not
}

// slot is where the program keeps a handle.
type slot struct {
	at    Address
	table *handles
}

func (s slot) setNull() {
	if s.table != nil {
		s.table.store(s.at, s.table.null)
	}
}

// nullIfStale is for a call that has failed. It may have freed the handle all the same, which could soon be another's.
func (s slot) nullIfStale() {
	if s.table != nil && s.table.find(s.table.load(s.at)) == nil {
		s.setNull()
	}
}

// Frame begins a call.
func (l *Library) Frame(c *api.Call) (f Frame) {
	if lanes := l.lanes.Load(); lanes != nil && lanes.Owns() {
		l.adoptRequests(lanes)
	}
	if i := l.instance.Load(); i != nil {
		i.Engine.RunOps()
	}
	if f.l, f.call, f.function = l, c, c.Function; l.check != nil {
		f.enterChecked()
	}
	return f
}

// Unlimited is the length of an array of results that the program has not stated.
const Unlimited = math.MaxInt

func (f *Frame) refuse(i int, err error) {
	if f.err == nil {
		f.err, f.blamed = err, i+1
	}
}

// Word returns an argument as it is.
func (f *Frame) Word(i int) uintptr { return load[uintptr](Address(f.call.Args) + Address(8*i)) }

// Int reads an integer.
func (f *Frame) Int(i int) int { return int(f.Word(i)) }

// Address reads a pointer.
func (f *Frame) Address(i int) Address { return Address(f.Word(i)) }

// Flag reads a truth value.
func (f *Frame) Flag(i int) bool { return f.Word(i) != 0 }

// Natural reads an integer that must not be negative.
func (f *Frame) Natural(i int) int { return f.natural(i, errclass.Arg) }

// Count is Natural for a number of items.
func (f *Frame) Count(i int) int { return f.natural(i, errclass.Count) }

func (f *Frame) natural(i int, class errclass.Class) int {
	if f.Int(i) < 0 {
		f.refuse(i, class.Errorf("it is negative"))
	}
	return f.Int(i)
}

// Rank reads a rank, as the core has it.
func (f *Frame) Rank(i int) int { return f.l.coreRank(f.Int(i)) }

// Tag reads a tag, as the core has it.
func (f *Frame) Tag(i int) int {
	switch tag := f.Int(i); {
	case tag >= 0:
		return tag
	case tag == f.l.anyTag:
		return core.Any
	}
	return meaningless
}

// meaningless stands for a negative rank or tag that has no meaning to the program, and might have one to the core.
const meaningless = math.MinInt32

func (l *Library) coreRank(rank int) int {
	switch {
	case rank >= 0:
		return rank
	case rank == l.anySource:
		return core.Any
	case rank == l.procNull:
		return core.ProcNull
	case rank == l.root:
		return core.Root
	}
	return meaningless
}

func (l *Library) programRank(rank int) int {
	switch rank {
	case core.Any:
		return l.anySource
	case core.ProcNull:
		return l.procNull
	case core.Undefined:
		return l.undefined
	}
	return rank
}

// Out checks a pointer to a result, and reports whether it is one.
func (f *Frame) Out(i int) bool {
	ok := f.Address(i).real()
	if !ok {
		f.refuse(i, errNullPointer)
	} else if f.l.check != nil && !f.l.reaches(f.Address(i)) {
		ok = false
		f.refuse(i, errWildPointer)
	}
	return ok
}

// String reads a string.
func (f *Frame) String(i int) string {
	if !f.Out(i) {
		return ""
	}
	return f.Address(i).text()
}

// IntAt reads an integer that is passed by its address.
func (f *Frame) IntAt(i, width int) int {
	if !f.Out(i) {
		return 0
	}
	return loadInt(f.Address(i), width)
}

// Ints reads an array whose length only the method knows.
func (f *Frame) Ints(i, width int) Ints { return Ints{f.Address(i), width} }

// IntList reads an array.
func (f *Frame) IntList(i, width, n int) []int {
	values, err := f.Ints(i, width).read(n)
	if err != nil {
		f.refuse(i, errNullPointer)
	}
	return values
}

// Status reads a status that is to be filled in.
func (f *Frame) Status(i int) Status {
	if f.Address(i) == f.l.statusIgnore || !f.Out(i) {
		return Status{}
	}
	return Status{f.Address(i)}
}

// Statuses is Status for an array, which needs no address if it is empty.
func (f *Frame) Statuses(i, n int) Status {
	if n == 0 {
		return Status{}
	}
	return f.Status(i)
}

// Filled reads a status that cannot be ignored.
func (f *Frame) Filled(i int) Status {
	f.Out(i)
	return Status{f.Address(i)}
}

// SetInt stores an integer, or MPI_UNDEFINED if that does not fit.
func (f *Frame) SetInt(i, width, v int) {
	if width == 4 && v != int(int32(v)) {
		v = f.l.undefined
	}
	storeInt(f.Address(i), width, v)
}

// SetFlag stores a truth value.
func (f *Frame) SetFlag(i int, v bool) { storeInt(f.Address(i), 4, truth(v)) }

// SetRank stores a rank or an index of the core's.
func (f *Frame) SetRank(i, rank int) { storeInt(f.Address(i), 4, f.l.programRank(rank)) }

// SetAddress stores a pointer.
func (f *Frame) SetAddress(i int, a Address) { store(f.Address(i), a) }

// SetInts stores as many of some integers as the array has room for.
func (f *Frame) SetInts(i, width int, values []int, room int) {
	if f.Ints(i, width).write(values[:min(len(values), room)]) != nil {
		f.refuse(i, errNullPointer)
	}
}

// SetString stores as much of a string as a constant allows.
func (f *Frame) SetString(i int, s, limit string) {
	f.length = f.Address(i).storeText(s, f.l.constant(limit))
}

// SetLength stores the length of that string.
func (f *Frame) SetLength(i int) { storeInt(f.Address(i), 4, f.length) }

// Return gives the result of a function that cannot fail.
func (f *Frame) Return(word int64) { f.call.Code = word }
