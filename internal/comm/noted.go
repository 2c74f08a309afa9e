package comm

import (
	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// This file has the sends and receives of a rank that is being checked. Such a message always goes by rendezvous, and
// its RTS ends in a note for the receiver's Observer.

// MaxNote bounds a note.
const MaxNote = 1 << 10

// Observer follows one send or receive. Its methods run under the engine's lock, and return the error that the
// operation is to have.
type Observer interface {
	// Matched precedes any change to a receive's buffer. early says that the message has had to wait for the receive.
	Matched(note []byte, s Status, early bool, err error) error
	Completed(s Status, err error) error
	Origin() stall.Origin
}

// Overseer is a rank's checker. Its methods run under the engine's lock.
type Overseer interface {
	// Polls precedes each test and each probe that does not wait.
	Polls()
	// InVain follows one that has found nothing, and reports whether the program seems to do nothing else, and to
	// have no end to it. packets only ever grows.
	InVain(packets func() uint64) (endless bool)
	OriginOf(note []byte) stall.Origin
	// BufferSends says that short sends are not to wait for their receives any more.
	BufferSends()
	// Heard takes what a rank has whispered, and must not keep it.
	Heard(payload []byte)
}

// Oversee sets the Overseer.
func (e *Engine) Oversee(o Overseer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.polling.Overseer = o
}

// Unwatched returns a way to survey this rank, or nil if a launcher or a test does that.
func (e *Engine) Unwatched() func() stall.State {
	if e.config.Watch != nil || e.stopAnswering != nil {
		return nil
	}
	return stall.Surveyor(e.world.rank, e, e.program())
}

// MaxWhisper bounds a whisper.
const MaxWhisper = transport.MinEager

// Whisper sends a packet to a rank's Overseer. Neither end counts it.
func (e *Engine) Whisper(to Process, payload []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.endpoint(to); e.connect(p) {
		e.header = transport.Header{Kind: kindWhisper}
		if p.sent--; !e.emit(p, payload) {
			e.postpone(p, e.holding(payload, nil))
		}
	}
}

func (e *Engine) hear(p *endpoint, payload []byte) {
	if p.received--; e.polling.Overseer != nil {
		e.polling.Heard(payload)
	}
}

// origin returns the call behind an op, if that is known.
func (o *op) origin() (origin stall.Origin) {
	if o.hooks != nil && o.hooks.observer != nil {
		origin = o.hooks.observer.Origin()
	}
	return origin
}

// noteIn returns the note in the payload of an RTS.
func noteIn(rts []byte) []byte {
	if decodeControl(rts).flags&enclosed != 0 {
		return nil
	}
	return rts[controlSize:]
}

// origin is the same for a message that waits for its receive.
func (m *message) origin() (origin stall.Origin) {
	if overseer := m.from.engine.polling.Overseer; overseer != nil && m.header.Kind == kindRTS {
		origin = overseer.OriginOf(noteIn(m.payload))
	}
	return origin
}

func (o *op) observe(observer Observer) *hooks {
	h := o.hook()
	h.observer = observer
	h.callbacks = append(h.callbacks, func(s Status, err error) { o.err = observer.Completed(s, err) })
	return h
}

// IsendNoted starts a synchronous send.
func (c *Context) IsendNoted(b datatype.Buffer, to, tag int, note []byte, observer Observer) Request {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	return c.sendNoted(b, to, tag, note, observer).request()
}

func (c *Context) sendNoted(b datatype.Buffer, to, tag int, note []byte, observer Observer) *op {
	e := c.engine
	c.noteSend(to, tag, b.Size)
	p := e.endpoint(c.peers[to])
	if c.refuses(c.plane) {
		return e.finished(Status{}, observer.Completed(Status{}, ErrRevoked))
	} else if !e.connect(p) {
		return e.finished(Status{}, observer.Completed(Status{}, e.err))
	}
	key := match.Key{Context: c.idAt(to) + c.plane, Source: int32(c.rank), Tag: int32(tag)}
	e.header = transport.Header{Kind: kindEager, Key: key, Element: b.Element}
	o := e.sendRTS(p, nil, note, b, true)
	key.Source = int32(to)
	o.context, o.kind, o.entry.Key = c, stall.Send, key
	o.observe(observer)
	return o
}

// unbuffered is the observer of a request that stands for a send, and can be completed before that.
type unbuffered struct {
	Observer
	send     *op
	buffered func()
}

// IsendUnbuffered is IsendNoted for a copy of the program's buffer. BufferSends completes its request, and calls buffered.
func (c *Context) IsendUnbuffered(b datatype.Buffer, to, tag int, note []byte, observer Observer, buffered func()) Request {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	send := c.sendNoted(b, to, tag, note, observer)
	if send.state == done {
		return send.request()
	}
	front := e.newExternal()
	front.context, front.kind, front.entry.Key = c, stall.Send, send.entry.Key
	stand := &unbuffered{observer, send, buffered}
	front.hook().observer, send.hooks.freed = stand, true
	send.hooks.callbacks = append(send.hooks.callbacks, func(_ Status, err error) {
		if front.standsFor() == stand {
			front.err = err
			e.complete(front)
		}
	})
	return front.request()
}

// standsFor returns nil unless o is the request of an IsendUnbuffered that is pending.
func (o *op) standsFor() (u *unbuffered) {
	if o.state == external && o.hooks != nil {
		u, _ = o.hooks.observer.(*unbuffered)
	}
	return u
}

// BufferSends lets the program go on after its short sends, as it would without the check.
func (e *Engine) BufferSends() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.polling.Overseer != nil {
		e.polling.BufferSends()
	}
	for _, o := range e.ops {
		if u := o.standsFor(); u != nil {
			u.buffered()
			e.complete(o)
		}
	}
}

// IrecvNoted starts a receive.
func (c *Context) IrecvNoted(b datatype.Buffer, from, tag int, observer Observer) Request {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := 0; i < pollBatch && e.poll(); i++ { // so that what has come counts as early
		if e.ready.first != nil {
			e.wake()
		}
	}
	o := e.newOp(posted)
	o.buf, o.context, o.kind, o.entry.Key = b, c, stall.Receive, c.pattern(from, tag)
	h := o.observe(observer)
	e.post(o)
	h.posted = true
	return o.request()
}

// Recall cancels the noted sends within this job that no receive has matched, and waits until none is in progress.
func (e *Engine) Recall() {
	e.mu.Lock()
	defer e.mu.Unlock()
	unsettled := func(o *op) bool {
		return o.state == transferring && o.kind == stall.Send && o.hooks != nil && o.hooks.observer != nil &&
			e.InJob(o.context.peers[o.entry.Key.Source])
	}
	for _, o := range e.ops {
		if unsettled(o) {
			e.sendControl(e.peerOf(o), kindCancel, o.ref, control{})
		}
	}
	e.lobby.outlast(func() (*op, bool) {
		for _, o := range e.ops {
			if unsettled(o) {
				return o, false
			}
		}
		return nil, true
	})
}
