package comm

import (
	"slices"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/contest"
	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

const (
	// splitLimit is the least length for which sharing a copy repays two more packets.
	splitLimit = 32 << 10
	// mostEnclosed is the most that a synchronous send puts in its RTS.
	mostEnclosed = 1 << 10
)

// send starts a send, behind a signature if it is a collective's. It returns nil if that is already complete.
func (e *Engine) send(p *endpoint, key match.Key, signature []byte, b datatype.Buffer, synchronous bool) *op {
	n := len(signature) + b.Size
	eager := e.connect(p) && !synchronous && (n <= p.limits.Eager || n <= p.limits.Offer && b.Layout == nil) &&
		e.spend(p, eagerCost(n))
	// Half of the credit is kept for standard sends, since programs count on those being buffered.
	encloses := synchronous && len(signature) == 0 && n <= mostEnclosed && p.credit > p.creditLimit/2 &&
		e.spend(p, eagerCost(controlSize+n))
	if e.err != nil {
		return e.finished(Status{}, e.err)
	}
	e.header = transport.Header{Kind: kindEager, Key: key, Element: b.Element}
	if encloses {
		return e.sendEnclosed(p, b)
	} else if !eager {
		return e.sendRTS(p, signature, nil, b, synchronous)
	}
	asItIs := len(signature) == 0 && b.Layout == nil
	var payload []byte
	if asItIs {
		payload = b.Bytes()
	} else {
		e.assembly = slices.Grow(e.assembly[:0], n)
		payload = e.assembly[:n]
		b.Pack(payload[copy(payload, signature):], 0)
	}
	if e.emit(p, payload) {
		return nil
	} else if n > p.limits.Eager {
		p.credit += eagerCost(n)
		return e.sendRTS(p, signature, nil, b, false)
	}
	o := e.newOp(transferring)
	o.buf, o.pending = b, 1
	if asItIs {
		e.postpone(p, outgoing{header: e.header, payload: payload, loaded: true, send: o})
	} else {
		e.postpone(p, e.holding(payload, o))
	}
	return o
}

func (e *Engine) sendRTS(p *endpoint, signature, note []byte, b datatype.Buffer, synchronous bool) *op {
	o := e.newRendezvous(b, synchronous)
	if o.long = b.Size >= splitLimit; o.long {
		e.longSends++
	}
	rts := control{size: b.Size, addr: o.expose(p)}
	if p.rdma != nil {
		e.offer(p, o, &rts)
	}
	e.transmit(p, append(rts.append(append(e.assembly[:0], signature...)), note...))
	return o
}

// sendEnclosed sends an RTS that holds the message, and so needs no answer but the FIN. That also returns its credit.
func (e *Engine) sendEnclosed(p *endpoint, b datatype.Buffer) *op {
	o, n := e.newRendezvous(b, true), controlSize+b.Size
	o.encloses, e.assembly = true, slices.Grow(e.assembly[:0], n)
	payload := control{size: b.Size, flags: enclosed}.append(e.assembly)[:n]
	b.Pack(payload[controlSize:], 0)
	e.transmit(p, payload)
	return o
}

// newRendezvous returns a send that waits for its FIN, and turns e.header into that of its RTS.
func (e *Engine) newRendezvous(b datatype.Buffer, synchronous bool) *op {
	o := e.newOp(transferring)
	o.buf, o.strict, o.encloses, o.pending = b, synchronous, false, 1
	e.header.Kind, e.header.Ref = kindRTS, o.ref
	return o
}

// spend takes credit for an eager packet, if there is enough.
func (e *Engine) spend(p *endpoint, cost int) bool {
	// A rank that only sends has not seen what came back.
	for i := 0; p.credit < cost && i < pollBatch && e.pollAside(); i++ {
	}
	if p.credit < cost || !e.connect(p) {
		return false
	}
	p.credit -= cost
	return true
}

// repay gives back the credit of an eager packet, in batches.
func (e *Engine) repay(p *endpoint, size int) {
	p.owed += eagerCost(size)
	if p.owed >= p.repayAt() && !p.left {
		e.sendControl(p, kindCredit, 0, control{size: p.owed})
		p.owed = 0
	}
}

func (p *endpoint) repayAt() int { return p.creditLimit >> 3 }

// expose returns the address at which p may reach o's buffer, or 0.
func (o *op) expose(p *endpoint) uint64 {
	if p.copier == nil || o.buf.Layout != nil {
		return 0
	}
	o.exposed = true
	return uint64(uintptr(o.buf.Base))
}

// post gives a new receive a message that was waiting for it, or queues it.
func (e *Engine) post(o *op) {
	if e.err != nil {
		o.err = e.err
		e.complete(o)
	} else if o.context.refuses(planeOf(o.entry.Key)) {
		o.err = ErrRevoked
		e.complete(o)
	} else if m := e.claim(o.entry.Key); m != nil {
		e.active = true // or the background goroutine would queue a stream as fast as the program takes it
		e.accept(o, &m.arrival)
		e.pool.put(m)
	} else {
		e.posted.Push(&o.entry)
	}
}

// Place implements transport.Peer.
func (p *endpoint) Place(h *transport.Header, size int) []byte {
	e := p.engine
	if e.err != nil || h.Kind != kindData || uint64(h.Ref) >= uint64(len(e.ops)) {
		return nil
	}
	o := e.ops[h.Ref]
	if o.state != transferring || o.buf.Layout != nil || size > o.buf.Size-o.cursor {
		return nil
	}
	return o.buf.Bytes()[o.cursor:][:size]
}

// Deliver implements transport.Peer.
func (p *endpoint) Deliver(h *transport.Header, payload []byte) (more bool) {
	e := p.engine
	if e.err != nil {
		return false
	}
	p.received++
	if h.Kind == kindEager && e.expected.context != nil && e.expected.meet(h, payload) {
		e.repay(p, len(payload))
		return false
	} else if h.Kind == kindEager && e.quickAccept(p, h, payload) {
		return e.posted.First() != nil
	}
	e.handle(p, h, payload)
	return false
}

func (e *Engine) handle(p *endpoint, h *transport.Header, payload []byte) {
	switch h.Kind {
	case kindEager, kindRTS:
		e.arrive(&arrival{p, *h, payload})
	case kindCredit:
		p.credit += decodeControl(payload).size
	case kindCTS:
		e.answer(p, e.ops[h.Ref], decodeControl(payload))
	case kindWrote:
		e.filled(e.ops[h.Ref], decodeControl(payload).size)
	case kindData:
		o := e.ops[h.Ref]
		if o.buf.Layout != nil || unsafe.Add(o.buf.Base, o.cursor) != unsafe.Pointer(&payload[0]) {
			e.unpackTimed(p, o, payload)
		}
		e.filled(o, len(payload))
	case kindFIN:
		o := e.ops[h.Ref]
		if o.conceal(); o.encloses {
			p.credit += eagerCost(controlSize + o.buf.Size)
		}
		if flags := decodeControl(payload).flags; flags&canceled != 0 {
			o.err = errCanceled
		} else if flags&revoked != 0 {
			o.err = ErrRevoked
			e.revoke(o.context.id) // the word itself may still be on its way
		} else if o.strict && flags&dropped != 0 {
			o.err = errclass.CommFreed.Errorf("the receiver has closed the communicator")
		}
		e.settle(o, 1)
	case kindCancel:
		e.withdraw(p, h.Ref)
	case kindRevoke:
		e.revoke(h.Ref)
	case kindUnreached:
		e.hearOfUnreached(p, Process(h.Ref))
	case kindWhisper:
		e.hear(p, payload)
	case kindNudge:
		e.signalWatchers()
	case kindGoodbye:
		p.left = true
		e.signalWatchers()
	}
}

func (e *Engine) arrive(a *arrival) {
	if found := e.posted.Find(a.header.Key); found != nil {
		e.posted.Remove(found)
		e.accept(found.Value, a)
	} else if c := e.contexts[a.header.Key.Context&^(numPlanes-1)]; c == nil {
		e.drop(a) // a context is open before any peer hears of it, so this one has been closed
	} else if c.refuses(planeOf(a.header.Key)) {
		e.dropAs(a, revoked)
	} else {
		e.keep(a, c)
	}
}

// drop discards a message, and frees what its sender holds for it.
func (e *Engine) drop(a *arrival) { e.dropAs(a, dropped) }

func (e *Engine) dropAs(a *arrival, why flags) {
	if a.header.Kind == kindRTS {
		e.sendControl(a.from, kindFIN, a.header.Ref, control{flags: why})
	} else {
		e.repay(a.from, len(a.payload))
	}
}

// withdraw discards the RTS of a send that has been canceled, unless a receive has matched it.
func (e *Engine) withdraw(p *endpoint, send uint32) {
	for entry := e.unexpected.First(); entry != nil; entry = entry.Next() {
		if m := entry.Value; m.from == p && m.header.Kind == kindRTS && m.header.Ref == send {
			e.pool.put(e.dequeue(entry))
			e.sendControl(p, kindFIN, send, control{flags: canceled})
			return
		}
	}
}

// accept gives a message to the receive that matched it.
func (e *Engine) accept(o *op, a *arrival) {
	body := a.payload
	if o.strict {
		body = body[signatureSize:]
	}
	o.state, o.status = transferring, a.statusOf(body)
	switch s, b := &o.status, &o.buf; {
	case o.strict:
		if o.err = o.checkSigned(a); o.err != nil {
			b.Size = 0
		}
	case s.Size > 0 && s.Element != b.Element && !b.Takes(s.Element, s.Size):
		b.Size, o.err = 0, errclass.Type.Errorf("rank %d sent %v, and the buffer holds %v", s.Source, s.Element, b.Element)
	case s.Size > b.Size:
		o.err = errclass.Truncate.Errorf("rank %d sent %d elements, and the buffer holds %d",
			s.Source, b.Element.Count(s.Size), b.Count())
	default:
		b.Size = s.Size
	}
	if a.header.Kind != kindRTS {
		o.buf.Unpack(body[:o.buf.Size], 0)
		e.complete(o)
		e.repay(a.from, len(a.payload))
		return
	}
	if h := o.hooks; h != nil && h.observer != nil {
		o.err = h.observer.Matched(noteIn(body), o.status, !h.posted, o.err)
	}
	if rts := decodeControl(body); rts.flags&enclosed == 0 {
		e.fetch(a.from, o, a.header.Ref, rts)
		return
	}
	o.buf.Unpack(body[controlSize:][:o.buf.Size], 0)
	e.sendControl(a.from, kindFIN, a.header.Ref, control{})
	e.complete(o)
}

// fetch fills o's buffer from a send of p's, whose RTS says where its bytes are, if they can be reached.
func (e *Engine) fetch(p *endpoint, o *op, send uint32, rts control) {
	if !e.connect(p) {
		return
	}
	n, addr := o.buf.Size, rts.addr
	o.pending, o.cursor = n, 0
	if rts.flags&keyed != 0 && e.read(p, o, send, rts) {
		return
	}
	if n > 0 && (p.copier == nil || addr == 0 || o.buf.Layout != nil) {
		cts := control{size: n, addr: o.expose(p), ref: o.ref, flags: alsoFIN}
		if o.buf.Layout != nil {
			cts.flags |= inPieces
		}
		e.sendControl(p, kindCTS, send, cts)
		return
	}
	c := e.contestFor(p, o)
	if c != nil && c.Next() == contest.Staged {
		e.sendControl(p, kindCTS, send, control{size: n, ref: o.ref, flags: alsoFIN})
		return
	}
	own := n // how much of the front this rank reads itself
	// In an exchange every rank has its own copy to make, and no time for half of another's.
	if n >= splitLimit && e.longSends == 0 && !e.oversubscribed {
		own = n / 2 &^ 63
		o.cursor = own
		e.sendControl(p, kindCTS, send, control{offset: own, size: n - own, addr: o.expose(p), ref: o.ref})
	}
	if own > 0 && p.readTimed(c, o.buf.Bytes()[:own], addr) != nil {
		p.copier = nil
		e.sendControl(p, kindCTS, send, control{size: own, ref: o.ref, flags: alsoFIN})
		return
	}
	e.sendControl(p, kindFIN, send, control{})
	e.settle(o, own)
}

// answer delivers the part of a send that a CTS asks for.
func (e *Engine) answer(p *endpoint, o *op, cts control) {
	if o.conceal(); cts.flags&alsoFIN == 0 {
		o.pending++ // otherwise this answer takes the FIN's place
	}
	if p.copier != nil && cts.addr != 0 && o.buf.Layout == nil {
		if p.copier.Write(cts.addr+uint64(cts.offset), o.buf.Bytes()[cts.offset:][:cts.size]) == nil {
			e.sendControl(p, kindWrote, cts.ref, control{size: cts.size})
			e.settle(o, 1)
			return
		}
		p.copier = nil
	}
	out := outgoing{send: o, from: cts.offset, end: cts.offset + cts.size, piece: p.limits.Payload}
	out.header = transport.Header{Kind: kindData, Ref: cts.ref}
	if o.buf.Layout != nil || cts.flags&inPieces != 0 {
		out.piece = p.limits.Piece
	}
	if len(p.backlog) == 0 {
		if done, _ := e.push(p, &out); done {
			return
		}
	}
	e.postpone(p, out)
}

// filled records that the sender has delivered n more bytes of a receive.
func (e *Engine) filled(o *op, n int) {
	o.cursor += n
	if o.cursor == o.buf.Size {
		o.cursor = 0 // if more is to come, it is the front
	}
	e.settle(o, n)
}
