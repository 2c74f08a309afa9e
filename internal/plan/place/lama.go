package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// LAMA is the locality-aware mapper of Open MPI 1.7 and 1.8: nested loops over the levels.
type LAMA struct {
	Loops      []topo.Level // innermost first; Machine is the loop over hosts
	Bind       Quantity     // a zero Count leaves ranks unbound
	Limits     []Quantity   // most ranks for each object of a level
	Sequential bool         // number ranks in hardware order, not as mapped
}

// Quantity is a count at a level, such as two cores.
type Quantity struct {
	Count int
	Level topo.Level
}

// spot is one hardware thread of one host, with the value of each loop there.
type spot struct {
	host   *host
	thread int
	loops  *[topo.NumLevels]int
	order  int // the value of the loop over hosts
}

func (j *job) mapByLAMA(b *batch) error {
	l := j.LAMA
	if l.Loops == nil {
		l.Loops = []topo.Level{topo.Core, topo.Package, topo.L1, topo.L2, topo.L3, topo.NUMA, topo.Machine, topo.Thread}
	}
	if l.Limits == nil {
		l.Limits = []Quantity{{1, j.cpu}}
	}
	if l.Bind.Count == 0 && j.Binding.Given && j.Binding.Level != topo.Machine {
		l.Bind = Quantity{max(j.Mapping.PE, 1), j.Binding.Level}
	}
	for _, q := range append([]Quantity{l.Bind}, l.Limits...) {
		if h := j.lacking(q.Level); h != nil {
			return noSuchLevel(h, q.Level)
		}
	}
	spots := lamaSpots(b.hosts, l.Loops)
	load := map[lamaObject]int{}
	for _, p := range j.procs {
		h := j.hosts[p.host]
		l.charge(load, h, l.footprint(h.targets[p.object], p.cpus))
	}
	for passes, limits := 0, 1; b.left > 0; passes++ {
		before := b.left
		for _, s := range spots {
			h := s.host
			cpus, ok := l.binding(h.shape, h.targets[s.thread])
			used := l.footprint(h.targets[s.thread], cpus)
			if b.left > 0 && ok && (h.room > 0 || limits > 1) && l.fits(load, h, used, limits) &&
				j.put(b, h, s.thread) {
				j.procs[len(j.procs)-1].cpus = cpus
				l.charge(load, h, used)
				passes = 0
			}
		}
		if b.left == before {
			if !j.Oversubscribe || passes > 1 {
				return fmt.Errorf("only %d of %d ranks fit the slots, rmaps_lama_mppr and rmaps_lama_bind; "+
					"raise the limits or bind more narrowly", len(j.procs), j.size())
			}
			limits++ // oversubscribing starts a new layer of ranks
		}
	}
	return nil
}

// lamaSpots lists all threads in the order that the loops visit them.
func lamaSpots(hosts []*host, loops []topo.Level) (spots []spot) {
	positions := map[*shape][][topo.NumLevels]int{}
	for order, h := range hosts {
		if positions[h.shape] == nil {
			positions[h.shape] = loopValues(h.shape, loops)
		}
		for thread := range h.targets {
			spots = append(spots, spot{h, thread, &positions[h.shape][thread], order})
		}
	}
	slices.SortStableFunc(spots, func(a, b spot) int {
		for _, l := range slices.Backward(loops) {
			if c := a.loops[l] - b.loops[l]; c != 0 {
				return c
			} else if l == topo.Machine && a.order != b.order {
				return a.order - b.order
			}
		}
		return 0
	})
	return spots
}

// loopValues gives, for each thread, its object's position inside the next
// larger one at each level. Where levels coincide, as a core and its own L2
// cache do, the innermost loop among them counts and the others stay at 0.
func loopValues(s *shape, loops []topo.Level) [][topo.NumLevels]int {
	values := make([][topo.NumLevels]int, len(s.objects[topo.Thread]))
	children := map[cpuset.Set][]cpuset.Set{}
	for i, thread := range s.objects[topo.Thread] {
		around := func(l topo.Level) cpuset.Set {
			if found := s.overlapping(l, thread.CPUs); len(found) > 0 {
				return s.objects[l][found[0]].CPUs
			}
			return s.CPUs()
		}
		parent := s.CPUs()
		for _, l := range slices.SortedStableFunc(slices.Values(loops),
			func(a, b topo.Level) int { return around(b).Len() - around(a).Len() }) {
			if own := around(l); own != parent {
				if !slices.Contains(children[parent], own) {
					children[parent] = append(children[parent], own)
				}
				values[i][l], parent = slices.Index(children[parent], own), own
			}
		}
	}
	return values
}

// binding returns Bind.Count objects, starting with the one that has a thread.
func (l LAMA) binding(s *shape, thread cpuset.Set) (cpus cpuset.Set, ok bool) {
	if l.Bind.Count == 0 {
		return cpus, true
	}
	first := s.overlapping(l.Bind.Level, thread)
	if len(first) == 0 || first[0]+l.Bind.Count > len(s.objects[l.Bind.Level]) {
		return cpus, false
	}
	for _, o := range s.objects[l.Bind.Level][first[0]:][:l.Bind.Count] {
		cpus = cpus.Union(o.CPUs)
	}
	return cpus, true
}

// footprint is what a rank counts against: several cores if it is bound to several, else its own thread.
func (l LAMA) footprint(thread, bound cpuset.Set) cpuset.Set {
	if l.Bind.Count > 1 && l.Bind.Level >= topo.Core {
		return cmp.Or(bound, thread)
	}
	return thread
}

type lamaObject struct {
	host  *host
	level topo.Level
	index int
}

func (l LAMA) fits(load map[lamaObject]int, h *host, cpus cpuset.Set, layers int) bool {
	return !slices.ContainsFunc(l.Limits, func(q Quantity) bool {
		return slices.ContainsFunc(h.shape.overlapping(q.Level, cpus), func(i int) bool {
			return load[lamaObject{h, q.Level, i}] >= q.Count*layers
		})
	})
}

func (l LAMA) charge(load map[lamaObject]int, h *host, cpus cpuset.Set) {
	for _, q := range l.Limits {
		for _, i := range h.shape.overlapping(q.Level, cpus) {
			load[lamaObject{h, q.Level, i}]++
		}
	}
}
