package rma

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// service does the accesses of origins that cannot reach this rank's part themselves.
type service struct {
	w            *Window
	context      *comm.Context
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

// run ends when the window closes, or when the engine fails, of which the program's
// own calls will tell it.
func (s *service) run() {
	s.layouts, s.refused = map[int]*[numSlots]*datatype.Type{}, map[int]bool{}
	message := datatype.Aligned(batchSize)
	for {
		status, err := s.context.Serve(datatype.Raw(message), tagRequests)
		if err != nil {
			return
		}
		s.w.orderMemory()
		for rest := message[:status.Size]; len(rest) > 0; {
			r, inline := decodeRequest(rest), 0
			if !r.detached {
				inline = r.operand
			}
			if s.handle(&r, rest[headerSize:][:inline], status.Source) != nil || r.kind == kindStop {
				return
			}
			rest = rest[headerSize+padded(inline):]
		}
	}
}

func (s *service) handle(r *request, operand []byte, origin int) (err error) {
	w, own := s.w, s.w.own
	switch r.kind {
	case kindPut, kindGet, kindUpdate, kindFetch:
		return s.access(r, operand, origin)
	case kindLayout:
		if operand, err = s.receive(r, operand, origin); err != nil {
			return err
		}
		if s.layouts[origin] == nil {
			s.layouts[origin] = new([numSlots]*datatype.Type)
		}
		s.layouts[origin][r.slot-1] = datatype.DecodeLayout(operand)
		return nil
	case kindMark:
		return s.notify(origin, tagMark)
	case kindLock:
		// The flag is up before we look, so a release is either seen or reported.
		own.control.queued.Store(true)
		s.queue = append(s.queue, claim{own.control.ticket(r.exclusive), origin})
		return s.grant()
	case kindRetry:
		return s.grant()
	case kindUnlock:
		w.leave(own, r.exclusive)
		if err := s.grant(); err != nil {
			return err
		}
	}
	return s.reply(datatype.Raw(nil), origin)
}

// receive returns a request's operand, which is inline unless it is detached.
func (s *service) receive(r *request, inline []byte, origin int) ([]byte, error) {
	if !r.detached {
		return inline, nil
	}
	s.operand = resize(s.operand, r.operand)
	_, err := s.context.Recv(datatype.Raw(s.operand), origin, tagOperand)
	return s.operand, err
}

func (s *service) reply(b datatype.Buffer, origin int) error {
	if s.refused[origin] {
		b.Element = refusal
		delete(s.refused, origin)
	}
	s.w.orderMemory()
	return s.context.Send(b, origin, tagReply, false)
}

func (s *service) notify(origin, tag int) error {
	s.w.orderMemory()
	return s.context.Send(datatype.Raw(nil), origin, tag, false)
}

func (s *service) access(r *request, operand []byte, origin int) (err error) {
	w := s.w
	if r.slot != 0 {
		r.layout = s.layouts[origin][r.slot-1]
	}
	switch {
	case w.flavor == Dynamic && !w.attached.cover(r.site):
		return s.refuse(r, origin)
	case r.kind == kindGet:
		return s.reply(w.own.buffer(r.site), origin)
	case r.kind == kindPut && r.detached:
		_, err = s.context.Recv(w.own.buffer(r.site), origin, tagOperand)
		return err
	case r.kind == kindPut:
		w.own.buffer(r.site).Unpack(operand, 0)
		return nil
	}
	u := update{Operation: r.operation, site: r.site}
	if u.src, err = s.receive(r, operand, origin); err != nil {
		return err
	}
	if r.kind == kindFetch {
		s.old = resize(s.old, r.size)
		u.old = s.old
	}
	if err := w.updateMapped(s.context, w.own, &u, false); err != nil || r.kind != kindFetch {
		return err
	}
	return s.reply(datatype.Raw(u.old), origin)
}

// refuse drops an access to memory that is not attached.
func (s *service) refuse(r *request, origin int) error {
	if s.refused[origin] = true; r.detached {
		// That truncates it. A worse error is the engine's, which the next call returns.
		_, _ = s.context.Recv(datatype.Raw(nil), origin, tagOperand)
	}
	if r.kind == kindGet || r.kind == kindFetch {
		return s.reply(datatype.Raw(nil), origin)
	}
	return nil
}

// grant answers the claims whose turn has come.
func (s *service) grant() error {
	n := 0
	for ; n < len(s.queue) && s.queue[n].reached(); n++ {
		if err := s.notify(s.queue[n].origin, tagGrant); err != nil {
			return err
		}
	}
	s.queue = append(s.queue[:0], s.queue[n:]...)
	if len(s.queue) == 0 {
		s.w.own.control.queued.Store(false)
	}
	return nil
}
