package comm

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
)

const (
	// eagerLimit is the longest message that is sent without waiting for its receive.
	eagerLimit = transport.MinPayload

	minRoom      = 16
	messageCost  = 224 // about what a message occupies beside its bytes
	numRoomSizes = 10  // minRoom, doubled up to eagerLimit
	poolLimit    = 1 << 20
)

// creditWindow divides a rank's memory for unexpected messages among its peers.
func creditWindow(ranks int) int {
	const total, most, least = 96 << 20, 32 << 20, 64 << 10
	return max(least, min(most, total/ranks))
}

// roomClass returns how often minRoom must double to hold n bytes.
func roomClass(n int) int { return bits.Len(uint(max(n, minRoom)-1) / minRoom) }

// eagerCost is the credit that a message spends: what its receiver would need to keep it.
func eagerCost(n int) int { return messageCost + minRoom<<roomClass(n) }

// arrival is an eager message or an offer.
type arrival struct {
	from    *peer
	header  transport.Header
	payload []byte
}

// size returns the length of the whole message.
func (a *arrival) size() int {
	if a.header.Kind == kindOffer {
		return decodeControl(a.payload).size
	}
	return len(a.payload)
}

func (a *arrival) typ() Type { return Type{a.header.TypeID, a.header.TypeSize} }

func (a *arrival) status() Status {
	return Status{Source: int(a.header.Key.Source), Tag: int(a.header.Key.Tag), Count: a.typ().count(a.size())}
}

// message is an arrival that is kept until a receive is posted.
type message struct {
	arrival
	entry match.Entry[*message]
}

// messagePool reuses messages, but lets a burst's worth go back to the collector.
type messagePool struct {
	free [numRoomSizes][]*message
	cost int
}

// keep returns a copy of a.
func (p *messagePool) keep(a *arrival) *message {
	var m *message
	class := roomClass(len(a.payload))
	if free := p.free[class]; len(free) > 0 {
		last := len(free) - 1
		m, free[last], p.free[class] = free[last], nil, free[:last]
		p.cost -= eagerCost(len(a.payload))
	} else {
		m = new(message)
		m.entry.Value, m.payload = m, make([]byte, 0, minRoom<<class)
	}
	m.from, m.header, m.entry.Key = a.from, a.header, a.header.Key
	m.payload = append(m.payload[:0], a.payload...)
	return m
}

func (p *messagePool) put(m *message) {
	if cost := eagerCost(len(m.payload)); p.cost+cost <= poolLimit {
		class := roomClass(len(m.payload))
		p.free[class] = append(p.free[class], m)
		p.cost += cost
	}
}
