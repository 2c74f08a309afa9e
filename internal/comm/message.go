package comm

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

const (
	minRoom      = 16
	messageCost  = 160 // about what a message occupies beside its bytes
	numRoomSizes = 13  // minRoom, doubled up to transport.MaxEager
	poolLimit    = 1 << 20
)

// roomClass returns how often minRoom must double to hold n bytes.
func roomClass(n int) int { return bits.Len(uint(max(n, minRoom)-1) / minRoom) }

// eagerCost is the credit that a packet spends: what its receiver would need to keep it.
func eagerCost(n int) int { return messageCost + minRoom<<roomClass(n) }

// arrival is an eager packet or an RTS.
type arrival struct {
	from    *endpoint
	header  transport.Header
	payload []byte
}

// status describes a message that is no collective's.
func (a *arrival) status() Status { return a.statusOf(a.payload) }

// statusOf describes the message, given what follows any signature.
func (a *arrival) statusOf(body []byte) Status {
	s := Status{Source: int(a.header.Key.Source), Tag: int(a.header.Key.Tag), Size: len(body), Element: a.header.Element}
	if a.header.Kind == kindRTS {
		s.Size = decodeControl(body).size
	}
	return s
}

// message is an arrival that is kept until a receive is posted. Its memory also serves packets that wait to go.
type message struct {
	arrival
	context *Context
	entry   match.Entry[*message]
}

// messagePool reuses messages, but lets a burst's worth go back to the collector.
type messagePool struct {
	free [numRoomSizes][]*message
	cost int
}

// get returns a message with a payload of n bytes.
func (p *messagePool) get(n int) (m *message) {
	class := roomClass(n)
	if free := p.free[class]; len(free) > 0 {
		last := len(free) - 1
		m, free[last], p.free[class] = free[last], nil, free[:last]
		p.cost -= eagerCost(n)
	} else {
		m = new(message)
		m.entry.Value, m.payload = m, make([]byte, 0, minRoom<<class)
	}
	m.payload = m.payload[:n]
	return m
}

func (p *messagePool) put(m *message) {
	if cost := eagerCost(len(m.payload)); p.cost+cost <= poolLimit {
		class := roomClass(len(m.payload))
		m.context, p.free[class] = nil, append(p.free[class], m)
		p.cost += cost
	}
}

// keep queues a copy of an arrival that no receive was waiting for.
func (e *Engine) keep(a *arrival, c *Context) {
	m := e.pool.get(len(a.payload))
	m.from, m.header, m.context, m.entry.Key = a.from, a.header, c, a.header.Key
	datatype.Copy(m.payload, a.payload)
	e.unexpected.Push(&m.entry)
	if planeOf(m.entry.Key) == collectives {
		c.early.Add(1)
	}
	c.queued++
	e.signalWatchers()
}

// claim takes the earliest unexpected message that fits a pattern out of the queue, or returns nil.
func (e *Engine) claim(pattern match.Key) *message {
	found := e.unexpected.Find(pattern)
	if found == nil {
		return nil
	}
	return e.dequeue(found)
}

func (e *Engine) dequeue(found *match.Entry[*message]) *message {
	e.unexpected.Remove(found)
	m := found.Value
	if planeOf(found.Key) == collectives {
		m.context.early.Add(-1)
	}
	m.context.queued--
	return m
}
