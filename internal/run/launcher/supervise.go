package launcher

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
)

// running is a launch from when its first job is planned.
type running struct {
	*launch
	machines []plan.Machine
	hosts    []*host // those that a job has used
	states   map[*host]*hostState
	jobs     []*job
	tasks    *tasks // nil unless ranks are staged or restarted
	hub      *wireup.Hub
	copiers  sync.WaitGroup
	hang     hangWatch

	cause     *outcome
	causeAt   time.Time
	tolerated outcome          // the first failure that the job went on after
	failures  int              // how many such there were
	deadline  <-chan time.Time // of the grace period, or of the last output
	finishing bool
}

type hostState struct {
	alive   int
	output  net.Conn
	copying bool
	done    bool
}

func (r *running) broadcast(o link.Order) {
	for _, h := range r.hosts {
		h.link.Send(o)
	}
}

func (r *running) any(test func(*hostState) bool) bool {
	return slices.ContainsFunc(r.hosts, func(h *host) bool { return test(r.states[h]) })
}

// supervise returns when all ranks are gone and their output is written.
func (r *running) supervise() outcome {
	var drained chan struct{}
	for {
		select {
		case e := <-r.events:
			if !r.handle(e) {
				continue
			}
		case s := <-r.signals:
			r.onSignal(s)
		case <-r.timeout:
			r.onTimeout()
		case <-r.hang.next:
			r.onSurveyDue()
		case err := <-r.out.Failed():
			r.end(lostOutput(err), syscall.SIGKILL)
		case <-r.deadline:
			if r.finishing && r.cause.impatient {
				return *r.cause
			}
			r.finish(0)
		case <-drained:
			return r.result()
		}
		if starting := r.cause == nil && r.jobs[0].unprepared > 0; !r.finishing && !starting && !r.any(func(s *hostState) bool { return s.alive > 0 }) {
			r.finish(r.lingerTime())
		}
		if drained == nil && !r.any(func(s *hostState) bool { return !s.done }) {
			drained = make(chan struct{})
			go func() {
				r.copiers.Wait()
				close(drained)
			}()
		}
	}
}

func (r *running) result() (o outcome) {
	switch {
	case r.failures > 0 && (r.cause == nil || r.cause.Status == 0):
		if o = r.tolerated; r.failures > 1 {
			o.Message += fmt.Sprintf("; %d failed in all", r.failures)
		}
	case r.cause != nil:
		o = *r.cause
	case r.hang.overdue:
		o = r.timedOut()
	default:
		o = failed(nil)
	}
	if t := r.tasks; t != nil && t.next < t.end && o.Message != "" {
		o.Message += fmt.Sprintf("; the tasks from %d on, of %d, never started", t.next, t.end)
	}
	return o
}

// lingerTime is how long the ranks' children may outlive them. A wrapper script
// dies of SIGTERM at once, while the program under it needs the grace period.
func (r *running) lingerTime() time.Duration {
	switch {
	case r.cause == nil:
		return link.Linger
	case r.cause.impatient:
		return max(0, r.Launch.Grace-time.Since(r.causeAt))
	}
	return 0
}

// handle acts on an event, and reports whether a host may have finished.
func (r *running) handle(e event) bool {
	s, report := r.states[e.host], e.report
	switch {
	case e.err != nil:
		if e.host.lost = true; s == nil || s.done {
			return false // nothing of the job was there
		}
		s.alive, s.done = 0, true
		r.end(failed(e.err), syscall.SIGTERM)
	case report.Warning != "":
		r.warn(report.Warning)
	case report.Watched:
		r.watchHost(e.host)
	case report.Done:
		s.done = true
	case report.Job > 0:
		r.handleJob(r.jobs[report.Job-1], e.host, report)
	}
	return s != nil && s.alive <= 0 || report.Done
}

