package fileio

import (
	"cmp"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
)

// queue runs jobs in order, on a goroutine that lasts only while there are some.
type queue struct {
	mu   sync.Mutex
	jobs []func() // the first is running
}

// start returns the request of an access, whose status has the bytes that it has moved.
func (q *queue) start(e *comm.Engine, access func() (int, error)) comm.Request {
	r, finish := e.External()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.jobs = append(q.jobs, func() {
		n, err := access()
		finish(comm.Status{Size: n}, err)
	})
	if len(q.jobs) == 1 {
		go e.Busy(q.run)
	}
	return r
}

func (q *queue) run() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.jobs) > 0 {
		job := q.jobs[0]
		q.mu.Unlock()
		job()
		q.mu.Lock()
		q.jobs[0], q.jobs = nil, q.jobs[1:]
	}
}

// drain waits for the jobs, as a call of the program's, which moves messages meanwhile.
func (q *queue) drain(t *Team) error {
	q.mu.Lock()
	idle := len(q.jobs) == 0
	q.mu.Unlock()
	if idle {
		return nil
	}
	return t.await([]comm.Request{q.start(t.Engine(), func() (int, error) { return 0, nil })})
}

// drain waits for the nonblocking accesses. Their requests keep their errors.
func (f *File) drain() error { return cmp.Or(f.alone.drain(&f.front), f.together.drain(&f.front)) }
