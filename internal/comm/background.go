package comm

import (
	"time"

	"github.com/muster-mpi/muster/internal/errclass"
)

const (
	// tick is how soon the background goroutine notices that the program has turned
	// to computing. Arming the transports sooner would cost peers a system call a message.
	tick = 2 * time.Millisecond

	steadyTicks = 4 // in a row that have found the program calling, before the first rest
	longestRest = 16 * tick
)

// pace counts the ticks since the background goroutine was last of use. Each wakes several of Go's threads on the rank's
// core, which would take a twentieth of the time of a program that calls all the time. So every other one is then a rest,
// which grows. The short ones between them still find a program that computes for a few milliseconds between calls.
type pace struct {
	tick  time.Duration // longer than the constant where many ranks take turns on a CPU
	ticks int
}

func (p *pace) next() time.Duration {
	if p.ticks++; p.ticks <= steadyTicks || p.ticks%2 == 0 {
		return p.tick
	}
	return max(p.tick, min(p.tick*time.Duration(p.ticks-steadyTicks+1), longestRest))
}

// background makes progress for sleepers, and for a program that is computing. While
// the program keeps calling it only looks in on each tick; otherwise it has no timer.
func (e *Engine) background() {
	defer close(e.stopped)
	aborted := e.config.Aborted
	pace := pace{tick: max(tick, e.crowd.slow)}
	timer, ticking := time.NewTimer(pace.tick), true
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
				timer.Reset(pace.next())
				continue
			}
		case <-e.kick:
		}
		if e.lookIn(ticking, &pace) {
			ticking = true
			timer.Reset(pace.next())
		}
	}
}

// lookIn is one pass of the background goroutine. It reports whether to start the timer.
func (e *Engine) lookIn(ticking bool, pace *pace) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.served = false; e.routes.leaving {
		e.linger()
	} else if e.pollers <= 0 {
		e.drain(false) // the rest waits for a tick or for arm: a program that is receiving a stream is better off alone
	}
	if e.served || !e.active && e.asleep == 0 {
		pace.ticks = 0
	}
	if e.pollers <= 0 && (e.asleep+e.selected > 0 || !e.active) {
		e.arm(false)
		return false
	}
	e.active = e.active && ticking
	return !ticking
}
