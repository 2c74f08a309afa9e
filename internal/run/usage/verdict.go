package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// What it takes for a job to be worth a word. A busy host makes any job long, but adds nothing to its work.
const (
	leastWall = 2 * time.Second
	leastWork = 1500 * time.Millisecond // on each CPU
	leastLoss = time.Second
	// leastNamelessLoss is for CPUs that went to processes which came and went.
	leastNamelessLoss = 10 * time.Second
	leastFarMemory    = 64 << 20
)

// maxJudged bounds the tasks of a host that are looked at, since each is compared with all.
const maxJudged = 2048

// Waste is a way to lose time.
type Waste int

// The wastes. Of several, the last is reported, since its cure changes most.
const (
	None Waste = iota
	FarMemory
	LostCPUs
	Crowding // threads or ranks took turns on their CPUs
)

// Verdict says what has wasted a job's time. The zero Verdict is that of a healthy job, or of unclear evidence.
type Verdict struct {
	Waste         Waste
	Ranks         []int
	Finding, Cure string
}

// String returns one line, without its end.
func (v Verdict) String() string { return words.Printable(v.Finding + "; " + v.Cure) }

// Evidence is a job that has ended.
type Evidence struct {
	Request place.Request
	Plan    *place.Plan
	Tasks   bool // the ranks took the plan's places in turn
	Ranks   []Rank
}

// finding is the Verdict on one rank.
type finding struct {
	waste      Waste
	rank       Rank
	weight     float64 // within its Waste
	what, cure string
}

// Judge looks at the ranks of the command line's job.
func Judge(e Evidence) (v Verdict) {
	byHost := map[int][]Rank{}
	for _, r := range e.Ranks {
		if r.Job == 1 && r.Seen != nil && r.Wall >= leastWall && len(byHost[r.Host]) < maxJudged {
			byHost[r.Host] = append(byHost[r.Host], r)
		}
	}
	var all []finding
	for _, number := range slices.Sorted(maps.Keys(byHost)) {
		h := host{e, &e.Plan.Hosts[number], byHost[number]}
		for _, r := range h.working {
			if f := cmp.Or(h.judgeCPUs(r), h.judgeMemory(r)); f.waste != None {
				f.rank = r
				all = append(all, f)
			}
		}
	}
	if all == nil {
		return v
	}
	worst := slices.MaxFunc(all, func(a, b finding) int { return cmp.Or(int(a.waste-b.waste), cmp.Compare(a.weight, b.weight)) })
	for _, f := range all {
		if f.waste == worst.waste {
			v.Ranks = append(v.Ranks, f.rank.Rank)
		}
	}
	slices.Sort(v.Ranks)
	v.Waste, v.Ranks, v.Cure = worst.waste, slices.Compact(v.Ranks), worst.cure
	v.Finding = fmt.Sprintf("rank %d on %s %s", worst.rank.Rank, e.Plan.Hosts[worst.rank.Host].Name, worst.what)
	if others := slices.DeleteFunc(slices.Clone(v.Ranks), func(r int) bool { return r == worst.rank.Rank }); len(others) > 0 {
		v.Finding += ", and " + render.Ranks(others) + " fared alike"
	}
	return v
}

// host is the evidence from one.
type host struct {
	Evidence
	placed  *place.PlacedHost
	working []Rank
}

func (h host) cores(cpus cpuset.Set) int { return h.placed.Topology.Overlapping(topo.Core, cpus).Len() }

// rebound reports whether a rank has left some of its CPUs, which were enough for it.
func (h host) rebound(r Rank) bool {
	if h.Tasks { // which place it had is not known
		return false
	}
	// Threads may each take one hardware thread of a core, as OpenMP's do.
	has, given := h.placed.Topology.Widen(topo.Core, r.Seen.CPUs), cmp.Or(h.Plan.Ranks[r.Rank].CPUs, h.placed.Usable)
	return !has.Contains(given) && h.cores(given) >= r.Seen.Threads
}

