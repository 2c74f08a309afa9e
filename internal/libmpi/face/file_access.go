package face

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/fileio"
)

// translate completes an access, or notes in it what is wrong with its arguments.
func (l *Library) translate(a *fileio.Access, f *File, buf Address, count int, t *Type) {
	if a.Buffer, a.Err = t.items(buf, count); a.Err == nil && t == nil {
		a.Err = errNoType // which the other ranks of a collective access must learn of
	} else if a.Err = l.accessible(a.Buffer, !a.Write, a.Err); a.Err == nil {
		a.Conversion, a.Err = l.conversion(f.view.Load().representation, a.Write, buf, t)
	}
}

func (l *Library) access(f *File, way fileio.Way, offset int, buf Address, count int, t *Type, s Status) error {
	var a fileio.Access
	a.Way, a.Offset = way, offset
	l.translate(&a, f, buf, count, t)
	n, err := f.Do(&a)
	l.fillMoved(s, n)
	return err
}

// startAccess returns a request that is like a receive's, in that its status has a count.
func (l *Library) startAccess(f *File, way fileio.Way, offset int, buf Address, count int, t *Type) (*Request, error) {
	a := fileio.Access{Way: way, Offset: offset}
	l.translate(&a, f, buf, count, t)
	pending, err := f.Start(&a)
	if err != nil {
		return nil, err
	}
	r := l.newRequest(&f.object, f.Engine(), receiving, pending)
	r.room = a.Buffer.Size
	return r, nil
}

func (l *Library) beginSplit(f *File, way fileio.Way, offset int, buf Address, count int, t *Type) error {
	a := fileio.Access{Way: way, Offset: offset}
	l.translate(&a, f, buf, count, t)
	return f.Begin(&a)
}

func (l *Library) endSplit(f *File, way fileio.Way, s Status) error {
	n, err := f.End(way)
	l.fillMoved(s, n)
	return err
}

func (l *Library) fillMoved(s Status, n int) { l.fill(s, comm.Status{Size: n}, n) }
