package fileio

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// Place is how an access finds its offset.
type Place uint8

// The places. A collective access at the shared pointer goes in the order of the ranks.
const (
	Explicit Place = iota
	Individual
	Shared
)

// Way is what tells the standard's calls apart.
type Way struct {
	Write, Collective bool
	Place             Place
}

func (w Way) kind() comm.Collective {
	if w.Write {
		return comm.WriteFile
	}
	return comm.ReadFile
}

// Access is a read or a write.
type Access struct {
	Way
	Offset     int   // in etypes, if it is explicit
	View       *View // for this access alone, in place of the file's; may be nil
	Buffer     datatype.Buffer
	Conversion *Conversion // nil if the file has the bytes as they are in memory
	Whole      bool        // a collective read fails if the file ends too soon
	Err        error       // what the face has found wrong, so that all ranks of a collective access fail
}

// transfer is an Access that has its place in the file, and the settings that held when it began.
type transfer struct {
	Access
	stretch
	file    *File
	tuning  *tuning
	atomic  bool
	team    *Team
	keeper  *comm.Context // on which it asks for a lock
	claimed int           // bytes by which it has moved the individual file pointer
	apart   bool          // the ranks have met, and agreed that each moves its own bytes
}

// prepare checks an access and moves its file pointer, by what is asked for even if the file is shorter.
func (x *transfer) prepare() {
	f, a := x.file, &x.Access
	x.view, x.tuning, x.atomic = f.view.Load(), f.tuning.Load(), f.atomic.Load()
	x.team, x.keeper = &f.front, f.front.Context
	if a.View != nil && x.Err == nil {
		if v, err := f.check(*a.View); err != nil {
			x.Err = err
		} else {
			x.view = v
		}
	}
	if x.Err == nil {
		x.Err = f.permits(a.Way)
	}
	if x.Err == nil && a.Conversion != nil {
		x.size = a.Conversion.size(a.Buffer)
	} else if x.Err == nil {
		x.size = a.Buffer.Size
	}
	var err error
	switch {
	case a.Place == Explicit:
		x.position, err = x.positionOf(a.Offset)
	case a.Place == Individual:
		x.position, x.claimed = int(f.pointer.Add(int64(x.size)))-x.size, x.size
	case a.Collective:
		err = x.advanceInOrder()
	default:
		x.position, err = f.keeper.advance(&f.front, x.size)
	}
	if !a.Write && x.filetype.Size() == 0 {
		x.size = 0 // such a view is at its end
	}
	if err == nil && x.size > 0 {
		err = x.reaches(x.position + x.size)
	}
	if x.Err != nil || err != nil {
		x.size, x.Err = 0, cmp.Or(x.Err, err)
	}
}

func (f *File) permits(w Way) error {
	switch {
	case w.Write && f.mode&ReadOnly != 0:
		return errReadOnly
	case !w.Write && f.mode&WriteOnly != 0:
		return errWriteOnly
	case w.Place != Shared && f.mode&Sequential != 0:
		return errSequential
	}
	return nil
}

// Do returns how many bytes of the buffer it has moved. A read that meets the end of the file moves fewer.
//
// Few calls lie between here and the system call of a plain access. A kernel that guards against speculation leaves
// the processor unable to predict their returns, which then take five times as long.
func (f *File) Do(a *Access) (n int, err error) {
	if f.closed.Load() {
		return 0, errClosed
	}
	var x transfer // a literal would be copied
	x.Access, x.file = *a, f
	x.prepare()
	if x.atomic || a.Conversion != nil {
		n, err = x.run()
	} else if a.Collective {
		n, _, err = x.moveTogether(x.stretch, a.Buffer, x.Err, false)
	} else if offset, ok := x.oneRun(); ok && x.size > 0 && a.Buffer.Layout == nil {
		n, err = f.disk.move(a.Write, a.Buffer.Bytes(), offset)
	} else {
		n, err = x.run()
	}
	if err != nil {
		x.retreat()
	}
	return n, err
}

// retreat puts the individual file pointer back after a failure, so that the program can try again.
func (x *transfer) retreat() {
	x.file.pointer.CompareAndSwap(int64(x.position+x.claimed), int64(x.position))
}

func (x *transfer) run() (n int, err error) {
	move := func() (err error) {
		if x.Conversion != nil {
			n, err = x.convert()
		} else {
			n, _, err = x.move(x.stretch, x.Buffer, x.Err, false)
		}
		return err
	}
	if !x.atomic {
		err = move()
		return n, err
	}
	// Aggregators would mix the ranks' bytes, so each moves its own under a lock.
	collective := x.Collective
	if x.Collective, err = false, x.Err; x.size > 0 {
		lock := petition{ask: askRead + truth(x.Write)}
		lock.lo, lock.hi = x.reach()
		err = x.file.keeper.locked(x.keeper, lock, move)
	}
	if collective {
		err = x.team.agree(x.kind(), err)
	}
	return n, err
}

// move moves a stretch, alone or with the others. It also reports whether any rank has said that it has more.
func (x *transfer) move(s stretch, b datatype.Buffer, failure error, more bool) (n int, anyMore bool, err error) {
	if x.Collective {
		return x.moveTogether(s, b, failure, more)
	} else if failure != nil {
		return 0, false, failure
	}
	n, err = x.file.moveAlone(x.Write, s, b)
	return n, more, err
}

// inlineSize is the most that a nonblocking access to a local file moves at once, which is quicker than to hand it on.
const inlineSize = 32 << 10

// Start begins an access that must not be collective at the shared pointer. A wrong argument fails at once.
func (f *File) Start(a *Access) (comm.Request, error) {
	x, e := transfer{Access: *a, file: f}, f.front.Engine()
	if x.prepare(); x.Err != nil {
		x.retreat()
		return comm.Request{}, x.Err
	}
	// The program's functions run on its own thread, and this call must not wait for other ranks.
	own := a.Conversion != nil && a.Conversion.Convert != nil
	if own || !a.Collective && !x.atomic && f.local && x.size <= inlineSize {
		x.Collective = false
		n, err := x.run()
		return e.Finished(comm.Status{Size: n}, err), nil
	}
	later := x // which alone goes on the heap
	if later.team, later.keeper = &f.back, f.front.ForService(); a.Collective {
		return f.together.start(e, later.run), nil
	}
	return f.alone.start(e, later.run), nil
}

// splitAccess is a split collective between its two calls. The first does the work.
type splitAccess struct {
	way Way
	n   int
}

// Begin is the first half of a split collective.
func (f *File) Begin(a *Access) error {
	if f.split.Load() != nil {
		a.Err = cmp.Or(a.Err, errclass.IO.Errorf("the split collective that has begun on the file must end first"))
	}
	n, err := f.Do(a)
	if err == nil {
		f.split.Store(&splitAccess{a.Way, n})
	}
	return err
}

// End is the second half, and returns what Do would.
func (f *File) End(w Way) (int, error) {
	s := f.split.Load()
	if s == nil || s.way != w {
		return 0, errclass.IO.Errorf("no such split collective has begun on the file")
	}
	f.split.Store(nil)
	return s.n, nil
}
