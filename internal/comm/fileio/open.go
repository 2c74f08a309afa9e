package fileio

import (
	"cmp"
	"math/bits"
	"os"
	"path/filepath"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/heap"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Mode says how a file is opened.
type Mode int

// The modes. All but Truncate are the standard's.
const (
	ReadOnly Mode = 1 << iota
	WriteOnly
	ReadWrite
	Create
	Exclusive
	DeleteOnClose
	UniqueOpen
	Sequential
	Append
	Truncate
)

func (m Mode) check() error {
	switch {
	case bits.OnesCount(uint(m&(ReadOnly|WriteOnly|ReadWrite))) != 1:
		return errclass.Amode.Errorf("the mode must have just one of read-only, write-only and read-write")
	case m&ReadOnly != 0 && m&(Create|Exclusive|Truncate) != 0:
		return errclass.Amode.Errorf("a file cannot be made or emptied in read-only mode")
	case m&ReadWrite != 0 && m&Sequential != 0:
		return errclass.Amode.Errorf("a sequential file cannot be both read and written")
	}
	return nil
}

// flag returns the operating system's mode. Only the first rank to open the file makes it.
func (m Mode) flag(first bool) int {
	flag := os.O_RDONLY
	if m&WriteOnly != 0 {
		flag = os.O_WRONLY
	} else if m&ReadWrite != 0 {
		flag = os.O_RDWR
	}
	if first && m&Create != 0 {
		flag |= os.O_CREATE | truth(m&Exclusive != 0)*os.O_EXCL
	}
	return flag | truth(first && m&Truncate != 0)*os.O_TRUNC
}

// Opening is the arguments of Open.
type Opening struct {
	Name  string
	Mode  Mode
	Hints Hints
	Heap  *heap.Heap // may be nil
	Err   error      // what the face has found wrong, so that all ranks fail
}

// Open opens a file on all ranks of two teams of one group. The calls of back must not count as the program's.
func Open(front, back Team, o Opening) (*File, error) {
	f := &File{name: o.Name, mode: o.Mode, front: front, back: back}
	var hosts, size, unit int
	f.byTurns, hosts = front.byTurns()
	wishes := o.Hints.wishes()
	// No file is made or emptied unless all have asked for that.
	err := f.front.agreeOn(comm.OpenFile, cmp.Or(o.Err, o.Mode.check()), "the mode", int(o.Mode), wishes.fields()...)
	if err != nil {
		return nil, err
	}
	first := front.Rank() == 0
	var pointer [1]heap.Place
	if first {
		size, unit, err = f.disk.open(o.Name, o.Mode.flag(true), o.Hints.permissions(), hosts > 1)
		pointer[0] = f.keeper.newPointer(o.Heap, size*truth(o.Mode&Append != 0))
	}
	if err = f.front.agree(comm.OpenFile, err, &size, &unit); err == nil {
		if err = f.front.broadcast(comm.OpenFile, bufferOf(pointer[:])); err == nil && !first {
			f.keeper.findPointer(&f.front, o.Heap, pointer[0])
			_, _, err = f.disk.open(o.Name, o.Mode.flag(false), 0, hosts > 1)
		}
		if o.Mode&DeleteOnClose != 0 && first && err == nil { // the program may change its directory
			f.doomed, err = filepath.Abs(o.Name)
		}
		if o.Mode&Append != 0 {
			f.pointer.Store(int64(size))
			f.keeper.used.Store(true)
		}
		system := int(f.disk.system)
		err = f.front.agree(comm.OpenFile, err, &system)
		f.local = system == int(local)
	}
	if err != nil {
		f.keeper.freePointer()
		return nil, cmp.Or(err, f.disk.close())
	}
	defaults := tuning{remoteBufferSize, max(hosts, fewAggregators), max(unit, 1), automatic, automatic}
	if f.local {
		defaults.bufferSize = localBufferSize
	}
	f.tuning.Store(&defaults)
	f.tune(wishes)
	f.view.Store(newView(0, 1, datatype.Scalar(datatype.Byte)))
	f.keeper.start(&f.front)
	return f, nil
}

// Close waits for the accesses in progress and for all ranks. If it fails for one rank it fails for all.
func (f *File) Close() error {
	if f.closed.Swap(true) {
		return errClosed
	}
	err := f.front.agree(comm.CloseFile, cmp.Or(f.drain(), f.disk.close()))
	if err == nil { // otherwise a rank may not have come this far
		f.keeper.freePointer()
	}
	f.keeper.stop()
	if f.mode&DeleteOnClose != 0 {
		if f.doomed != "" {
			err = cmp.Or(err, Delete(f.doomed))
		}
		err = f.front.agree(comm.CloseFile, err)
	}
	return err
}