const unbind = "remove the taskset, numactl or OMP_PLACES that has changed its binding"

// judgeCPUs says nothing of a host on which the user has allowed ranks to outnumber the CPUs that they get.
func (h host) judgeCPUs(r Rank) finding {
	cpus := r.Seen.CPUs
	var ranks, threads int
	var work, queued time.Duration
	for _, other := range h.working {
		if other == r || !h.Tasks && cpus.Contains(other.Seen.CPUs) {
			ranks, threads, work, queued = ranks+1, threads+other.Seen.Threads, work+other.CPU, queued+other.Queued
		}
	}
	n := cpus.Len()
	switch {
	case h.placed.Oversubscribed() || ranks > n && h.Plan.Binding.Overload:
		return finding{}
	case threads <= n:
		return h.judgeRivals(r)
	case work < time.Duration(n)*leastWork || queued < work*2/5 || r.Queued < r.CPU/4:
		return finding{}
	}
	f := finding{waste: Crowding, weight: float64(threads) / float64(n)}
	switch f.what = fmt.Sprintf("had %d busy threads that took turns on %s", threads, cpuList(cpus)); {
	case ranks == threads:
		f.what = fmt.Sprintf("was one of %d ranks that took turns on %s", ranks, cpuList(cpus))
	case ranks > 1:
		f.what = fmt.Sprintf("was one of %d ranks whose %d busy threads took turns on %s", ranks, threads, cpuList(cpus))
	}
	if f.cure = h.cureCrowding(r, ranks); f.cure == "" && threads >= 2*n {
		f.cure = fmt.Sprintf("the host has no more cores, so run fewer threads, as with -x %s=%d", h.widthVariable(), max(n/ranks, 1))
	} else if f.cure == "" {
		return finding{} // all cores were in use, and fewer threads would save little
	}
	return f
}

func (h host) widthVariable() string {
	if h.Plan.Widest.Variable == "GOMAXPROCS" {
		return "GOMAXPROCS"
	}
	return "OMP_NUM_THREADS"
}

// cureCrowding says how a rank that shares its CPUs among some ranks gets more, or returns "" if there are none.
func (h host) cureCrowding(r Rank, ranks int) string {
	if h.rebound(r) {
		return unbind
	}
	has, room := h.cores(r.Seen.CPUs)/ranks, h.cores(h.placed.Usable)/len(h.placed.Ranks)
	var without string
	if q := h.Request; room < r.Seen.Threads && (q.CPUSet != nil || q.CPUList != nil || !q.OSCPUSet.Empty()) {
		room, without = h.cores(h.placed.Topology.CPUs())/len(h.placed.Ranks), ", without the list of CPUs,"
	}
	if room = min(room, r.Seen.Threads); room <= has {
		return ""
	}
	flags := fmt.Sprintf("--map-by slot:pe=%d", room)
	if room == 1 {
		flags = "--map-by core"
	}
	if b := h.Plan.Binding; room == 1 || h.Request.Pinning != nil || b.Given && b.Level != topo.Core {
		flags += " --bind-to core"
	}
	if room < r.Seen.Threads {
		flags += fmt.Sprintf(" -x %s=%d", h.widthVariable(), room)
	}
	return flags + without + " gives each a core"
}

func cpuList(cpus cpuset.Set) string {
	if cpus.Len() == 1 {
		return fmt.Sprintf("1 CPU (%v)", cpus)
	} else if list := cpus.String(); len(list) <= 16 {
		return fmt.Sprintf("%d CPUs (%s)", cpus.Len(), list)
	}
	return words.Count(cpus.Len(), "CPU")
}

