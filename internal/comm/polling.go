package comm

import (
	"context"
	"time"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// Poller judges a checked rank that tests or probes in vain. Its methods run under the engine's lock.
type Poller interface {
	// Polls precedes each poll.
	Polls()
	// InVain follows one that has found nothing, and reports whether the program seems to do nothing else, and to
	// have no end to it. packets only ever grows.
	InVain(packets func() uint64) (endless bool)
}

// A rank that polls without end dozes in one poll as if it waited, so that a survey can find it stuck.
const (
	dozeStep  = 20 * time.Millisecond
	dozeSteps = 150
)

// polling is the state of that.
type polling struct {
	Poller // nil unless the rank is checked
	probed *Context
	key    match.Key // with probed, what the current poll looks for, if it is a probe
}

// WatchPolls sets the Poller.
func (e *Engine) WatchPolls(p Poller) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.polling.Poller = p
}

// probeFor is pollFor for a message.
func (c *Context) probeFor(from, tag int, found func() bool) bool {
	if p := &c.engine.polling; p.Poller != nil {
		p.probed, p.key = c, c.pattern(from, tag)
		defer func() { p.probed = nil }()
	}
	return c.engine.pollFor(found)
}

func (e *Engine) packets() uint64 {
	var s stall.State
	e.countPackets(&s)
	for _, t := range s.Abroad {
		s.Sent += t.Sent + t.Received
	}
	return s.Sent + s.Received
}

// doze returns when a packet has moved, or some seconds have passed.
func (e *Engine) doze() {
	c, kind, key := e.polling.probed, stall.Receive, e.polling.key
	if c == nil {
		c, kind, key = e.world, stall.Inside, e.world.pattern(Any, Any)
		for _, o := range e.ops { // nearly always, the program tests one of these
			if (o.state == posted || o.state == transferring) && o.hooks != nil && o.hooks.observer != nil && !o.isFreed() {
				c, kind, key = o.context, o.kind, o.entry.Key
				break
			}
		}
	}
	w, before, over := e.newWatcher(c, kind, key), e.packets(), false
	go func() {
		for step := 1; ; step++ {
			sleepUnseen(dozeStep)
			e.mu.Lock()
			due := !over && (step == dozeSteps || e.packets() != before)
			if due {
				e.signal(w)
			}
			leave := due || over
			e.mu.Unlock()
			if leave {
				return
			}
		}
	}()
	e.wait(context.Background(), w)
	over = true
	e.freeWatcher(w)
}
