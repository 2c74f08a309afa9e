package launcher

import (
	"crypto/rand"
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
	hosts    []*host
	numbers  map[*host]int // a host's place in hosts

	firstNodeRank map[*host]int
	left          map[*host]int // ranks that are to run, or still do

	unprepared, unstarted int         // hosts
	answer                func(error) // tells the rank that spawned it
	living                map[int]process
	gone                  map[int]bool // ranks whose end was heard of before their start
	waiting               bool         // some rank waits for all others to join
	absent                string       // a rank that ended without joining
}

type process struct {
	host *host
	pid  int
}

func (j *job) name(rank int, h *host) string {
	if j.number > 1 {
		return fmt.Sprintf("rank %d of spawned job %d on %s", rank, j.number, h.Name)
	}
	return fmt.Sprintf("rank %d on %s", rank, h.Name)
}

func (j *job) noteExit(rank int, h *host) {
	j.left[h]--
	if _, known := j.living[rank]; !known {
		j.gone[rank] = true
	}
	delete(j.living, rank)
}

func (r *running) newJob(p *place.Plan, programs []cmdline.Program, hosts []*host) *job {
	j := &job{
		number: len(r.jobs) + 1, plan: p, programs: programs, hosts: hosts, numbers: map[*host]int{}, firstNodeRank: map[*host]int{}, left: map[*host]int{},
		unprepared: len(hosts), unstarted: len(hosts), answer: func(error) {}, living: map[int]process{}, gone: map[int]bool{},
		wireup: wireup.Job{HostOf: make([]int32, len(p.Ranks)), Programs: make([]int, len(programs))},
	}
	family := "muster-" + strings.ToLower(rand.Text()[:12])
	if j.number > 1 {
		family = link.Family(r.jobs[0].wireup.Name)
	}
	j.wireup.Name = family + "@" + strconv.Itoa(j.number)
	for i, h := range hosts {
		n := len(p.Hosts[h.index].Ranks)
		j.firstNodeRank[h], j.left[h] = r.freeNodeRanks(h, n), n
		j.numbers[h], j.wireup.Hosts = i, append(j.wireup.Hosts, h.Name)
		for _, rank := range p.Hosts[h.index].Ranks {
			j.wireup.HostOf[rank] = int32(i)
			j.wireup.Programs[p.Ranks[rank].Program]++
		}
	}
	for _, h := range r.plan.Hosts {
		j.wireup.Universe += max(h.Slots, len(h.Ranks))
	}
	j.sizes, r.jobs = j.wireup.Programs, append(r.jobs, j)
	return j
}

// begin prepares the command line's job.
func (r *running) begin(images []*image) error {
	if rank := r.Launch.Stdin; rank >= len(r.plan.Ranks) {
		return &link.Failure{Status: link.StatusUsage, Message: fmt.Sprintf("--stdin %d: the job starts with only ranks 0 to %d", rank, len(r.plan.Ranks)-1)}
	}
	// The hub calls this only from Receive, which is on our own goroutine.
	r.hub = wireup.NewHub(func(name string, host int, m wireup.Message) {
		j := r.jobs[slices.IndexFunc(r.jobs, func(j *job) bool { return j.wireup.Name == name })]
		j.hosts[host].link.Send(link.Order{Job: j.number, Wireup: &m})
	})
	hosts := r.hostsOf(r.plan)
	for _, h := range r.launch.hosts {
		if r.Launch.MaxRestarts > 0 && r.Allocation.FaultGroups != nil && len(r.plan.Hosts[h.index].Ranks) == 0 && (!r.Placement.NoLocal || !h.Local) {
			hosts = append(hosts, h) // a task may move there
		}
	}
	j := r.newJob(r.plan, r.Programs, hosts)
	if r.Launch.Staged || r.Launch.MaxRestarts > 0 {
		r.tasks = r.newTasks(j)
	}
	return r.prepare(j, images)
}

// prepare gives each agent its part of a job. The ranks start once all have answered.
func (r *running) prepare(j *job, images []*image) error {
	spec, err := r.describe(j, images)
	if err != nil {
		return err
	}
	if err := r.out.AddJob(j.number, spec.Size); err != nil {
		return link.AsFailure(err, link.StatusUsage)
	}
	r.hub.Add(j.wireup)
	networks := r.networkEnv()
	for i, h := range j.hosts {
		if r.states[h] == nil {
			r.states[h], r.hosts = &hostState{}, append(r.hosts, h)
			if r.states[h].output, err = h.link.Open(link.Output); err != nil {
				continue // the loss of the host is on its way
			}
		}
		part, placed := spec, j.plan.Hosts[h.index]
		part.Host, part.Defaults, part.Ranks = i, networks[h.index], r.firstRanks(j, h)
		part.FirstNodeRank = j.firstNodeRank[h]
		part.Oversubscribed = placed.Oversubscribed() || r.states[h].alive+len(placed.Ranks) > r.plan.Hosts[h.index].Usable.Len()
		for program := range j.programs {
			if r.tasks != nil && j.number == 1 || slices.ContainsFunc(part.Ranks, func(rank link.Rank) bool { return rank.Program == program }) {
				part.Needs = append(part.Needs, program)
			}
		}
		h.link.Send(link.Order{Job: j.number, Prepare: &part})
		go sendImages(h.link, part.Needs, images)
	}
	return nil
}

func (r *running) firstRanks(j *job, h *host) (ranks []link.Rank) {
	for _, rank := range j.plan.Hosts[h.index].Ranks {
		spec := rankSpec(j.plan, rank)
		if j.number == 1 {
			spec.Stdin = r.Launch.Stdin == rank || r.Launch.Stdin == cmdline.StdinAll
			if r.Launch.Staged {
				spec.Program, spec.Independent = j.programOf(rank), true
			}
		}
		ranks = append(ranks, spec)
	}
	return ranks
}

func (j *job) programOf(rank int) int { return wireup.Job{Programs: j.sizes}.Program(rank) }

func (r *running) onPrepared(j *job) {
	if j.unprepared--; j.unprepared > 0 || r.cause != nil || r.finishing {
		return
	}
	for _, h := range j.hosts {
		r.states[h].alive += len(j.plan.Hosts[h.index].Ranks)
		h.link.Send(link.Order{Job: j.number, Start: true})
	}
	if j.number == 1 {
		r.forwardStdin()
	}
}

func (r *running) onStarted(j *job, h *host, starts *link.Starts) {
	r.states[h].alive -= starts.Missing
	placed := &r.plan.Hosts[h.index]
	var lines []string
	for _, s := range starts.Ranks {
		if !j.gone[s.Rank] {
			j.living[s.Rank] = process{h, s.PID}
		}
		delete(j.gone, s.Rank)
		if r.Show.Bindings {
			// A rank with every CPU may have been bound to them, as to a host's only NUMA node.
			bound := s.CPUs != placed.Topology.CPUs() || s.Rank < len(j.plan.Ranks) && !j.plan.Ranks[s.Rank].CPUs.Empty()
			lines = append(lines, render.BindingReport(placed, s.Rank, s.PID, bound, s.CPUs))
		}
		if r.Show.Processes {
			lines = append(lines, fmt.Sprintf("(i, host, exe, pid) = (%d, %s, %s, %d)", s.Rank, h.Name, j.programs[j.programOf(s.Rank)].Args[0], s.PID))
		}
	}
	r.copyOutput(r.states[h], lines)
	if j.unstarted--; j.unstarted == 0 {
		j.answer(nil)
	}
}
