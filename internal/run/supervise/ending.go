package supervise

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/run/link"
)

const (
	// reactionTime is how much sooner than the launcher a rank may learn that another has died.
	reactionTime = time.Second
	// lastOutput is how long a reader that has stopped may keep the launcher from obeying a signal or its time limit.
	lastOutput = 3 * time.Second
	// maxNamed bounds the failed ranks that a message lists.
	maxNamed = 100
)

// ending is why and how far a run is ending.
type ending struct {
	cause     *Outcome
	causeAt   time.Time
	deadline  time.Time // of the grace period, or of the last output
	finishing bool
	hurried   bool // it is finishing with no wait for anything

	tolerated Outcome // the first failure that the job went on after
	failures  int     // how many such there were
	failed    []int   // the first ones' ranks

	statuses map[int]map[int]int // as wait(2) gives them, by host and rank, if they are to be listed
}

func (r *Run) isEnding() bool { return r.cause != nil || r.finishing }

// Outcome returns how the run has ended.
func (r *Run) Outcome() (o Outcome) {
	switch {
	case r.failures > 0 && (r.cause == nil || r.cause.Status == 0):
		if o = r.tolerated; r.failures > 1 {
			o.Message += fmt.Sprintf("; %d failed in all: ranks %s", r.failures,
				render.Numbers(slices.Sorted(slices.Values(r.failed))))
		}
		if r.failures > len(r.failed) {
			o.Message += " and more"
		}
	case r.cause != nil:
		o = *r.cause
	case r.hang.overdue:
		o = r.Limit.Reached()
	}
	if t := r.tasks; t != nil && t.next < t.end && o.Message != "" {
		o.Message += fmt.Sprintf("; the tasks from %d on, of %d, never started", t.next, t.end)
	}
	o.CtrlC = r.ctrlC
	return r.checked(o)
}

func (r *Run) onLost(e Lost) {
	r.lost[e.Host] = true
	if h := r.hosts[e.Host]; h == nil || h.done {
		return // nothing of the job was there
	}
	r.retire(e.Host)
	o := Failed(e.Err)
	// Ranks give up on a silent host before the launcher does, and their failure is then only its symptom.
	if c := r.cause; c != nil && c.ofRank && e.Since.Before(r.causeAt.Add(reactionTime)) {
		o.Impatient, r.cause = c.Impatient, &o
	}
	r.end(o, syscall.SIGTERM)
}

func (r *Run) onExit(j *job, host int, e link.Exit) {
	r.count(host, -1)
	j.noteExit(e, host)
	r.noteStatus(j, host, e)
	r.noteUsage(j, host, e)
	defer r.retrySpawns()
	if r.Job.Launch.MayLeave {
		e.Finalized = true
	}
	if r.Job.Launch.AnyStatus && e.Code != 0 && (e.Finalized || !e.Joined) && e.Unstarted == "" {
		r.act(Warn{fmt.Sprintf("a rank exited with status %d, which the settings allow", e.Code)})
		e.Code = 0
	}
	o := exited(e, r.rankName(j, e.Rank, host))
	if j.number == 1 && r.tasks != nil {
		defer r.dispatch()
		if r.release(e, o) {
			return
		}
	}
	isFailure := o.Status != 0
	crashed := e.Signal != 0 && !e.Asked
	switch {
	case crashed && r.cause != nil && r.cause.mayFollow && r.now.Sub(r.causeAt) < reactionTime:
		o.Impatient, r.cause = r.cause.Impatient, &o // the others can notice a crash before its host reports it
	case isFailure && (!r.Job.Launch.KeepGoing || e.Joined && !e.Finalized):
		r.end(o, syscall.SIGTERM)
	default:
		if isFailure && r.cause == nil {
			r.tolerate(e.Rank, o)
		}
		if !e.Joined && j.absent == "" {
			j.absent = fmt.Sprintf("%s (pid %d)", r.rankName(j, e.Rank, host), e.PID)
			r.checkAbsent(j)
		}
	}
}

