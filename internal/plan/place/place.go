// Package place decides where each rank runs. It is a pure function of a
// request and a list of hosts, and it gives the reason for each choice.
//
// A job passes through four steps: hosts get their usable CPUs and slots,
// ranks are mapped to hosts and objects, bound to CPUs, and numbered.
package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// Plan says where each rank runs.
type Plan struct {
	Hosts    []PlacedHost // as in the input, with or without ranks
	Ranks    []Rank
	GPUs     map[int]GPUAssignment // by rank
	Mapping  Mapping               // the first program's policies, defaults included
	Ranking  Ranking
	Binding  Binding
	Memory   MemoryPolicy
	ByWidth  bool  // the programs' thread counts decided the binding
	Widest   Width // the largest of those counts
	Programs []Settled
	Reasons  []Reason
	Warnings []string

	programs []Program // with their rank counts settled
}

// Settled is how one program is placed, defaults included.
type Settled struct {
	Policy
	Pinning, PinningMap *Pinning
	ByWidth             bool // thread counts decided the binding

	cpu   topo.Level // what counts as a CPU: Core or Thread
	exact bool       // the user asked for the binding, so ranks claim all of it
}

// ownsCPUs reports whether the user asked for each rank to have CPUs to itself.
func (s Settled) ownsCPUs() bool { return s.exact && s.Binding.Level >= s.cpu }

// isFixed reports whether the user named each rank's CPUs, which nothing may then move.
func (s Settled) isFixed() bool { return s.Mapping.By == ByRankfile || s.Mapping.By == ByCPUList }

// isLike reports whether two plans give each rank the same host, and bind the same ranks.
func (p *Plan) isLike(other *Plan) bool {
	return slices.EqualFunc(p.Ranks, other.Ranks, func(a, b Rank) bool {
		return a.Host == b.Host && a.CPUs.Empty() == b.CPUs.Empty()
	})
}

// PlacedHost is a host and its part of the job. Its Slots are never 0.
type PlacedHost struct {
	Host
	Ranks  []int
	Usable cpuset.Set // what the job may use of the topology's CPUs
}

// Oversubscribed reports whether ranks must take turns on the host's CPUs.
func (h *PlacedHost) Oversubscribed() bool {
	return len(h.Ranks) > h.Usable.Len() || h.Quota > 0 && float64(len(h.Ranks)) > h.Quota
}

// Rank is one process.
type Rank struct {
	Program   int
	Host      int
	LocalRank int
	CPUs      cpuset.Set // empty if it is not bound
}

// Reason explains one choice.
type Reason struct{ Topic, Text string }

// Place makes the plan. Every error is a refusal that the user can correct.
func Place(req Request, hosts []Host) (*Plan, error) {
	req.Programs = slices.Clone(req.Programs)
	for i, p := range req.Programs {
		req.Programs[i].ownList = p.Hosts != nil
	}
	plan, err := placeInStages(req, hosts, nil)
	if err != nil {
		return nil, err
	}
	if req.Compat == Native {
		plan = avoidBusy(req, hosts, plan)
	}
	plan.warnOfTraps()
	return plan, nil
}

// placeByRelease runs the engine. muster's own mode tries 4.1's rules, then 5.0's.
// avoid, if not nil, holds CPUs to leave out of each host.
func placeByRelease(req Request, hosts []Host, avoid []cpuset.Set) (*Plan, error) {
	if req.Compat != Native {
		return newJob(req, rulesOf(req.Compat)).run(hosts, avoid)
	}
	plan, refusal := newJob(req, rulesOf(V4).departing()).run(hosts, avoid)
	if refusal == nil {
		return plan, nil
	}
	if req.Mapping.By == DefaultMapper && req.Mapping.PE > 1 {
		bySlot := req
		bySlot.Mapping.By = BySlot
		j := newJob(bySlot, rulesOf(V4).departing())
		j.mappingReason = fmt.Sprintf("ranks of %d CPUs do not fit NUMA node by NUMA node", req.Mapping.PE)
		if plan, refusal = j.run(hosts, avoid); refusal == nil {
			return plan, nil
		}
	}
	j := newJob(req, rulesOf(V5).departing())
	j.because("rules", "Open MPI 5.0's, because 4.1 would refuse: %v", refusal)
	if plan, err := j.run(hosts, avoid); err == nil {
		return plan, nil
	}
	return nil, refusal
}

