package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
)

const (
	// maxJobs bounds a run: Open MPI has 16 bits for a job's number.
	maxJobs = 1<<16 - 1
	// slotPatience is how long a spawn waits for the slots of earlier ones. A child that has
	// disconnected has yet to exit, and PMI does not tell the launcher that it will.
	slotPatience = 10 * time.Second
)

// heldSpawn is a spawn that is yet to be placed.
type heldSpawn struct {
	parent   *job
	request  *link.Spawn
	programs []cmdline.Program
	wishes   []plan.Spawned
	answer   func(name string, err error)
	until    time.Time
}

// spawn starts a job that a rank asks for, on the slots that are free.
func (r *Run) spawn(parent *job, from int, request *link.Spawn) {
	s := &heldSpawn{parent: parent, request: request, until: r.now.Add(slotPatience)}
	answered := false
	s.answer = func(name string, err error) {
		spawned := link.Spawned{ID: request.ID, Name: name}
		if err != nil {
			spawned.Name, spawned.Refusal = "", err.Error()
			r.act(Warn{fmt.Sprintf("%s cannot spawn: %v", r.rankName(parent, request.Parent.Rank, from), err)})
		}
		if !answered {
			answered = true
			r.send(from, link.Order{Job: parent.number, Spawned: &spawned})
		}
	}
	var err error
	if s.programs, s.wishes, err = r.spawnedPrograms(parent, request); err != nil {
		s.answer("", err)
	} else if !r.trySpawn(s) {
		r.spawns = append(r.spawns, s)
	}
}

func (r *Run) retrySpawns() { r.spawns = slices.DeleteFunc(r.spawns, r.trySpawn) }

// trySpawn starts or refuses a job, or reports false if the end of other spawned jobs could yet make room.
func (r *Run) trySpawn(s *heldSpawn) bool {
	if r.isEnding() {
		s.answer("", errors.New("the job is ending"))
		return true
	}
	p, err := r.Job.PlaceBeside(r.Machines, r.Plan, r.occupied(r.jobs), s.wishes)
	if err != nil {
		staying := slices.Compact([]*job{r.jobs[0], s.parent})
		_, hopeless := r.Job.PlaceBeside(r.Machines, r.Plan, r.occupied(staying), s.wishes)
		if hopeless == nil && r.now.Before(s.until) {
			return false
		}
		s.answer("", err)
		return true
	}
	for _, warning := range p.Warnings {
		r.act(Warn{"in a spawned job: " + warning})
	}
	j := r.newJob(p, s.programs, HostsOf(p))
	j.wireup.Parent, j.answer = &s.request.Parent, func(err error) { s.answer(j.wireup.Name, err) }
	j.awaited = !slices.ContainsFunc(s.request.Programs, func(p wireup.SpawnProgram) bool { return p.NotMPI })
	r.prepare(j, make([]*link.Image, len(s.programs)))
	return true
}

func (r *Run) spawnedPrograms(parent *job, request *link.Spawn) ([]cmdline.Program, []plan.Spawned, error) {
	var programs []cmdline.Program
	var wishes []plan.Spawned
	switch {
	case len(r.jobs)+len(r.spawns) >= maxJobs:
		return nil, nil, fmt.Errorf("a launch holds at most %d jobs", maxJobs)
	case len(request.Programs) == 0:
		return nil, nil, errors.New("no program is named")
	}
	caller := parent.programs[parent.programOf(request.Parent.Rank)]
	for _, p := range request.Programs {
		if len(p.Args) == 0 || p.Ranks < 1 {
			return nil, nil, errors.New("each program needs a command and at least one rank")
		}
		program := cmdline.Program{Args: p.Args, Ranks: p.Ranks, Dir: cmp.Or(p.Dir, caller.Dir), Path: p.Path,
			Exports: slices.Clone(caller.Exports)}
		for _, entry := range p.Env {
			name, value, _ := strings.Cut(entry, "=")
			program.Exports = append(program.Exports, cmdline.Export{Name: name, Value: value, Assigned: true})
		}
		for _, key := range p.Ignored {
			r.act(Warn{fmt.Sprintf("MPI_Comm_spawn's info key %s is ignored; muster obeys host, wdir, path, map_by, "+
				"rank_by, bind_to and ppr", key)})
		}
		wish := plan.Spawned{Ranks: p.Ranks, Hosts: p.Hosts,
			Policies: cmdline.Policies{MapBy: p.MapBy, RankBy: p.RankBy, BindTo: p.BindTo}}
		programs, wishes = append(programs, program), append(wishes, wish)
	}
	return programs, wishes, nil
}

// freeNodeRanks returns the first of n node ranks in a row that no living job has on a host.
// Wrapper scripts choose a GPU by the node rank, so the numbers are kept low.
func (r *Run) freeNodeRanks(host, n int) (first int) {
	var living []*part
	for _, j := range r.jobs {
		if p := j.parts[host]; p != nil && p.left > 0 {
			living = append(living, p)
		}
	}
	slices.SortFunc(living, func(a, b *part) int { return a.firstNodeRank - b.firstNodeRank })
	for _, p := range living {
		if first+n <= p.firstNodeRank {
			break
		}
		first = p.firstNodeRank + len(p.ranks)
	}
	return first
}

// occupied says what the ranks of some jobs, living or about to start, take up on each host.
func (r *Run) occupied(jobs []*job) []plan.Occupied {
	all := make([]plan.Occupied, len(r.Machines))
	for _, j := range jobs {
		for host, p := range j.parts {
			if p.left > 0 {
				all[host].CPUs, all[host].Ranks = all[host].CPUs.Union(j.plan.Claim(host)), all[host].Ranks+p.left
			}
		}
	}
	for host := range r.lost {
		all[host].Lost = true
	}
	return all
}

// onLate says that a parent waits for children that may never come. They may only be slow to load, so the job goes on.
func (r *Run) onLate(j *job, host int, ranks []int) {
	if r.late || r.isEnding() {
		return
	}
	r.late = true
	r.act(Warn{fmt.Sprintf("%s (%s of spawned job %d on %s) has not reached MPI_Init after %v, and MPI_Comm_spawn waits "+
		"for it; `muster ps --stacks` shows where it is", words.Shell(j.programs[j.programOf(ranks[0])].Args[0]),
		render.Ranks(ranks), j.number, r.hostName(host), link.JoinPatience)})
}
