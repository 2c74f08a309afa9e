package comm

import "context"

// Requests is a list of requests that stays in the caller's own form: At(0) to At(Len-1).
// Zero requests are skipped. Results go to a function that runs under the engine's lock.
type Requests struct {
	Len int
	At  func(int) Request
}

// WaitAll waits for all requests, and returns the index and error of the first that failed.
// each, unless it is nil, gets every result.
func (e *Engine) WaitAll(list Requests, each func(int, Status, error)) (failed int, first error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := range list.Len {
		r := list.At(i)
		if r.op == nil {
			continue
		}
		var s Status
		err := r.check()
		if err == nil && each == nil && r.op.state == done {
			err = r.op.err
			e.recycle(r.op)
		} else if err == nil {
			s, err = e.await(r.op)
		}
		if each != nil {
			each(i, s, err)
		}
		if err != nil && first == nil {
			failed, first = i, err
		}
	}
	return failed, first
}

// WaitSome waits for one of the requests, of which there must be one, and then collects
// those that are complete, up to a limit.
func (e *Engine) WaitSome(list Requests, limit int, each func(int, Status, error)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if limit > 1 {
		e.drain(true) // or a peer whose request comes first could keep the others waiting
	}
	attach := func(w *waiter) {
		for i := range list.Len {
			if o := list.At(i).op; o != nil {
				o.waiter = w
			}
		}
	}
	for !list.collectable(false) {
		w := e.newWaiter(e.world)
		attach(w)
		e.wait(context.Background(), w)
		attach(nil)
		e.freeWaiter(w)
	}
	for i := 0; i < list.Len && limit > 0; i++ {
		if r := list.At(i); r.op != nil && r.collectable() {
			s, err := e.result(r)
			each(i, s, err)
			limit--
		}
	}
}

// Complete makes progress, and reports whether all of the requests, or any, could be collected without waiting.
func (e *Engine) Complete(list Requests, all bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.pollFor(func() bool { return list.collectable(all) })
}

func (list Requests) collectable(all bool) bool {
	for i := range list.Len {
		if r := list.At(i); r.op != nil && r.collectable() != all {
			return !all
		}
	}
	return all
}
