package comm

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

const (
	// spinTime is well above the cost of a wake-up. Were it below, two ranks that
	// once fell asleep would keep missing each other.
	spinTime   = 300 * time.Microsecond
	pollBatch  = 128 // polls for one hold of the lock
	yieldEvery = 8   // batches before other goroutines get a turn
)

// waiter is a blocked call. Engine.mu guards it.
type waiter struct {
	signalled bool
	asleep    bool
	standby   bool // see standBy
	program   bool // it is a call of the program's, not of a goroutine that serves peers
	wake      chan struct{}
	parks     bool // it sleeps in Config.Parker, on roused
	roused    atomic.Uint32

	// For State.
	context   *Context // with kind and key, what a watcher waits for
	kind      stall.Kind
	key       match.Key
	origin    stall.Origin
	mayGiveUp bool
	asked     bool // wake has been sent to, to have it note its call
	call      *stall.Wait
}

func (e *Engine) newWaiter(c *Context) (w *waiter) {
	if last := len(e.freeWaiters) - 1; last >= 0 {
		w, e.freeWaiters = e.freeWaiters[last], e.freeWaiters[:last]
	} else {
		w = &waiter{wake: make(chan struct{}, 1)}
		e.waiters = append(e.waiters, w)
	}
	w.program = c == nil || !c.service
	return w
}

func (e *Engine) freeWaiter(w *waiter) {
	w.signalled = false
	e.freeWaiters = append(e.freeWaiters, w)
}

// signal has a waiter look again at what it waits for.
func (e *Engine) signal(w *waiter) {
	w.signalled = true
	if w.standby {
		w.roused.Store(1)
		e.woke = true
	}
	if !w.asleep {
		return
	}
	w.asleep, e.woke = false, true
	e.asleep--
	e.active = true
	if !w.asked {
		e.rouse(w)
	}
}

func (e *Engine) rouse(w *waiter) {
	w.wake <- struct{}{}
	if w.parks {
		e.config.Parker.Unpark(&w.roused)
	}
}

func (e *Engine) newWatcher(c *Context, kind stall.Kind, key match.Key) *waiter {
	w := e.newWaiter(c)
	w.context, w.kind, w.key, e.watchers = c, kind, key, append(e.watchers, w)
	return w
}

func (e *Engine) freeWatcher(w *waiter) {
	i := slices.Index(e.watchers, w)
	w.context, e.watchers = nil, slices.Delete(e.watchers, i, i+1)
	e.freeWaiter(w)
}

func (e *Engine) signalWatchers() {
	for _, w := range e.watchers {
		e.signal(w)
	}
}

// mayPoll reports whether a caller that is about to wait should first poll a little.
func (e *Engine) mayPoll() bool {
	e.active = true
	return e.pollers <= 0 && !e.oversubscribed
}

// wait returns when w has been signalled or ctx has ended. It lets go of the lock meanwhile.
func (e *Engine) wait(ctx context.Context, w *waiter) {
	if e.active = true; e.pollers > 0 && w.program && e.config.OwnThreads && !e.oversubscribed {
		e.standBy(w)
	}
	if e.pollers <= 0 {
		e.pollers++
		e.spin(ctx, w)
		if e.pollers--; len(e.standby) > 0 {
			e.standby[0].roused.Store(1)
		}
		if !w.signalled || e.asleep+e.selected > 0 {
			e.arm(w.program)
		}
	} else if w.program {
		e.runSchedules(true) // the poller may not be the program's
	}
	if !w.signalled {
		e.sleep(ctx, w)
	}
	w.signalled = false
}

// standBy waits for a while beside another thread that polls, until w is signalled or that has stopped. To sleep would
// take ten times as long, since the other must then arm the transports whenever it leaves.
func (e *Engine) standBy(w *waiter) {
	e.runSchedules(true)
	w.standby, e.standby = true, append(e.standby, w)
	for since := time.Now(); e.pollers > 0 && !w.signalled && time.Since(since) < spinTime; {
		w.roused.Store(0)
		e.mu.Unlock()
		for w.roused.Load() == 0 && time.Since(since) < spinTime {
			yieldCPU()
		}
		e.mu.Lock()
	}
	i := slices.Index(e.standby, w)
	w.standby, e.standby = false, slices.Delete(e.standby, i, i+1)
}

// spin polls until w is signalled, or nothing has happened for a while.
func (e *Engine) spin(ctx context.Context, w *waiter) {
	var since time.Time
	for idle := 1; ; idle++ {
		for range pollBatch {
			progress := e.progress(w.program)
			if w.signalled {
				return
			}
			if progress {
				idle = 0
			}
			if e.woke || !progress && e.oversubscribed { // the one that has been woken needs the lock, and perhaps this CPU
				break
			}
		}
		switch {
		case ctx.Err() != nil, e.oversubscribed && idle > 0 && !e.crowd.mayYield(idle):
			return
		case e.oversubscribed: // a wait is long when many take turns, so it is the turns that count
		case idle <= 1:
			since = time.Now()
		case time.Since(since) > spinTime:
			return
		}
		e.pause(e.woke || idle%yieldEvery == yieldEvery-1)
	}
}

// pause lets go of the lock for a yield.
func (e *Engine) pause(goroutines bool) {
	e.woke = false
	e.mu.Unlock()
	e.yield(goroutines)
	e.mu.Lock()
}

// yield gives a turn to other ranks if CPUs are short, and on request to other
// goroutines. Go's scheduler costs more than the kernel's, so that is not done each time.
func (e *Engine) yield(goroutines bool) {
	if !e.config.OwnThreads && (goroutines || e.oversubscribed && e.routes.alone) {
		runtime.Gosched()
	}
	if e.oversubscribed && (e.config.OwnThreads || !e.routes.alone) {
		e.crowd.yield()
	} else if e.config.OwnThreads && goroutines {
		yieldCPU()
	}
}

// pollFor makes what progress there is to make, until ready. If that is not enough it
// yields, since the caller may well be asking in a loop.
func (e *Engine) pollFor(ready func() bool) bool {
	if e.active = true; e.polling.Overseer != nil {
		e.polling.Polls()
	}
	for range pollBatch {
		if ready() {
			return true
		} else if !e.progress(true) {
			break
		}
	}
	if ready() {
		return true
	}
	e.inVain++
	e.pause(!e.config.OwnThreads || e.woke || e.inVain%pollBatch == 0)
	if e.polling.Overseer != nil && e.polling.InVain(e.packets) {
		e.doze()
	}
	return false
}

// sleep is the one place where a call blocks.
func (e *Engine) sleep(ctx context.Context, w *waiter) {
	w.asleep, w.mayGiveUp, w.call = true, ctx.Done() != nil, nil
	e.asleep++
	w.parks = e.config.Parker != nil && w.program && !w.mayGiveUp
	for w.asleep {
		w.roused.Store(0)
		e.mu.Unlock()
		if w.parks {
			e.config.Parker.Park(&w.roused)
		}
		select {
		case <-w.wake:
			e.mu.Lock()
		case <-ctx.Done():
			e.mu.Lock()
			e.signal(w)
			<-w.wake
		}
		if w.asked {
			e.noteCall(w)
		}
	}
}
