package comm

import (
	"context"
	"time"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// A rank that polls without end dozes in one poll as if it waited, so that a survey can find it stuck.
const (
	dozeStep  = 20 * time.Millisecond
	dozeSteps = 150
)

// polling is the state of that.
type polling struct {
	Overseer // nil unless the rank is checked
	probed   *Context
	key      match.Key // with probed, what the current poll looks for, if it is a probe
}

// probeFor is pollFor for a message.
func (c *Context) probeFor(from, tag int, found func() bool) bool {
	if p := &c.engine.polling; p.Overseer != nil {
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
	var origin stall.Origin
	if c == nil {
		c, kind, key = e.world, stall.Inside, e.world.pattern(Any, Any)
		for _, o := range e.ops { // nearly always, the program tests one of these
			if o.origin().Call != "" && !o.isFreed() {
				c, kind, key, origin = o.context, o.kind, o.entry.Key, o.origin()
				break
			}
		}
	}
	w, before, over := e.newWatcher(c, kind, key), e.packets(), false
	w.origin = origin
	defer func() { w.origin = stall.Origin{} }()
	go func() {
		for step := 1; ; step++ {
			SleepUnseen(dozeStep)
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
