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
	s := stall.State{Job: e.routes.name.Job, Unreceived: e.unreceived()}
	e.countPackets(&s)
	s.Stuck = e.asleep > 0 && e.err == nil && len(e.backlogged) == 0 && e.routes.transfers() == 0 &&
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
		if !w.asleep {
			continue
		}
		s.Stuck = s.Stuck && !w.mayGiveUp && w.call != nil
		var site stall.Wait
		if w.call != nil {
			site = *w.call
		}
		if site.Origin = w.origin; w.context != nil {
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

// countPackets tells those within the job from those of each other job, which may have ended or be another launcher's.
func (e *Engine) countPackets(s *stall.State) {
	s.Sent, s.Received = e.sent, e.received
	busy := e.busyPeers() // a wait in the lobby needs neither a tie nor a connection
	for _, p := range e.endpoints {
		if p == nil {
			continue
		} else if e.InJob(p.process) {
			s.Sent, s.Received = s.Sent+p.sent, s.Received+p.received
			continue
		}
		i := slices.IndexFunc(s.Abroad, func(t stall.Traffic) bool { return t.Job == p.name.Job })
		if i < 0 {
			i, s.Abroad = len(s.Abroad), append(s.Abroad, stall.Traffic{Job: p.name.Job})
		}
		t := &s.Abroad[i]
		t.Sent, t.Received = t.Sent+p.sent, t.Received+p.received
		t.Connected = t.Connected || !p.left && (p.ties > 0 || !p.hungUp || busy[p])
	}
}

func (e *Engine) program() stall.Program {
	if e.config.Program == nil {
		return stall.Go{}
	}
	return e.config.Program
}

// noteCall is a sleeper's answer to askSleepers. It lets go of the lock, since it may need an interpreter's.
func (e *Engine) noteCall(w *waiter) {
	if w.asleep {
		e.mu.Unlock()
		call := e.program().Locate()
		e.mu.Lock()
		w.call = &call
	}
	w.asked = false
	e.answered.Broadcast()
}

// askSleepers has each sleeper note its call.
func (e *Engine) askSleepers() {
	var asked []*waiter
	for _, w := range e.waiters {
		if w.asleep && !w.asked && w.call == nil {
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
	if site.Origin = o.origin(); step != nil {
		key.Source = step.entry.Key.Source
	}
	if s := o.schedule; s != nil {
		// A blocking call that C has begun runs like a nonblocking one.
		if kind := decodeSignature(s.signature[:], s.element, s.tag).Kind; !s.blocking && kind&Nonblocking != 0 {
			site.Collective = kind.String()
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
		w.PeerJob, w.Peer = c.engine.reportName(c.peers[key.Source])
	}
	if c.private || c.plane != pointToPoint {
		w.Kind = stall.Inside // the tag is the library's own
	}
	return w
}

// reportName returns a process's rank in its own world, and its job unless that is this one.
func (e *Engine) reportName(p Process) (job uint64, rank int) {
	if e.InJob(p) {
		return 0, int(p)
	}
	name := e.endpoints[p].name
	return name.Job, int(name.Rank)
}

// unreceived lists the first of the program's messages that wait for a receive.
func (e *Engine) unreceived() (messages []stall.Message) {
	for entry := e.unexpected.First(); entry != nil && len(messages) < stall.MaxMessages; entry = entry.Next() {
		if m := entry.Value; planeOf(entry.Key) == pointToPoint && !m.context.private {
			job, rank := e.reportName(m.from.process)
			messages = append(messages, stall.Message{From: rank, FromJob: job, Tag: int(entry.Key.Tag), Comm: m.context.name,
				Origin: m.origin()})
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
