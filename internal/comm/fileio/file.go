package fileio

import (
	"cmp"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

// File is a file that some ranks have opened together. Any goroutine may make independent calls. All ranks must
// make the collective ones in the same order, and those fail for all if they fail for one.
type File struct {
	name, doomed string // the second is the path that this rank deletes in the end
	mode         Mode
	disk         disk
	local        bool // every rank has it on a local file system
	front, back  Team
	byTurns      []int // the first of these ranks are the aggregators
	keeper       keeper

	closed, atomic atomic.Bool
	view           atomic.Pointer[view]
	tuning         atomic.Pointer[tuning]
	pointer        atomic.Int64 // the individual one. Both count bytes of the view's stream.

	alone, together queue // nonblocking accesses
	split           atomic.Pointer[splitAccess]
}

var (
	errClosed     = errclass.File.Errorf("the file has been closed")
	errSequential = errclass.UnsupportedOperation.Errorf("a sequential file has only the shared file pointer")
	errReadOnly   = errclass.ReadOnly.Errorf("the file is open only for reading")
	errWriteOnly  = errclass.Access.Errorf("the file is open only for writing")
)

// Rank returns the caller's number.
func (f *File) Rank() int { return f.front.Rank() }

// Engine returns the one that has the requests of nonblocking accesses.
func (f *File) Engine() *comm.Engine { return f.front.Engine() }

// Size returns the length of the file in bytes.
func (f *File) Size() (int, error) { return f.disk.size() }

// SetSize cuts or extends the file. It is collective.
func (f *File) SetSize(size int) error { return f.resize(size, f.disk.truncate) }

// Preallocate makes sure of room for the first size bytes. It is collective.
func (f *File) Preallocate(size int) error { return f.resize(size, f.disk.allocate) }

func (f *File) resize(size int, do func(int) error) error {
	err := f.drain()
	switch {
	case size < 0:
		err = errclass.Arg.Errorf("the size %d is negative", size)
	case f.mode&ReadOnly != 0:
		err = errReadOnly
	case f.mode&Sequential != 0:
		err = errclass.UnsupportedOperation.Errorf("the size of a sequential file cannot be set")
	}
	if err := f.front.agreeOn(comm.AdjustFile, err, "the size", size); err != nil {
		return err
	}
	if f.Rank() == 0 {
		err = do(size)
	}
	defer f.disk.forget()
	return f.front.agree(comm.AdjustFile, err)
}

// Sync sends all ranks' writes to the storage, and lets later reads see those of others. It is collective.
func (f *File) Sync() error {
	if f.closed.Load() {
		return errClosed
	}
	defer f.disk.forget()
	return f.front.agree(comm.SyncFile, cmp.Or(f.drain(), f.disk.flush()))
}

// SetHints changes those that are given. It is collective, and where ranks differ the greatest value holds.
func (f *File) SetHints(h Hints) error {
	wishes := h.wishes()
	err := f.front.agree(comm.AdjustFile, nil, wishes.fields()...)
	if err == nil {
		f.tune(wishes)
	}
	return err
}

// Atomic reports whether accesses exclude each other.
func (f *File) Atomic() bool { return f.atomic.Load() }

// SetAtomic is collective.
func (f *File) SetAtomic(on bool) error {
	err := f.front.agreeOn(comm.AdjustFile, f.drain(), "the flag", truth(on))
	if err == nil {
		f.atomic.Store(on)
	}
	return err
}
