package comm

import (
	"slices"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// State tells what this rank's calls wait for. Only sleepers count, and they
// find out where they were called only now, so a busy rank pays nothing for it.
func (e *Engine) State() stall.State {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.askSleepers()
	s := stall.State{Sent: e.sent, Received: e.received, Unreceived: e.unreceived()}
	s.Stuck = e.asleep > 0 && e.err == nil && len(e.backlogged) == 0 && e.routes.abroad == nil &&
		e.computing == 0 && e.ready.first == nil && e.forCaller.first == nil
	waits, steps := map[*waiter][]*op{}, map[*Schedule]*op{}
	for _, o := range e.ops {
		if o.waiter != nil {
			waits[o.waiter] = append(waits[o.waiter], o)
		} else if o.schedule != nil && o.state != running {
			steps[o.schedule] = o
		}
	}
	for _, w := range e.waiters {
		if !w.asleep || w.idle {
			continue
		}
		s.Stuck = s.Stuck && !w.mayGiveUp && w.callers != nil
		site := stall.Locate(w.callers)
		if w.context != nil {
			s.Waits = append(s.Waits, w.context.describe(site, w.kind, w.key))
			continue
		}
		for _, o := range waits[w][:min(len(waits[w]), stall.MaxWaits)] {
			s.Waits = append(s.Waits, o.describe(site, steps[o.schedule]))
		}
	}
	s.Waits = s.Waits[:min(len(s.Waits), stall.MaxWaits)]
	return s
}

// askSleepers has each sleeper note its callers.
func (e *Engine) askSleepers() {
	var asked []*waiter
	for _, w := range e.waiters {
		if w.asleep && !w.idle && !w.asked && w.callers == nil {
			asked = append(asked, w)
			e.rouse(w)
			w.asked = true
		}
	}
	for slices.ContainsFunc(asked, func(w *waiter) bool { return w.asked }) {
		e.answered.Wait()
	}
}

// describe adds what o waits for to a call's site. If o is a schedule, step is one of its sends or receives.
func (o *op) describe(site stall.Wait, step *op) stall.Wait {
	key := o.entry.Key
	if step != nil {
		key.Source = step.entry.Key.Source
	}
	if s := o.schedule; s != nil {
		if !s.blocking {
			site.Collective = decodeSignature(s.signature[:], s.element, s.tag).Kind.String()
		}
		if s.err != nil {
			site.Failure = s.err.Error()
		}
	}
	return o.context.describe(site, o.kind, key)
}

func (c *Context) describe(w stall.Wait, kind stall.Kind, key match.Key) stall.Wait {
	w.Kind, w.Peer, w.Tag, w.Comm = kind, Any, int(key.Tag), c.name
	if key.Source != Any {
		w.Peer = int(c.peers[key.Source])
	}
	if c.private || c.plane != pointToPoint {
		w.Kind = stall.Inside // the tag is the library's own
	}
	return w
}

// unreceived lists the first of the program's messages that wait for a receive.
func (e *Engine) unreceived() (messages []stall.Message) {
	for entry := e.unexpected.First(); entry != nil && len(messages) < stall.MaxMessages; entry = entry.Next() {
		if m := entry.Value; planeOf(entry.Key) == pointToPoint && !m.context.private {
			messages = append(messages, stall.Message{From: int(m.from.process), Tag: int(entry.Key.Tag), Comm: m.context.name})
		}
	}
	return messages
}

// GiveUp fails the rank's calls, so that one which holds up a failure of the program's returns.
func (e *Engine) GiveUp() {
	e.Fail(errclass.ProcAborted.Errorf("the job is deadlocked, and this rank has stopped waiting for the others"))
}

// Busy runs work of the library's own that may take long without a packet, so that the rank does not seem stuck.
func (e *Engine) Busy(work func()) {
	add := func(n int) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.computing += n
	}
	add(1)
	defer add(-1)
	work()
}
