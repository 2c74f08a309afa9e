// Package topo describes one machine: which CPUs share a core, a cache, a NUMA
// node or a package, and where its devices are attached.
//
// An object has two numbers. Its logical number is its position in its level,
// in the order that hwloc uses; neighbours in the hardware are neighbours in
// that order. Its OS number is the kernel's. CPU sets always hold OS numbers.
package topo

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// Level is a kind of object.
type Level int

// The levels, from the top. NUMA nodes need not nest inside packages.
const (
	Machine Level = iota
	Package
	NUMA
	L3
	L2
	L1
	Core
	Thread
	NumLevels
)

// String returns the level's name on mpirun's command line.
func (l Level) String() string {
	return [...]string{"node", "package", "numa", "l3cache", "l2cache", "l1cache", "core", "hwthread"}[l]
}

// Noun returns the level's name in a sentence.
func (l Level) Noun() string {
	return [...]string{"host", "package", "NUMA node", "L3 cache", "L2 cache", "L1 cache", "core", "hardware thread"}[l]
}

// Object is one package, NUMA node, cache, core or thread.
type Object struct {
	OS    int        // -1 if the kernel gives none
	CPUs  cpuset.Set // empty for an object that is kept only for its memory
	Bytes uint64     // size of a cache or of a node's memory; 0 if unknown
}

// Topology is a machine, cut down to what may be used. It is not changed once built.
type Topology struct {
	Levels [NumLevels][]Object // each in logical order
	// Kinds holds the CPUs of each kind of core, fastest first. It is empty if all are alike.
	Kinds     []cpuset.Set
	Distances map[int]map[int]int // between NUMA nodes, by OS number; nil if unknown
	Devices   []Device
}

// CPUs returns all usable CPUs.
func (t *Topology) CPUs() cpuset.Set { return t.Levels[Machine][0].CPUs }

// WithCPUs returns the objects of a level that have CPUs, in logical order.
func (t *Topology) WithCPUs(l Level) []Object {
	return slices.DeleteFunc(slices.Clone(t.Levels[l]), func(o Object) bool { return o.CPUs.Empty() })
}

// Overlapping returns the logical numbers of a level's objects that have any of cpus.
func (t *Topology) Overlapping(l Level, cpus cpuset.Set) cpuset.Set {
	var numbers []int
	for i, o := range t.WithCPUs(l) {
		if o.CPUs.Overlaps(cpus) {
			numbers = append(numbers, i)
		}
	}
	return cpuset.Of(numbers...)
}

// Widen returns all CPUs of the objects of a level that have any of cpus.
func (t *Topology) Widen(l Level, cpus cpuset.Set) cpuset.Set {
	var wide cpuset.Set
	for _, o := range t.Levels[l] {
		if o.CPUs.Overlaps(cpus) {
			wide = wide.Union(o.CPUs)
		}
	}
	return wide
}

// Nodes returns the OS numbers of the usable NUMA nodes.
func (t *Topology) Nodes() cpuset.Set {
	var nodes []int
	for _, o := range t.Levels[NUMA] {
		nodes = append(nodes, o.OS)
	}
	return cpuset.Of(nodes...)
}

// NodesNear returns the OS numbers of the NUMA nodes that are local to any of cpus.
func (t *Topology) NodesNear(cpus cpuset.Set) cpuset.Set {
	var nodes []int
	for _, o := range t.Levels[NUMA] {
		if o.CPUs.Overlaps(cpus) {
			nodes = append(nodes, o.OS)
		}
	}
	return cpuset.Of(nodes...)
}

// Restrict returns the machine without the CPUs outside cpus. Objects keep their order.
func (t *Topology) Restrict(cpus cpuset.Set) *Topology {
	if cpus.Contains(t.CPUs()) {
		return t
	}
	return t.restrict(cpus, t.Nodes())
}

func (t *Topology) restrict(cpus, nodes cpuset.Set) *Topology {
	cut := &Topology{Distances: t.Distances}
	for l, objects := range t.Levels {
		for _, o := range objects {
			var keep bool
			switch Level(l) {
			case Machine:
				keep = true
			case NUMA:
				keep = nodes.Has(o.OS)
			default:
				keep = o.CPUs.Overlaps(cpus) || t.holdsMemory(Level(l), o, nodes)
			}
			if keep {
				o.CPUs = o.CPUs.Intersect(cpus)
				cut.Levels[l] = append(cut.Levels[l], o)
			}
		}
	}
	for _, kind := range t.Kinds {
		cut.Kinds = append(cut.Kinds, kind.Intersect(cpus))
	}
	for _, d := range t.Devices {
		d.CPUs = d.CPUs.Intersect(cpus)
		cut.Devices = append(cut.Devices, d)
	}
	return cut
}

// holdsMemory reports whether one of nodes hangs at or below o. As in hwloc, a
// node hangs from the highest object that has just the node's CPUs.
func (t *Topology) holdsMemory(l Level, o Object, nodes cpuset.Set) bool {
	if l > L3 {
		return false
	}
	if o.CPUs.Empty() {
		return true // it was kept for its memory before
	}
	samePackage := l != Package &&
		slices.ContainsFunc(t.Levels[Package], func(p Object) bool { return p.CPUs == o.CPUs })
	return slices.ContainsFunc(t.Levels[NUMA], func(n Object) bool {
		return nodes.Has(n.OS) && !n.CPUs.Empty() && o.CPUs.Contains(n.CPUs) && (n.CPUs != o.CPUs || !samePackage)
	})
}

// finish supplies the levels that every machine has, then checks the result.
func (t *Topology) finish() error {
	var all cpuset.Set
	for _, o := range t.Levels[Thread] {
		all = all.Union(o.CPUs)
	}
	t.Levels[Machine] = []Object{{CPUs: all}}
	if len(t.Levels[NUMA]) == 0 {
		t.Levels[NUMA] = []Object{{CPUs: all}}
	}
	if len(t.Levels[Core]) == 0 {
		t.Levels[Core] = slices.Clone(t.Levels[Thread])
	}
	for _, objects := range t.Levels {
		for i := range objects {
			objects[i].CPUs = objects[i].CPUs.Intersect(all)
		}
	}
	return t.Check()
}

// Check verifies what placement relies on.
func (t *Topology) Check() error {
	if len(t.Levels[Machine]) != 1 || t.CPUs().Empty() {
		return errors.New("the machine has no usable CPUs")
	}
	for l := Package; l < NumLevels; l++ {
		var seen cpuset.Set
		for _, o := range t.Levels[l] {
			switch {
			case !t.CPUs().Contains(o.CPUs):
				return fmt.Errorf("a %s has CPUs %v that the machine lacks", l.Noun(), o.CPUs.Minus(t.CPUs()))
			case l == NUMA && (o.OS < 0 || o.OS >= cpuset.Limit):
				return fmt.Errorf("a NUMA node has the number %d", o.OS)
			case l != NUMA && seen.Overlaps(o.CPUs): // fast memory reports its neighbour's CPUs
				return fmt.Errorf("CPUs %v are in more than one %s", seen.Intersect(o.CPUs), l.Noun())
			case l == Thread && o.CPUs.Len() != 1:
				return fmt.Errorf("a hardware thread has the CPUs %q", o.CPUs)
			}
			seen = seen.Union(o.CPUs)
		}
		if l >= Core && seen != t.CPUs() {
			return fmt.Errorf("CPUs %v are in no %s", t.CPUs().Minus(seen), l.Noun())
		}
	}
	return nil
}
