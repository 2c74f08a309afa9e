package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// Claim returns the CPUs that the job holds on a host, as whole cores. A rank
// claims all that it was explicitly bound to, else one core for each thread.
// Where it has the choice, it takes cores that no other job holds.
func (p *Plan) Claim(host int) cpuset.Set {
	h := &p.Hosts[host]
	busy := h.Topology.Widen(topo.Core, h.Busy)
	var claim cpuset.Set
	for _, rank := range h.Ranks {
		cpus := p.Ranks[rank].CPUs
		if p.exact && !cpus.Empty() {
			claim = claim.Union(cpus)
			continue
		}
		cpus = cmp.Or(cpus, h.Usable)
		need := p.width(rank)
		for _, open := range []cpuset.Set{cpus.Minus(busy), cpus} {
			for _, o := range h.Topology.Levels[p.cpu] {
				if need > 0 && o.CPUs.Overlaps(open) && !o.CPUs.Overlaps(claim) {
					claim, need = claim.Union(o.CPUs), need-1
				}
			}
		}
	}
	return h.Topology.Widen(topo.Core, claim)
}

// width returns how many CPUs a rank is expected to keep busy.
func (p *Plan) width(rank int) int {
	return cmp.Or(p.Mapping.PE, p.programs[p.Ranks[rank].Program].Width.Threads, 1)
}

// avoidBusy moves the job off the cores that other jobs hold, on each host
// where it fits without them. Hosts, rank counts and being bound stay the same.
func avoidBusy(req Request, hosts []Host, plan *Plan) *Plan {
	if plan.Mapping.By == ByRankfile || plan.Mapping.By == ByCPUList {
		return plan
	}
	avoid := make([]cpuset.Set, len(hosts))
	for i, h := range plan.Hosts {
		if h.Busy.Empty() || len(h.Ranks) == 0 {
			continue
		}
		busy, need := h.Topology.Widen(topo.Core, h.Busy).Intersect(h.Usable), 0
		for _, rank := range h.Ranks {
			need += plan.width(rank)
		}
		if h.Topology.Overlapping(plan.cpu, h.Usable.Minus(busy)).Len() >= need {
			avoid[i] = busy
		}
	}
	first := slices.IndexFunc(avoid, func(s cpuset.Set) bool { return !s.Empty() })
	if first < 0 {
		return plan
	}
	// Fewer CPUs must not mean fewer ranks or slots.
	hosts, req.Programs = slices.Clone(hosts), plan.programs
	for i := range hosts {
		hosts[i].Slots = plan.Hosts[i].Slots
	}
	req.Mapping.PEIsSlots = false
	moved, err := placeByRelease(req, hosts, avoid)
	if err != nil || !slices.EqualFunc(plan.Ranks, moved.Ranks, func(a, b Rank) bool {
		return a.Host == b.Host && a.CPUs.Empty() == b.CPUs.Empty()
	}) {
		return plan
	}
	moved.Reasons = append(plan.Reasons, Reason{"other jobs", fmt.Sprintf("CPUs %v of %s are held, and left out", avoid[first], hosts[first].Name)})
	return moved
}
