package comm

import (
	"context"
	"fmt"

	"github.com/muster-mpi/muster/internal/comm/match"
)

// find waits for a message that no receive has matched, and returns nil if the engine fails first.
func (g *Group) find(from, tag int) *match.Entry[*message] {
	for e := g.engine; e.err == nil; {
		if found := e.unexpected.Find(g.key(from, tag)); found != nil {
			return found
		}
		w := e.newWatcher(g.target(from, tag, waitsToReceive))
		e.wait(context.Background(), w)
		e.freeWatcher(w)
	}
	return nil
}

// Probe waits for a message, and leaves it to be received.
func (g *Group) Probe(from, tag int) (Status, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if found := g.find(from, tag); found != nil {
		return found.Value.status(), nil
	}
	return Status{}, e.err
}

// Iprobe is Probe without the wait.
func (g *Group) Iprobe(from, tag int) (s Status, ok bool, err error) {
	e := g.engine
	e.mu.Lock()
	ok = e.pollFor(func() bool {
		found := e.unexpected.Find(g.key(from, tag))
		if found != nil {
			s = found.Value.status()
		}
		return found != nil
	})
	err = e.err
	e.mu.Unlock()
	if !ok {
		e.yield(true) // the caller may well be probing in a loop
	}
	return s, ok, err
}

// Matched is a message that only Mrecv can still receive.
type Matched struct {
	group   *Group
	message *message // nil once it has been received
}

// Mprobe waits for a message, and takes it out of matching.
func (g *Group) Mprobe(from, tag int) (*Matched, Status, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	found := g.find(from, tag)
	if found == nil {
		return nil, Status{}, e.err
	}
	e.unexpected.Remove(found)
	return &Matched{g, found.Value}, found.Value.status(), nil
}

// Mrecv receives the message.
func (m *Matched) Mrecv(b Buffer) (Status, error) {
	e := m.group.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if m.message == nil {
		return Status{}, fmt.Errorf("%w: the message has been received already", ErrRequest)
	} else if e.err != nil {
		return Status{}, e.err
	}
	o, s := e.newOp(posted, b), m.message.status()
	o.target = m.group.target(s.Source, s.Tag, waitsToReceive)
	e.accept(o, &m.message.arrival)
	e.pool.put(m.message)
	m.message = nil
	return e.await(context.Background(), o)
}
