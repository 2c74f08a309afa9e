// Package supervise decides what happens in a run: one planned job, and those that it
// spawns. It is a state machine from events to actions. It starts nothing, reads no
// clock and never waits, so whatever can happen to a job can be tested without a process.
//
// A run passes through these phases, and may skip any but the last:
//
//	preparing  the agents find the programs; no rank starts until all have
//	running    until no rank is left, or there is a cause to end
//	ending     the ranks have been signalled, and have the grace period
//	finishing  the agents kill what is left, and deliver the last output
//	draining   the launcher writes that output
//	over
package supervise

import (
	"slices"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/usage"
	"github.com/muster-mpi/muster/internal/wireup"
)

// Config is all that a run starts from. Its lists of hosts follow the job's allocation.
type Config struct {
	Job      *plan.Job
	Plan     *place.Plan
	Machines []plan.Machine
	Networks []link.Network
	Images   []*link.Image // by program; nil for one that is not sent
	Library  *link.Library // nil unless programs are turned to muster's
	Profile  *link.Profile // nil unless the ranks are profiled
	Family   string        // the start of its jobs' names, which no other run has
	Dir      string        // the caller's working directory
	Hostname string        // the launcher's

	Limit Limit
	Batch bool // a scheduler may send a signal to several of muster's processes, and to ranks
	Last  bool // no other run uses the agents
	Trial bool // it is one of muster tune's, which a deadlock ends without being asked to

	Terminal    bool // the output goes to one
	Window      link.Window
	Keyboard    bool // the input comes from one
	SharedInput int  // the host whose agent has the launcher's own input, or -1

	// Succeeded reports whether a staged task is done already. It may be nil.
	Succeeded func(task int, command []string) bool
}

// Limit is a time limit. The zero Limit is none.
type Limit struct {
	Length time.Duration
	End    time.Time
}

// Run is the state of a run.
type Run struct {
	Config
	now     time.Time
	actions []Action

	hosts map[int]*hostState // those that a job has used
	used  []int              // their numbers, in the order of first use
	lost  map[int]bool
	alive int // ranks, on all hosts
	done  int // hosts

	jobs     []*job
	tasks    *tasks // nil unless ranks are staged or restarted
	hub      *wireup.Hub
	spawns   []*heldSpawn
	late     bool // the user has been told that a spawned job is slow to reach MPI_Init
	unsigned bool // some rank has joined with another library
	hang     hangWatch
	check    checking
	usages   []usage.Rank
	signals

	ending
	draining, over bool
}

// hostState is a run's part of one host.
type hostState struct {
	alive int
	job   int // one that its agent has, and so can be asked through; a spawned one may fail to be prepared
	done  bool
}

// Begin returns a run and its first actions. An error means that nothing is to be done.
func Begin(now time.Time, c Config) (*Run, []Action, error) {
	r := &Run{Config: c, now: now, hosts: map[int]*hostState{}, lost: map[int]bool{},
		check: checking{erring: map[int]bool{}}}
	if err := r.begin(); err != nil {
		return nil, nil, err
	}
	return r, r.takeActions(), nil
}

// Handle takes an event, and returns what is to be done about it.
func (r *Run) Handle(now time.Time, event Event) []Action {
	r.now = now
	switch e := event.(type) {
	case Reported:
		r.onReport(e.Host, e.Report)
	case Lost:
		r.onLost(e)
	case Signalled:
		r.onSignal(e)
	case Stopped:
		r.end(e.Outcome, e.signal)
	case Woken:
		r.onWoken()
	case Drained:
		r.over = true
	}
	preparing := r.cause == nil && r.jobs[0].unprepared > 0
	if !r.finishing && !preparing && r.alive == 0 {
		r.finish(r.lingerTime())
	}
	if !r.draining && (r.over || r.done == len(r.used)) {
		r.draining = true
		if r.closeCheck(); !r.over {
			r.act(Drain{r.exitCodes()})
		}
	}
	return r.takeActions()
}

