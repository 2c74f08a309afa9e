package rma

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// service does the accesses of origins that cannot reach this rank's part themselves. Requests are handled under the
// engine's lock, by whoever delivers them or the data that they wait for. Only a wait for the latch takes a goroutine.
type service struct {
	w       *Window
	context *comm.Context
	server  *comm.Server

	inbox   *[]byte // holds the latest message
	rest    []byte  // the requests of that which have yet to be handled
	origin  int     // of that message
	moving  kind    // of the requests whose data is on its way, if the server is busy
	posted  bool    // the first of rest has had the receive of its operand started
	latched bool    // a goroutine has taken the latch for it

	queue        []claim // in the order of their tickets
	operand, old []byte
	layouts      map[int]*[numSlots]*datatype.Type // by origin
	refused      map[int]bool                      // the origins that have yet to learn of a refusal
}

// claim is a rank on another host that waits for the window lock.
type claim struct {
	goal
	origin int
}

// serve starts the service.
func (w *Window) serve() *service {
	s := &service{w: w, context: w.context.ForService()}
	longest := transport.MaxEager
	if w.oneHost {
		longest = transport.MinEager
	}
	s.inbox = w.spares.inboxes.get(longest)
	s.layouts, s.refused = map[int]*[numSlots]*datatype.Type{}, map[int]bool{}
	s.server = s.context.NewServer(datatype.Raw(*s.inbox), tagRequests, s.work)
	s.server.Start()
	return s
}

// stop needs every request to have been handled.
func (s *service) stop() {
	s.server.Stop()
	s.w.spares.inboxes.put(s.inbox)
}

// awaitLatch fails only with the engine.
func (s *service) awaitLatch() {
	if s.w.latch(s.context, s.w.own) == nil {
		s.latched = true
		s.server.Resume()
	}
}

// work handles the requests of a message, as far as it can without waiting.
func (s *service) work(status comm.Status) (finished bool) {
	if len(s.rest) == 0 {
		s.rest, s.origin = (*s.inbox)[:status.Size], status.Source
	}
	s.w.orderMemory()
	for len(s.rest) > 0 {
		r, inline := decodeRequest(s.rest), 0
		if !r.detached {
			inline = r.operand
		}
		// Only a run of puts, or one of gets, moves its data together. All else finds the earlier requests done.
		if s.server.Busy() && (r.kind != s.moving || r.kind != kindPut && r.kind != kindGet || r.slot != 0) {
			return false
		}
		if s.moving = r.kind; !s.handle(&r, s.rest[headerSize:][:inline]) {
			return false
		}
		s.rest, s.posted = s.rest[headerSize+padded(inline):], false
	}
	return true
}

// handle reports false if the request has to wait, for its operand or for the latch.
func (s *service) handle(r *request, operand []byte) (handled bool) {
	own := s.w.own
	switch r.kind {
	case kindPut, kindGet, kindUpdate, kindFetch:
		return s.access(r, operand)
	case kindLayout:
		return s.keepLayout(r, operand)
	case kindMark:
		s.send(datatype.Raw(nil), s.origin, tagMark)
	case kindLock:
		// The flag is up before we look, so a release is either seen or reported.
		own.control.queued.Store(true)
		s.queue = append(s.queue, claim{own.control.ticket(r.exclusive), s.origin})
		s.grant()
	case kindDesk:
		s.attendDesk()
	case kindRetry:
		s.grant()
	case kindUnlock:
		s.w.leave(s.server, own, r.exclusive)
		s.grant()
		s.reply(datatype.Raw(nil))
	case kindFlush:
		s.reply(datatype.Raw(nil))
	}
	return true
}

func (s *service) send(b datatype.Buffer, to, tag int) {
	s.w.orderMemory()
	s.server.Send(b, to, tag)
}

func (s *service) reply(b datatype.Buffer) {
	if s.refused[s.origin] {
		b.Element = refusal
		delete(s.refused, s.origin)
	}
	s.send(b, s.origin, tagReply)
}

// receive returns a request's operand, which is inline unless it is detached, and reports whether that has come.
func (s *service) receive(r *request, inline []byte) ([]byte, bool) {
	if !r.detached {
		return inline, true
	}
	if !s.posted {
		s.operand, s.posted = resize(s.operand, r.operand), true
		s.server.Receive(datatype.Raw(s.operand), s.origin, tagOperand)
	}
	return s.operand, !s.server.Busy()
}

func (s *service) keepLayout(r *request, inline []byte) (handled bool) {
	operand, arrived := s.receive(r, inline)
	if !arrived {
		return false
	}
	if s.layouts[s.origin] == nil {
		s.layouts[s.origin] = new([numSlots]*datatype.Type)
	}
	s.layouts[s.origin][r.slot-1] = datatype.DecodeLayout(operand)
	return true
}

func (s *service) access(r *request, operand []byte) (handled bool) {
	w := s.w
	if r.slot != 0 {
		r.layout = s.layouts[s.origin][r.slot-1]
	}
	switch {
	case w.flavor == Dynamic && !w.attached.cover(r.site):
		s.refuse(r)
	case r.kind == kindGet:
		s.get(w.own.buffer(r.site))
	case r.kind == kindPut && r.detached:
		s.server.Receive(w.own.buffer(r.site), s.origin, tagOperand)
	case r.kind == kindPut:
		w.own.buffer(r.site).Unpack(operand, 0)
	default:
		return s.update(r, operand)
	}
	return true
}

func (s *service) get(b datatype.Buffer) {
	if b.Layout != nil && b.Size <= transport.MaxEager { // packed, it can go at once
		s.old = resize(s.old, b.Size)
		b.Pack(s.old, 0)
		b = datatype.Raw(s.old)
	}
	s.reply(b)
}

func (s *service) update(r *request, inline []byte) (handled bool) {
	operand, arrived := s.receive(r, inline)
	if !arrived {
		return false
	} else if !s.latched && !s.w.tryLatch(s.w.own) {
		go s.awaitLatch()
		return false
	}
	if old := s.updateLatched(r, operand); r.kind == kindFetch {
		s.reply(datatype.Raw(old))
	}
	return true
}

// updateLatched also lets go of the latch. It returns the earlier bytes if the request is a fetch.
func (s *service) updateLatched(r *request, operand []byte) (old []byte) {
	u := update{Operation: r.operation, site: r.site, src: operand}
	if r.kind == kindFetch {
		s.old = resize(s.old, r.size)
		u.old = s.old
	}
	s.w.updateLatched(s.w.own, &u)
	s.unlatch()
	return u.old
}

func (s *service) unlatch() {
	s.latched = false
	s.w.unlatch(s.server, s.w.own)
}

// refuse drops an access to memory that is not attached, or no longer is.
func (s *service) refuse(r *request) {
	if s.latched {
		s.unlatch()
	}
	if s.refused[s.origin] = true; r.detached && !s.posted {
		s.server.Receive(datatype.Raw(nil), s.origin, tagOperand) // which truncates it
	}
	if r.kind == kindGet || r.kind == kindFetch {
		s.reply(datatype.Raw(nil))
	}
}

// grant answers the claims whose turn has come.
func (s *service) grant() {
	n := 0
	for ; n < len(s.queue) && s.queue[n].reached(); n++ {
		s.send(datatype.Raw(nil), s.queue[n].origin, tagGrant)
	}
	s.queue = append(s.queue[:0], s.queue[n:]...)
	if len(s.queue) == 0 {
		s.w.own.control.queued.Store(false)
	}
}
