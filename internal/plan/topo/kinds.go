package topo

import (
	"maps"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// CoreKind tells the cores of a hybrid processor apart. It is "" where all are alike.
type CoreKind string

// The kinds of core. All but the fastest count as Efficiency.
const (
	Performance CoreKind = "performance"
	Efficiency  CoreKind = "efficiency"
)

// KindOf returns the kind of the core that has cpu.
func (t *Topology) KindOf(cpu int) CoreKind {
	switch slices.IndexFunc(t.Kinds, func(k cpuset.Set) bool { return k.Has(cpu) }) {
	case -1:
		return ""
	case 0:
		return Performance
	default:
		return Efficiency
	}
}

// kindsBySpeed groups CPUs by any measure of speed, fastest first. Cores of one
// design differ by a few percent (a favoured core boosts higher), so only a
// step of more than an eighth starts a new kind.
func kindsBySpeed(speeds map[int]int) []cpuset.Set {
	bySpeed := map[int][]int{}
	for cpu, speed := range speeds {
		bySpeed[speed] = append(bySpeed[speed], cpu)
	}
	var kinds []cpuset.Set
	previous := 0
	for _, speed := range slices.Backward(slices.Sorted(maps.Keys(bySpeed))) {
		if kinds == nil || speed*8 < previous*7 {
			kinds = append(kinds, cpuset.Set{})
		}
		kinds[len(kinds)-1] = kinds[len(kinds)-1].Union(cpuset.Of(bySpeed[speed]...))
		previous = speed
	}
	if len(kinds) < 2 {
		return nil
	}
	return kinds
}
