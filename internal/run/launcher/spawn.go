package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/link"
)

// maxJobs bounds a launch: Open MPI has 16 bits for a job's number.
const maxJobs = 1<<16 - 1

// spawn starts a job that a rank asks for, on the slots that are free.
func (r *running) spawn(parent *job, from *host, request *link.Spawn) {
	var j *job
	answered := false
	answer := func(err error) {
		spawned := link.Spawned{ID: request.ID}
		if err != nil {
			spawned.Refusal = err.Error()
			r.warn(fmt.Sprintf("%s cannot spawn: %v", parent.name(request.Parent.Rank, from), err))
		} else {
			spawned.Name = j.wireup.Name
		}
		if !answered {
			answered = true
			from.link.Send(link.Order{Job: parent.number, Spawned: &spawned})
		}
	}
	programs, wishes, err := r.spawnedPrograms(parent, request)
	if err != nil {
		answer(err)
		return
	}
	p, err := r.PlaceBeside(r.machines, r.plan, r.occupied(), wishes)
	if err != nil {
		answer(err)
		return
	}
	for _, warning := range p.Warnings {
		r.warn("in a spawned job: " + warning)
	}
	j = r.newJob(p, programs, r.hostsOf(p))
	j.wireup.Parent, j.answer = &request.Parent, answer
	if err := r.prepare(j, make([]*image, len(programs))); err != nil {
		answer(err)
	}
}

func (r *running) spawnedPrograms(parent *job, request *link.Spawn) (programs []cmdline.Program, wishes []plan.Spawned, err error) {
	switch {
	case r.cause != nil || r.finishing:
		return nil, nil, errors.New("the job is ending")
	case len(r.jobs) >= maxJobs:
		return nil, nil, fmt.Errorf("a launch holds at most %d jobs", maxJobs)
	case len(request.Programs) == 0:
		return nil, nil, errors.New("no program is named")
	}
	caller := parent.programs[parent.programOf(request.Parent.Rank)]
	for _, p := range request.Programs {
		if len(p.Args) == 0 || p.Ranks < 1 {
			return nil, nil, errors.New("each program needs a command and at least one rank")
		}
		program := cmdline.Program{Args: p.Args, Ranks: p.Ranks, Dir: cmp.Or(p.Dir, caller.Dir), Path: p.Path, Exports: slices.Clone(caller.Exports)}
		for _, entry := range p.Env {
			name, value, _ := strings.Cut(entry, "=")
			program.Exports = append(program.Exports, cmdline.Export{Name: name, Value: value, Assigned: true})
		}
		for _, key := range p.Ignored {
			r.warn(fmt.Sprintf("MPI_Comm_spawn's info key %s is ignored; muster obeys host, wdir, path, map_by, rank_by, bind_to and ppr", key))
		}
		wish := plan.Spawned{Ranks: p.Ranks, Hosts: p.Hosts, Policies: cmdline.Policies{MapBy: p.MapBy, RankBy: p.RankBy, BindTo: p.BindTo}}
		programs, wishes = append(programs, program), append(wishes, wish)
	}
	return programs, wishes, nil
}

// freeNodeRanks returns the first of n node ranks in a row that no living job has on a host.
// Wrapper scripts choose a GPU by the node rank, so the numbers are kept low.
func (r *running) freeNodeRanks(h *host, n int) (first int) {
	living := slices.DeleteFunc(slices.Clone(r.jobs), func(j *job) bool { return j.left[h] <= 0 })
	slices.SortFunc(living, func(a, b *job) int { return a.firstNodeRank[h] - b.firstNodeRank[h] })
	for _, j := range living {
		if first+n <= j.firstNodeRank[h] {
			break
		}
		first = j.firstNodeRank[h] + len(j.plan.Hosts[h.index].Ranks)
	}
	return first
}

// occupied says what the launch's living ranks take up on each host.
func (r *running) occupied() []plan.Occupied {
	all := make([]plan.Occupied, len(r.launch.hosts))
	for _, j := range r.jobs {
		holds := map[*host]bool{}
		for _, p := range j.living {
			holds[p.host] = true
		}
		for _, h := range j.hosts {
			if holds[h] {
				all[h.index].CPUs = all[h.index].CPUs.Union(j.plan.Claim(h.index))
			}
			all[h.index].Ranks = r.states[h].alive
		}
	}
	for _, h := range r.launch.hosts {
		all[h.index].Lost = h.lost
	}
	return all
}