func (r *running) handleJob(j *job, h *host, report link.Report) {
	switch {
	case report.Wireup != nil:
		r.hub.Receive(j.wireup.Name, j.numbers[h], *report.Wireup)
	case report.Prepared:
		r.onPrepared(j)
	case report.Started != nil:
		r.onStarted(j, h, report.Started)
	case report.Exit != nil:
		r.states[h].alive--
		r.onExit(j, h, report.Exit)
	case report.Waiting:
		j.waiting = true
		r.checkAbsent(j)
	case report.Abort != nil:
		r.end(aborted(report.Abort, j.name(report.Abort.Rank, h)), syscall.SIGTERM)
	case report.Failure != nil && j.number > 1 && j.unprepared > 0:
		clear(j.left)
		j.answer(r.onHost(h, report.Failure))
	case report.Failure != nil:
		r.end(outcome{Failure: r.onHost(h, report.Failure)}, syscall.SIGTERM)
	case report.Spawn != nil:
		r.spawn(j, h, report.Spawn)
	case report.States != nil:
		r.onStates(report.States)
	}
}

func (r *running) onExit(j *job, h *host, e *link.Exit) {
	j.noteExit(e.Rank, h)
	if r.Launch.MayLeave {
		e.Finalized = true
	}
	if r.Launch.AnyStatus && e.Code != 0 && (e.Finalized || !e.Joined) {
		r.warn(fmt.Sprintf("a rank exited with status %d, which the settings allow", e.Code))
		e.Code = 0
	}
	o, isFailure := exited(e, j.name(e.Rank, h))
	if j.number == 1 && r.tasks != nil && r.cause == nil {
		defer r.dispatch()
		if r.release(e, o, isFailure) {
			return
		}
	}
	switch {
	case isFailure && r.cause != nil && r.cause.mayFollow && e.Signal != 0 && !e.Asked && time.Since(r.causeAt) < time.Second:
		r.cause = &o // the others can notice a crash before its host reports it
	case isFailure && (!r.Launch.KeepGoing || e.Joined && !e.Finalized):
		r.end(o, syscall.SIGTERM)
	default:
		if isFailure && r.cause == nil {
			if r.failures++; r.failures == 1 {
				r.tolerated = o
			}
		}
		if !e.Joined && j.absent == "" {
			j.absent = fmt.Sprintf("%s (pid %d)", j.name(e.Rank, h), e.PID)
			r.checkAbsent(j)
		}
	}
}

func (r *running) checkAbsent(j *job) {
	if j.number == 1 && j.waiting && r.tasks != nil && r.tasks.moved != nil {
		r.end(*r.tasks.moved, syscall.SIGTERM) // it cannot join the others from where it is now
	}
	if j.absent != "" && j.waiting {
		r.end(ended(1, "%s exited without calling MPI_Init, and the other ranks wait for it", j.absent), syscall.SIGTERM)
	}
}

// end asks the ranks to end, if nothing else has yet, and starts the grace period.
func (r *running) end(o outcome, signal syscall.Signal) {
	if r.cause != nil {
		r.cause.impatient = r.cause.impatient || o.impatient
		if r.cause.Status == 0 && !o.mayFollow && (o.Status == link.StatusInternal || o.impatient) {
			r.cause = &o // an abort with code 0 does not excuse lost output
		}
	} else {
		r.cause, r.causeAt = &o, time.Now()
		r.broadcast(link.Order{End: signal})
		r.deadline = time.After(r.Launch.Grace)
	}
	if r.finishing && o.impatient {
		r.finish(0)
	}
}

// finish has the agents kill what is left, and deliver the last output.
func (r *running) finish(linger time.Duration) {
	// A reader that has stopped must not keep the launcher from obeying a signal or its time limit.
	const lastOutput = 3 * time.Second
	r.finishing, r.deadline = true, nil
	if r.cause != nil && r.cause.impatient {
		r.deadline = time.After(linger + lastOutput)
	}
	r.broadcast(link.Order{Finish: &link.Finish{Linger: linger}})
}

// copyOutput prints some lines, and then, if that has not begun yet, the host's output.
func (r *running) copyOutput(s *hostState, lines []string) {
	first := !s.copying
	s.copying = true
	r.copiers.Go(func() {
		for _, line := range lines {
			r.out.Say(line)
		}
		if !first {
			return
		}
		var frame link.Frame
		for in := bufio.NewReader(s.output); frame.Read(in) == nil; {
			r.out.Write(frame)
		}
	})
}
