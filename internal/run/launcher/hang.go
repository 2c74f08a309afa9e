package launcher

import (
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

const (
	surveyEvery = time.Second
	// lastSurvey is how long a job that is out of time may take to say what it waits for.
	lastSurvey = 2 * time.Second
)

// hangWatch asks the Go ranks of a job what they wait for.
type hangWatch struct {
	hosts    []*host // those with Go ranks
	next     <-chan time.Time
	round    int
	missing  int // answers to this round
	states   []stall.State
	detector stall.Detector
	reported bool
	overdue  bool // the time limit has passed, and this round is the last
}

func (r *running) watchHost(h *host) {
	if r.hang.hosts = append(r.hang.hosts, h); len(r.hang.hosts) == len(r.hostsOf(r.plan)) && !r.hang.overdue {
		r.hang.next = time.After(surveyEvery)
	}
}

func (r *running) survey(all bool) {
	w := &r.hang
	w.round, w.missing, w.states, w.next = w.round+1, len(w.hosts), nil, nil
	for _, h := range w.hosts {
		h.link.Send(link.Order{Job: 1, Inspect: &link.Inspect{Round: w.round, All: all}})
	}
}

// onTimeout ends the job, after asking any Go ranks what they are doing.
func (r *running) onTimeout() {
	if len(r.hang.hosts) == 0 || r.cause != nil {
		o := r.timedOut()
		o.Message += r.stillRunning()
		r.end(o, syscall.SIGTERM)
		return
	}
	r.survey(true)
	r.hang.overdue, r.hang.next = true, time.After(lastSurvey)
}

func (r *running) onSurveyDue() {
	switch {
	case r.hang.overdue:
		o := r.timedOut()
		if len(r.hang.states) > 0 {
			o.Message += "\n" + stall.Report(r.hang.states)
		}
		r.hang.next = nil
		r.end(o, syscall.SIGTERM)
	case r.cause == nil && !r.finishing:
		r.survey(false)
	}
}

func (r *running) onStates(answer *link.States) {
	w := &r.hang
	if answer.Round != w.round {
		return
	}
	w.states = append(w.states, answer.States...)
	if w.missing--; w.missing > 0 {
		return
	}
	if w.overdue {
		r.onSurveyDue()
		return
	}
	w.next = time.After(surveyEvery)
	deadlocked := w.detector.Deadlocked(w.states, len(r.plan.Ranks))
	if deadlocked && !w.reported {
		text := fmt.Sprintf("deadlock: every rank waits, and no message is on its way\n%s", stall.Report(w.states))
		if r.Launch.AbortOnDeadlock {
			r.end(ended(link.StatusTimeout, "%s", text), syscall.SIGTERM)
		} else {
			r.say(text + "\n  The job is left running; --abort-on-deadlock ends it.")
		}
	}
	w.reported = deadlocked
}

// stillRunning is what --report-state-on-timeout adds for ranks that cannot be asked.
func (r *running) stillRunning() (text string) {
	for _, j := range r.jobs {
		for _, rank := range slices.Sorted(maps.Keys(j.living)) {
			if r.Show.StateOnTimeout {
				text += fmt.Sprintf("\n  %s (pid %d) is still running", j.name(rank, j.living[rank].host), j.living[rank].pid)
			}
		}
	}
	return text
}
