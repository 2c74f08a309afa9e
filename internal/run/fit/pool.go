package fit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/run/link"
)

// Pool is the hosts of an ensemble, and what its running jobs hold of them.
//
// Jobs are taken in order. One that must wait reserves the place that it would have if
// none of the ensemble's ran, and later jobs pass it only on other cores. So it starts,
// at the latest, when the jobs before it have ended.
type Pool struct {
	machines []plan.Machine // their Busy is what other launches hold
	slots    []int          // 0 where only the cores limit
	held     []use
	lost     []bool
	changes  int // of Busy and lost
}

// use is what some jobs take of a host.
type use struct {
	cpus  cpuset.Set
	ranks int
}

// Request is a job that wants to start.
type Request struct {
	Job   *plan.Job
	Hosts []int // the pool's number for each of the job's

	// These hold as long as the pool's changes are the same.
	changes int
	home    *place.Plan // its place in an idle pool
	homeUse map[int]use // what it takes there, by the pool's host
	cpus    int         // in all
	blocked bool        // it cannot start without cores of other launches
}

// NewPool returns an idle pool.
func NewPool(machines []plan.Machine, slots []int) *Pool {
	n := len(machines)
	return &Pool{machines: slices.Clone(machines), slots: slots, held: make([]use, n), lost: make([]bool, n),
		changes: 1}
}

// SetBusy notes what other launches hold of a host.
func (p *Pool) SetBusy(host int, cpus cpuset.Set) {
	if p.machines[host].Busy != cpus {
		p.machines[host].Busy = cpus
		p.changes++
	}
}

// Contended lists the hosts on which other launches hold cores.
func (p *Pool) Contended() (hosts []int) {
	for i, m := range p.machines {
		if !m.Busy.Empty() && !p.lost[i] {
			hosts = append(hosts, i)
		}
	}
	return hosts
}

// Lose takes a host out of the pool.
func (p *Pool) Lose(host int) {
	if !p.lost[host] {
		p.lost[host] = true
		p.changes++
	}
}

// Machines returns a job's machines, with what other launches hold.
func (p *Pool) Machines(r *Request) []plan.Machine { return p.space(r, nil, true).machines }

// space is what is left for a job beside some use, which may be nil, and perhaps beside other launches.
func (p *Pool) space(r *Request, used []use, others bool) space {
	s := space{r.Job, make([]plan.Machine, len(r.Hosts)), slices.Repeat([]int{math.MaxInt}, len(r.Hosts))}
	for i, host := range r.Hosts {
		m := &s.machines[i]
		if *m = p.machines[host]; !others {
			m.Busy = cpuset.Set{}
		}
		if p.lost[host] {
			s.slots[i] = 0
		} else if used != nil && used[host].ranks > 0 {
			if m.Busy = m.Busy.Union(used[host].cpus); p.slots[host] > 0 {
				s.slots[i] = max(0, p.slots[host]-used[host].ranks)
			}
		}
	}
	return s
}

// find returns a plan that lies inside the space, or nil.
func (s space) find() (*place.Plan, error) {
	p, err := s.job.Place(s.machines)
	if err != nil || s.holds(p) {
		return p, err
	}
	return s.move(p), nil
}

// survey finds a request's home. An error means that the job can never start.
func (p *Pool) survey(r *Request) (err error) {
	if r.changes == p.changes {
		return nil
	}
	if r.home, err = p.space(r, nil, r.Job.Busy != cmdline.BusyIgnore).find(); err != nil {
		return link.AsFailure(err, link.StatusUsage)
	}
	if r.blocked = r.home == nil; r.blocked {
		r.home, _ = p.space(r, nil, false).find() // what is busy is never a reason to refuse
	}
	if r.home == nil {
		i := slices.IndexFunc(r.Hosts, func(host int) bool { return p.lost[host] })
		return fmt.Errorf("it does not fit without %s, which is lost", r.Job.Allocation.Hosts[i].Name)
	}
	r.changes, r.homeUse, r.cpus = p.changes, r.useOf(r.home), 0
	for _, u := range r.homeUse {
		r.cpus += u.cpus.Len()
	}
	return nil
}

// Awaits returns the plan of a job that Next has left waiting for the cores of other launches, or else nil.
func (r *Request) Awaits() *place.Plan {
	if r.blocked && r.Job.Busy == cmdline.BusyWait {
		return r.home
	}
	return nil
}

// Next returns the first of some requests that can start now, with its plan, or that never can,
// with the reason; or -1. The plan needs other launches' cores only if the job cannot do without.
func (p *Pool) Next(waiting []*Request) (index int, chosen *place.Plan, err error) {
	used := slices.Clone(p.held)
	freeOn := func(host int) int {
		if p.lost[host] || p.slots[host] > 0 && used[host].ranks >= p.slots[host] {
			return 0
		}
		return p.machines[host].Topology.CPUs().Minus(used[host].cpus).Len()
	}
	free := 0 // CPUs: planning a job that needs more is spared
	for host := range p.machines {
		free += freeOn(host)
	}
	for i, r := range waiting {
		if free == 0 && i > 0 {
			break
		}
		if err := p.survey(r); err != nil {
			return i, nil, err
		}
		if r.Awaits() == nil && free >= r.cpus {
			s := p.space(r, used, !r.blocked && r.Job.Busy != cmdline.BusyIgnore)
			if chosen, _ := s.find(); chosen != nil { // survey has seen any error
				return i, confine(chosen), nil
			} else if s.holds(r.home) {
				return i, confine(r.home), nil
			}
		}
		for host, u := range r.homeUse {
			free -= freeOn(host)
			used[host] = used[host].plus(u)
			free += freeOn(host)
		}
	}
	return -1, nil, nil
}

// confine keeps a job's bound ranks on the cores that it claims. Alone, a rank
// may roam a whole NUMA node; here the other cores are for other jobs.
func confine(p *place.Plan) *place.Plan {
	confined := *p
	confined.Ranks = slices.Clone(p.Ranks)
	for i, h := range p.Hosts {
		if len(h.Ranks) == 0 {
			continue
		}
		claim := p.Claim(i)
		for _, rank := range h.Ranks {
			cpus := &confined.Ranks[rank].CPUs
			*cpus = cmp.Or(cpus.Intersect(claim), *cpus)
		}
	}
	return &confined
}

func (u use) plus(v use) use { return use{u.cpus.Union(v.cpus), u.ranks + v.ranks} }

// useOf returns what a plan takes, by the pool's host.
func (r *Request) useOf(p *place.Plan) map[int]use {
	uses := map[int]use{}
	for i, host := range r.Hosts {
		if n := len(p.Hosts[i].Ranks); n > 0 {
			uses[host] = use{p.Claim(i), n}
		}
	}
	return uses
}

// Take notes that a job runs.
func (p *Pool) Take(r *Request, chosen *place.Plan) {
	for host, u := range r.useOf(chosen) {
		p.held[host] = p.held[host].plus(u)
	}
}

// Release notes that it has ended.
func (p *Pool) Release(r *Request, chosen *place.Plan) {
	for host, u := range r.useOf(chosen) {
		p.held[host] = use{p.held[host].cpus.Minus(u.cpus), p.held[host].ranks - u.ranks}
	}
}
