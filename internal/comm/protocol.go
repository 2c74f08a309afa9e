package comm

import (
	"fmt"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
)

// splitLimit is the least length for which sharing a copy repays two more packets.
const splitLimit = 32 << 10

// send starts a send to a world rank. It returns nil if that is already complete.
func (e *Engine) send(b Buffer, to int, key match.Key, synchronous bool) *op {
	p := e.peer(to)
	if !e.connect(p) {
		return e.finished(Status{}, e.err)
	}
	eager := !synchronous && len(b.Bytes) <= eagerLimit && e.spend(p, eagerCost(len(b.Bytes)))
	if e.err != nil {
		return e.finished(Status{}, e.err)
	}
	e.header.Kind, e.header.Key, e.header.TypeID, e.header.TypeSize = kindEager, key, b.Type.ID, b.Type.Size
	if eager && len(p.backlog) == 0 && e.emit(p, b.Bytes) {
		return nil
	}
	h := e.header
	o := e.newOp(transferring, b)
	if eager {
		e.transmit(p, outgoing{header: h, send: o, bytes: b.Bytes})
		return o
	}
	h.Kind, h.Ref = kindOffer, o.ref
	o.pending = 1 // the release
	e.transmit(p, outgoing{header: h, control: control{size: len(b.Bytes), addr: o.expose(p)}})
	return o
}

// spend takes credit for an eager message, if there is enough.
func (e *Engine) spend(p *peer, cost int) bool {
	if p.credit < cost {
		e.drain() // a rank that only sends has not seen what came back
	}
	if p.credit < cost {
		return false
	}
	p.credit -= cost
	return true
}

// expose returns the address at which p may reach o's buffer, or 0.
func (o *op) expose(p *peer) uint64 {
	if p.copier == nil {
		return 0
	}
	o.exposed = true
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(o.buf.Bytes))))
}

// settleAtOnce gives a new receive a message that was waiting for it, or the engine's error.
func (e *Engine) settleAtOnce(o *op) bool {
	if e.err != nil {
		o.state, o.err = done, e.err
		return true
	}
	found := e.unexpected.Find(o.entry.Key)
	if found != nil {
		e.unexpected.Remove(found)
		e.accept(o, &found.Value.arrival)
		e.pool.put(found.Value)
	}
	return found != nil
}

// receiver is the face that an Engine shows its transports.
type receiver Engine

func (r *receiver) Wake() {
	select {
	case r.kick <- struct{}{}:
	default:
	}
}

func (r *receiver) Place(h *transport.Header, size int) []byte {
	if r.err != nil || h.Kind != kindData || uint64(h.Ref) >= uint64(len(r.ops)) {
		return nil
	}
	o := r.ops[h.Ref]
	if o.state != transferring || size > len(o.buf.Bytes)-o.cursor {
		return nil
	}
	return o.buf.Bytes[o.cursor:][:size]
}

func (r *receiver) Deliver(from int, h *transport.Header, payload []byte) (more bool) {
	e := (*Engine)(r)
	if e.err != nil {
		return false
	}
	p := e.peer(from)
	if e.received++; h.Kind == kindEager && e.quickAccept(p, h, payload) {
		return e.posted.First() != nil
	}
	e.handle(p, h, payload)
	return false
}

func (e *Engine) handle(p *peer, h *transport.Header, payload []byte) {
	switch h.Kind {
	case kindNudge:
		e.signalWatchers()
	case kindEager, kindOffer:
		e.arrive(&arrival{p, *h, payload})
	case kindCredit:
		p.credit += decodeControl(payload).size
	case kindAsk:
		e.answer(p, e.ops[h.Ref], decodeControl(payload))
	case kindWrote:
		e.advance(e.ops[h.Ref], decodeControl(payload).size)
	case kindData:
		o := e.ops[h.Ref]
		if rest := o.buf.Bytes[o.cursor:]; unsafe.SliceData(rest) != unsafe.SliceData(payload) {
			copy(rest, payload)
		}
		e.advance(o, len(payload))
	case kindRelease:
		e.settle(e.ops[h.Ref], 1)
	}
}

func (e *Engine) arrive(a *arrival) {
	if found := e.posted.Find(a.header.Key); found != nil {
		e.posted.Remove(found)
		e.accept(found.Value, a)
		return
	}
	e.unexpected.Push(&e.pool.keep(a).entry)
	e.signalWatchers()
}

// accept gives a message to the receive that matched it.
func (e *Engine) accept(o *op, a *arrival) {
	o.state, o.status = transferring, a.status()
	n := a.size()
	switch room := len(o.buf.Bytes); {
	case n > 0 && a.typ() != o.buf.Type:
		n, o.err = 0, fmt.Errorf("%w: rank %d sent %v, and the buffer holds %v", ErrType, o.status.Source, a.typ(), o.buf.Type)
	case n > room:
		n, o.err = room, fmt.Errorf("%w: rank %d sent %d elements, and the buffer holds %d",
			ErrTruncated, o.status.Source, o.status.Count, o.buf.Type.count(room))
	}
	o.buf.Bytes = o.buf.Bytes[:n]
	p := a.from
	if a.header.Kind == kindOffer {
		e.fetch(p, o, a.header.Ref, decodeControl(a.payload).addr)
		return
	}
	copy(o.buf.Bytes, a.payload)
	e.complete(o)
	e.repay(p, len(a.payload))
}

// repay gives back the credit of an eager message, in batches.
func (e *Engine) repay(p *peer, size int) {
	if p.owed += eagerCost(size); p.owed >= e.window>>3 {
		e.sendControl(p, kindCredit, 0, control{size: p.owed})
		p.owed = 0
	}
}

// fetch fills o's buffer from an offer, whose bytes are at addr in p.
func (e *Engine) fetch(p *peer, o *op, send uint32, addr uint64) {
	if !e.connect(p) {
		return
	}
	n := len(o.buf.Bytes)
	own := 0 // how much of the front this rank reads itself
	if p.copier != nil && addr != 0 {
		if own = n; n >= splitLimit {
			own = n / 2 &^ 63
		}
	}
	o.pending, o.cursor = n, own
	if own < n {
		e.sendControl(p, kindAsk, send, control{offset: own, size: n - own, addr: o.expose(p), ref: o.ref})
	} else {
		o.cursor = 0
	}
	if own > 0 && p.copier.Read(o.buf.Bytes[:own], addr) != nil {
		p.copier = nil
		e.sendControl(p, kindAsk, send, control{size: own, ref: o.ref})
		own = 0
	}
	e.sendControl(p, kindRelease, send, control{})
	e.settle(o, own)
}

// answer delivers the part of a send that its receiver asked for.
func (e *Engine) answer(p *peer, o *op, ask control) {
	part := o.buf.Bytes[ask.offset:][:ask.size]
	if p.copier != nil && ask.addr != 0 {
		if p.copier.Write(ask.addr+uint64(ask.offset), part) == nil {
			e.sendControl(p, kindWrote, ask.ref, control{size: ask.size})
			return
		}
		p.copier = nil
	}
	e.transmit(p, outgoing{header: transport.Header{Kind: kindData, Ref: ask.ref}, send: o, bytes: part})
}

// advance records that the sender has delivered n more bytes of a receive.
func (e *Engine) advance(o *op, n int) {
	if o.cursor += n; o.cursor == len(o.buf.Bytes) {
		o.cursor = 0 // if more is to come, it is the front
	}
	e.settle(o, n)
}
