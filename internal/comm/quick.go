package comm

import (
	"math"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Most messages are short, well formed, and meet a receive that is waiting.
// These functions do just that case, and leave all else to the protocol's
// general path, which gives the same result. At some hundred instructions a
// message, its calls and copies would double the time.

// start starts a send of the program's, and returns nil if that is already complete. The shortest are written
// straight into a cell of the peer's ring.
func (c *Context) start(b datatype.Buffer, to, tag int, synchronous bool) *op {
	e := c.engine
	p := e.endpoints[c.peers[to]]
	if b.Size > shm.InlineSize || b.Layout != nil || synchronous || c.traffic != nil || c.revoked.Load() || e.err != nil ||
		p == nil || p.ring == nil || p.credit < messageCost+shm.InlineSize || len(p.backlog) > 0 {
		return c.startAny(b, to, tag, synchronous)
	}
	h, room := p.ring.Claim()
	if h == nil {
		return c.startAny(b, to, tag, synchronous)
	}
	p.credit -= eagerCost(b.Size)
	p.sent++
	h.Key.Context, h.Key.Source, h.Key.Tag = c.idAt(to)+c.plane, int32(c.rank), int32(tag)
	h.Kind, h.Element = kindEager, b.Element
	if b.Size == 8 {
		*(*[8]byte)(room[:]) = *(*[8]byte)(b.Base)
	} else {
		copy(room[:], b.Bytes())
	}
	p.ring.Commit(b.Size)
	return nil
}

func (c *Context) startAny(b datatype.Buffer, to, tag int, synchronous bool) *op {
	c.noteSend(to, tag, b.Size)
	if !synchronous && b.Layout == nil && c.quickSend(b.Bytes(), b.Element, to, tag, c.plane) {
		return nil
	}
	return c.sendBehind(nil, b, to, tag, c.plane, synchronous)
}

// quickSend sends an eager packet if nothing stands in its way.
func (c *Context) quickSend(payload []byte, element datatype.Element, to, tag int, plane uint32) bool {
	e := c.engine
	p, cost := e.endpoints[c.peers[to]], eagerCost(len(payload))
	if p == nil || p.link == nil || len(payload) > p.limits.Offer || p.credit < cost || len(p.backlog) > 0 || e.err != nil ||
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
	p.sent++
	return true
}

// quickAccept gives an eager packet to the first posted receive that matches it, if it fits.
func (e *Engine) quickAccept(p *endpoint, h *transport.Header, payload []byte) bool {
	first := e.posted.First()
	if first != nil && !first.Key.Accepts(h.Key) {
		first = e.posted.Find(h.Key)
	}
	if first == nil {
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

// expectation is a receive that lasts only while its caller polls under the lock, and so needs no op.
// No other receive may be posted.
type expectation struct {
	context   *Context // nil unless it is in force
	signed    bool     // it is a collective's
	signature [signatureSize]byte
	element   datatype.Element
	key       match.Key
	dst       []byte
	size      int // with key, of the message that has met it
}

// quickReceive reports whether a few polls have filled b. If so, e.expected describes the message.
func (c *Context) quickReceive(b *datatype.Buffer, from, tag int) bool {
	e, x := c.engine, &c.engine.expected
	if b.Layout != nil || c.queued > 0 || e.posted.First() != nil || !e.mayPoll() || c.revoked.Load() {
		return false
	}
	x.context, x.signed, x.key, x.element, x.dst = c, false, c.pattern(from, tag), b.Element, b.Bytes()
	return e.pollForExpected()
}

// expect reports whether a poll has filled dst with a blocking collective's message. In a stream, one is enough.
func (c *Context) expect(s *Signature, dst []byte, from int) bool {
	e, x := c.engine, &c.engine.expected
	s.encode(&x.signature)
	x.key.Context, x.key.Source, x.key.Tag = c.id+collectives, int32(from), int32(s.Number&math.MaxInt32)
	x.context, x.signed, x.element, x.dst, e.active = c, true, s.Element, dst, true
	e.poll()
	met := x.end()
	if met && e.InJob(c.peers[from]) {
		e.unmatched--
	}
	return met
}

// quickStep reports whether a few polls have done a receive of a blocking schedule, when that has nothing else to do.
func (s *Schedule) quickStep(step *Step) bool {
	c := s.context
	e, x := c.engine, &c.engine.expected
	last := int(s.next) == len(s.Steps)-1 || s.Steps[s.next+1].Waits
	if !last || !s.blocking || s.inFlight > 0 || step.size > transport.MinEager || c.queued > 0 || e.posted.First() != nil ||
		!e.mayPoll() || c.revoked.Load() {
		return false
	}
	copySignature(&x.signature, &s.signature)
	x.key.Context, x.key.Source, x.key.Tag = c.id+uint32(s.plane), step.Peer, s.tag
	x.context, x.signed, x.element, x.dst = c, true, s.element, step.Dst()
	met := e.pollForExpected()
	if met && e.InJob(c.peers[step.Peer]) {
		e.unmatched--
	}
	return met
}

// pollForExpected reports whether a few polls meet the expectation, which then ends.
func (e *Engine) pollForExpected() bool {
	x := &e.expected
	for i := 0; x.context != nil && x.context.queued == 0 && i < pollBatch && e.ready.first == nil; i++ {
		e.poll()
	}
	return x.end()
}

// end reports whether the expectation has been met.
func (x *expectation) end() (met bool) {
	met = x.context == nil
	x.context, x.dst = nil, nil
	return met
}

// meet gives an eager packet to the expectation, if it is the one.
func (x *expectation) meet(h *transport.Header, payload []byte) bool {
	if !x.key.Accepts(h.Key) || h.Element != x.element || x.context.queued > 0 {
		return false
	}
	if x.signed {
		if len(payload) != signatureSize+len(x.dst) || [signatureSize]byte(payload) != x.signature {
			return false
		}
		payload = payload[signatureSize:]
	} else if len(payload) > len(x.dst) {
		return false
	}
	copyShort(x.dst, payload)
	x.context, x.key.Source, x.key.Tag, x.size = nil, h.Key.Source, h.Key.Tag, len(payload)
	return true
}

// copyShort is copy to a dst that is long enough, without a call for the commonest length.
func copyShort(dst, src []byte) {
	if len(src) == 8 {
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		datatype.Copy(dst, src)
	}
}