// Over reports whether the run has ended. Its Outcome is then final.
func (r *Run) Over() bool { return r.over }

// Wake returns when the run next wants Woken, or the zero time.
func (r *Run) Wake() (next time.Time) {
	times := []time.Time{r.Limit.End, r.deadline, r.hang.next, r.hang.expected, r.check.due}
	for _, p := range r.pending {
		times = append(times, p.due)
	}
	for _, s := range r.spawns {
		times = append(times, s.until)
	}
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) == 0 {
		return next
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// due reports whether a time has come, and if so clears it.
func (r *Run) due(at *time.Time) bool {
	if at.IsZero() || at.After(r.now) {
		return false
	}
	*at = time.Time{}
	return true
}

func (r *Run) onWoken() {
	r.deliverSignals()
	if r.due(&r.Limit.End) {
		r.onTimeout()
	}
	if r.due(&r.hang.next) {
		r.onInspectionDue()
	}
	if r.due(&r.hang.expected) {
		r.warnIfUnwatched()
	}
	if r.due(&r.check.due) {
		r.sayFindings()
	}
	r.retrySpawns()
	if r.due(&r.deadline) {
		r.onDeadline()
	}
}

func (r *Run) act(a Action) { r.actions = append(r.actions, a) }

func (r *Run) takeActions() []Action {
	actions := r.actions
	r.actions = nil
	return actions
}

func (r *Run) send(host int, o link.Order) { r.act(Send{host, o}) }

func (r *Run) broadcast(o link.Order) {
	for _, host := range r.used {
		r.send(host, o)
	}
}

func (r *Run) hostName(host int) string { return r.Job.Allocation.Hosts[host].Name }

// count changes how many ranks live on a host.
func (r *Run) count(host, more int) {
	if h := r.hosts[host]; !h.done {
		h.alive, r.alive = h.alive+more, r.alive+more
	}
}

// retire notes that nothing more will come from a host.
func (r *Run) retire(host int) {
	if h := r.hosts[host]; !h.done {
		r.count(host, -h.alive)
		h.done, r.done = true, r.done+1
	}
}

func (r *Run) onReport(host int, report link.Report) {
	switch {
	case r.hosts[host] == nil: // a late answer to a claim
	case report.Warning != "":
		r.act(Warn{report.Warning})
	case report.Finding != nil:
		r.onFinding(host, *report.Finding)
	case report.Unsigned:
		r.expectWatch()
		r.warnOfUnusedFabric()
	case report.Watched:
		r.watchHost(host)
	case report.Interrupted != nil:
		r.onInterrupted(*report.Interrupted)
	case report.Done:
		r.retire(host)
	case report.Job > 0:
		r.onJobReport(r.jobs[report.Job-1], host, report)
	}
}

func (r *Run) onJobReport(j *job, host int, report link.Report) {
	switch {
	case report.Wireup != nil:
		r.hub.Receive(j.wireup.Name, j.parts[host].number, *report.Wireup)
	case report.Prepared:
		r.hosts[host].job = j.number
		r.onPrepared(j)
	case report.Started != nil:
		r.onStarted(j, host, report.Started)
	case report.Exit != nil:
		r.onExit(j, host, *report.Exit)
	case report.Waiting:
		j.waiting = true
		r.checkAbsent(j)
	case report.Late != nil:
		r.onLate(j, host, report.Late)
	case report.Abort != nil:
		rank := report.Abort.Rank
		r.end(aborted(report.Abort, r.rankName(j, rank, host), r.check.erring[rank]), syscall.SIGTERM)
	case report.Failure != nil && j.number > 1 && j.unprepared > 0:
		for _, p := range j.parts {
			p.left = 0
		}
		j.answer(OnHost(r.Job.Allocation, host, report.Failure))
	case report.Failure != nil:
		r.end(Failed(OnHost(r.Job.Allocation, host, report.Failure)), syscall.SIGTERM)
	case report.Spawn != nil:
		r.spawn(j, host, report.Spawn)
	case report.States != nil:
		r.onStates(report.States)
	}
}
