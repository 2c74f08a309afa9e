package place

import (
	"slices"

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
	owners   [topo.NumLevels][][]int // by OS number: the objects that have a CPU; filled on first use
	firsts   []int
	divided  map[locality][][][]int
}

type touch struct {
	level topo.Level
	cpus  cpuset.Set
}

func newShape(t *topo.Topology, cpu topo.Level) *shape {
	s := &shape{
		Topology: t, cpu: cpu,
		touching: map[touch][]int{}, runs: map[[2]int]cpuset.Set{}, divided: map[locality][][][]int{},
	}
	for l := range topo.NumLevels {
		s.objects[l] = t.WithCPUs(l)
	}
	return s
}

// firstCPU returns the lowest OS number of a logical CPU.
func (s *shape) firstCPU(logical int) int {
	if s.firsts == nil {
		for _, o := range s.objects[s.cpu] {
			s.firsts = append(s.firsts, o.CPUs.First())
		}
	}
	return s.firsts[logical]
}

// numCPUs counts cores, or threads where those are the CPUs.
func (s *shape) numCPUs() int { return len(s.objects[s.cpu]) }

// having returns the indexes of a level's objects that have a CPU of the machine.
func (s *shape) having(l topo.Level, cpu int) []int {
	if s.owners[l] == nil {
		s.owners[l] = make([][]int, s.CPUs().Last()+1)
		for i, o := range s.objects[l] {
			for n := range o.CPUs.All() {
				s.owners[l][n] = append(s.owners[l][n], i)
			}
		}
	}
	return s.owners[l][cpu]
}

// overlapping returns the indexes of a level's objects that have any of cpus.
func (s *shape) overlapping(l topo.Level, cpus cpuset.Set) []int {
	indexes, ok := s.touching[touch{l, cpus}]
	if !ok {
		for cpu := range cpus.Intersect(s.CPUs()).All() {
			indexes = append(indexes, s.having(l, cpu)...)
		}
		slices.Sort(indexes)
		indexes = slices.Compact(indexes)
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
