package supervise

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/run/link"
)

// tasks runs independent ranks in the places of a plan: more of them than there
// are places (--staged), and failed ones again (--max-restarts).
type tasks struct {
	all, free []*seat
	running   map[int]*seat // by rank
	next, end int           // the ranks that have not started yet
	retries   []retry
	restarts  map[int]int // by rank
	moved     *Outcome    // the first failure that took a task off its planned host
}

// seat is where one task at a time runs.
type seat struct {
	host  int
	spec  link.Rank
	spare bool      // not of the plan: only for a task that must leave its fault group
	since time.Time // when its task was started
}

type retry struct {
	rank int
	seat *seat
	why  Outcome
}

// newTasks seats the first tasks of a job, in place of its planned ranks.
func (r *Run) newTasks(j *job) {
	staged := r.Job.Launch.Staged
	t := &tasks{running: map[int]*seat{}, restarts: map[int]int{}, next: -1}
	if staged && j.programs[0].Ranks > 0 {
		j.sizes = nil
		for _, p := range j.programs {
			j.sizes = append(j.sizes, p.Ranks)
		}
	}
	r.tasks, t.end = t, j.size()
	r.advance()
	for _, p := range j.parts {
		p.ranks, p.left = nil, 0
	}
	for rank, placed := range j.plan.Ranks {
		s := &seat{host: placed.Host, spec: rankSpec(j.plan, rank)}
		if t.all = append(t.all, s); t.next < t.end {
			j.parts[s.host].ranks = append(j.parts[s.host].ranks, r.seatTask(t.next, s))
			r.advance()
		} else {
			t.free = append(t.free, s)
		}
	}
	// Without staging, the other seats may never come free.
	for _, host := range j.hosts {
		placed := j.plan.Hosts[host]
		if r.Job.Allocation.FaultGroups == nil || staged && len(placed.Ranks) > 0 {
			continue
		}
		for local := len(placed.Ranks); local < max(placed.Slots, len(placed.Ranks)+1); local++ {
			spec := link.Rank{Local: local, CPUs: placed.Usable, Nodes: placed.Topology.Nodes()}
			spare := &seat{host: host, spec: spec, spare: true}
			t.all, t.free = append(t.all, spare), append(t.free, spare)
		}
	}
}

func (r *Run) commandOf(task int) []string { return r.jobs[0].programs[r.jobs[0].programOf(task)].Args }

// advance moves on to the next task that has not succeeded in an earlier launch.
func (r *Run) advance() {
	t := r.tasks
	t.next++
	for t.next < t.end && r.Job.Launch.Staged && r.Succeeded != nil && r.Succeeded(t.next, r.commandOf(t.next)) {
		t.next++
	}
}

// seatTask gives a task a seat, and returns how to start it there.
func (r *Run) seatTask(rank int, s *seat) link.Rank {
	j, spec := r.jobs[0], s.spec
	r.tasks.running[rank], s.since = s, r.now
	j.parts[s.host].left++
	spec.Rank, spec.Program = rank, j.programOf(rank)
	// Wire-up knows a rank only where it was planned.
	spec.Independent = r.Job.Launch.Staged || r.Plan.Ranks[rank].Host != s.host
	return spec
}

// release frees the seat of a task that has ended, and reports whether the task gets another try.
func (r *Run) release(e link.Exit, o Outcome) bool {
	t := r.tasks
	s := t.running[e.Rank]
	t.free = slices.Insert(t.free, 0, s)
	delete(t.running, e.Rank)
	// The other ranks of an MPI job would not know the new process.
	if o.Status == 0 || r.cause != nil || e.Joined || r.jobs[0].waiting ||
		t.restarts[e.Rank] >= r.Job.Launch.MaxRestarts {
		delete(t.restarts, e.Rank)
		r.record(e, s, o)
		return false
	}
	t.restarts[e.Rank]++
	t.retries = append(t.retries, retry{e.Rank, s, o})
	r.act(Warn{fmt.Sprintf("%s; restart %d of %d", o.Message, t.restarts[e.Rank], r.Job.Launch.MaxRestarts)})
	return true
}

func (r *Run) record(e link.Exit, s *seat, o Outcome) {
	if !r.Job.Launch.Staged {
		return
	}
	// A task that was told to end has not done its work, however politely it went. A scheduler may have told it first.
	if o.Status == 0 && r.cause != nil && (e.Asked || r.cause.Impatient) {
		o = *r.cause
	}
	o.Message = strings.Replace(o.Message, " was the first to fail: it exited", " exited", 1)
	r.act(RecordTask{Task: e.Rank, Host: s.host, Command: r.commandOf(e.Rank), Start: s.since, End: r.now,
		Failure: o.Failure})
}

// dispatch fills the free seats, with failed tasks first.
func (r *Run) dispatch() {
	t, staged := r.tasks, r.Job.Launch.Staged
	if r.isEnding() {
		return
	}
	t.retries = slices.DeleteFunc(t.retries, func(x retry) bool {
		allowed := r.seatsOf(x.rank)
		suits := func(s *seat) bool { return allowed(s) && r.Job.Allocation.InOtherFaultGroups(s.host, x.seat.host) }
		if !slices.ContainsFunc(t.all, suits) {
			// Only where it was planned can a rank still join an MPI job.
			suits = func(s *seat) bool { return s == x.seat || staged && !s.spare }
		}
		started := r.startTask(x.rank, suits)
		if started && !staged && t.moved == nil && t.running[x.rank].host != x.seat.host {
			t.moved = &x.why
		}
		return started
	})
	r.checkAbsent(r.jobs[0])
	for t.next < t.end && slices.ContainsFunc(t.free, isPlanned) {
		r.act(CreateFiles{Job: 1, Size: t.end, Ranks: []int{t.next}})
		r.startTask(t.next, isPlanned)
		r.advance()
	}
}

func isPlanned(s *seat) bool { return !s.spare }

// seatsOf tells which seats are on the hosts of a task's program.
func (r *Run) seatsOf(rank int) func(*seat) bool {
	shares := r.Job.Allocation.Programs[r.jobs[0].programOf(rank)].Hosts
	return func(s *seat) bool {
		return shares == nil || slices.ContainsFunc(shares,
			func(share place.Share) bool { return share.Host == s.host })
	}
}

func (r *Run) startTask(rank int, suits func(*seat) bool) bool {
	t := r.tasks
	i := slices.IndexFunc(t.free, suits)
	if i < 0 {
		return false
	}
	s := t.free[i]
	t.free = slices.Delete(t.free, i, i+1)
	r.count(s.host, 1)
	r.send(s.host, link.Order{Job: 1, Task: new(r.seatTask(rank, s))})
	return true
}
