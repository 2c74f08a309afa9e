package place

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/topo"
)

// normalize turns the release's shorthands into plain policies, and refuses contradictions.
func (j *job) normalize() error {
	m, b := &j.Mapping, &j.Binding
	j.cpu = j.cpuLevel()
	if j.cpuList = j.CPUList; j.CPUSet != nil && j.cpuList == nil && (!j.rules.envelope || b.List) {
		j.cpuList, j.CPUSet = j.CPUSet, nil
	}
	switch {
	case j.cpuList != nil && m.By != DefaultMapper && m.By != ByCPUList:
		return fmt.Errorf("a CPU list binds every rank to the listed CPUs, so it cannot go with --map-by %v; "+
			"to map inside some CPUs, use --cpu-set without --compat", *m)
	case j.cpuList != nil:
		m.By = ByCPUList
	case b.List:
		return errors.New("--bind-to cpu-list needs the list; add one such as --cpu-list 0-3")
	case j.GPUsPerRank > 0 && m.By == DefaultMapper:
		m.By, j.mappingReason = ByGPU, "--gpus-per-rank is given"
	}
	if j.Paffinity && !b.Given && m.PE == 0 {
		j.applyPaffinity()
	}
	if m.PE > 1 && b.Given && b.Level != j.cpu && !b.List && (b.Level != topo.Machine || j.rules.mapsAsItBinds) {
		return fmt.Errorf("pe=%d binds each rank to %[1]d %ss, so it cannot go with --bind-to %v",
			m.PE, j.cpu.Noun(), *b)
	}
	if j.rules.oversubscribeUnbinds && j.Oversubscribe && m.PE == 1 && !b.Given {
		m.PE = 0 // 5.0 does not take pe=1 as a wish to be bound
	}
	j.warnOfOverrides()
	j.explicit = j.Pinning.Binds() || b.Given && b.Level != topo.Machine || !b.Given && m.PE > 0 || b.List ||
		slices.Contains([]Mapper{ByRankfile, ByCPUList, ByLAMA}, m.By)
	threadsCount := j.rules.native && m.PE == 0 && j.Pinning == nil
	threaded := threadsCount && j.widest.Threads > 1
	unmapped := threadsCount && j.widest.Threads > 0 && m.By == DefaultMapper
	j.byWidth = !b.Given && (unmapped || threaded && m.By == ByCycle)
	j.spread = threaded && m.By == DefaultMapper && !m.Span && b.Level < j.cpu
	return nil
}

// sourceOfCPUs names what lists each rank's CPUs, or is "" if the binding finds them.
func (j *job) sourceOfCPUs() string {
	if j.Mapping.By == ByRankfile && j.Rankfile.FromScheduler {
		return "LSF's affinity file " + j.Rankfile.Path
	}
	return map[Mapper]string{
		ByRankfile: "the rankfile", ByCPUList: "the CPU list", ByLAMA: "rmaps_lama_bind",
	}[j.Mapping.By]
}

// warnOfOverrides names the parts of the request that another part leaves without effect.
func (j *job) warnOfOverrides() {
	m, b := j.Mapping, j.Binding
	source := j.sourceOfCPUs()
	if source == "" {
		if m.PE > 1 && b.Given && b.Level == topo.Machine {
			j.warn("--bind-to none overrides pe=%d, so no rank is bound", m.PE)
		}
		return
	}
	if m.PE > 0 {
		j.warn("%s gives each rank its CPUs, and overrides pe=%d", source, m.PE)
	}
	obeyed := b.List || b.Level == j.cpu && (m.By != ByCPUList || m.Ordered || len(j.cpuList) == 1) ||
		m.By == ByRankfile && b.Level == topo.Machine && j.rules.unbindsRankfiles
	if b.Given && !obeyed {
		j.warn("%s gives each rank its CPUs, and overrides --bind-to %v", source, b)
	}
	if m.By == ByRankfile && j.Ranking.By != DefaultOrder {
		j.warn("the rankfile numbers the ranks, and overrides --rank-by %v", j.Ranking)
	}
}

func (j *job) applyPaffinity() {
	level := j.cpu
	switch j.rules.paffinity {
	case paffinityIgnored:
		return
	case paffinityOSOrder:
		j.osOrder = true
	case paffinitySpread:
		level = topo.NUMA
	case paffinityPacked:
	}
	if j.Mapping.By == DefaultMapper {
		j.Mapping.By, j.Mapping.Level, j.mappingReason = ByLevel, level, "mpi_paffinity_alone is set"
	}
	j.Binding = Binding{Given: true, Level: j.cpu}
}

