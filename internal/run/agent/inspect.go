package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/stacks"
	"github.com/muster-mpi/muster/internal/site"
	"github.com/muster-mpi/muster/internal/site/symbols"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// inspect says what a run's ranks on our library wait for.
func (j *job) inspect(i link.Inspect) {
	if i.Deadlocked {
		j.run.asker.Deadlocked()
		return
	} else if i.BufferSends {
		j.run.asker.BufferSends()
		return
	}
	answer := link.States{Round: i.Round, States: j.run.asker.Survey(i.All)}
	if i.All {
		var locating sync.WaitGroup
		locating.Go(func() { locate(answer.States, i.Patience) })
		answer.Processes = j.run.processes(i.Stacks)
		locating.Wait()
	}
	j.report(link.Report{States: &answer})
}

// processes says how the living ranks are.
func (r *run) processes(withStacks bool) []link.Process {
	ranks := r.ranks.living()
	all, families := make([]link.Process, len(ranks)), make([][]int, len(ranks))
	for i, rank := range ranks {
		p := r.job(rank.job).progressOf(rank.rank)
		families[i] = proc.Family(rank.pid)
		all[i] = link.Process{Job: rank.job, Rank: rank.rank, Joined: p.joined, Finalized: p.finalized,
			Stopped: proc.Any(families[i], proc.Stat.Stopped), Usage: rank.meter.SoFar()}
	}
	if withStacks {
		for i, sample := range stacks.Take(context.Background(), families) {
			all[i].Stacks = &sample
		}
	}
	return all
}

// reportLate names the living ranks that have not joined.
func (j *job) reportLate() {
	var late []int
	for _, rank := range j.run.ranks.living() {
		if rank.job == j.number && !j.progressOf(rank.rank).joined {
			late = append(late, rank.rank)
		}
	}
	if slices.Sort(late); late != nil {
		j.report(link.Report{Late: late})
	}
}

// locate finds the lines or functions of the ranks' calls, as far as it gets in some time.
func locate(states []stall.State, patience time.Duration) {
	var resolver symbols.Resolver
	late := time.After(patience)
	for _, s := range states {
		for _, at := range s.Sites() {
			found := make(chan site.Site, 1)
			go func(at site.Site) { found <- resolver.Resolve(at) }(*at)
			select {
			case *at = <-found:
			case <-late:
				return
			}
		}
	}
}

// askers keeps stall.Askers for later runs, since one listens as long as the process lives.
// An asker knows ranks by number, so it goes only to a run with the same ranks on this host.
type askers struct {
	mu   sync.Mutex // guards the askers' own fields too
	idle map[string][]*asker
}

type asker struct {
	*stall.Asker
	ranks   string
	joined  bool
	watched func()
}

// take returns an asker, which calls watched once there may be ranks to ask.
func (p *askers) take(ranks []link.Rank, watched func()) (a *asker, err error) {
	var key []byte
	for _, r := range ranks {
		key = fmt.Append(key, r.Rank, ",")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle := p.idle[string(key)]; len(idle) > 0 {
		a, p.idle[string(key)] = idle[len(idle)-1], idle[:len(idle)-1]
		if a.watched = watched; a.joined {
			watched()
		}
		return a, nil
	}
	a = &asker{ranks: string(key), watched: watched}
	a.Asker, err = stall.Listen(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		a.joined = true
		a.watched()
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (p *askers) put(a *asker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == nil {
		p.idle = map[string][]*asker{}
	}
	a.watched, p.idle[a.ranks] = func() {}, append(p.idle[a.ranks], a)
}
