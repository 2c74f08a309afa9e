package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// stage is what a run of programs with one policy knows of the rest of its job.
// It is zero where all programs have the same policy.
type stage struct {
	before *Plan // the programs before it; nil for the first
	total  int   // ranks of the whole job
}

func (s stage) firstRank() int {
	if s.before == nil {
		return 0
	}
	return len(s.before.Ranks)
}

func (s stage) firstProgram() int {
	if s.before == nil {
		return 0
	}
	return len(s.before.programs)
}

func (s stage) gpusOn(host int) map[string]bool {
	if s.before == nil || s.before.GPUs == nil {
		return nil
	}
	inUse := map[string]bool{}
	for _, rank := range s.before.Hosts[host].Ranks {
		for _, id := range s.before.GPUs[rank].IDs {
			inUse[id] = true
		}
	}
	return inUse
}

// placeInStages places each run of programs that share a policy beside those before it.
// avoid, if not nil, holds CPUs to leave out of each host.
func placeInStages(req Request, hosts []Host, avoid []cpuset.Set) (*Plan, error) {
	if !slices.ContainsFunc(req.Programs, func(p Program) bool { return p.Own != nil }) {
		return placeByRelease(req, hosts, avoid)
	}
	if err := checkCounts(req.Programs); err != nil {
		return nil, err
	}
	req.stage.total = sum(req.Programs, func(p Program) int { return p.Ranks })
	common := req.Policy()
	for rest := req.Programs; len(rest) > 0; rest = rest[len(req.Programs):] {
		end := slices.IndexFunc(rest, func(p Program) bool { return p.Own != rest[0].Own })
		if req.Programs = rest; end >= 0 {
			req.Programs = rest[:end]
		}
		req.SetPolicy(*cmp.Or(rest[0].Own, &common))
		req.Mapping.PEIsSlots = false // the programs share the slots, so each rank uses one
		next, err := placeStage(req, hosts, avoid)
		if err != nil {
			return nil, fmt.Errorf("program %d: %w", req.stage.firstProgram()+1, err)
		}
		req.stage.before = req.stage.before.followedBy(next)
	}
	return req.stage.before, nil
}

// placeStage keeps off the CPUs that earlier programs keep busy and, where there is room, off all that they are
// bound to.
func placeStage(req Request, hosts []Host, avoid []cpuset.Set) (*Plan, error) {
	before := req.stage.before
	if before == nil {
		return placeByRelease(req, hosts, avoid)
	}
	hosts = slices.Clone(hosts)
	for i, h := range before.Hosts {
		hosts[i].Slots, hosts[i].Taken = h.Slots, hosts[i].Taken+len(h.Ranks)
	}
	sharing, refusal := placeByRelease(req, hosts, avoid)
	if refusal == nil && sharing.Programs[0].isFixed() {
		return sharing, nil
	}
	inUse, bound := make([]cpuset.Set, len(hosts)), make([]cpuset.Set, len(hosts))
	for i, h := range before.Hosts {
		inUse[i] = h.Topology.CPUs().Minus(h.Usable).Union(before.inUse(i))
		bound[i] = inUse[i]
		for _, rank := range h.Ranks {
			bound[i] = bound[i].Union(before.Ranks[rank].CPUs)
		}
	}
	apart := placeApart(req, hosts, inUse)
	if apart == nil {
		if refusal == nil && sharing.Programs[0].ownsCPUs() && !req.Binding.Overload && !req.Oversubscribe {
			free := 0
			for i, h := range hosts {
				free += h.Topology.Overlapping(topo.Core, h.Topology.CPUs().Minus(inUse[i])).Len()
			}
			refusal = fmt.Errorf("the programs before it leave %s, on which --map-by %v --bind-to %v cannot place %s",
				words.Count(free, "free core"), sharing.Mapping, sharing.Binding,
				words.Count(len(sharing.Ranks), "rank"))
		}
		return sharing, refusal
	}
	if further := placeApart(req, hosts, bound); further != nil && further.isLike(apart) {
		apart = further
	}
	apart.restoreObjects(before)
	return apart, nil
}

// placeApart gives a host only as many ranks as fit outside some of its CPUs. It returns nil if that fails.
func placeApart(req Request, hosts []Host, taken []cpuset.Set) *Plan {
	cpu, free, avoid := req.cpuLevel(), make([]int, len(hosts)), make([]cpuset.Set, len(hosts))
	var all []Share
	for i, h := range hosts {
		all = append(all, Share{Host: i})
		left := h.Topology.CPUs().Minus(h.Topology.Widen(cpu, taken[i]))
		if free[i] = h.Topology.Overlapping(cpu, left).Len(); free[i] > 0 {
			avoid[i] = h.Topology.CPUs().Minus(left)
		}
	}
	req.Programs, req.Oversubscribe = slices.Clone(req.Programs), false
	for i, p := range req.Programs {
		if p.Hosts == nil {
			p.Hosts = all
		}
		shares := []Share{}
		for _, share := range p.Hosts {
			if fit := free[share.Host] / cmp.Or(req.Mapping.PE, p.Width.Threads, 1); fit > 0 {
				shares = append(shares, Share{share.Host, min(fit, cmp.Or(share.Slots, fit))})
			}
		}
		req.Programs[i].Hosts = shares
	}
	plan, _ := placeByRelease(req, hosts, avoid)
	return plan
}

// restoreObjects widens the ranks that are bound to a package or the like to all of it.
func (p *Plan) restoreObjects(before *Plan) {
	if level := p.Binding.Level; level != topo.Machine && level < p.Programs[0].cpu {
		for rank, r := range p.Ranks {
			h := &before.Hosts[r.Host]
			p.Ranks[rank].CPUs = h.Topology.Widen(level, r.CPUs).Intersect(h.Usable)
		}
	}
}

// followedBy adds the next stage to a plan, which may be nil.
func (p *Plan) followedBy(next *Plan) *Plan {
	reasons := next.Reasons
	if p == nil {
		p, next.Reasons = next, nil
		p.explainProgram(0, reasons)
		return p
	}
	first, program := len(p.Ranks), len(p.programs)
	for rank, r := range next.Ranks {
		h := &p.Hosts[r.Host]
		r.Program, r.LocalRank = r.Program+program, len(h.Ranks)
		p.Ranks, h.Ranks = append(p.Ranks, r), append(h.Ranks, first+rank)
	}
	if p.GPUs == nil && next.GPUs != nil {
		p.GPUs = map[int]GPUAssignment{}
	}
	for rank, gpus := range next.GPUs {
		p.GPUs[first+rank] = gpus
	}
	p.programs, p.Programs = append(p.programs, next.programs...), append(p.Programs, next.Programs...)
	p.Widest, p.Warnings = Widest(p.programs), append(p.Warnings, next.Warnings...)
	p.explainProgram(program, reasons)
	return p
}

func (p *Plan) explainProgram(program int, reasons []Reason) {
	for _, r := range reasons {
		if r.Topic != "slots" && r.Topic != "quota" {
			r.Text = fmt.Sprintf("program %d: %s", program+1, r.Text)
		}
		if !slices.Contains(p.Reasons, r) {
			p.Reasons = append(p.Reasons, r)
		}
	}
}
