package place

import (
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// shape is a topology with the tables that placement needs. Hosts that are
// alike share one, so a large job does its set arithmetic only once.
type shape struct {
	*topo.Topology
	cpu      topo.Level
	objects  [topo.NumLevels][]topo.Object // those with CPUs
	touching map[touch][]int
	runs     map[[2]int]cpuset.Set
}

type touch struct {
	level topo.Level
	cpus  cpuset.Set
}

func newShape(t *topo.Topology, cpu topo.Level) *shape {
	s := &shape{Topology: t, cpu: cpu, touching: map[touch][]int{}, runs: map[[2]int]cpuset.Set{}}
	for l := range topo.NumLevels {
		s.objects[l] = t.WithCPUs(l)
	}
	return s
}

// numCPUs counts cores, or threads where those are the CPUs.
func (s *shape) numCPUs() int { return len(s.objects[s.cpu]) }

// overlapping returns the indexes of a level's objects that have any of cpus.
func (s *shape) overlapping(l topo.Level, cpus cpuset.Set) []int {
	indexes, ok := s.touching[touch{l, cpus}]
	if !ok {
		for i, o := range s.objects[l] {
			if o.CPUs.Overlaps(cpus) {
				indexes = append(indexes, i)
			}
		}
		s.touching[touch{l, cpus}] = indexes
	}
	return indexes
}

// cpusIn returns the logical numbers of the CPUs in a set.
func (s *shape) cpusIn(cpus cpuset.Set) []int { return s.overlapping(s.cpu, cpus) }

// join returns the OS CPUs of some logical CPUs, given in rising order.
func (s *shape) join(logical []int) cpuset.Set {
	span := [2]int{logical[0], logical[len(logical)-1]}
	isRun := span[1]-span[0] == len(logical)-1
	if cpus, ok := s.runs[span]; ok && isRun {
		return cpus
	}
	var cpus cpuset.Set
	for _, i := range logical {
		cpus = cpus.Union(s.objects[s.cpu][i].CPUs)
	}
	if isRun {
		s.runs[span] = cpus
	}
	return cpus
}

// all returns the logical numbers of all CPUs.
func (s *shape) all() []int { return s.cpusIn(s.CPUs()) }
