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
	engine   *Engine
	context  uint32
	contexts []uint32 // each member's own choice of context; nil in the world
	rank     int
	members  []int32 // their world ranks
}

func newWorld(e *Engine, rank, size int) *Group {
	g := &Group{engine: e, rank: rank, members: make([]int32, size)}
	for i := range g.members {
		g.members[i] = int32(i)
	}
	return g
}

// A group has a context for the program's messages, and one each for Tagged, Aside and Halo.
const contextsPerGroup = 4

// NewContext returns a context that this rank has not used. Each member of a new
// group chooses its own and tells the others, so no two creations can collide.
func (e *Engine) NewContext() uint32 {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lastContext += contextsPerGroup
	return e.lastContext
}

// Derive returns a group of some of g's ranks, this one among them, with each one's context.
func (g *Group) Derive(ranks []int, contexts []uint32) *Group {
	d := &Group{engine: g.engine, contexts: contexts, members: make([]int32, len(ranks))}
	for i, rank := range ranks {
		if d.members[i] = g.members[rank]; rank == g.rank {
			d.rank, d.context = i, contexts[i]
		}
	}
	return d
}

// Tagged returns the same ranks in the context for collectives.
func (g *Group) Tagged() *Group { return g.beside(1) }

// Aside returns the same ranks in the context for making new groups.
func (g *Group) Aside() *Group { return g.beside(2) }

// Halo returns the same ranks in the context for exchanges between neighbours.
func (g *Group) Halo() *Group { return g.beside(3) }

func (g *Group) beside(offset uint32) *Group {
	other := *g
	other.context += offset
	return &other
}

// WorldRank returns a member's rank in the world.
func (g *Group) WorldRank(rank int) int { return int(g.members[rank]) }

// Rank returns this rank's place in the group.
func (g *Group) Rank() int { return g.rank }

// Size returns the number of ranks.
func (g *Group) Size() int { return len(g.members) }

func (g *Group) key(source, tag int) match.Key {
	return match.Key{Context: g.context, Source: int32(source), Tag: int32(tag)}
}

// contextOf returns the context in which a member expects g's messages.
func (g *Group) contextOf(rank int) uint32 {
	if g.contexts == nil {
		return g.context
	}
	return g.contexts[rank] + g.context%contextsPerGroup
}

func (g *Group) send(b Buffer, to, tag int, synchronous bool) *op {
	key := g.key(g.rank, tag)
	key.Context = g.contextOf(to)
	o := g.engine.send(b, int(g.members[to]), key, synchronous)
	if o != nil {
		o.target = g.target(to, tag, waitsToSend)
	}
	return o
}

func (g *Group) receive(b Buffer, from, tag int) *op {
	e := g.engine
	o := e.takeOp(posted)
	o.buf, o.entry.Key, o.target = b, g.key(from, tag), g.target(from, tag, waitsToReceive)
	if e.unexpected.First() == nil && e.err == nil || !e.settleAtOnce(o) {
		e.posted.Push(&o.entry)
	}
	return o
}

// Send returns when b may be reused and, if synchronous, a receive has matched it.
func (g *Group) Send(b Buffer, to, tag int, synchronous bool) error {
	e := g.engine
	e.mu.Lock()
	var err error
	if synchronous || !g.quickSend(b, to, tag) {
		_, err = e.await(context.Background(), g.send(b, to, tag, synchronous))
	}
	e.mu.Unlock()
	return err
}

// Recv waits for a message.
func (g *Group) Recv(b Buffer, from, tag int) (Status, error) {
	e := g.engine
	e.mu.Lock()
	s, err := e.await(context.Background(), g.receive(b, from, tag))
	e.mu.Unlock()
	return s, err
}

// Sendrecv sends and receives at once.
func (g *Group) Sendrecv(dst Buffer, from, recvTag int, src Buffer, to, sendTag int) (Status, error) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	var send *op
	if !g.quickSend(src, to, sendTag) {
		send = g.send(src, to, sendTag, false)
	}
	s, err := e.await(context.Background(), g.receive(dst, from, recvTag))
	if _, sendErr := e.await(context.Background(), send); err == nil {
		err = sendErr
	}
	return s, err
}

// Isend starts a send.
func (g *Group) Isend(b Buffer, to, tag int) Request { return g.start(b, to, tag, false) }

// Issend starts a synchronous send.
func (g *Group) Issend(b Buffer, to, tag int) Request { return g.start(b, to, tag, true) }

func (g *Group) start(b Buffer, to, tag int, synchronous bool) Request {
	e := g.engine
	e.mu.Lock()
	var o *op
	if synchronous || !g.quickSend(b, to, tag) {
		o = g.send(b, to, tag, synchronous)
	}
	if o == nil {
		o = e.takeOp(done)
	}
	r := o.request()
	e.mu.Unlock()
	return r
}

// Irecv starts a receive.
func (g *Group) Irecv(b Buffer, from, tag int) Request {
	e := g.engine
	e.mu.Lock()
	r := g.receive(b, from, tag).request()
	e.mu.Unlock()
	return r
}
