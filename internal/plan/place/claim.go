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
	return p.Hosts[host].Topology.Widen(topo.Core, p.held(host, func(s Settled) bool { return s.exact }))
}

// inUse returns the CPUs of a host that the job's threads keep busy. A rank that is bound
// to a whole package does not keep another program of the job out of it.
func (p *Plan) inUse(host int) cpuset.Set { return p.held(host, Settled.ownsCPUs) }

// held gives some programs' ranks all of their bindings, and other ranks a CPU for each thread.
func (p *Plan) held(host int, holdsAll func(Settled) bool) (held cpuset.Set) {
	h := &p.Hosts[host]
	var loose []int
	for _, rank := range h.Ranks {
		if r := p.Ranks[rank]; holdsAll(p.Programs[r.Program]) && !r.CPUs.Empty() {
			held = held.Union(r.CPUs)
		} else {
			loose = append(loose, rank)
		}
	}
	if loose == nil {
		return held
	}
	busy := h.Topology.Widen(topo.Core, h.Busy)
	shapes := map[topo.Level]*shape{}
	for _, rank := range loose {
		level := p.Programs[p.Ranks[rank].Program].cpu
		if shapes[level] == nil {
			shapes[level] = newShape(h.Topology, level)
		}
		s, cpus, need := shapes[level], cmp.Or(p.Ranks[rank].CPUs, h.Usable), p.Width(rank)
		for _, open := range []cpuset.Set{cpus.Minus(busy), cpus} {
			for _, i := range s.cpusIn(open) {
				if o := s.objects[level][i]; need > 0 && !held.Has(s.firstCPU(i)) {
					held, need = held.Union(o.CPUs), need-1
				}
			}
		}
	}
	return held
}

// Width returns how many CPUs a rank is expected to keep busy.
func (p *Plan) Width(rank int) int {
	program := p.Ranks[rank].Program
	s := &p.Programs[program]
	return cmp.Or(s.Mapping.PE, s.Pinning.cores(), p.programs[program].Width.Threads, 1)
}

// avoidBusy moves the job off the cores that other jobs hold, on each host
// where it fits without them. Hosts, rank counts and being bound stay the same.
func avoidBusy(req Request, hosts []Host, plan *Plan) *Plan {
	if slices.ContainsFunc(plan.Programs, Settled.isFixed) {
		return plan
	}
	avoid := make([]cpuset.Set, len(hosts))
	for i, h := range plan.Hosts {
		if h.Busy.Empty() || len(h.Ranks) == 0 {
			continue
		}
		busy := h.Topology.Widen(topo.Core, h.Busy).Intersect(h.Usable)
		if h.Topology.Overlapping(plan.Programs[0].cpu, h.Usable.Minus(busy)).Len() >= sum(h.Ranks, plan.Width) {
			avoid[i] = busy
		}
	}
	first := slices.IndexFunc(avoid, func(s cpuset.Set) bool { return !s.Empty() })
	if first < 0 {
		return plan
	}
	// Fewer CPUs must not mean fewer ranks or slots.
	hosts = slices.Clone(hosts)
	for i := range hosts {
		hosts[i].Slots = plan.Hosts[i].Slots
	}
	if len(req.Programs) == 1 {
		req.Programs, req.wasCounted = plan.programs, req.Programs[0].Ranks == 0
	}
	req.Mapping.PEIsSlots = false
	moved, err := placeInStages(req, hosts, avoid)
	if err != nil || !moved.isLike(plan) {
		return plan
	}
	reason := fmt.Sprintf("CPUs %v of %s are held, and left out", avoid[first], hosts[first].Name)
	moved.Reasons = append(plan.Reasons, Reason{"other jobs", reason})
	return moved
}