// choosePolicies fills in the release's default mapping, binding and ranking.
func (j *job) choosePolicies() error {
	asked := j.Mapping.By
	if j.mappingReason == "" {
		j.mappingReason = "as asked"
	}
	j.chooseMapping()
	if err := j.checkMappingLevel(); err != nil {
		return err
	}
	if j.Mapping.By == BySlot && asked == ByLevel {
		asked = BySlot
	}
	if j.Mapping.By == ByCycle {
		j.mappingReason = "each entry of the host list takes its count of ranks, again and again"
	}
	j.because("mapping", "by %v: %s", j.Mapping, j.mappingReason)
	if err := j.chooseBinding(asked); err != nil {
		return err
	}
	return j.chooseRanking(asked)
}

// uncounted reports whether the release chooses its defaults before it has counted the ranks.
func (j *job) uncounted() bool {
	m := j.Mapping
	counts := m.By == ByPattern && (m.Level == topo.Machine || m.Level == topo.Package)
	return j.rules.countsLate && j.Scheduled && j.counted && !counts
}

func (j *job) few() bool { return max(j.size(), j.stage.total) <= 2 || j.uncounted() }

// byDefault words the reason for a default that depends on the rank count.
func (j *job) byDefault() string {
	if j.uncounted() {
		return fmt.Sprintf("%v's default without -n under a scheduler", j.rules.name)
	} else if j.few() {
		return fmt.Sprintf("%v's default for one or two ranks", j.rules.name)
	}
	return fmt.Sprintf("%v's default for more than two ranks", j.rules.name)
}

func (j *job) chooseMapping() {
	m := &j.Mapping
	if m.By != DefaultMapper {
		return
	}
	m.By, m.Level, j.mappingReason = ByLevel, j.cpu, j.byDefault()
	wide := m.PE > 1
	switch {
	case j.Pinning != nil:
		m.By, m.Level, j.mappingReason = BySlot, topo.Machine, "Hydra's binding takes a host's ranks in turn"
	case j.byWidth && j.widest.Threads > 1:
		m.By, m.Level, j.mappingReason = BySlot, topo.Machine, "the threads of each rank decide where it goes"
	case j.rules.mapsAsItBinds && (wide || j.Binding.Given && j.Binding.Level == topo.Machine),
		wide && j.rules.mapMany == topo.Core:
		m.By, m.Level = BySlot, topo.Machine
		j.mappingReason = fmt.Sprintf("%v's default with pe or without binding", j.rules.name)
	case j.rules.mapsAsItBinds && j.Binding.Given:
		m.Level, j.mappingReason = j.Binding.Level, fmt.Sprintf("%v maps by the binding level", j.rules.name)
	case wide:
		m.Level, j.mappingReason = j.rules.mapMany, fmt.Sprintf("%v's default with pe", j.rules.name)
	case !j.few() && j.rules.mapMany != topo.Core:
		m.Level = j.rules.mapMany
	}
}

// lacking returns a host that has no object of a level, or nil.
func (j *job) lacking(l topo.Level) *host {
	for _, h := range j.hosts {
		if len(h.shape.objects[l]) == 0 {
			return h
		}
	}
	return nil
}

func noSuchLevel(h *host, l topo.Level) error {
	return fmt.Errorf("%s has no %s with usable CPUs; `muster topo` shows its levels", h.Name, l.Noun())
}

func (j *job) checkMappingLevel() error {
	m := &j.Mapping
	if m.By != ByLevel && m.By != ByPattern {
		return nil
	}
	if h := j.lacking(m.Level); h != nil {
		if j.rules.needsLevels || m.By == ByPattern {
			return noSuchLevel(h, m.Level)
		}
		j.mappingReason = fmt.Sprintf("%s has no %s", h.Name, m.Level.Noun())
		m.By, m.Level = BySlot, topo.Machine
	}
	if m.By == ByLevel && m.PE > 1 && m.Level >= j.cpu {
		return fmt.Errorf("pe=%d needs %[1]d %ss for a rank, but --map-by %v maps it to just one",
			m.PE, j.cpu.Noun(), m.Level)
	}
	return nil
}