func (r *Run) noteStatus(j *job, host int, e link.Exit) {
	if !r.Job.Output.ExitCodes || j.number > 1 {
		return
	}
	if r.statuses == nil {
		r.statuses = map[int]map[int]int{}
	}
	if r.statuses[host] == nil {
		r.statuses[host] = map[int]int{}
	}
	r.statuses[host][e.Rank] = e.Code<<8 | int(e.Signal)
}

// exitCodes words the statuses as Hydra does, for the scripts that read them.
func (r *Run) exitCodes() (lines []string) {
	for _, host := range slices.Sorted(maps.Keys(r.statuses)) {
		var codes []string
		for _, rank := range slices.Sorted(maps.Keys(r.statuses[host])) {
			codes = append(codes, strconv.Itoa(r.statuses[host][rank]))
		}
		lines = append(lines, fmt.Sprintf("[%s] %s", r.hostName(host), strings.Join(codes, ",")))
	}
	if lines != nil {
		lines[0] = fmt.Sprintf("[mpiexec@%s] Exit codes: %s", r.Hostname, lines[0])
	}
	return lines
}

func (r *Run) tolerate(rank int, o Outcome) {
	if r.failures++; r.failures == 1 {
		r.tolerated = o
	}
	if r.failures <= maxNamed {
		r.failed = append(r.failed, rank)
	}
}

// checkAbsent ends a job in which ranks wait for one that will never come.
func (r *Run) checkAbsent(j *job) {
	if j.number == 1 && j.waiting && r.tasks != nil && r.tasks.moved != nil {
		r.end(*r.tasks.moved, syscall.SIGTERM) // it cannot join the others from where it is now
	}
	switch {
	case j.absent == "":
	case j.waiting:
		r.end(ended(1, "%s exited without calling MPI_Init, and the other ranks wait for it", j.absent),
			syscall.SIGTERM)
	case j.awaited:
		r.end(ended(1, "%s exited without calling MPI_Init, and MPI_Comm_spawn waits for it", j.absent),
			syscall.SIGTERM)
	}
}

// end asks the ranks to end, if nothing else has yet, and starts the grace period.
func (r *Run) end(o Outcome, signal syscall.Signal) { r.endAfter(0, o, signal) }

// endAfter is end, but the ranks get the signal only after a delay.
func (r *Run) endAfter(delay time.Duration, o Outcome, signal syscall.Signal) {
	if r.cause == nil {
		r.cause, r.causeAt = &o, r.now.Add(delay)
		r.pending = append(r.pending, pending{signal: signal, due: r.causeAt, ends: true})
		r.deliverSignals()
		r.deadline = r.causeAt.Add(r.Job.Launch.Grace)
	} else if r.cause.Status == 0 && !o.mayFollow && (o.Status == link.StatusInternal || o.Impatient) {
		r.cause = &o // an abort with code 0 does not excuse lost output
	}
	if r.cause.Impatient = r.cause.Impatient || o.Impatient; r.finishing && o.Impatient {
		r.finish(0)
	}
}

// lingerTime is how long the ranks' children may outlive them. A wrapper script
// dies of SIGTERM at once, while the program under it needs the grace period.
func (r *Run) lingerTime() time.Duration {
	switch {
	case r.cause == nil:
		return link.Linger
	case r.cause.Impatient:
		return max(0, r.Job.Launch.Grace-r.now.Sub(r.causeAt))
	}
	return 0
}

func (r *Run) onDeadline() {
	if r.finishing && r.cause.Impatient {
		r.over = true
	} else {
		r.finish(0)
	}
}

// finish has the agents kill what is left, and deliver the last output.
func (r *Run) finish(linger time.Duration) {
	if r.finishing && r.hurried {
		return // a further Ctrl-C must not put the deadline off
	}
	r.finishing, r.deadline = true, time.Time{}
	if r.cause != nil && r.cause.Impatient {
		r.deadline, r.hurried = r.now.Add(linger+lastOutput), linger == 0
	}
	r.broadcast(link.Order{Finish: &link.Finish{Linger: linger, Last: r.Last}})
}
