package agent

import (
	"net"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/ps"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// describeRanks answers `muster ps` with this launch's ranks on this host.
func (a *agent) describeRanks(stream net.Conn) {
	defer stream.Close()
	query, err := link.ReadMessage[ps.Query](stream)
	if err != nil {
		return
	}
	own := map[string]*job{}
	a.eachRun(func(r *run) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, j := range r.jobs {
			own[j.Wireup.Name] = j
		}
	})
	if len(own) == 0 {
		return
	}
	var report ps.Report
	for _, seen := range ps.Host().Jobs {
		if j := own[seen.ID]; j != nil {
			j.annotate(&seen)
			report.Jobs = append(report.Jobs, seen)
		}
	}
	report.Answer(query)
	_ = link.WriteMessage(stream, report) // whoever asked may have gone
}

// annotate adds what only the agent knows of a job's ranks.
func (j *job) annotate(seen *ps.Job) {
	// Hosts may share a list of processes, as containers can, and only a rank's own agent knows how far it has come.
	seen.Ranks = slices.DeleteFunc(seen.Ranks, func(r ps.Rank) bool {
		return !j.Tasks && !slices.ContainsFunc(j.Ranks, func(own link.Rank) bool { return own.Rank == r.Rank })
	})
	waits := map[int]string{}
	states := slices.DeleteFunc(j.run.asker.Survey(true), func(s stall.State) bool { return max(s.Spawn, 1) != j.number })
	locate(states, time.Second)
	for _, state := range states {
		for _, w := range state.Waits {
			if w.Returned {
				waits[state.Rank] = w.What() + " " + w.Where()
			} else if w.Call != "" {
				waits[state.Rank] = w.What() + " at " + w.Where()
			}
		}
	}
	seen.Waiting, seen.Awaited = j.waiting.Load(), j.Awaited
	for i := range seen.Ranks {
		r := &seen.Ranks[i]
		r.Waits, r.Absent = waits[r.Rank], !j.progressOf(r.Rank).joined
	}
}
