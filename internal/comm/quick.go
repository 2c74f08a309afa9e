package comm

import (
	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Most messages are short, well formed, and meet a receive that is first in line.
// These functions do just that case, and leave all else to the protocol's
// general path, which gives the same result. At some hundred instructions a
// message, its calls and copies would double the time.

// quickSend sends an eager packet if nothing stands in its way.
func (c *Context) quickSend(payload []byte, element datatype.Element, to, tag int, plane uint32) bool {
	e := c.engine
	p, cost := e.endpoints[c.peers[to]], eagerCost(len(payload))
	if p == nil || p.link == nil || len(payload) > p.limits.Eager || p.credit < cost || len(p.backlog) > 0 || e.err != nil ||
		c.refuses(plane) {
		return false
	}
	h := &e.header
	h.Kind, h.Element.ID, h.Element.Size = kindEager, element.ID, element.Size
	h.Key.Context, h.Key.Source, h.Key.Tag = c.idAt(to)+plane, int32(c.rank), int32(tag)
	if !p.link.Send(h, payload) {
		return false
	}
	p.credit -= cost
	e.sent++
	return true
}

// quickAccept gives an eager packet to the first posted receive, if it is for that one and fits.
func (e *Engine) quickAccept(p *endpoint, h *transport.Header, payload []byte) bool {
	first := e.posted.First()
	if first == nil || !first.Key.Accepts(h.Key) {
		return false
	}
	o, body := first.Value, payload
	if o.strict {
		if len(payload) != signatureSize+o.buf.Size || [signatureSize]byte(payload) != o.signature {
			return false
		}
		body = payload[signatureSize:]
	}
	if o.buf.Element != h.Element || len(body) > o.buf.Size || o.buf.Layout != nil {
		return false
	}
	copyShort(o.buf.Bytes(), body)
	o.status = Status{Source: int(h.Key.Source), Tag: int(h.Key.Tag), Size: len(body), Element: o.buf.Element}
	e.posted.Remove(first)
	e.complete(o)
	e.repay(p, len(payload))
	return true
}

// expectation is a collective's receive that lasts for one poll, and so needs no op. In a stream that is enough.
type expectation struct {
	envelope
	context *Context // nil unless it is in force
	source  int32
	dst     []byte
}

// expect reports whether a poll has filled dst with the message that has the envelope of e.expected.
func (c *Context) expect(dst []byte, from int) bool {
	e, x := c.engine, &c.engine.expected
	x.context, x.source, x.dst, e.active = c, int32(from), dst, true
	e.poll()
	met := x.context == nil
	if x.context, x.dst = nil, nil; met && e.InJob(c.peers[from]) {
		e.unmatched--
	}
	return met
}

// meet gives an eager packet to the expectation, if it is the one.
func (x *expectation) meet(h *transport.Header, payload []byte) bool {
	c := x.context
	if h.Key != (match.Key{Context: c.id + uint32(x.plane), Source: x.source, Tag: x.tag}) || h.Element != x.element ||
		c.queued > 0 || len(payload) != signatureSize+len(x.dst) || [signatureSize]byte(payload) != x.signature {
		return false
	}
	copyShort(x.dst, payload[signatureSize:])
	x.context = nil
	return true
}

// copyShort is copy to a dst that is long enough, without a call for the commonest length.
func copyShort(dst, src []byte) {
	if len(src) == 8 {
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		copy(dst, src)
	}
}
