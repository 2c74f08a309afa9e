package link

import (
	"errors"
	"time"
)

// ErrSilent is the error of a link that Watch has closed.
var ErrSilent = errors.New("no answer")

// Evidence is what this host's kernel knows of the other end's host. A kernel
// acknowledges TCP data for a process that is stopped, but a crashed or cut-off one cannot.
type Evidence int

// The kinds of evidence.
const (
	Unknown      Evidence = iota // the link runs over no TCP connection that can be seen
	Acknowledges                 // nothing is overdue
	Unreachable                  // data is being sent again, or probes go unanswered
)

// Watch sends heartbeats, and closes the link once nothing has come for so long,
// unless the other host still acknowledges them. It counts its own ticks and not
// the clock, so time that this process spends stopped is not held against the other end.
func (l *Link[Out, In]) Watch(silence time.Duration, witness func() Evidence) {
	const ticks = 10
	if silence <= 0 {
		return
	}
	heard := l.wire.heard.Load()
	for missed := 0; missed < ticks; {
		l.beat()
		select {
		case <-l.Closed():
			return
		case <-time.After(silence / ticks):
		}
		before := heard
		if heard = l.wire.heard.Load(); heard != before || l.excuses(witness()) {
			missed = 0
		} else {
			missed++
		}
	}
	l.silent.Store(true)
	l.Close()
}

func (l *Link[Out, In]) excuses(e Evidence) bool {
	return e == Acknowledges || e == Unknown && l.paused.Load()
}

// beat sends an empty message, unless others are still waiting to go.
func (l *Link[Out, In]) beat() {
	l.mu.Lock()
	busy := l.writing
	l.mu.Unlock()
	if !busy {
		var empty Out
		l.Send(empty)
	}
}

// Pause tells Watch whether silence is expected. That counts only where there is no evidence.
func (l *Link[Out, In]) Pause(paused bool) { l.paused.Store(paused) }

// LastHeard returns when the last bytes came.
func (l *Link[Out, In]) LastHeard() time.Time {
	if heard := l.wire.heard.Load(); heard != nil {
		return *heard
	}
	return time.Time{}
}
