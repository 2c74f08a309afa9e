package tune

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// recipe is an idea for a candidate. The placement engine says whether it works on the machines.
type recipe struct {
	name       string
	placements []flags                  // ways to say it, the plainest first
	demands    []func(*place.Plan) bool // on the plan, the strictest first; one must be met
	share      int                      // the most ranks on a host, if flags may be added to keep that
}

// recipes lists the ideas, those that most often win first, as a short budget may not reach the last.
func (c *chooser) recipes() []recipe {
	width, same := c.width()
	if c.mappingHolds() || !same {
		return c.bindings()
	}
	// A mapping by core or hardware thread gives a rank just one.
	cores, threads, pe := "core", "hwthread", ""
	if width > 1 {
		pe = ":pe=" + strconv.Itoa(width)
		cores, threads = "slot"+pe, "slot"+pe+":hwtcpus"
	}
	unbound := flags{bindTo: "none"}
	if c.given.Mapping.PE > 0 {
		unbound.mapBy = "slot"
	}
	inBlocks := "" // neighbouring ranks, which talk most, stay neighbours
	if c.job.Placement.Ranking.By == place.DefaultOrder {
		inBlocks = "fill"
	}
	cpu := c.cpuLevel().String()
	packed := flags{mapBy: cores, bindTo: cpu}
	if width == 1 {
		packed.rankBy = inBlocks
	}
	all := []recipe{c.keepingHosts("packed", packed)}
	var later []recipe
	for i, l := range c.sharedLevels() {
		spread := flags{mapBy: l.String() + pe, rankBy: inBlocks, bindTo: cpu}
		all = append(all, c.keepingHosts("spread by "+l.Noun(), spread))
		later = append(later, c.keepingHosts("loose in each "+l.Noun(),
			flags{mapBy: l.String(), rankBy: inBlocks, bindTo: l.String()}))
		if spread.rankBy = l.String(); i == 0 && inBlocks != "" {
			later = append(later, c.keepingHosts("alternating by "+l.Noun(), spread))
		}
	}
	all = slices.Concat(all, []recipe{c.keepingHosts("unbound", unbound)}, c.splits(width), later)
	if packed.rankBy != "" && isCrowded(c.given) {
		all = append(all, c.keepingHosts("alternating by core", flags{mapBy: cores, bindTo: cpu}))
	}
	if c.anyMachine(func(t *topo.Topology) bool { return t.Kinds != nil }) && c.job.Placement.CPUKind == "" {
		unbound.more = []string{"--cpu-kind", string(topo.Performance)}
		all = append(all, c.keepingHosts("loose on the fast cores", unbound))
	}
	if c.anyMachine(func(t *topo.Topology) bool { return len(t.WithCPUs(topo.Thread)) > len(t.WithCPUs(topo.Core)) }) {
		all = append(all, c.keepingHosts("packed on hardware threads", flags{mapBy: threads, bindTo: "hwthread"}))
		if c.job.Programs[0].Ranks == 0 && width == 1 {
			all = append(all, c.onEveryThread())
		}
	}
	if len(c.given.Hosts) > 1 && c.job.Placement.Mapping.By == place.DefaultMapper && !c.job.Allocation.ByHydra {
		all = append(all, c.acrossHosts(flags{mapBy: "node" + pe, bindTo: cpu}))
	}
	return all
}

// cpuLevel returns what the command counts as a CPU.
func (c *chooser) cpuLevel() topo.Level {
	if c.job.Placement.ThreadsAsCPUs || c.given.Mapping.Threads {
		return topo.Thread
	}
	return topo.Core
}

// mappingHolds reports whether the job's mapping must stay: it names hosts, CPUs or devices, or cannot be overridden.
func (c *chooser) mappingHolds() bool {
	plain := []place.Mapper{place.BySlot, place.ByNode, place.ByLevel, place.ByPattern, place.ByCycle}
	unyielding, _ := c.job.Unyielding()
	return unyielding != "" || !slices.Contains(plain, c.given.Mapping.By)
}

// bindings is the recipes that leave the mapping alone.
func (c *chooser) bindings() []recipe {
	all := []recipe{c.keepingHosts("unbound", flags{bindTo: "none"})}
	for _, l := range append([]topo.Level{topo.Core}, c.sharedLevels()...) {
		all = append(all, c.keepingHosts("bound by "+l.Noun(), flags{bindTo: l.String()}))
	}
	return all
}

// width returns how many CPUs the first rank keeps busy, and whether all ranks are that wide.
func (c *chooser) width() (width int, same bool) {
	for rank := range c.given.Ranks {
		if c.given.Width(rank) != c.given.Width(0) {
			return c.given.Width(0), false
		}
	}
	return c.given.Width(0), true
}

func (c *chooser) anyMachine(has func(*topo.Topology) bool) bool {
	return slices.ContainsFunc(c.given.Hosts, func(h place.PlacedHost) bool { return has(h.Topology) })
}

