package supervise

import (
	"cmp"
	"slices"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/usage"
)

// maxUsages bounds what a run remembers beyond its plan's ranks: there may be millions of tasks.
const maxUsages = 1 << 16

func (r *Run) noteUsage(j *job, host int, e link.Exit) {
	planned := j.number == 1 && r.tasks == nil
	if e.Unstarted == "" && (planned || len(r.usages) < maxUsages) {
		r.usages = append(r.usages, usage.Rank{Job: j.number, Rank: e.Rank, Host: host, Usage: e.Usage})
	}
}

// Usages returns what the ranks that have ended have used, by job and rank. A restarted task is there once for each try.
func (r *Run) Usages() []usage.Rank {
	slices.SortStableFunc(r.usages, func(a, b usage.Rank) int { return cmp.Or(a.Job-b.Job, a.Rank-b.Rank) })
	return r.usages
}
