package launcher

import (
	"fmt"
	"slices"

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
	moved     *outcome    // the first failure that took a task off its planned host
}

// seat is where one task at a time runs.
type seat struct {
	host  *host
	spec  link.Rank
	spare bool // not of the plan: only for a task that must leave its fault group
}

type retry struct {
	rank int
	seat *seat
	why  outcome
}

func (r *running) newTasks(j *job) *tasks {
	t := &tasks{running: map[int]*seat{}, restarts: map[int]int{}, next: len(j.plan.Ranks)}
	if r.Launch.Staged && r.Programs[0].Ranks > 0 {
		j.sizes = nil
		for _, p := range r.Programs {
			j.sizes, t.end = append(j.sizes, p.Ranks), t.end+p.Ranks
		}
	}
	for rank, placed := range j.plan.Ranks {
		t.running[rank] = &seat{host: r.launch.hosts[placed.Host], spec: rankSpec(j.plan, rank)}
		t.all = append(t.all, t.running[rank])
	}
	// Without staging, the other seats may never come free.
	for _, h := range j.hosts {
		placed := j.plan.Hosts[h.index]
		if r.Allocation.FaultGroups == nil || r.Launch.Staged && len(placed.Ranks) > 0 {
			continue
		}
		for local := len(placed.Ranks); local < max(placed.Slots, len(placed.Ranks)+1); local++ {
			spare := &seat{host: h, spec: link.Rank{Local: local, CPUs: placed.Usable, Nodes: placed.Topology.Nodes()}, spare: true}
			t.all, t.free = append(t.all, spare), append(t.free, spare)
		}
	}
	return t
}

// release frees the seat of a task that has ended, and reports whether the task gets another try.
func (r *running) release(e *link.Exit, o outcome, isFailure bool) bool {
	t := r.tasks
	seat := t.running[e.Rank]
	t.free = slices.Insert(t.free, 0, seat)
	delete(t.running, e.Rank)
	// The other ranks of an MPI job would not know the new process.
	if !isFailure || e.Joined || r.jobs[0].waiting || t.restarts[e.Rank] >= r.Launch.MaxRestarts {
		return false
	}
	t.restarts[e.Rank]++
	t.retries = append(t.retries, retry{e.Rank, seat, o})
	r.warn(fmt.Sprintf("%s; restart %d of %d", o.Message, t.restarts[e.Rank], r.Launch.MaxRestarts))
	return true
}

// dispatch fills the free seats, with failed tasks first.
func (r *running) dispatch() {
	t := r.tasks
	if r.cause != nil || r.finishing {
		return
	}
	t.retries = slices.DeleteFunc(t.retries, func(x retry) bool {
		allowed := r.seatsOf(x.rank)
		suits := func(s *seat) bool {
			return allowed(s) && r.Allocation.InOtherFaultGroups(s.host.index, x.seat.host.index)
		}
		if !slices.ContainsFunc(t.all, suits) {
			// Only where it was planned can a rank still join an MPI job.
			suits = func(s *seat) bool { return s == x.seat || r.Launch.Staged && !s.spare }
		}
		started := r.startTask(x.rank, suits)
		if started && !r.Launch.Staged && t.moved == nil && t.running[x.rank].host != x.seat.host {
			t.moved = &x.why
		}
		return started
	})
	r.checkAbsent(r.jobs[0])
	for t.next < t.end && r.startTask(t.next, func(s *seat) bool { return !s.spare }) {
		t.next++
	}
}

// seatsOf tells which seats are on the hosts of a task's program.
func (r *running) seatsOf(rank int) func(*seat) bool {
	shares := r.Allocation.Programs[r.jobs[0].programOf(rank)].Hosts
	return func(s *seat) bool {
		return shares == nil || slices.ContainsFunc(shares, func(share place.Share) bool { return share.Host == s.host.index })
	}
}

func (r *running) startTask(rank int, suits func(*seat) bool) bool {
	t := r.tasks
	i := slices.IndexFunc(t.free, suits)
	if i < 0 {
		return false
	}
	s := t.free[i]
	t.running[rank], t.free = s, slices.Delete(t.free, i, i+1)
	spec := s.spec
	spec.Rank, spec.Program = rank, r.jobs[0].programOf(rank)
	spec.Independent = r.Launch.Staged || r.plan.Ranks[rank].Host != s.host.index // wire-up knows it only where it was planned
	r.states[s.host].alive++
	s.host.link.Send(link.Order{Job: 1, Task: &spec})
	return true
}
