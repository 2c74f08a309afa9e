package supervise

import (
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

const (
	inspectEvery = time.Second
	// lastWords is how long a rank whose call has given up may take to print its own failure.
	lastWords = 2 * time.Second
)

// hangWatch asks the ranks on our library what they wait for.
type hangWatch struct {
	hosts     []int // those with such ranks
	next      time.Time
	expected  time.Time // when there should be such a host
	round     int
	missing   int // answers to this round
	states    []stall.State
	processes []link.Process
	detector  stall.Detector
	reported  bool
	locating  bool // this round only adds the lines to a deadlock
	overdue   bool // the time limit has passed, and this round is the last
}

func (r *Run) watchHost(host int) {
	if r.hang.hosts = append(r.hang.hosts, host); len(r.hang.hosts) >= len(HostsOf(r.Plan)) && !r.hang.overdue {
		r.hang.next = r.now.Add(r.inspectionGap())
	}
}

// expectWatch gives a rank without our library's signature a moment in which to offer answers all the same, as Go
// programs built with older releases do.
func (r *Run) expectWatch() {
	if r.Job.Launch.AbortOnDeadlock && r.hang.expected.IsZero() {
		r.hang.expected = r.now.Add(inspectEvery)
	}
}

func (r *Run) warnIfUnwatched() {
	if len(r.hang.hosts) == 0 && !r.isEnding() {
		r.act(Warn{"--abort-on-deadlock has no effect on this job, since deadlocks are found only on muster's library; " +
			"add --libmpi muster"})
	}
}

func (r *Run) inspect(hosts []int, all bool) {
	w := &r.hang
	w.round, w.missing, w.states, w.processes, w.next = w.round+1, len(hosts), nil, nil, time.Time{}
	question := link.Inspect{Round: w.round, All: all, Patience: lastInspection / 2, Stacks: w.overdue && r.Job.Show.Stacks}
	if w.locating {
		question.Patience = time.Minute
	}
	for _, host := range hosts {
		r.send(host, link.Order{Job: r.hosts[host].job, Inspect: &question})
	}
}

func (r *Run) onInspectionDue() {
	if r.hang.overdue {
		r.endOfTime()
	} else if !r.isEnding() {
		r.inspect(r.hang.hosts, false)
	}
}

func (r *Run) onStates(answer *link.States) {
	w := &r.hang
	if answer.Round != w.round {
		return
	}
	w.states, w.processes = append(w.states, answer.States...), append(w.processes, answer.Processes...)
	if w.missing--; w.missing > 0 {
		return
	}
	if w.overdue {
		r.endOfTime()
		return
	}
	w.next = r.now.Add(r.inspectionGap())
	deadlocked := w.detector.Deadlocked(w.states, r.ranksToSurvey())
	news := deadlocked && !w.reported
	// Debugging data can be large, so it is not read for a job that merely waits.
	if w.locating = news && !w.locating && stall.Unresolved(w.states); w.locating {
		r.inspect(w.hosts, true)
		return
	}
	if w.reported = deadlocked; news {
		r.onDeadlock()
	}
}

// ranksToSurvey counts those of the jobs that have not ended.
func (r *Run) ranksToSurvey() (n int) {
	for _, j := range r.jobs {
		if len(j.living) > 0 {
			n += len(j.plan.Ranks)
		}
	}
	return n
}

func (r *Run) onDeadlock() {
	states := r.hang.states
	text := "every rank waits, and no message is on its way\n" + stall.Report(states)
	if !stall.Certain(states) {
		r.act(Say{text + "\n  The job is left running, since a timer may end the wait."})
		return
	}
	if r.triesBuffering(states) {
		return
	} else if r.Job.Launch.Check {
		text += stall.Advice(states)
	}
	var delay time.Duration
	advice := "The job is left running; --abort-on-deadlock ends it."
	if stall.HidesFailure(states) {
		delay, advice = lastWords, "A Close or a deferred call may be holding up an error or a panic, so it now gives up."
		for _, host := range r.hang.hosts {
			r.send(host, link.Order{Job: r.hosts[host].job, Inspect: &link.Inspect{Deadlocked: true}})
		}
	}
	if r.Job.Launch.AbortOnDeadlock || r.Trial {
		r.endAfter(delay, ended(link.StatusTimeout, "deadlock: %s", text), syscall.SIGTERM)
	} else {
		r.act(Say{"deadlock: " + text + "\n  " + advice})
	}
}
