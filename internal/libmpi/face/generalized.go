package face

import (
	"cmp"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/errclass"
)

// generalized is what a request has that the program carries out itself.
type generalized struct {
	query, free, cancel Address
	state               uintptr
	complete            func(comm.Status, error)
	events              atomic.Int32 // which of its completion and its being freed have happened
}

const (
	completed = 1 << iota
	freed
)

// GrequestStart is MPI_Grequest_start.
func (l *Library) GrequestStart(query, free, cancel, state Address) (*Request, error) {
	e, err := l.engine()
	if err != nil {
		return nil, err
	} else if query == 0 || free == 0 || cancel == 0 {
		return nil, errNull("one of the functions")
	}
	pending, complete := e.External()
	r := l.newRequest(nil, e, other, pending)
	r.generalized = &generalized{query: query, free: free, cancel: cancel, state: uintptr(state), complete: complete}
	return r, nil
}

// GrequestComplete is MPI_Grequest_complete.
func (l *Library) GrequestComplete(r *Request) error {
	g := r.generalized
	if g == nil {
		return errclass.Request.Errorf("the request is not a generalized one")
	}
	before := g.events.Or(completed)
	if g.complete(comm.Status{}, nil); before == freed {
		return l.dropGeneralized(r)
	}
	return nil
}

// freeGeneralized keeps the handle until the request is complete, since the program needs it to say so.
func (l *Library) freeGeneralized(r *Request) error {
	if r.generalized.events.Or(freed) == completed {
		return l.dropGeneralized(r)
	}
	return nil
}

func (l *Library) dropGeneralized(r *Request) error {
	g, err := r.generalized, r.engine.Free(r.pending)
	l.discard(r)
	return cmp.Or(err, l.failureOf(l.call(g.free, g.state)))
}

// query has the program fill in a status. It gets one even if the caller ignores that.
func (l *Library) query(g *generalized, status Status) error {
	var pinner runtime.Pinner // which puts the memory where it does not move
	defer pinner.Unpin()
	own := new([4]int64)
	pinner.Pin(own)
	s := Status{Address(unsafe.Pointer(own))}
	l.fillEmpty(s)
	code := l.call(g.query, g.state, uintptr(s.at))
	if status.at != 0 {
		store(l.field(s, errorField), load[int32](l.field(status, errorField)))
		copy(slice[byte](status.at, l.status.Size), slice[byte](s.at, l.status.Size))
	}
	return l.failureOf(code)
}
