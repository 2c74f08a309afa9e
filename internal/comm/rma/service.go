package rma

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// service does the accesses of origins that cannot reach this rank's part themselves. Most requests are
// handled at once, by whoever delivers them. Its goroutine takes over at the first that needs a wait.
type service struct {
	w       *Window
	context *comm.Context
	server  *comm.Server

	rest    []byte // the requests of the latest message that have yet to be handled
	origin  int    // of that message
	atOnce  bool   // this is a delivery, which holds the engine's lock and must not wait
	owed    []answer
	stopped bool

	queue        []claim // in the order of their tickets
	operand, old []byte
	layouts      map[int]*[numSlots]*datatype.Type // by origin
	refused      map[int]bool                      // the origins that have yet to learn of a refusal
}

// answer is a message that could not be sent at once.
type answer struct {
	datatype.Buffer
	to, tag int
}

// claim is a rank on another host that waits for the window lock.
type claim struct {
	goal
	origin int
}

// serve ends when the window closes, or when the engine fails, of which the program's own calls will tell it.
func (w *Window) serve() {
	s := &service{w: w, context: w.context.ForService()}
	s.layouts, s.refused = map[int]*[numSlots]*datatype.Type{}, map[int]bool{}
	message := datatype.Aligned(batchSize)
	s.server = s.context.NewServer(datatype.Raw(message), tagRequests, func(status comm.Status) bool {
		s.rest, s.origin, s.atOnce = message[:status.Size], status.Source, true
		_ = s.work() // only a wait can fail
		s.atOnce = false
		return len(s.rest) == 0 && len(s.owed) == 0
	})
	for err := error(nil); err == nil && !s.stopped; {
		err = s.server.Serve()
		for i := 0; err == nil && i < len(s.owed); i++ {
			err = s.send(s.owed[i].Buffer, s.owed[i].to, s.owed[i].tag)
		}
		if s.owed = s.owed[:0]; err == nil {
			err = s.work()
		}
	}
}

// work handles requests, as far as it may.
func (s *service) work() error {
	s.w.orderMemory()
	for len(s.rest) > 0 && len(s.owed) == 0 {
		r, inline := decodeRequest(s.rest), 0
		if !r.detached {
			inline = r.operand
		}
		if s.atOnce && (r.detached || r.kind == kindStop) {
			break
		}
		if handled, err := s.handle(&r, s.rest[headerSize:][:inline]); !handled || err != nil {
			return err
		}
		s.rest = s.rest[headerSize+padded(inline):]
	}
	return nil
}

// handle reports false if it has done nothing, because it would have had to wait.
func (s *service) handle(r *request, operand []byte) (handled bool, err error) {
	own := s.w.own
	switch r.kind {
	case kindPut, kindGet, kindUpdate, kindFetch:
		return s.access(r, operand)
	case kindLayout:
		return true, s.keepLayout(r, operand)
	case kindMark:
		return true, s.send(datatype.Raw(nil), s.origin, tagMark)
	case kindLock:
		// The flag is up before we look, so a release is either seen or reported.
		own.control.queued.Store(true)
		s.queue = append(s.queue, claim{own.control.ticket(r.exclusive), s.origin})
		return true, s.grant()
	case kindRetry:
		return true, s.grant()
	case kindUnlock:
		s.w.leave(s.nudger(), own, r.exclusive)
		if err := s.grant(); err != nil {
			return true, err
		}
	case kindStop:
		s.stopped = true
	}
	return true, s.reply(datatype.Raw(nil))
}

func (s *service) nudger() nudger {
	if s.atOnce {
		return s.server
	}
	return s.context
}

func (s *service) send(b datatype.Buffer, to, tag int) error {
	if s.w.orderMemory(); !s.atOnce {
		return s.context.Send(b, to, tag, false)
	}
	if len(s.owed) > 0 || !s.server.TrySend(b, to, tag) {
		s.owed = append(s.owed, answer{b, to, tag})
	}
	return nil
}

func (s *service) reply(b datatype.Buffer) error {
	if s.refused[s.origin] {
		b.Element = refusal
		delete(s.refused, s.origin)
	}
	return s.send(b, s.origin, tagReply)
}

// receive returns a request's operand, which is inline unless it is detached.
func (s *service) receive(r *request, inline []byte) ([]byte, error) {
	if !r.detached {
		return inline, nil
	}
	s.operand = resize(s.operand, r.operand)
	_, err := s.context.Recv(datatype.Raw(s.operand), s.origin, tagOperand)
	return s.operand, err
}

func (s *service) keepLayout(r *request, operand []byte) error {
	operand, err := s.receive(r, operand)
	if err != nil {
		return err
	}
	if s.layouts[s.origin] == nil {
		s.layouts[s.origin] = new([numSlots]*datatype.Type)
	}
	s.layouts[s.origin][r.slot-1] = datatype.DecodeLayout(operand)
	return nil
}

func (s *service) access(r *request, operand []byte) (handled bool, err error) {
	w := s.w
	if r.slot != 0 {
		r.layout = s.layouts[s.origin][r.slot-1]
	}
	switch {
	case w.flavor == Dynamic && !w.attached.cover(r.site):
		err = s.refuse(r)
	case r.kind == kindGet:
		err = s.get(w.own.buffer(r.site))
	case r.kind == kindPut && r.detached:
		_, err = s.context.Recv(w.own.buffer(r.site), s.origin, tagOperand)
	case r.kind == kindPut:
		w.own.buffer(r.site).Unpack(operand, 0)
	default:
		return s.update(r, operand)
	}
	return true, err
}

func (s *service) get(b datatype.Buffer) error {
	if b.Layout != nil && b.Size <= batchSize { // packed, it can go at once
		s.old = resize(s.old, b.Size)
		b.Pack(s.old, 0)
		b = datatype.Raw(s.old)
	}
	return s.reply(b)
}

func (s *service) update(r *request, operand []byte) (handled bool, err error) {
	w, u := s.w, update{Operation: r.operation, site: r.site}
	if u.src, err = s.receive(r, operand); err != nil {
		return true, err
	}
	if r.kind == kindFetch {
		s.old = resize(s.old, r.size)
		u.old = s.old
	}
	if !w.tryLatch(w.own) {
		if s.atOnce {
			return false, nil
		} else if err := w.latch(s.context, w.own); err != nil {
			return true, err
		}
	}
	w.updateLatched(w.own, &u)
	if w.unlatch(s.nudger(), w.own); r.kind == kindFetch {
		err = s.reply(datatype.Raw(u.old))
	}
	return true, err
}

// refuse drops an access to memory that is not attached.
func (s *service) refuse(r *request) error {
	if s.refused[s.origin] = true; r.detached {
		// That truncates it. A worse error is the engine's, which the next call returns.
		_, _ = s.context.Recv(datatype.Raw(nil), s.origin, tagOperand)
	}
	if r.kind == kindGet || r.kind == kindFetch {
		return s.reply(datatype.Raw(nil))
	}
	return nil
}

// grant answers the claims whose turn has come.
func (s *service) grant() error {
	n := 0
	for ; n < len(s.queue) && s.queue[n].reached(); n++ {
		if err := s.send(datatype.Raw(nil), s.queue[n].origin, tagGrant); err != nil {
			return err
		}
	}
	s.queue = append(s.queue[:0], s.queue[n:]...)
	if len(s.queue) == 0 {
		s.w.own.control.queued.Store(false)
	}
	return nil
}
