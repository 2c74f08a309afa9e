package face

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/fileio"
)

// fileAccess is a read or a write whose arguments have been translated.
type fileAccess struct {
	fileio.Access
	l *Library
	f *File
}

func (l *Library) access(f *File, way fileio.Way, offset int, buf Address, count int, t *Type) fileAccess {
	a := fileio.Access{Way: way, Offset: offset}
	if a.Buffer, a.Err = t.items(buf, count); a.Err == nil && t == nil {
		a.Err = errNoType // which the other ranks of a collective access must learn of
	} else if a.Err = l.accessible(a.Buffer, !way.Write, a.Err); a.Err == nil {
		a.Conversion, a.Err = l.conversion(f.view.Load().representation, way.Write, buf, t)
	}
	return fileAccess{a, l, f}
}

func (a fileAccess) do(s Status) error {
	n, err := a.f.Do(a.Access)
	a.l.fillMoved(s, n)
	return err
}

// start returns a request that is like a receive's, in that its status has a count.
func (a fileAccess) start() (*Request, error) {
	pending, err := a.f.Start(a.Access)
	if err != nil {
		return nil, err
	}
	r := a.l.newRequest(&a.f.object, a.f.Engine(), receiving, pending)
	r.room = a.Buffer.Size
	return r, nil
}

func (a fileAccess) begin() error { return a.f.Begin(a.Access) }

func (l *Library) endSplit(f *File, way fileio.Way, s Status) error {
	n, err := f.End(way)
	l.fillMoved(s, n)
	return err
}

func (l *Library) fillMoved(s Status, n int) { l.fill(s, comm.Status{Size: n}, n) }
