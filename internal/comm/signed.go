package comm

import (
	"encoding/binary"
	"math"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// envelope is how the messages of one collective are addressed and signed.
type envelope struct {
	signature [signatureSize]byte
	element   datatype.Element
	tag       int32
	plane     uint8
	counted   bool // its messages count in Engine.unmatched
}

// seal fills in an envelope. Only a Create takes its Number from the program.
func (v *envelope) seal(s *Signature) {
	s.encode(&v.signature)
	v.element.ID, v.element.Size = s.Element.ID, s.Element.Size
	v.tag, v.plane = int32(s.Number&math.MaxInt32), uint8(collectives)
	if s.Kind == Create {
		v.plane = uint8(creations)
	} else if s.Kind.Recovers() {
		v.plane = uint8(recovery)
	} else if s.Kind&Nonblocking != 0 && s.Kind != Exchange|Nonblocking { // which is part of a call that blocks
		v.plane = uint8(nonblocking)
	}
}

// copySignature moves the two words as they have just been stored: a wider load would have to wait for those stores.
func copySignature(dst, src *[signatureSize]byte) {
	binary.LittleEndian.PutUint64(dst[0:], binary.LittleEndian.Uint64(src[0:]))
	binary.LittleEndian.PutUint64(dst[8:], binary.LittleEndian.Uint64(src[8:]))
}

// sendSigned starts a collective's send, which needs no op if it is complete already. Nor does a
// nonblocking schedule's that only waits for room, of which there may be thousands: that is postponed.
func (c *Context) sendSigned(v *envelope, src []byte, to int, s *Schedule) (o *op, postponed bool) {
	e := c.engine
	if v.counted && e.InJob(c.peers[to]) {
		e.unmatched++
	}
	if n := signatureSize + len(src); n <= cap(e.assembly) {
		payload := e.assembly[:n]
		copySignature((*[signatureSize]byte)(payload), &v.signature)
		copyShort(payload[signatureSize:], src)
		if c.quickSend(payload, v.element, to, int(v.tag), uint32(v.plane)) {
			return nil, false
		}
		// e.assembly grows to the longest eager packet of any link, and beyond, so it is no bound for this one.
		p, mayWait := e.endpoints[c.peers[to]], s != nil && !s.blocking && n <= transport.MinEager
		if mayWait && p != nil && len(p.backlog) > 0 && p.credit >= eagerCost(n) && e.err == nil {
			key := match.Key{Context: c.idAt(to) + uint32(v.plane), Source: int32(c.rank), Tag: v.tag}
			p.credit -= eagerCost(n)
			header := transport.Header{Kind: kindEager, Key: key, Element: v.element}
			e.postpone(p, outgoing{header: header, payload: src, loaded: true, step: s})
			return nil, true
		}
	}
	b := datatype.Raw(src)
	b.Element = v.element
	return c.sendBehind(v.signature[:], b, to, int(v.tag), uint32(v.plane), false), false
}

// receiveSigned starts a collective's receive. If it is a step of a schedule, the op is not the caller's to use.
func (c *Context) receiveSigned(v *envelope, dst []byte, from int, s *Schedule) *op {
	e := c.engine
	if v.counted && e.InJob(c.peers[from]) {
		e.unmatched--
	}
	o := e.newOp(posted)
	o.buf = datatype.Raw(dst)
	o.buf.Element, o.context, o.kind, o.schedule, o.strict = v.element, c, stall.Inside, s, true
	copySignature(&o.signature, &v.signature)
	o.entry.Key = match.Key{Context: c.id + uint32(v.plane), Source: int32(from), Tag: v.tag}
	if c.queued == 0 && e.err == nil && !c.revoked.Load() {
		e.posted.Push(&o.entry)
	} else {
		e.post(o)
	}
	return o
}

// checkSigned compares a message with the receive that it has matched.
func (o *op) checkSigned(a *arrival) error {
	element, peer := o.buf.Element, o.status.Source
	ours, theirs := decodeSignature(o.signature[:], element, o.entry.Key.Tag), a.signature()
	if err := ours.Check(&theirs, peer); err != nil || o.status.Size == o.buf.Size {
		return err
	}
	return errclass.NotSame.Errorf("rank %d sent %d elements where %d were due", peer, element.Count(o.status.Size), o.buf.Count())
}

// SendSigned is one send of a blocking collective that is too simple to repay a schedule.
func (c *Context) SendSigned(s *Signature, src []byte, to int) (err error) {
	v := envelope{counted: true}
	v.seal(s)
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if o, _ := c.sendSigned(&v, src, to, nil); o != nil {
		o.kind = stall.Inside
		_, err = e.await(o)
	}
	return err
}

// RecvSigned is the receive for a SendSigned, or for the same step of a schedule.
func (c *Context) RecvSigned(s *Signature, dst []byte, from int) error {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	v := envelope{counted: true}
	v.seal(s)
	_, err := e.await(c.receiveSigned(&v, dst, from, nil))
	return err
}

// LockEngine takes the engine's lock, which the next two need.
func (c *Context) LockEngine() { c.engine.mu.Lock() }

// UnlockEngine undoes LockEngine.
func (c *Context) UnlockEngine() { c.engine.mu.Unlock() }

// QuickSendSigned is SendSigned in the plane of blocking collectives, if that takes no wait.
func (c *Context) QuickSendSigned(s *Signature, src []byte, to int) bool {
	e, n := c.engine, signatureSize+len(src)
	if n > cap(e.assembly) {
		return false
	}
	payload := e.assembly[:n]
	s.encode((*[signatureSize]byte)(payload))
	copyShort(payload[signatureSize:], src)
	sent := c.quickSend(payload, s.Element, to, int(s.Number&math.MaxInt32), collectives)
	if sent && e.InJob(c.peers[to]) {
		e.unmatched++
	}
	return sent
}

// QuickRecvSigned is the same for RecvSigned.
func (c *Context) QuickRecvSigned(s *Signature, dst []byte, from int) bool {
	return c.queued == 0 && c.engine.posted.First() == nil && c.expect(s, dst, from)
}
