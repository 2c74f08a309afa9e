package place

import (
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// bindByWidth gives each threaded rank its cores: inside one NUMA node if all
// ranks fit that way, else side by side, else an even share.
func (j *job) bindByWidth(h *host) error {
	s := h.shape
	var nodes [][]int
	var seen cpuset.Set
	for _, node := range s.objects[topo.NUMA] {
		nodes, seen = append(nodes, s.cpusIn(node.CPUs.Minus(seen))), seen.Union(node.CPUs)
	}
	if j.carve(h, nodes) || j.carve(h, [][]int{s.all()}) {
		return nil
	}
	return j.shareOut(h, h.procs, s.all())
}

// carve goes round some areas of logical CPUs, and cuts each rank's width off the
// next one that has room. It reports whether all of the host's ranks found some.
func (j *job) carve(h *host, areas [][]int) bool {
	next := 0
	for _, index := range h.procs {
		p := &j.procs[index]
		width := max(j.Programs[p.program].Width.Threads, 1)
		if !slices.ContainsFunc(areas, func(area []int) bool { return len(area) >= width }) {
			return false
		}
		for len(areas[next]) < width {
			next = (next + 1) % len(areas)
		}
		p.cpus, areas[next] = h.shape.join(areas[next][:width]), areas[next][width:]
		next = (next + 1) % len(areas)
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
