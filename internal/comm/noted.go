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
}

func (o *op) observe(observer Observer) *hooks {
	h := o.hook()
	h.observer = observer
	h.callbacks = append(h.callbacks, func(s Status, err error) { o.err = observer.Completed(s, err) })
	return h
}

// IsendNoted starts a synchronous send.
func (c *Context) IsendNoted(b datatype.Buffer, to, tag int, note []byte, observer Observer) Request {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	c.noteSend(to, tag, b.Size)
	p := e.endpoint(c.peers[to])
	if c.refuses(c.plane) {
		return e.finished(Status{}, observer.Completed(Status{}, ErrRevoked)).request()
	} else if !e.connect(p) {
		return e.finished(Status{}, observer.Completed(Status{}, e.err)).request()
	}
	key := match.Key{Context: c.idAt(to) + c.plane, Source: int32(c.rank), Tag: int32(tag)}
	e.header = transport.Header{Kind: kindEager, Key: key, Element: b.Element}
	o := e.sendRTS(p, nil, note, b, true)
	key.Source = int32(to)
	o.context, o.kind, o.entry.Key = c, stall.Send, key
	o.observe(observer)
	return o.request()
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
