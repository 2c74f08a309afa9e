package place

import (
	"slices"

	"github.com/muster-mpi/muster/internal/plan/topo"
)

// locality is the levels whose objects a threaded rank stays inside, a bit for each.
type locality uint8

const (
	inPackage locality = 1 << topo.Package
	inNUMA    locality = 1 << topo.NUMA
	inL3      locality = 1 << topo.L3
	anywhere  locality = 0
)

// localities lists them from the tightest. The levels need not nest: an L3 cache
// may hold several NUMA nodes, and a NUMA node several packages.
func localities() []locality {
	return []locality{
		inPackage | inNUMA | inL3, inPackage | inNUMA, inPackage | inL3, inPackage, inNUMA, anywhere,
	}
}

// mapByWidth fills the hosts in turn with as many threaded ranks as get all their
// cores. Slots count as cores if the program then fits, since a node file lists cores.
func (j *job) mapByWidth(b *batch) error {
	width := max(b.Width.Threads, 1)
	for _, slotsAreCores := range []bool{true, false} {
		for _, inside := range localities() {
			fit := func(h *host) int {
				cpus := h.cpuCount()
				if slotsAreCores {
					cpus = min(cpus, h.Slots)
				}
				holds := h.whole.holds(inside, width) - (h.threads+width-1)/width
				return max(min(h.room, holds, (cpus-h.threads)/width), 0)
			}
			if sum(b.hosts, fit) < b.left {
				continue
			}
			for _, h := range b.hosts {
				for range min(fit(h), b.left) {
					j.deal(b, h)
				}
			}
			return j.mapBySlot(b)
		}
	}
	j.squeeze(b, width)
	return nil
}

// squeeze lowers each rank's share of CPUs on all hosts alike, until the ranks fit.
func (j *job) squeeze(b *batch, width int) {
	most := 0
	for _, h := range b.hosts {
		most = max(most, h.cpuCount())
	}
	for share := min(width, most); share >= 0 && b.left > 0; share-- {
		inRounds(b, func(h *host) bool {
			return h.room > 0 && (h.threads+width)*share <= h.cpuCount()*width && j.deal(b, h)
		})
	}
	j.spill(b)
}

// bindByWidth gives each threaded rank its cores, inside the tightest locality
// in which all of the host's ranks fit. If they do not fit at all, each gets an even share.
func (j *job) bindByWidth(h *host) error {
	// Narrow ranks that go first can leave gaps that no wide one fits.
	widestFirst := slices.SortedStableFunc(slices.Values(h.procs), func(a, b int32) int {
		return j.widthOf(b) - j.widthOf(a)
	})
	for _, inside := range localities() {
		if j.carve(h, h.procs, inside) || j.carve(h, widestFirst, inside) {
			return nil
		}
	}
	return j.shareOut(h, h.procs, h.shape.all())
}

func (j *job) widthOf(proc int32) int { return max(j.Programs[j.procs[proc].program].Width.Threads, 1) }

// carve goes round the NUMA nodes, and cuts each rank's width off the first area
// of the next node that has room. It reports whether all ranks found some.
func (j *job) carve(h *host, procs []int32, inside locality) bool {
	var nodes [][][]int
	for _, areas := range h.shape.areas(inside) {
		nodes = append(nodes, slices.Clone(areas))
	}
	next := 0
	for _, index := range procs {
		width, area := j.widthOf(index), -1
		var areas [][]int
		for tried := 0; area < 0; tried++ {
			if tried == len(nodes) {
				return false
			}
			areas, next = nodes[next], (next+1)%len(nodes)
			area = slices.IndexFunc(areas, func(cpus []int) bool { return len(cpus) >= width })
		}
		j.procs[index].cpus, areas[area] = h.shape.join(areas[area][:width]), areas[area][width:]
	}
	return true
}

// shareOut divides logical CPUs evenly among some ranks.
func (j *job) shareOut(h *host, procs []int32, logical []int) error {
	if len(procs) > len(logical) {
		return j.tooFewCPUs(h)
	}
	for i, p := range procs {
		j.procs[p].cpus = h.shape.join(logical[i*len(logical)/len(procs) : (i+1)*len(logical)/len(procs)])
	}
	return nil
}

// areas divides the logical CPUs into those that share a locality. They are
// grouped by NUMA node if that is a part of it, and are one group otherwise.
func (s *shape) areas(inside locality) [][][]int {
	if nodes, ok := s.divided[inside]; ok {
		return nodes
	}
	type owners [topo.NumLevels]int
	type position struct{ node, area int }
	var nodes [][][]int
	nodeOf, positions := map[int]int{}, map[owners]position{}
	for logical := range s.numCPUs() {
		var key owners
		for l := range topo.NumLevels {
			if around := s.having(l, s.firstCPU(logical)); inside&(1<<l) != 0 && around != nil {
				key[l] = around[0] + 1
			}
		}
		at, known := positions[key]
		if !known {
			if at.node, known = nodeOf[key[topo.NUMA]]; !known {
				at.node, nodeOf[key[topo.NUMA]], nodes = len(nodes), len(nodes), append(nodes, nil)
			}
			at.area, nodes[at.node] = len(nodes[at.node]), append(nodes[at.node], nil)
			positions[key] = at
		}
		nodes[at.node][at.area] = append(nodes[at.node][at.area], logical)
	}
	s.divided[inside] = nodes
	return nodes
}

// holds counts the ranks of a width that fit, each inside a locality.
func (s *shape) holds(inside locality, width int) (ranks int) {
	for _, areas := range s.areas(inside) {
		for _, cpus := range areas {
			ranks += len(cpus) / width
		}
	}
	return ranks
}
