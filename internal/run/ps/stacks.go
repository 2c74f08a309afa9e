package ps

import (
	"context"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/run/stacks"
)

// Query is what `muster ps` wants to know besides the table.
type Query struct {
	Stacks bool
	ID     string // of the job whose ranks are stopped for their stacks; "" for all
}

// Is reports whether a job has an id, its own or the scheduler's. Every job has "".
func (j Job) Is(id string) bool {
	return id == "" || j.ID == id || j.Batch == id || strings.HasPrefix(j.Batch, id+".")
}

// Answer adds what a query asks for to those ranks that Host has seen, and that lack it.
func (r Report) Answer(q Query) {
	var wanting []*Rank
	var processes [][]int
	for _, j := range r.Jobs {
		for i := range j.Ranks {
			if rank := &j.Ranks[i]; q.Stacks && j.Is(q.ID) && rank.pids != nil && rank.Stacks == nil {
				wanting, processes = append(wanting, rank), append(processes, rank.pids)
			}
		}
	}
	for i, sample := range stacks.Take(context.Background(), processes) {
		wanting[i].Stacks = &sample
	}
}

// complete adds to a rank what only another report of it has. Under Yama, only its own agent may have got the stacks.
func (r *Rank) complete(other Rank) {
	if r.pids == nil {
		r.pids = other.pids
	}
	if other.Stacks != nil && (r.Stacks == nil || r.Stacks.Threads == nil && other.Stacks.Threads != nil) {
		r.Stacks = other.Stacks
	}
}

func (j Job) hasStacks() bool {
	return slices.ContainsFunc(j.Ranks, func(r Rank) bool { return r.Stacks != nil })
}

func (j Job) stacks() (ranks []stacks.Rank) {
	for _, r := range j.Ranks {
		rank := stacks.Rank{Rank: r.Rank, Host: r.Host, Sample: stacks.Sample{Failure: "its host has sent none"}}
		if r.Stacks != nil {
			rank.Sample = *r.Stacks
		}
		ranks = append(ranks, rank)
	}
	return ranks
}
