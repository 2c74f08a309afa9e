package supervise

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
)

// job is the command line's job, or one that a rank has spawned.
type job struct {
	number   int
	plan     *place.Plan
	programs []cmdline.Program
	sizes    []int // of each program
	wireup   wireup.Job
	hosts    []int
	parts    map[int]*part // by host
	readers  []int         // the hosts whose ranks read the input, once they have been started

	unprepared, unstarted int         // hosts
	answer                func(error) // tells the rank that spawned it
	living                map[int]process
	gone                  map[int]bool // ranks whose end was heard of before their start
	waiting               bool         // some rank waits for all others to join
	awaited               bool         // so does the rank that spawned it
	absent                string       // a rank that ended without joining
}

// part is a job on one host.
type part struct {
	number        int // the host's place among the job's
	ranks         []link.Rank
	firstNodeRank int
	left          int // ranks that are to run, or still do
}

type process struct{ host, pid int }

func (r *Run) rankName(j *job, rank, host int) string {
	if j.number > 1 {
		return fmt.Sprintf("rank %d of spawned job %d on %s", rank, j.number, r.hostName(host))
	}
	return fmt.Sprintf("rank %d on %s", rank, r.hostName(host))
}

func (j *job) noteExit(e link.Exit, host int) {
	j.parts[host].left--
	if _, known := j.living[e.Rank]; !known && e.Unstarted == "" {
		j.gone[e.Rank] = true
	}
	delete(j.living, e.Rank)
}

func (j *job) programOf(rank int) int { return wireup.Job{Programs: j.sizes}.Program(rank) }

func (j *job) size() (n int) {
	for _, size := range j.sizes {
		n += size
	}
	return n
}

// HostsOf returns the hosts that have ranks.
func HostsOf(p *place.Plan) (hosts []int) {
	for i, h := range p.Hosts {
		if len(h.Ranks) > 0 {
			hosts = append(hosts, i)
		}
	}
	return hosts
}

func (r *Run) newJob(p *place.Plan, programs []cmdline.Program, hosts []int) *job {
	j := &job{
		number: len(r.jobs) + 1, plan: p, programs: programs, hosts: hosts, parts: map[int]*part{},
		unprepared: len(hosts), unstarted: len(hosts), answer: func(error) {},
		living: map[int]process{}, gone: map[int]bool{},
		wireup: wireup.Job{HostOf: make([]int32, len(p.Ranks)), Programs: make([]int, len(programs))},
	}
	j.wireup.Name = r.Family + "@" + strconv.Itoa(j.number)
	for i, host := range hosts {
		ranks := p.Hosts[host].Ranks
		here := &part{number: i, firstNodeRank: r.freeNodeRanks(host, len(ranks)), left: len(ranks)}
		for _, rank := range ranks {
			j.wireup.HostOf[rank] = int32(i)
			j.wireup.Programs[p.Ranks[rank].Program]++
			here.ranks = append(here.ranks, rankSpec(p, rank))
		}
		j.parts[host], j.wireup.Hosts = here, append(j.wireup.Hosts, r.hostName(host))
	}
	for _, h := range r.Plan.Hosts {
		j.wireup.Universe += max(h.Slots, len(h.Ranks))
	}
	if j.wireup.PMIUniverse = r.Job.Launch.Universe; j.wireup.PMIUniverse == cmdline.UniverseSlots {
		j.wireup.PMIUniverse = j.wireup.Universe
	}
	j.sizes, r.jobs = j.wireup.Programs, append(r.jobs, j)
	return j
}

// begin prepares the command line's job.
func (r *Run) begin() error {
	launch := r.Job.Launch
	if size := len(r.Plan.Ranks); launch.Stdin >= size {
		message := fmt.Sprintf("--stdin %d: the job starts with only ranks 0 to %d", launch.Stdin, size-1)
		return &link.Failure{Status: link.StatusUsage, Message: message}
	}
	if r.Job.Show.Stacks && r.Limit.Length == 0 {
		r.act(Warn{"--get-stack-traces shows the stacks at the time limit, and there is none; give --timeout, " +
			"or run `muster ps --stacks` while the job hangs"})
	}
	// The hub calls this only from Receive, and so from Handle.
	r.hub = wireup.NewHub(func(name string, host int, m wireup.Message) {
		number, _ := strconv.Atoi(strings.TrimPrefix(name, r.Family+"@")) // newJob wrote it
		r.send(r.jobs[number-1].hosts[host], link.Order{Job: number, Wireup: &m})
	})
	hosts := HostsOf(r.Plan)
	if launch.MaxRestarts > 0 && r.Job.Allocation.FaultGroups != nil {
		for i, h := range r.Plan.Hosts {
			if len(h.Ranks) == 0 && (!r.Job.Placement.NoLocal || !h.Local) {
				hosts = append(hosts, i) // a task may move there
			}
		}
	}
	j := r.newJob(r.Plan, r.Job.Programs, hosts)
	if launch.Staged || launch.MaxRestarts > 0 {
		r.newTasks(j)
	}
	if only := r.Job.Output.OnlyRank; only != nil && *only >= j.size() {
		r.act(Warn{fmt.Sprintf("-output-from %d drops all of the job's output: it has only ranks 0 to %d",
			*only, j.size()-1)})
	}
	for _, p := range j.parts {
		for i := range p.ranks {
			p.ranks[i].Stdin = launch.Stdin == p.ranks[i].Rank || launch.Stdin == cmdline.StdinAll
		}
	}
	r.prepare(j, r.Images)
	return nil
}

