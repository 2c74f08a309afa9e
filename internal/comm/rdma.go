package comm

import (
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// offer exposes a long send for its receiver to read, and puts the key into its RTS.
func (e *Engine) offer(p *endpoint, o *op, rts *control) {
	if o.buf.Layout != nil || o.buf.Size <= p.limits.Eager {
		return
	}
	var key transport.Key
	if key, o.exposure = e.routes.fabric.Expose(o.buf.Bytes(), transport.ForMessage); o.exposure != nil {
		o.exposed, rts.addr, rts.offset, rts.flags = true, key.Addr, int(key.Secret), keyed
	}
}

// conceal ends what offer has begun, once the receiver has read the send or said that it will not.
func (o *op) conceal() {
	if o.exposure != nil {
		o.exposure.Release()
		o.exposure = nil
	}
}

// read starts to fill a receive from a send that has been offered, and reports whether it could.
func (e *Engine) read(p *endpoint, o *op, send uint32, rts control) bool {
	if p.rdma == nil || !p.rdma.Open() || o.buf.Layout != nil || o.buf.Size == 0 {
		return false
	}
	o.exposed, o.cursor = true, int(send)
	p.rdma.Read(o.buf.Bytes(), transport.Key{Addr: rts.addr, Secret: uint64(rts.offset)}, (*reading)(o))
	return true
}

// reading is a receive that the fabric fills. Its cursor is the ref of the send.
type reading op

func (r *reading) Transferred(from transport.Peer) {
	o, p := (*op)(r), from.(*endpoint)
	if e := p.engine; e.err == nil { // after a failure the op is complete already, and may be another's
		e.sendControl(p, kindFIN, uint32(o.cursor), control{})
		e.settle(o, o.pending)
	}
}

// Expose lets ranks on other hosts reach some memory until release is called. That is nil if they cannot.
func (e *Engine) Expose(b []byte) (key transport.Key, release func()) {
	if e.routes.fabric == nil || len(b) == 0 {
		return key, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.err != nil {
		return key, nil
	}
	key, exposure := e.routes.fabric.Expose(b, transport.ForWindow)
	if exposure == nil {
		return key, nil
	}
	return key, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !e.closed {
			exposure.Release()
		}
	}
}

// Remote is memory that another rank has exposed. Accesses to it are ordered with nothing, and need no call of that rank's.
type Remote struct {
	context *Context
	rank    int
	key     transport.Key

	// Engine.mu guards these.
	open    int // the accesses that are not complete
	waiting []*op
}

// Remote returns access to what a rank has exposed under a key, or nil if this rank has no fabric.
func (c *Context) Remote(rank int, key transport.Key) *Remote {
	if c.engine.routes.fabric == nil {
		return nil
	}
	return &Remote{context: c, rank: rank, key: key}
}

// link returns nil unless the fabric has reached the rank.
func (r *Remote) link() transport.RDMA {
	e := r.context.engine
	if p := e.endpoint(r.context.peers[r.rank]); e.connect(p) && p.rdma != nil && p.rdma.Open() {
		return p.rdma
	}
	return nil
}

// Read starts to fill dst, which is not empty, and reports whether it could.
func (r *Remote) Read(dst []byte, at int) (started bool) {
	r.context.engine.mu.Lock()
	defer r.context.engine.mu.Unlock()
	l := r.link()
	if l != nil {
		r.open++
		l.Read(dst, r.key.At(at), r)
	}
	return l != nil
}

// Write is the same for storing src. Unless that has been copied, it is in use until Done.
func (r *Remote) Write(at int, src []byte) (started, copied bool) {
	r.context.engine.mu.Lock()
	defer r.context.engine.mu.Unlock()
	l := r.link()
	if l != nil {
		r.open++
		copied = l.Write(r.key.At(at), src, r)
	}
	return l != nil, copied
}

// Done returns a request that is complete once no access is under way.
func (r *Remote) Done() Request {
	e := r.context.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if r.open == 0 || e.err != nil {
		return e.finished(Status{}, e.err).request()
	}
	o := e.newOp(external)
	o.context, o.kind, o.entry.Key = r.context, stall.Inside, r.context.pattern(r.rank, Any)
	r.waiting = append(r.waiting, o)
	return o.request()
}

// Transferred implements transport.Completion.
func (r *Remote) Transferred(transport.Peer) {
	e := r.context.engine
	if r.open--; r.open > 0 || e.err != nil {
		return
	}
	for _, o := range r.waiting {
		e.complete(o)
	}
	r.waiting = r.waiting[:0]
}
