// Package fit finds a job the cores that other jobs leave free, on any of its
// hosts, and decides which job of an ensemble is next. Like planning, it starts nothing.
package fit

import (
	"math"
	"slices"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// Place is job.Place, but a job that would share cores moves to other hosts of its own, if it fits there.
func Place(job *plan.Job, machines []plan.Machine) (*place.Plan, error) {
	p, err := job.Place(machines)
	if err != nil {
		return nil, err
	}
	s := space{job, machines, slices.Repeat([]int{math.MaxInt}, len(machines))}
	if !s.holds(p) {
		if moved := s.move(p); moved != nil {
			return moved, nil
		}
	}
	return p, nil
}

// Shared returns the CPUs of a host that a plan needs and other jobs hold.
func Shared(p *place.Plan, machines []plan.Machine, host int) cpuset.Set {
	if machines[host].Busy.Empty() {
		return cpuset.Set{}
	}
	return p.Claim(host).Intersect(machines[host].Busy)
}

// space is what a job may use of its hosts: the cores that are not busy, for so many ranks on each.
type space struct {
	job      *plan.Job
	machines []plan.Machine
	slots    []int
}

func (s space) holds(p *place.Plan) bool {
	for i, h := range p.Hosts {
		if len(h.Ranks) > 0 && (len(h.Ranks) > s.slots[i] || !Shared(p, s.machines, i).Empty()) {
			return false
		}
	}
	return true
}

func cores(t *topo.Topology, cpus cpuset.Set) int { return t.Overlapping(topo.Core, cpus).Len() }

// shape is what a plan takes, whichever hosts it is on.
type shape struct {
	ranks   []int // on each host that has any, ascending
	cores   int
	crowded bool // some host has more ranks than slots
}

func shapeOf(p *place.Plan) (s shape) {
	for i, h := range p.Hosts {
		if len(h.Ranks) > 0 {
			s.ranks, s.cores = append(s.ranks, len(h.Ranks)), s.cores+cores(h.Topology, p.Claim(i))
			s.crowded = s.crowded || len(h.Ranks) > h.Slots
		}
	}
	slices.Sort(s.ranks)
	return s
}

// move plans a job again on the free part of its hosts, or returns nil. It tries
// first the hosts that have room for a whole share, since ranks talk fastest within one.
func (s space) move(usual *place.Plan) *place.Plan {
	by := usual.Mapping.By
	if by == place.ByRankfile || by == place.BySequence || s.job.Hosts.RankMap != nil || s.job.Programs[0].Ranks == 0 {
		return nil // the user has said which host each rank is on, or wants them all
	}
	want := shapeOf(usual)
	// With these, how the ranks are spread over hosts is what the user asked for.
	spread := slices.Contains([]place.Mapper{place.ByNode, place.ByPattern, place.ByLAMA, place.ByFaultGroup}, by)
	rigid := spread || usual.Mapping.Span || want.crowded
	room := make([]int, len(usual.Hosts))
	for i, h := range usual.Hosts {
		free := cores(h.Topology, h.Usable.Minus(h.Topology.Widen(topo.Core, s.machines[i].Busy)))
		room[i] = min(free*len(usual.Ranks)/max(want.cores, 1), s.slots[i])
		if !want.crowded {
			room[i] = min(room[i], h.Slots)
		}
	}
	for _, least := range slices.Compact([]int{slices.Max(want.ranks), 1}) {
		narrowed := s.narrow(usual, room, least)
		if narrowed == nil {
			continue
		}
		p, err := narrowed.Place(s.machines)
		if err != nil || !s.holds(p) {
			continue
		}
		got := shapeOf(p)
		if got.cores < want.cores || got.crowded && !want.crowded || rigid && !slices.Equal(got.ranks, want.ranks) {
			continue
		}
		for i := range p.Hosts {
			p.Hosts[i].Slots = usual.Hosts[i].Slots // as the user gave them, for spawned jobs and the universe
		}
		// Any that are new would be about the hosts that were left out.
		p.Warnings = slices.DeleteFunc(p.Warnings, func(w string) bool { return !slices.Contains(usual.Warnings, w) })
		p.Reasons = append(p.Reasons, place.Reason{Topic: "other jobs",
			Text: "they hold cores, so the ranks go to hosts with free ones"})
		return p
	}
	return nil
}

// narrow returns the job with only the hosts that have some least room, or nil if those are too few.
func (s space) narrow(usual *place.Plan, room []int, least int) *plan.Job {
	job, a := *s.job, *s.job.Allocation
	job.Allocation, a.Hosts, a.Programs = &a, slices.Clone(a.Hosts), slices.Clone(a.Programs)
	var all []place.Share
	total := 0
	for i := range a.Hosts {
		if room[i] >= least && (!job.Placement.NoLocal || !a.Hosts[i].Local) {
			a.Hosts[i].Slots = min(room[i], usual.Hosts[i].Slots)
			all, total = append(all, place.Share{Host: i}), total+room[i]
		}
	}
	for i := range a.Programs {
		p := &a.Programs[i]
		if p.Hosts == nil {
			p.Hosts = all
		}
		if p.Hosts = within(p.Hosts, room, least); p.Hosts == nil {
			return nil
		}
		if p.Cycle != nil {
			if p.Cycle = within(p.Cycle, room, least); p.Cycle == nil {
				return nil
			}
		}
	}
	if total < len(usual.Ranks) {
		return nil
	}
	return &job
}

// within returns the shares of the hosts that have some least room, cut to that room.
func within(shares []place.Share, room []int, least int) (kept []place.Share) {
	for _, share := range shares {
		if room[share.Host] >= least {
			share.Slots = min(share.Slots, room[share.Host])
			kept = append(kept, share)
		}
	}
	return kept
}