// prepare gives each agent its part of a job. The ranks start once all have answered.
func (r *Run) prepare(j *job, images []*link.Image) {
	spec := r.describe(j, images)
	files := CreateFiles{Job: j.number, Size: spec.Size}
	for _, host := range j.hosts {
		for _, rank := range j.parts[host].ranks {
			files.Ranks = append(files.Ranks, rank.Rank)
		}
	}
	r.act(files)
	r.hub.Add(j.wireup)
	owners := addressOwners(r.Networks)
	for _, host := range j.hosts {
		if r.hosts[host] == nil {
			r.hosts[host], r.used = &hostState{job: j.number}, append(r.used, host)
			r.act(OpenOutput{host})
		}
		own, here, placed := spec, j.parts[host], &j.plan.Hosts[host]
		own.Host, own.Ranks, own.FirstNodeRank = here.number, here.ranks, here.firstNodeRank
		own.Remote, own.Defaults, own.Owned = !placed.Local, r.networkEnv(host, owners), r.Plan.Claim(host)
		own.SharesStdin = host == r.SharedInput && r.Job.Launch.Stdin != cmdline.StdinAll
		own.Oversubscribed = placed.Oversubscribed() ||
			r.hosts[host].alive+len(placed.Ranks) > r.Plan.Hosts[host].Usable.Len()
		for program := range j.programs {
			runsIt := func(rank link.Rank) bool { return rank.Program == program }
			if !own.Tasks && !slices.ContainsFunc(own.Ranks, runsIt) {
				continue
			}
			if own.Needs = append(own.Needs, program); images[program] != nil {
				r.act(SendImage{host, program})
			}
		}
		r.send(host, link.Order{Job: j.number, Prepare: &own})
	}
}

func (r *Run) onPrepared(j *job) {
	if j.unprepared--; j.unprepared > 0 || r.isEnding() {
		return
	}
	for _, host := range j.hosts {
		ranks := j.parts[host].ranks
		r.count(host, len(ranks))
		r.send(host, link.Order{Job: j.number, Start: true})
		if slices.ContainsFunc(ranks, func(rank link.Rank) bool { return rank.Stdin }) {
			j.readers = append(j.readers, host)
		}
	}
	shared := slices.Contains(j.readers, r.SharedInput) && r.Job.Launch.Stdin != cmdline.StdinAll
	if j.readers != nil && !shared {
		r.act(ForwardInput{j.readers})
	}
}

func (r *Run) onStarted(j *job, host int, starts *link.Starts) {
	r.count(host, -starts.Missing)
	placed := &r.Plan.Hosts[host]
	copying := CopyOutput{Host: host}
	for _, s := range starts.Ranks {
		if !j.gone[s.Rank] {
			j.living[s.Rank] = process{host, s.PID}
		}
		delete(j.gone, s.Rank)
		if r.Job.Show.Bindings {
			// A rank with every CPU may have been bound to them, as to a host's only NUMA node.
			bound := s.CPUs != placed.Topology.CPUs() ||
				s.Rank < len(j.plan.Ranks) && !j.plan.Ranks[s.Rank].CPUs.Empty()
			copying.Lines = append(copying.Lines, render.BindingReport(placed, s.Rank, s.PID, bound, s.CPUs))
		}
		if r.Job.Show.Processes {
			line := fmt.Sprintf("(i, host, exe, pid) = (%d, %s, %s, %d)", s.Rank, placed.Name,
				j.programs[j.programOf(s.Rank)].Args[0], s.PID)
			copying.Lines = append(copying.Lines, line)
		}
	}
	r.act(copying)
	if j.unstarted--; j.unstarted == 0 {
		j.answer(nil)
	}
}
