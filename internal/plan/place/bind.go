package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// bindRanks gives CPUs to the ranks that mapping has not bound already.
func (j *job) bindRanks() error {
	if j.Mapping.By == ByRankfile || j.Mapping.By == ByLAMA {
		return nil
	}
	over := slices.IndexFunc(j.hosts, func(h *host) bool { return len(h.procs) > 0 && len(h.procs)+h.Taken > h.Slots })
	if over >= 0 && !j.explicit && !j.byWidth && !j.rules.firstFit && j.Binding.Level != topo.Machine {
		j.Binding.Level = topo.Machine
		j.because("binding", "dropped, because %s has more ranks than slots", j.hosts[over].Name)
	}
	var dropped []string
	for _, h := range j.hosts {
		if len(h.procs) == 0 {
			continue
		}
		if err := j.bindHost(h); err != nil && (j.explicit || h.Pinning != nil) {
			return err
		} else if err != nil || h.unbound {
			dropped = append(dropped, h.Name)
			for _, p := range h.procs {
				j.procs[p].cpus = cpuset.Set{}
			}
		}
	}
	if dropped != nil {
		j.because("binding", "dropped on %s, where there are too few CPUs for it", words.List(dropped))
		if j.Mapping.By == ByGPU {
			j.warn("on %s, more ranks use some GPUs than there are cores near them, so none is bound there",
				words.List(dropped))
		}
	}
	return nil
}

func (j *job) bindHost(h *host) error {
	if err := j.checkTargetsHoldPE(h); err != nil {
		return err
	}
	switch {
	case h.Pinning != nil || j.Pinning != nil:
		return j.pin(h, cmp.Or(h.Pinning, j.Pinning))
	case j.Mapping.By == ByCPUList:
		return j.bindToList(h)
	case j.Binding.Level == topo.Machine, h.limited && !j.explicit:
		return nil
	case j.osOrder:
		return j.bindInTurn(h, singles(h.shape.CPUs()))
	case j.byWidth && j.widest.Threads > 1:
		return j.bindByWidth(h)
	case j.Mapping.By == ByGPU && !j.explicit:
		return j.bindNearGPUs(h)
	case j.rules.firstFit:
		return nil
	}
	err := j.bindLeastUsed(h)
	if err != nil && j.byWidth { // NUMA nodes of unequal size still have a core for each rank
		return j.bindByWidth(h)
	}
	return err
}

func (j *job) checkTargetsHoldPE(h *host) error {
	if j.Mapping.By != ByLevel || j.rules.firstFit || j.Mapping.PE < 2 {
		return nil
	}
	for _, p := range h.procs {
		target := j.procs[p].object
		if n := len(h.shape.cpusIn(h.targets[target])); n < j.Mapping.PE {
			return fmt.Errorf("pe=%d needs %[1]d %ss for a rank, but %s %d of %s has %d",
				j.Mapping.PE, j.cpu.Noun(), j.Mapping.Level.Noun(), target, h.Name, n)
		}
	}
	return nil
}

// tooFewCPUs is the refusal for a host whose ranks cannot all be bound.
func (j *job) tooFewCPUs(h *host) error {
	need, have := len(h.procs)*max(j.Mapping.PE, 1), h.shape.numCPUs()
	ranks := fmt.Sprintf("%d ranks on %s need %s", len(h.procs), h.Name, words.Count(need, j.cpu.Noun()))
	if len(h.procs) == 1 {
		ranks = fmt.Sprintf("a rank on %s needs %s", h.Name, words.Count(need, j.cpu.Noun()))
	}
	switch {
	case need <= have:
		return fmt.Errorf("%s and it has %d, but --map-by %v puts more in one place than fit there",
			ranks, have, j.Mapping)
	case !h.envelope.Empty():
		return fmt.Errorf("%s; %s leaves %d", ranks, j.envelopeFlags(), have)
	}
	return fmt.Errorf("%s, but it has %d", ranks, have)
}

