package supervise

import (
	"slices"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
)

// One signal may come several times: timeout(1) sends it to its child and to the process
// group, and a scheduler to each host. So a signal is passed on once no more of it come.
// Under a scheduler that also gives each agent the time to learn whether its ranks have had it.
const (
	settle      = 10 * time.Millisecond
	batchSettle = 500 * time.Millisecond
	// maxSettles bounds the wait, for a signal that keeps coming.
	maxSettles = 4
	// echo is how soon after Ctrl-C another is taken for the same.
	echo = 300 * time.Millisecond
)

// signals is those on their way to the ranks.
type signals struct {
	pending []pending
	ctrlC   bool      // SIGINT has ended the run
	asked   int       // hosts that have yet to say whether Ctrl-C went to a debugger
	askedAt time.Time // when they were asked
}

type pending struct {
	signal      syscall.Signal
	due, latest time.Time
	ends        bool
}

func (r *Run) onSignal(e Signalled) {
	typed := e.Signal == syscall.SIGINT && !e.Relayed
	switch {
	case !link.Ends(e.Signal):
		r.forward(e.Signal)
	case typed && r.cause != nil && r.now.Sub(r.causeAt) > echo:
		r.ctrlC, r.cause.Impatient = true, true
		r.finish(0)
	case typed && r.Keyboard && !r.isEnding() && r.now.Sub(r.askedAt) <= echo:
	case typed && r.Keyboard && !r.isEnding() && r.asked == 0 && len(r.jobs[0].readers) > 0:
		r.asked, r.askedAt = len(r.jobs[0].readers), r.now
		for _, host := range r.jobs[0].readers {
			r.send(host, link.Order{Interrupt: true})
		}
	case r.Batch && (!typed || !r.Keyboard):
		r.interrupt(batchSettle, e.Signal)
	default:
		r.interrupt(0, e.Signal)
	}
}

func (r *Run) interrupt(delay time.Duration, s syscall.Signal) {
	if r.ctrlC = r.ctrlC || s == syscall.SIGINT; r.cause == nil || !r.cause.Impatient {
		r.endAfter(delay, Interrupted(s), s)
	}
}

// onInterrupted ends the job of Ctrl-C, unless a debugger has taken that.
func (r *Run) onInterrupted(answer link.Interrupted) {
	if answer.Debugger {
		r.asked = 0
	} else if r.asked--; r.asked == 0 {
		r.interrupt(0, syscall.SIGINT)
	}
	r.asked = max(r.asked, 0)
}

func (r *Run) forward(s syscall.Signal) {
	wait := settle
	if r.Batch {
		wait = batchSettle
	}
	due := r.now.Add(wait)
	i := slices.IndexFunc(r.pending, func(p pending) bool { return p.signal == s })
	if i < 0 {
		r.pending = append(r.pending, pending{signal: s, due: due, latest: r.now.Add(maxSettles * wait)})
	} else if due.Before(r.pending[i].latest) {
		r.pending[i].due = due
	}
}

// deliverSignals sends those that are due, and any that came before one that is: a
// warning to write a checkpoint must not be overtaken by the order to end.
func (r *Run) deliverSignals() {
	n := 0
	for i, p := range r.pending {
		if !p.due.After(r.now) {
			n = i + 1
		}
	}
	for _, p := range r.pending[:n] {
		if p.ends {
			r.broadcast(link.Order{End: p.signal})
		} else {
			r.broadcast(link.Order{Signal: p.signal})
		}
	}
	r.pending = r.pending[n:]
}
