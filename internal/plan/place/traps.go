package place

import (
	"fmt"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// warnOfTraps reports, once each, the placements that are valid but rarely meant.
func (p *Plan) warnOfTraps() {
	for _, warning := range []string{p.narrowerThanThreads(), p.crowdedBesideIdle(), p.sharedGPU()} {
		if warning != "" {
			p.Warnings = append(p.Warnings, warning)
		}
	}
}

func (p *Plan) narrowerThanThreads() string {
	for rank, r := range p.Ranks {
		h, w := &p.Hosts[r.Host], p.programs[r.Program].Width
		if w.Threads < 2 || r.CPUs.Empty() || r.CPUs.Len() >= w.Threads {
			continue
		}
		fix := fmt.Sprintf("give each rank more with --map-by slot:pe=%d", w.Threads)
		if cores := h.Topology.Overlapping(topo.Core, h.Usable).Len(); cores < len(h.Ranks)*w.Threads {
			fix = fmt.Sprintf("%s has %s for %s, so %s",
				h.Name, words.Count(cores, "core"), words.Count(len(h.Ranks), "rank"),
				w.cure(max(cores/len(h.Ranks), 1)))
		} else if w.FromPBS {
			fix += ", or " + w.cure(r.CPUs.Len())
		}
		return fmt.Sprintf("%s is %d, but rank %d is bound to %s (%v), so its threads take turns; %s",
			w.source(), w.Threads, rank, words.Count(r.CPUs.Len(), "CPU"), r.CPUs, fix)
	}
	return ""
}

func (p *Plan) crowdedBesideIdle() string {
	type area struct {
		topology *topo.Topology
		cpus     cpuset.Set
	}
	type cores struct {
		cpus  cpuset.Set
		count int
	}
	widened := map[area]cores{}
	shapes := map[*topo.Topology]*shape{}
	sharers := map[cpuset.Set]int{}
	for _, h := range p.Hosts {
		clear(sharers)
		var crowded cores
		for _, rank := range h.Ranks {
			a := area{h.Topology, p.Ranks[rank].CPUs}
			c, ok := widened[a]
			if !ok {
				if shapes[h.Topology] == nil {
					shapes[h.Topology] = newShape(h.Topology, topo.Core)
				}
				if logical := shapes[h.Topology].cpusIn(a.cpus); logical != nil {
					c = cores{shapes[h.Topology].join(logical), len(logical)}
				}
				widened[a] = c
			}
			if sharers[c.cpus]++; sharers[c.cpus] > c.count && crowded.count == 0 {
				crowded = c
			}
		}
		if crowded.count == 0 {
			continue
		}
		idle := h.Usable
		for cpus := range sharers {
			idle = idle.Minus(cpus)
		}
		if n := h.Topology.Overlapping(topo.Core, idle).Len(); n > 0 {
			return fmt.Sprintf("%d ranks share %s on %s (CPUs %v) and leave %s idle; "+
				"--map-by core --bind-to core gives each its own",
				sharers[crowded.cpus], words.Count(crowded.count, "core"), h.Name, crowded.cpus,
				words.Count(n, "other core"))
		}
	}
	return ""
}

func (p *Plan) sharedGPU() string {
	if p.GPUs == nil {
		return ""
	}
	for _, h := range p.Hosts {
		users := map[string]int{}
		for _, rank := range h.Ranks {
			for _, id := range p.GPUs[rank].IDs {
				if other, taken := users[id]; taken {
					return fmt.Sprintf("ranks %d and %d share GPU %s, as %s has %s; --gpus-per-rank 1 refuses that",
						other, rank, id, h.Name, words.Count(len(h.visibleGPUs()), "usable GPU"))
				}
				users[id] = rank
			}
		}
	}
	return ""
}
