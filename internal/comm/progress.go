package comm

import (
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
)

// tick is how soon the background goroutine notices that the program has turned
// to computing. Arming the transports sooner would cost peers a system call a message.
const tick = 2 * time.Millisecond

// poll moves a bounded number of packets, and reports whether there were any. It keeps the lock.
func (e *Engine) poll() bool {
	if e.err != nil {
		return false
	}
	if !e.polled.Load() {
		e.polled.Store(true)
	}
	progress := len(e.backlogged) > 0 && e.flush()
	for _, t := range e.routes.all {
		found, err := t.Poll()
		if err != nil {
			e.lose(err)
		}
		progress = progress || found
	}
	return progress
}

// progress polls, and then runs the schedules that can go on. It may let go of the lock.
// program says whether this is a call of the program's.
func (e *Engine) progress(program bool) bool {
	found := e.poll()
	if e.ready.first == nil && e.forCaller.first == nil {
		return found
	}
	return e.runSchedules(program) || found
}

// drain makes a bounded amount of progress, and reports whether nothing is left.
func (e *Engine) drain(program bool) bool {
	for range pollBatch {
		if !e.progress(program) {
			return true
		}
	}
	return false
}

// arm makes sure that whatever happens from now on wakes the background goroutine.
func (e *Engine) arm(program bool) {
	if e.err != nil {
		return
	}
	for _, t := range e.routes.all {
		t.Arm()
	}
	if !e.drain(program) {
		e.wake()
	}
}

// wake asks the background goroutine for a pass. It needs no lock.
func (e *Engine) wake() {
	select {
	case e.kick <- struct{}{}:
	default:
	}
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
			e.Fail(errclass.Other.Errorf("job aborted"))
		case <-timer.C:
			// To queue for the lock behind a call that polls would wake this thread each time that is let go.
			if ticking = e.polled.Swap(false) && e.mu.busy(); ticking {
				timer.Reset(tick)
				continue
			}
		case <-e.kick:
		}
		if e.lookIn(ticking) {
			ticking = true
			timer.Reset(tick)
		}
	}
}

// lookIn is one pass of the background goroutine. It reports whether to start the timer.
func (e *Engine) lookIn(ticking bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.routes.leaving {
		e.linger()
	} else if e.pollers <= 0 {
		e.drain(false) // the rest waits for a tick or for arm: a program that is receiving a stream is better off alone
	}
	if e.pollers <= 0 && (e.asleep+e.selected > 0 || !e.active) {
		e.arm(false)
		return false
	}
	e.active = e.active && ticking
	return !ticking
}
