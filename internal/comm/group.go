package comm

import (
	"context"

	"github.com/muster-mpi/muster/internal/comm/match"
)

// Any stands for any source or any tag in a receive.
const Any = match.Any

// Group is a communicator: ranks in an order, and a context that keeps their
// messages apart from those of other groups. Its methods trust their arguments.
type Group struct {
	engine  *Engine
	context uint32 // even; collectives use the next
	rank    int
	members []int32 // their world ranks
}

func newWorld(e *Engine, rank, size int) *Group {
	g := &Group{engine: e, rank: rank, members: make([]int32, size)}
	for i := range g.members {
		g.members[i] = int32(i)
	}
	return g
}

// Rank returns this rank's place in the group.
func (g *Group) Rank() int { return g.rank }

// Size returns the number of ranks.
func (g *Group) Size() int { return len(g.members) }

func (g *Group) key(source, tag int) match.Key {
	return match.Key{Context: g.context, Source: int32(source), Tag: int32(tag)}
}

func (g *Group) send(b Buffer, to, tag int, synchronous bool) *op {
	return g.engine.send(b, int(g.members[to]), g.key(g.rank, tag), synchronous)
}

// Send returns when b may be reused and, if synchronous, a receive has matched it.
func (g *Group) Send(b Buffer, to, tag int, synchronous bool) error {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	_, err := e.await(context.Background(), g.send(b, to, tag, synchronous))
	return err
}

// Recv waits for a message.
func (g *Group) Recv(b Buffer, from, tag int) (Status, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.await(context.Background(), e.receive(b, g.key(from, tag)))
}

// Sendrecv sends and receives at once.
func (g *Group) Sendrecv(dst Buffer, from, recvTag int, src Buffer, to, sendTag int) (Status, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	send := g.send(src, to, sendTag, false)
	s, err := e.await(context.Background(), e.receive(dst, g.key(from, recvTag)))
	if _, sendErr := e.await(context.Background(), send); err == nil {
		err = sendErr
	}
	return s, err
}

// Isend starts a send.
func (g *Group) Isend(b Buffer, to, tag int) Request {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	o := g.send(b, to, tag, false)
	if o == nil {
		o = e.finished(Status{}, nil)
	}
	return o.request()
}

// Irecv starts a receive.
func (g *Group) Irecv(b Buffer, from, tag int) Request {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.receive(b, g.key(from, tag)).request()
}

// Probe waits for a message, and leaves it to be received.
func (g *Group) Probe(from, tag int) (Status, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	var found *match.Entry[*message]
	e.watch(func() bool {
		found = e.unexpected.Find(g.key(from, tag))
		return found != nil
	})
	if found == nil {
		return Status{}, e.err
	}
	return found.Value.status(), nil
}
