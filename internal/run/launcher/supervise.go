package launcher

import (
	"bufio"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
)

// linger is how long children of a successful job's ranks may go on writing.
const linger = time.Second

// running is a job whose ranks have been started.
type running struct {
	*launch
	hosts   []*host // those with ranks
	states  map[*host]*hostState
	hub     *wireup.Hub
	copiers sync.WaitGroup
	hang    hangWatch

	cause     *outcome
	causeAt   time.Time
	deadline  <-chan time.Time // of the grace period, or of the last output
	finishing bool
	waiting   bool       // some rank waits for all others to join
	absent    *link.Exit // a rank that ended without joining
}

type hostState struct {
	number  int // among the hosts with ranks
	alive   int
	output  net.Conn
	copying bool
	done    bool
}

func newRunning(l *launch) *running {
	return &running{launch: l, hosts: l.hostsWithRanks(), states: map[*host]*hostState{}}
}

func (r *running) broadcast(o link.Order) {
	for _, h := range r.hosts {
		h.link.Send(o)
	}
}

func (r *running) any(test func(*hostState) bool) bool {
	return slices.ContainsFunc(r.hosts, func(h *host) bool { return test(r.states[h]) })
}

// supervise starts the ranks and returns when all are gone and their output is written.
func (r *running) supervise() outcome {
	r.broadcast(link.Order{Start: true})
	r.forwardStdin()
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
			if r.cause == nil && r.hang.overdue {
				return r.timedOut()
			} else if r.cause == nil {
				return failed(nil)
			}
			return *r.cause
		}
		if !r.finishing && !r.any(func(s *hostState) bool { return s.alive > 0 }) {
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

// lingerTime is how long the ranks' children may outlive them. A wrapper script
// dies of SIGTERM at once, while the program under it needs the grace period.
func (r *running) lingerTime() time.Duration {
	switch {
	case r.cause == nil:
		return linger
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
	case report.Wireup != nil:
		r.hub.Receive(s.number, *report.Wireup)
	case report.Started != nil:
		s.alive -= len(r.plan.Hosts[e.host.index].Ranks) - len(report.Started)
		r.copyOutput(e.host, report.Started)
	case report.Exit != nil:
		s.alive--
		r.onExit(e.host, report.Exit)
	case report.Waiting:
		r.waiting = true
		r.checkAbsent()
	case report.Abort != nil:
		r.end(aborted(report.Abort, e.host.Name), syscall.SIGTERM)
	case report.Failure != nil:
		if r.end(outcome{Failure: r.onHost(e.host, report.Failure)}, syscall.SIGTERM); !s.copying {
			s.alive = 0 // it could start none
		}
	case report.Warning != "":
		r.warn(report.Warning)
	case report.Watched:
		r.watchHost(e.host)
	case report.States != nil:
		r.onStates(report.States)
	case report.Done:
		s.done = true
	}
	return s != nil && s.alive <= 0 || report.Done
}

func (r *running) onExit(h *host, e *link.Exit) {
	o, isFailure := exited(e, h.Name)
	switch {
	case !isFailure && !e.Joined && r.absent == nil:
		r.absent = e
		r.checkAbsent()
	case isFailure && r.cause != nil && r.cause.mayFollow && e.Signal != 0 && !e.Asked && time.Since(r.causeAt) < time.Second:
		r.cause = &o // the others can notice a crash before its host reports it
	case isFailure:
		r.end(o, syscall.SIGTERM)
	}
}

func (r *running) checkAbsent() {
	if e := r.absent; e != nil && r.waiting {
		r.end(ended(1, "rank %d on %s (pid %d) exited without calling MPI_Init, and the other ranks wait for it",
			e.Rank, r.plan.Hosts[r.plan.Ranks[e.Rank].Host].Name, e.PID), syscall.SIGTERM)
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

// copyOutput starts writing a host's output, after any report of its bindings.
func (r *running) copyOutput(h *host, started []link.Started) {
	s := r.states[h]
	s.copying = true
	r.copiers.Go(func() {
		for _, rank := range started {
			if r.Show.Bindings {
				r.out.Say(render.BindingReport(&r.plan.Hosts[h.index], rank.Rank, rank.PID, !r.plan.Ranks[rank.Rank].CPUs.Empty(), rank.CPUs))
			}
		}
		var frame link.Frame
		for in := bufio.NewReader(s.output); frame.Read(in) == nil; {
			r.out.Write(frame)
		}
	})
}

func (r *running) onSignal(s os.Signal) {
	// A terminal and a wrapper such as timeout(1) may each deliver the same Ctrl-C.
	const echo = 300 * time.Millisecond
	switch number := s.(syscall.Signal); {
	case number == syscall.SIGINT && r.cause != nil && time.Since(r.causeAt) > echo:
		r.cause.impatient = true
		r.finish(0)
	case isEnding(s) && (r.cause == nil || !r.cause.impatient):
		r.end(interrupted(s), number)
	case number == syscall.SIGTSTP || number == syscall.SIGCONT:
		r.suspend(number == syscall.SIGTSTP)
	case !isEnding(s):
		r.broadcast(link.Order{Signal: number})
	}
}
