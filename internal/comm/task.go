package comm

import "context"

// Go runs f on a goroutine of its own, as a request.
func (g *Group) Go(f func() error) Request {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	o := e.newOp(running, Buffer{})
	o.target = g.target(Any, Any, waitsInside)
	e.tasks++
	e.woke = true // so that a waiter with only one thread lets it start
	go func() {
		err := f()
		e.mu.Lock()
		defer e.mu.Unlock()
		e.tasks--
		o.err = err
		e.complete(o)
	}()
	return o.request()
}

// Serve receives from any rank, for a goroutine that answers requests. It does not
// poll: the program's own calls do that, or else the background goroutine.
func (g *Group) Serve(b Buffer, tag int) (Status, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	o := g.receive(b, Any, tag)
	if o.state != done {
		w := e.newWaiter()
		w.service, o.waiter = true, w
		e.sleep(context.Background(), w)
		w.service, o.waiter = false, nil
		e.freeWaiter(w)
	}
	return e.collect(o)
}
