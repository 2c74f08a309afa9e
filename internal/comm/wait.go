package comm

import (
	"context"
	"runtime"
	"slices"
	"time"
)

const (
	// spinTime is well above the cost of a wake-up. Were it below, two ranks that
	// once fell asleep would keep missing each other.
	spinTime    = 300 * time.Microsecond
	pollBatch   = 128 // polls for one hold of the lock
	yieldEvery  = 8   // batches before other goroutines get a turn
	crowdedTurn = 16  // times that a crowded rank gives up its CPU before it sleeps

	// tick is how soon the background goroutine notices that the program has turned
	// to computing. Arming the transports sooner would cost peers a system call a message.
	tick = 2 * time.Millisecond
)

// waiter is a blocked call.
type waiter struct {
	signalled bool
	asleep    bool
	service   bool // it serves peers; the program is not waiting for it
	wake      chan struct{}

	// For State.
	target    target // if it waits for no op
	mayGiveUp bool
	asked     bool // wake has been sent to, to have it note its callers
	callers   []uintptr
}

func (e *Engine) newWaiter() *waiter {
	last := len(e.freeWaiters) - 1
	if last < 0 {
		e.waiters = append(e.waiters, &waiter{wake: make(chan struct{}, 1)})
		return e.waiters[len(e.waiters)-1]
	}
	w := e.freeWaiters[last]
	e.freeWaiters = e.freeWaiters[:last]
	return w
}

func (e *Engine) freeWaiter(w *waiter) {
	w.signalled = false
	e.freeWaiters = append(e.freeWaiters, w)
}

func (e *Engine) signal(w *waiter) {
	w.signalled = true
	if !w.asleep {
		return
	}
	if w.asleep, e.woke = false, true; !w.service {
		e.asleep, e.active = e.asleep-1, true
	}
	if !w.asked {
		w.wake <- struct{}{}
	}
}

func (e *Engine) newWatcher(t target) *waiter {
	w := e.newWaiter()
	w.target, e.watchers = t, append(e.watchers, w)
	return w
}

func (e *Engine) freeWatcher(w *waiter) {
	i := slices.Index(e.watchers, w)
	e.watchers = slices.Delete(e.watchers, i, i+1)
	e.freeWaiter(w)
}

func (e *Engine) signalWatchers() {
	for _, w := range e.watchers {
		e.signal(w)
	}
}

// wait returns when w has been signalled or ctx has ended. It lets go of the lock meanwhile.
func (e *Engine) wait(ctx context.Context, w *waiter) {
	e.active = true
	if !e.polling {
		e.polling = true
		e.spin(ctx, w)
		e.polling = false
		if !w.signalled || e.asleep > 0 {
			e.arm()
		}
	}
	if !w.signalled {
		e.sleep(ctx, w)
	}
}

// spin polls until w is signalled, or nothing has happened for a while.
func (e *Engine) spin(ctx context.Context, w *waiter) {
	var since time.Time
	for idle := 1; ; idle++ {
		for range pollBatch {
			progress := e.poll()
			if w.signalled {
				return
			}
			if progress {
				idle = 0
			} else if e.crowded {
				break
			}
		}
		switch {
		case ctx.Err() != nil, e.crowded && idle > crowdedTurn:
			return
		case idle <= 1:
			since = time.Now()
		case time.Since(since) > spinTime:
			return
		}
		goroutines := e.woke || e.tasks > 0 || idle%yieldEvery == yieldEvery-1
		e.woke = false
		e.mu.Unlock()
		e.yield(goroutines)
		e.mu.Lock()
	}
}

// yield gives a turn to other ranks if CPUs are short, and on request to other
// goroutines. Go's scheduler costs more than the kernel's, so that is not done each time.
func (e *Engine) yield(goroutines bool) {
	if goroutines || e.crowded && e.routes.alone {
		runtime.Gosched()
	}
	if e.crowded && !e.routes.alone {
		yieldCPU()
	}
}

// sleep is the one place where a call blocks.
func (e *Engine) sleep(ctx context.Context, w *waiter) {
	if w.asleep, w.mayGiveUp, w.callers = true, ctx.Done() != nil, nil; !w.service {
		e.asleep++
	}
	for w.asleep {
		e.mu.Unlock()
		select {
		case <-w.wake:
			e.mu.Lock()
		case <-ctx.Done():
			e.mu.Lock()
			e.signal(w)
			<-w.wake
		}
		if w.asked {
			callers := make([]uintptr, 48)
			w.asked, w.callers = false, callers[:runtime.Callers(1, callers)]
			e.answered.Broadcast()
		}
	}
}

// poll makes a bounded amount of progress, and reports whether there was any.
func (e *Engine) poll() bool {
	if e.err != nil {
		return false
	}
	progress := len(e.backlogged) > 0 && e.flush()
	for _, t := range e.routes.all {
		found, err := t.Poll()
		if err != nil {
			e.fail(err)
		}
		progress = progress || found
	}
	return progress
}

// drain polls until nothing is left, or leaves the rest to the background goroutine.
func (e *Engine) drain() {
	for range pollBatch {
		if !e.poll() {
			return
		}
	}
	(*receiver)(e).Wake()
}

// arm makes sure that whatever happens from now on wakes the background goroutine.
func (e *Engine) arm() {
	if e.err != nil {
		return
	}
	for _, t := range e.routes.all {
		t.Arm()
	}
	e.drain()
}

// background makes progress for sleepers, and for a program that is computing. While
// the program keeps calling it only looks in on each tick; otherwise it has no timer.
func (e *Engine) background() {
	defer close(e.stopped)
	aborted := e.config.Aborted
	timer, ticking := time.NewTimer(tick), true
	defer timer.Stop()
	for {
		select {
		case <-e.stop:
			return
		case <-aborted:
			aborted = nil
			e.mu.Lock()
			e.fail(ErrAborted)
			e.mu.Unlock()
		case <-timer.C:
			ticking = false
		case <-e.kick:
		}
		e.mu.Lock()
		if e.routes.leaving {
			e.linger()
		} else if !e.polling {
			e.drain()
		}
		if !e.polling && (e.asleep > 0 || !e.active) {
			e.arm()
		} else if !ticking {
			e.active, ticking = false, true
			timer.Reset(tick)
		}
		e.mu.Unlock()
	}
}
