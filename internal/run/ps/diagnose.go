package ps

import (
	"fmt"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// muchMemory is where a rank's memory outweighs the shared libraries, which lie wherever they were first read.
const muchMemory = 32 << 20

// diagnose words the trouble of each rank on one host, where other users hold some CPUs. Ranks that fare alike share
// a line, so the words must fit one rank and many.
func diagnose(t *topo.Topology, all []*sighting, others cpuset.Set) {
	for _, s := range all {
		problem := func(format string, args ...any) { s.Problems = append(s.Problems, fmt.Sprintf(format, args...)) }
		cores := t.Widen(topo.Core, s.CPUs)
		sharers := 0
		for _, other := range all {
			if cores.Contains(other.CPUs) {
				sharers++
			}
		}
		if n := t.Overlapping(topo.Core, cores).Len(); sharers > n && n > 0 {
			problem("%d ranks share %s (CPUs %v)", sharers, words.Count(n, "core"), cores)
		}
		if !s.CPUs.Empty() && others.Contains(s.CPUs) {
			problem("another user's job holds CPUs %v too", s.CPUs)
		}
		if s.busy > s.CPUs.Len() {
			problem("%d busy threads take turns on %s", s.busy, words.Count(s.CPUs.Len(), "CPU"))
		}
		if s.queued > max(s.ran/2, sampleTime/3) && s.Problems == nil {
			how := "waiting for a CPU a third of the time or more"
			if s.queued > s.ran {
				how = "waiting longer for a CPU than running"
			}
			problem("starved: %s; other processes keep CPUs %v busy", how, s.CPUs)
		}
		if s.stopped {
			problem("stopped, by a signal or a debugger")
		}
		var total, far uint64
		near := t.NodesNear(s.CPUs)
		for node, bytes := range s.Memory {
			if total += bytes; !near.Has(node) {
				far += bytes
			}
		}
		if total > muchMemory && far > total/2 && !near.Empty() {
			problem("%d%% of the memory is on a far NUMA node; the near one is %v", 100*far/total, near)
		}
		// Threads may each take one hardware thread of their core, as OpenMP's do.
		if !s.planned.Empty() && cores != t.Widen(topo.Core, s.planned) {
			problem("the binding has changed since launch, from CPUs %v to %v", s.planned, s.CPUs)
		}
	}
}

// DiagnoseAbsent names the ranks that keep a job from starting. It needs the reports of all the job's agents.
func (r Report) DiagnoseAbsent() {
	for _, j := range r.Jobs {
		for i := range j.Ranks {
			if rank := &j.Ranks[i]; j.Awaited && rank.Absent {
				rank.Problems = append(rank.Problems, "not yet at MPI_Init, for which MPI_Comm_spawn waits")
			} else if j.Waiting && rank.Absent {
				rank.Problems = append(rank.Problems, "not yet at MPI_Init, for which the others wait")
			}
		}
	}
}
