package place

import (
	"fmt"
	"slices"
)

// checkCounts refuses several programs if one has no rank count.
func checkCounts(programs []Program) error {
	if i := slices.IndexFunc(programs, func(p Program) bool { return p.Ranks == 0 }); i >= 0 && len(programs) > 1 {
		return fmt.Errorf("with several programs, each needs its own -n, and program %d has none", i+1)
	}
	return nil
}

// countRanks settles how many ranks each program has.
func (j *job) countRanks() error {
	if err := checkCounts(j.Programs); err != nil {
		return err
	}
	j.chargeSlotsForPE()
	if p := &j.Programs[0]; p.Ranks == 0 {
		hosts, err := j.hostsOf(*p)
		if err != nil {
			return err
		}
		var reason string
		j.counted = true
		p.Ranks, reason = j.defaultRanks(p, hosts)
		if p.Ranks == 0 {
			p.Ranks = 1 // so that the mapper says what stands in the way
		}
		j.because("ranks", "%d, %s, since -n is not given", p.Ranks, reason)
	}
	if n := j.size(); n > MaxRanks {
		return fmt.Errorf("%d ranks are more than the limit of %d", n, MaxRanks)
	}
	return nil
}

func (j *job) size() int { return sum(j.Programs, func(p Program) int { return p.Ranks }) }

// chargeSlotsForPE makes --cpus-per-proc K use K slots a rank, if the job then fits.
func (j *job) chargeSlotsForPE() {
	k := j.Mapping.PE
	if !j.rules.peIsSlots || !j.Mapping.PEIsSlots || k < 2 || j.Mapping.By == ByPattern {
		return
	}
	fit := 0
	for _, h := range j.hosts {
		fit += h.Slots / k
	}
	if fit >= max(j.size(), 1) {
		for _, h := range j.hosts {
			h.Slots /= k
		}
		j.because("slots", "each rank uses %d, as --cpus-per-proc asks", k)
	}
}

func (j *job) defaultRanks(p *Program, hosts []*host) (n int, reason string) {
	switch j.Mapping.By {
	case ByRankfile:
		return len(j.Rankfile.Ranks), "as the rankfile has them"
	case BySequence:
		return len(j.sequenceOf(*p)), "one for each line of the host list"
	}
	reason = "one for each slot"
	var shares []Share
	for _, h := range hosts {
		if j.Mapping.By == ByPattern {
			n += j.Mapping.PerObject * len(h.shape.objects[j.Mapping.Level])
			reason = "all that the pattern holds"
			continue
		}
		fit := h.room
		if pe := j.Mapping.PE; pe > 0 && j.rules.fitsPE && h.shape.numCPUs()/pe < fit && !j.Binding.Overload {
			fit, reason = h.shape.numCPUs()/pe, "as many as fit"
		}
		if j.Mapping.By == ByGPU || j.GPUsPerRank > 0 {
			fit, reason = min(fit, len(h.gpus())/max(j.GPUsPerRank, 1)), "as many as the GPUs serve"
		}
		if j.Mapping.By == ByCPUList && j.rules.exclusiveLists {
			fit = min(fit, len(j.cpuList))
		}
		if n += fit; fit > 0 {
			shares = append(shares, Share{int(h.index), fit})
		}
	}
	if shares != nil {
		p.Hosts = shares // or the first hosts would take the others' ranks too
	}
	return n, reason
}
