package place

import (
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// bindByWidth gives each threaded rank its cores: inside one NUMA node if all
// ranks fit that way, else side by side, else an even share.
func (j *job) bindByWidth(h *host) error {
	s, width := h.shape, j.Width.Threads
	if len(h.procs)*width > s.numCPUs() {
		return j.shareOut(h, h.procs, s.all())
	}
	var perNode [][]cpuset.Set
	var seen cpuset.Set
	for _, node := range s.objects[topo.NUMA] {
		perNode = append(perNode, s.chunks(s.cpusIn(node.CPUs.Minus(seen)), width))
		seen = seen.Union(node.CPUs)
	}
	if places := interleave(perNode); len(places) >= len(h.procs) {
		return j.bindInTurn(h, places)
	}
	return j.bindInTurn(h, s.chunks(s.all(), width))
}

// chunks cuts logical CPUs into whole pieces of one size.
func (s *shape) chunks(logical []int, size int) (pieces []cpuset.Set) {
	for piece := range slices.Chunk(logical[:len(logical)/size*size], size) {
		pieces = append(pieces, s.join(piece))
	}
	return pieces
}

// interleave takes one from each list, in rounds.
func interleave[T any](lists [][]T) (all []T) {
	for lists = slices.Clone(lists); len(lists) > 0; {
		lists = slices.DeleteFunc(lists, func(l []T) bool { return len(l) == 0 })
		for i, l := range lists {
			all, lists[i] = append(all, l[0]), l[1:]
		}
	}
	return all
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
