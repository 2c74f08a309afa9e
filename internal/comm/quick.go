package comm

import "github.com/muster-mpi/muster/internal/comm/transport"

// Most messages are short, well formed, and meet a receive that is first in line.
// These two functions do just that case, and leave all else to the protocol's
// general path, which gives the same result. At some hundred instructions a
// message, its calls and copies would double the time.

// quickSend sends an eager message if nothing stands in its way.
func (g *Group) quickSend(b Buffer, to, tag int) bool {
	e := g.engine
	p, cost := e.peers[g.members[to]], eagerCost(len(b.Bytes))
	if p == nil || p.link == nil || len(b.Bytes) > eagerLimit || p.credit < cost || len(p.backlog) > 0 || e.err != nil {
		return false
	}
	h := &e.header
	h.Kind, h.TypeID, h.TypeSize = kindEager, b.Type.ID, b.Type.Size
	h.Key.Context, h.Key.Source, h.Key.Tag = g.contextOf(to), int32(g.rank), int32(tag)
	if !p.link.Send(h, b.Bytes) {
		return false
	}
	p.credit -= cost
	e.sent++
	return true
}

// quickAccept gives an eager message to the first posted receive, if it is for that one and fits.
func (e *Engine) quickAccept(p *peer, h *transport.Header, payload []byte) bool {
	first := e.posted.First()
	if first == nil || !first.Key.Accepts(h.Key) {
		return false
	}
	o := first.Value
	if o.buf.Type != (Type{h.TypeID, h.TypeSize}) || len(payload) > len(o.buf.Bytes) {
		return false
	}
	o.buf.Bytes = o.buf.Bytes[:copy(o.buf.Bytes, payload)]
	o.status = Status{Source: int(h.Key.Source), Tag: int(h.Key.Tag), Count: o.buf.Type.count(len(payload))}
	e.posted.Remove(first)
	e.complete(o)
	e.repay(p, len(payload))
	return true
}