// bindLeastUsed is the binding of releases before 5.0.
func (j *job) bindLeastUsed(h *host) error {
	s, level, pe := h.shape, j.Binding.Level, max(j.Mapping.PE, 1)
	objects := s.objects[level]
	ranks := make([]int, len(objects))
	hasRoom := func(i int) bool { return ranks[i] < len(s.cpusIn(objects[i].CPUs)) }
	// Lifting the limit must not squeeze a job into the few CPUs that other jobs leave.
	overload := j.Binding.Overload || j.rules.oversubscribeOverloads && j.Oversubscribe && !j.OnlySlots &&
		!j.Binding.Given && !j.byWidth && !j.avoiding
	inPlace := level == j.Mapping.Level && pe == 1
	for _, index := range h.procs {
		p := &j.procs[index]
		chosen := -1
		if inPlace {
			chosen = nearestWithRoom(int(p.object), len(objects), hasRoom)
		} else {
			for _, i := range s.overlapping(level, h.targets[p.object]) {
				if chosen < 0 || ranks[i] < ranks[chosen] {
					chosen = i
				}
			}
		}
		if chosen < 0 || chosen+pe > len(objects) {
			return j.tooFewCPUs(h)
		}
		for i := chosen; i < chosen+pe; i++ {
			if !overload && !hasRoom(i) {
				return j.tooFewCPUs(h)
			}
			ranks[i]++
		}
		if p.cpus = objects[chosen].CPUs; pe > 1 {
			p.cpus = s.join(s.all()[chosen : chosen+pe])
		}
	}
	return nil
}

// nearestWithRoom returns own or the next with room, else the nearest earlier one, else own.
func nearestWithRoom(own, count int, hasRoom func(int) bool) int {
	for i := own; i < count; i++ {
		if hasRoom(i) {
			return i
		}
	}
	for i := own - 1; i >= 0; i-- {
		if hasRoom(i) {
			return i
		}
	}
	return own
}

// bindInTurn binds a host's i-th rank to the i-th place.
func (j *job) bindInTurn(h *host, places []cpuset.Set) error {
	if len(h.procs) > len(places) && !j.Binding.Overload {
		return fmt.Errorf("%s on %s need a CPU each, but there are %d to choose from",
			words.Count(len(h.procs), "rank"), h.Name, len(places))
	}
	for i, p := range h.procs {
		j.procs[p].cpus = places[i%len(places)]
	}
	return nil
}

func singles(cpus cpuset.Set) (each []cpuset.Set) {
	for cpu := range cpus.All() {
		each = append(each, cpuset.Of(cpu))
	}
	return each
}

// bindToList binds to the CPUs of --cpu-list or pe-list: all of them, or one a rank.
func (j *job) bindToList(h *host) error {
	whole, err := h.logicalCPUs("the CPU list", j.cpuList)
	switch {
	case err != nil:
		return err
	case j.Binding.Ordered:
		return j.bindInTurn(h, singles(whole))
	case j.Mapping.Ordered:
		var places []cpuset.Set
		for _, cpu := range j.cpuList {
			places = append(places, h.shape.objects[j.cpu][cpu].CPUs)
		}
		return j.bindInTurn(h, places)
	case j.rules.exclusiveLists && len(h.procs) > len(j.cpuList) && !j.Binding.Overload:
		return fmt.Errorf("%v puts at most one rank on each listed CPU; %s has %d ranks for %d",
			j.rules.name, h.Name, len(h.procs), len(j.cpuList))
	case j.rules.exclusiveLists && len(h.shape.overlapping(topo.Package, whole)) > 1:
		return fmt.Errorf("%v does not bind across packages, and the listed CPUs span %d on %s",
			j.rules.name, len(h.shape.overlapping(topo.Package, whole)), h.Name)
	}
	for _, p := range h.procs {
		j.procs[p].cpus = whole
	}
	return nil
}
