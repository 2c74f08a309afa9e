package place

import (
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// startFirstFit readies the hosts for a program under 5.0's rules.
func (j *job) startFirstFit(b *batch) {
	perHost := (b.left + len(b.hosts) - 1) / len(b.hosts)
	for _, h := range b.hosts {
		h.next = 0
		crowded := j.Mapping.By == BySlot && h.Slots > h.shape.numCPUs() ||
			j.Mapping.By == ByNode && perHost > h.shape.numCPUs()
		h.unbound = h.unbound || crowded && !j.explicit && j.Binding.Level != topo.Machine
	}
}

func (j *job) bindsWhileMapping(h *host) bool {
	if !j.rules.firstFit || j.Binding.Level == topo.Machine || h.unbound || h.limited && !j.explicit {
		return false
	}
	if j.Pinning != nil || h.Pinning != nil {
		return false
	}
	switch j.Mapping.By {
	case ByCPUList, ByRankfile, ByLAMA:
		return false
	case ByGPU:
		return j.explicit
	default:
		return true
	}
}

// mayStayUnbound uses up a CPU for a rank that the default binding has no place for,
// though its host has: some CPUs are in no NUMA node.
func (j *job) mayStayUnbound(h *host) bool {
	return !j.explicit && j.Mapping.Level == topo.Machine && !h.take(h.shape.all(), 1).Empty()
}

// bindFirstFit uses up CPUs of a target for one rank and returns its binding,
// which is empty if the target has too few left.
func (j *job) bindFirstFit(h *host, target cpuset.Set) cpuset.Set {
	if j.Binding.Overload && !slices.Contains(h.taken, false) {
		clear(h.taken)
	}
	cpus := j.takeFirst(h, target)
	if cpus.Empty() && j.Binding.Overload {
		for _, cpu := range h.shape.cpusIn(target) {
			h.taken[cpu] = false
		}
		cpus = j.takeFirst(h, target)
	}
	return cpus
}

func (j *job) takeFirst(h *host, target cpuset.Set) cpuset.Set {
	s := h.shape
	if pe := j.Mapping.PE; pe > 1 {
		if target != s.CPUs() || len(s.objects[topo.Package]) == 0 {
			return h.take(s.cpusIn(target), pe)
		}
		for _, p := range s.objects[topo.Package] {
			if cpus := h.take(s.cpusIn(p.CPUs), pe); !cpus.Empty() {
				return cpus
			}
		}
		return cpuset.Set{}
	}
	if j.Binding.Level == j.cpu {
		return h.take(s.cpusIn(target), 1)
	}
	for _, i := range s.overlapping(j.Binding.Level, target) {
		o := s.objects[j.Binding.Level][i]
		inner := o.CPUs
		if inner.Contains(target) {
			inner = target
		}
		if !h.take(s.cpusIn(inner), 1).Empty() {
			return o.CPUs
		}
	}
	return cpuset.Set{}
}

// take uses up the first n free CPUs among some logical ones, or none if there are fewer.
func (h *host) take(logical []int, n int) cpuset.Set {
	var buffer [16]int
	free := buffer[:0]
	for _, cpu := range logical {
		if h.taken[cpu] {
			continue
		}
		if free = append(free, cpu); len(free) == n {
			for _, cpu := range free {
				h.taken[cpu] = true
			}
			return h.shape.join(free)
		}
	}
	return cpuset.Set{}
}