// job is the state of one attempt at a plan.
type job struct {
	Request // with defaults filled in as they are decided
	rules   rules

	cpu           topo.Level // what counts as a CPU: Core or Thread
	cpuList       []int
	widest        Width
	byWidth       bool // the environment's thread count decides the binding
	spread        bool // it decides the hosts
	osOrder       bool // rank i goes on the kernel's CPU i
	explicit      bool // the user asked for the binding
	counted       bool // -n was not given
	mappingReason string

	avoiding bool  // other jobs' CPUs are left out
	bookmark *host // where the next program starts to look for slots
	cycle    cycle
	rounds   map[int][]*host // by program, where its hosts are not numbered in the order of the list

	hosts    []*host
	procs    []proc // in mapping order
	reasons  []Reason
	warnings []string
}

// proc is a rank before it has a number.
type proc struct {
	program, host int32
	object        int32 // index among the host's targets
	cpus          cpuset.Set
}

func newJob(req Request, r rules) *job {
	req.Programs = slices.Clone(req.Programs)
	return &job{
		Request: req, rules: r, widest: Widest(req.Programs), counted: req.wasCounted, rounds: map[int][]*host{},
	}
}

func (j *job) warn(format string, args ...any) {
	j.warnings = append(j.warnings, fmt.Sprintf(format, args...))
}

func sum[T any](items []T, count func(T) int) (total int) {
	for _, item := range items {
		total += count(item)
	}
	return total
}

func (j *job) because(topic, format string, args ...any) {
	j.reasons = append(j.reasons, Reason{topic, fmt.Sprintf(format, args...)})
}

func (j *job) run(hosts []Host, avoid []cpuset.Set) (*Plan, error) {
	j.avoiding = avoid != nil
	if err := j.normalize(); err != nil {
		return nil, err
	}
	if err := j.prepareHosts(hosts, avoid); err != nil {
		return nil, err
	}
	for _, step := range []func() error{j.countRanks, j.choosePolicies, j.mapRanks, j.bindRanks} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	order := j.numberRanks()
	plan := j.plan(order)
	err := j.assignGPUs(plan, order)
	plan.Warnings = j.warnings
	return plan, err
}

func (j *job) plan(order []int32) *Plan {
	settled := Settled{j.Policy(), j.Pinning, j.PinningMap, j.byWidth, j.cpu, j.explicit}
	plan := &Plan{
		Hosts: make([]PlacedHost, len(j.hosts)), Ranks: make([]Rank, len(order)),
		Mapping: j.Mapping, Ranking: j.Ranking, Binding: j.Binding, Memory: j.Memory, ByWidth: j.byWidth,
		Widest: j.widest, Reasons: j.reasons, programs: j.Programs,
		Programs: slices.Repeat([]Settled{settled}, len(j.Programs)),
	}
	for i, h := range j.hosts {
		plan.Hosts[i] = PlacedHost{Host: h.Host, Ranks: make([]int, 0, len(h.procs)), Usable: h.shape.CPUs()}
	}
	for rank, index := range order {
		p := j.procs[index]
		h := &plan.Hosts[p.host]
		// A rank that is not bound must still stay inside an envelope.
		plan.Ranks[rank] = Rank{int(p.program), int(p.host), len(h.Ranks), cmp.Or(p.cpus, j.hosts[p.host].envelope)}
		h.Ranks = append(h.Ranks, rank)
	}
	return plan
}

// MemoryNodes returns the NUMA nodes that a rank's memory policy names.
func (p *Plan) MemoryNodes(rank int) cpuset.Set {
	r := p.Ranks[rank]
	t := p.Hosts[r.Host].Topology
	near := cmp.Or(t.NodesNear(r.CPUs), t.Nodes())
	switch p.Memory {
	case MemoryLocal, MemoryPreferred:
		return near
	case MemoryInterleave:
		return t.Nodes()
	}
	return cpuset.Set{}
}