func (j *job) chooseBinding(asked Mapper) error {
	m, b := j.Mapping, &j.Binding
	reason := j.byDefault()
	unbound := m.By == ByRankfile && b.Level == topo.Machine
	switch {
	case j.Pinning != nil:
		j.because("binding", "to %v: as asked, by Hydra's rules", j.Pinning)
		return nil
	case unbound && b.Given && j.rules.unbindsRankfiles:
		reason = "as asked, so the rankfile gives only the hosts"
	case unbound && j.Oversubscribe && j.rules.oversubscribeUnbinds && !j.rules.native:
		reason = fmt.Sprintf("%v takes only the hosts from a rankfile when oversubscription is allowed", j.rules.name)
	case m.By == ByRankfile || m.By == ByCPUList || m.By == ByLAMA:
		j.because("binding", "to the CPUs that %s gives", j.sourceOfCPUs())
		b.Level = cmp.Or(b.Level, j.cpu)
		return nil
	case b.Given:
		reason = "as asked"
	case m.PE > 0:
		b.Level, reason = j.cpu, fmt.Sprintf("%d for each rank, as pe asks", m.PE)
	case j.byWidth:
		b.Level = j.cpu
		reason = fmt.Sprintf("%d for each rank, as %s says, or an even share where that is too many",
			j.widest.Threads, j.widest.source())
		if slices.ContainsFunc(j.Programs, func(p Program) bool { return p.Width.Threads != j.widest.Threads }) {
			reason = "by program, up to " + reason
		}
	case m.By == ByCycle:
		b.Level, reason = topo.Machine, "Hydra binds only when asked"
	case m.By == ByGPU:
		b.Level, reason = j.cpu, "ranks share out the CPUs near their GPUs"
	case j.rules.unbound:
		b.Level, reason = topo.Machine, fmt.Sprintf("%v binds only when asked", j.rules.name)
	case j.rules.oversubscribeUnbinds && j.Oversubscribe:
		b.Level, reason = topo.Machine, fmt.Sprintf("%v does not bind when oversubscription is allowed", j.rules.name)
	case j.rules.fewBindToCPU && j.few():
		b.Level = j.cpu
	case asked == ByLevel, j.rules.mapsAsItBinds && m.Level != topo.Machine:
		b.Level, reason = m.Level, "the level that ranks are mapped to"
	case j.few(), j.rules.mapsAsItBinds && m.By == BySequence && j.counted:
		b.Level = j.cpu
	default:
		b.Level = j.rules.bindMany
	}
	if h := j.lacking(b.Level); h != nil {
		if b.Given {
			return noSuchLevel(h, b.Level)
		}
		b.Level, reason = topo.Machine, fmt.Sprintf("%s has no %s", h.Name, b.Level.Noun())
	}
	if j.rules.mapsAsItBinds && b.Level != topo.Machine && b.Level < m.Level {
		return fmt.Errorf("%v cannot bind to a %s when it maps by %s, which is smaller",
			j.rules.name, b.Level.Noun(), m.Level.Noun())
	}
	j.because("binding", "to %v: %s", *b, reason)
	return nil
}

func (j *job) chooseRanking(asked Mapper) error {
	m, r := j.Mapping, &j.Ranking
	reason := "the default for this mapping"
	switch {
	case m.By == ByRankfile, m.By == ByCycle, m.By == BySequence && j.rules.ranksByObject:
		*r = Ranking{By: MappedOrder}
		return nil
	case r.By != DefaultOrder:
		reason = "as asked"
	case m.By == BySequence, m.By == ByFaultGroup, m.By == ByLAMA && !j.LAMA.Sequential:
		r.By = MappedOrder
	case m.By == ByLAMA:
		*r = Ranking{FillOrder, topo.Thread}
	case m.By == ByNode:
		r.By = NodeOrder
	case j.rules.ranksByObject && m.Span && (m.Level != topo.Machine || m.By == ByPattern && !j.rules.native):
		r.By = SpanOrder
	case j.rules.ranksByObject && m.By == ByLevel:
		r.By = FillOrder
	case asked == ByLevel:
		*r = Ranking{RoundOrder, m.Level}
	default:
		r.By = SlotOrder
	}
	// A thread count in the environment must not turn a valid command into a refused one.
	noObjects := m.By == BySlot || m.By == ByNode || m.By == ByPattern && m.Level == topo.Machine
	if r.By > RoundOrder && r.Level == topo.Machine && !j.byWidth && noObjects {
		return fmt.Errorf("--rank-by %v goes over the objects that ranks are mapped to, and --map-by %v has none; "+
			"map by a level such as package", *r, m)
	}
	if h := j.lacking(r.Level); h != nil {
		return noSuchLevel(h, r.Level)
	}
	j.because("ranking", "by %v: %s", *r, reason)
	return nil
}
