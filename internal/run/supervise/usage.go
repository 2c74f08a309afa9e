package supervise

import (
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

// Waste says what has wasted the time of a run that is over, if it has succeeded or run out of time.
func (r *Run) Waste() usage.Verdict {
	if status := r.Outcome().Status; status != 0 && status != link.StatusTimeout {
		return usage.Verdict{}
	}
	return usage.Judge(usage.Evidence{Request: r.Job.Placement, Plan: r.Plan, Tasks: r.tasks != nil, Ranks: r.usages})
}