// sharedLevels returns those of which a host has several objects, with several cores in some.
func (c *chooser) sharedLevels() []topo.Level {
	return slices.DeleteFunc([]topo.Level{topo.Package, topo.NUMA, topo.L3, topo.L2}, func(l topo.Level) bool {
		return !c.anyMachine(func(t *topo.Topology) bool {
			n := len(t.WithCPUs(l))
			return n > 1 && n < len(t.WithCPUs(topo.Core))
		})
	})
}

func fullest(p *place.Plan) (ranks int) {
	for _, h := range p.Hosts {
		ranks = max(ranks, len(h.Ranks))
	}
	return ranks
}

// keepingHosts moves ranks only within their hosts, whose memory may hold no more of them.
// Where flags cannot say the same shares, it is enough that no host gets more than the fullest has.
func (c *chooser) keepingHosts(name string, f flags) recipe {
	r := recipe{name: name, placements: []flags{f}, share: fullest(c.given), demands: []func(*place.Plan) bool{
		func(p *place.Plan) bool { return sameHosts(p, c.given) }, c.isNoFuller,
	}}
	if _, unyielding := c.job.Unyielding(); unyielding != "" && f.mapBy != "" && f.bindTo == c.cpuLevel().String() {
		r.placements[0].bindTo = "" // the mapping is still worth a try
	} else if isCrowded(c.given) && f.bindTo != "none" {
		f.bindTo += ":overload-allowed"
		r.placements = append(r.placements, f)
	}
	return r
}

func (c *chooser) isNoFuller(p *place.Plan) bool {
	return len(p.Ranks) == len(c.given.Ranks) && fullest(p) <= fullest(c.given)
}

// acrossHosts uses the hosts that the job leaves emptier, which gives each rank more of a memory bus.
func (c *chooser) acrossHosts(f flags) recipe {
	f.rankBy = "slot"
	if c.job.Placement.Ranking.By != place.DefaultOrder {
		f.rankBy = ""
	}
	return recipe{name: "spread over the hosts", placements: []flags{f}, demands: []func(*place.Plan) bool{
		func(p *place.Plan) bool { return c.isNoFuller(p) && fullest(p) < fullest(c.given) },
	}}
}

// onEveryThread is for a job that takes as many ranks as there are slots.
func (c *chooser) onEveryThread() recipe {
	f := flags{mapBy: "hwthread", bindTo: "hwthread", more: []string{"--use-hwthread-cpus"}}
	counted := c.given.Mapping.By == place.ByPattern // which says how many there are to be
	return recipe{name: "a rank on every hardware thread", placements: []flags{f}, demands: []func(*place.Plan) bool{
		func(p *place.Plan) bool { return !counted && len(p.Ranks) > len(c.given.Ranks) },
	}}
}

// threadVariables names what sets a rank's thread count. The others override the first for their own runtimes.
func threadVariables() []string {
	return []string{"OMP_NUM_THREADS", "GOMAXPROCS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}
}

// splits divides the cores that the job keeps busy on each host between ranks and threads, in every way that is even.
func (c *chooser) splits(width int) (all []recipe) {
	if !c.job.Tune.Threads {
		return nil
	}
	cpu := c.cpuLevel()
	var cores []int // on each host
	total := 0
	for _, h := range c.given.Hosts {
		n := min(len(h.Ranks)*width, h.Topology.Overlapping(cpu, h.Usable).Len())
		cores, total = append(cores, n), total+n
	}
	for threads := 1; threads <= slices.Max(cores); threads++ {
		if slices.ContainsFunc(cores, func(n int) bool { return n%threads != 0 }) {
			continue
		}
		f := flags{ranks: total / threads, threads: threads}
		for i, name := range threadVariables() {
			if _, exported := c.job.Exported(name, c.job.Context); i == 0 || exported || c.job.Context.Getenv(name) != "" {
				f.more = append(f.more, "-x", name+"="+strconv.Itoa(threads))
			}
		}
		r := recipe{name: fmt.Sprint(words.Count(f.ranks, "rank"), " of ", words.Count(threads, "thread")),
			placements: []flags{f}, share: slices.Max(cores) / threads}
		for _, level := range []string{"numa", "package", "slot"} { // where the command's own flags are in the way
			f.mapBy, f.bindTo = level+":pe="+strconv.Itoa(threads), cpu.String()
			r.placements = append(r.placements, f)
		}
		r.demands = append(r.demands, func(p *place.Plan) bool { return isSplit(p, cores, threads, cpu) })
		all = append(all, r)
	}
	return all
}

// isSplit reports whether a plan uses so many cores of each host, and gives each rank one for each of its threads.
func isSplit(p *place.Plan, cores []int, threads int, cpu topo.Level) bool {
	for i, h := range p.Hosts {
		if len(h.Ranks)*threads != cores[i] || slices.ContainsFunc(h.Ranks, func(rank int) bool {
			return h.Topology.Overlapping(cpu, cpusOf(p, rank)).Len() != threads
		}) {
			return false
		}
	}
	return p.Widest.Threads == threads // which a program's own -env could override
}
