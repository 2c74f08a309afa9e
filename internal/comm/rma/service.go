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
}

// claim is a rank on another host that waits for the window lock.
type claim struct {
	goal
	origin int
}

// run ends when the window closes, or when the engine fails, of which the program's
// own calls will tell it.
func (s *service) run() {
	request := make([]byte, requestSize)
	for {
		status, err := s.context.Serve(datatype.Raw(request), tagRequest)
		if err != nil {
			return
		}
		h := decodeHeader(request)
		s.w.orderMemory()
		if s.handle(h, request[headerSize:status.Size], status.Source) != nil || h.kind == kindStop {
			return
		}
	}
}

func (s *service) handle(h header, operand []byte, origin int) (err error) {
	w, own := s.w, s.w.own
	switch h.kind {
	case kindPut:
		if memory := own.memory[h.offset:][:h.size]; h.detached {
			_, err = s.context.Recv(datatype.Raw(memory), origin, tagOperand)
		} else {
			copy(memory, operand)
		}
		return err
	case kindGet:
		return s.reply(own.memory[h.offset:][:h.size], origin)
	case kindUpdate, kindFetch:
		return s.update(h, operand, origin)
	case kindLock:
		// The flag is up before we look, so a release is either seen or reported.
		own.control.queued.Store(true)
		s.queue = append(s.queue, claim{own.control.ticket(h.exclusive), origin})
		return s.grant()
	case kindRetry:
		return s.grant()
	case kindUnlock:
		w.leave(own, h.exclusive)
		if err := s.grant(); err != nil {
			return err
		}
	}
	return s.reply(nil, origin)
}

func (s *service) reply(b []byte, origin int) error {
	s.w.orderMemory()
	return s.context.Send(datatype.Raw(b), origin, tagReply, false)
}

func (s *service) update(h header, operand []byte, origin int) error {
	u := update{Operation: h.operation, offset: h.offset, size: h.size, src: operand}
	if h.detached {
		n := h.size
		if h.operation.Op == Swap {
			n *= 2
		}
		s.operand = resize(s.operand, n)
		u.src = s.operand
		if _, err := s.context.Recv(datatype.Raw(u.src), origin, tagOperand); err != nil {
			return err
		}
	}
	if h.kind == kindFetch {
		s.old = resize(s.old, h.size)
		u.old = s.old
	}
	if err := s.w.updateMapped(s.context, s.w.own, &u, false); err != nil || h.kind != kindFetch {
		return err
	}
	return s.reply(u.old, origin)
}

// grant answers the claims whose turn has come.
func (s *service) grant() error {
	n := 0
	for ; n < len(s.queue) && s.queue[n].reached(); n++ {
		if err := s.reply(nil, s.queue[n].origin); err != nil {
			return err
		}
	}
	s.queue = append(s.queue[:0], s.queue[n:]...)
	if len(s.queue) == 0 {
		s.w.own.control.queued.Store(false)
	}
	return nil
}