// judgeRivals is for a rank whose own threads had a CPU each.
func (h host) judgeRivals(r Rank) finding {
	rival, lost := r.Seen.Rival, r.Queued/time.Duration(r.Seen.Threads)
	if lost < max(leastLoss, r.Wall/5) || r.Queued < r.CPU/3 || r.CPU < leastWork/3 {
		return finding{}
	}
	f := finding{waste: LostCPUs, weight: float64(lost) / float64(r.Wall)}
	f.what = fmt.Sprintf("lost %.0f%% of its time on %s to ", 100*min(f.weight, 1), cpuList(r.Seen.CPUs))
	switch most := r.Queued * 2 / 3; {
	case rival.During >= most:
		f.what += fmt.Sprintf("another process, %q (pid %d)", rival.Name, rival.PID)
	case r.Seen.Contested >= most && lost >= leastNamelessLoss:
		f.what, rival = f.what+"other processes", Rival{}
	default:
		return finding{}
	}
	t, ranks := h.placed.Topology, len(h.placed.Ranks)
	free := h.placed.Usable.Minus(t.Widen(topo.Core, rival.CPUs))
	switch pinned := !rival.CPUs.Empty() && !rival.CPUs.Contains(t.CPUs()); {
	case pinned && h.cores(free) >= ranks*r.Seen.Threads:
		f.cure = fmt.Sprintf("--os-cpu-set %v keeps away from it, and --busy wait waits for free cores", free)
	case pinned:
		f.cure = "--busy wait waits for free cores"
	case ranks > 1:
		f.cure = fmt.Sprintf("free the host, or leave room with fewer ranks on it, as with -N %d", max(1, int(float64(ranks)*h.shareLeft())))
	default:
		f.cure = "free the host, or choose another with -H"
	}
	return f
}

// shareLeft is the part that the host's ranks got of the CPU time which they wanted.
func (h host) shareLeft() float64 {
	var got, wanted time.Duration
	for _, r := range h.working {
		got, wanted = got+r.CPU, wanted+r.CPU+r.Queued
	}
	return float64(got) / float64(wanted)
}

func (h host) judgeMemory(r Rank) finding {
	t, memory := h.placed.Topology, r.Seen.Memory
	near := t.NodesNear(memory.On)
	var total, far uint64
	var farNodes cpuset.Set
	for node, bytes := range memory.Bytes {
		if total += bytes; !near.Has(node) {
			far, farNodes = far+bytes, farNodes.Union(cpuset.Of(node))
		}
	}
	// Nodes without CPUs, such as those of fast memory, are only ever used on purpose.
	chosen := h.Plan.Memory == place.MemoryInterleave || !farNodes.Overlaps(t.NodesNear(t.CPUs())) && memory.Policy
	if near.Empty() || chosen || far < leastFarMemory || far < total*2/3 || r.CPU < leastWork || r.CPU+r.Queued < r.Wall/2 {
		return finding{}
	}
	f := finding{waste: FarMemory, weight: float64(far)}
	f.what = fmt.Sprintf("ran on NUMA node %v with %d%% of its memory on far node %v", near, 100*far/total, farNodes)
	switch {
	case t.NodesNear(r.Seen.CPUs).Overlaps(farNodes):
		f.cure = "--map-by numa --bind-to numa keeps it beside its memory"
	case memory.Policy && h.Plan.Memory == "":
		f.cure = "--mem-bind local, in place of its own numactl or policy, keeps the memory near"
	case h.rebound(r):
		f.cure = unbind
	case h.outgrows(near):
		f.cure = "the near node is too small, so spread the ranks with --map-by numa, or over more hosts"
	default:
		f.cure = "--mem-bind local keeps the memory near"
	}
	return f
}

// outgrows reports whether the ranks that run on some nodes need more memory than those can spare.
func (h host) outgrows(nodes cpuset.Set) bool {
	var need, size uint64
	for _, r := range h.working {
		for _, bytes := range r.Seen.Memory.Bytes {
			if nodes.Contains(h.placed.Topology.NodesNear(r.Seen.Memory.On)) {
				need += bytes
			}
		}
	}
	for _, node := range h.placed.Topology.Levels[topo.NUMA] {
		if nodes.Has(node.OS) {
			size += node.Bytes
		}
	}
	return size > 0 && need > size*4/5
}
