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
	j.cpu = topo.Core
	if j.ThreadsAsCPUs || m.Threads || m.By == ByLevel && m.Level == topo.Thread || b.Level == topo.Thread {
		j.cpu = topo.Thread
	}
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
		return fmt.Errorf("pe=%d binds each rank to %[1]d %ss, so it cannot go with --bind-to %v", m.PE, j.cpu.Noun(), *b)
	}
	if j.rules.oversubscribeUnbinds && j.Oversubscribe && m.PE == 1 && !b.Given {
		m.PE = 0 // 5.0 does not take pe=1 as a wish to be bound
	}
	j.explicit = b.Given && b.Level != topo.Machine || !b.Given && m.PE > 0 || b.List ||
		slices.Contains([]Mapper{ByRankfile, ByCPUList, ByLAMA}, m.By)
	j.byWidth = j.rules.native && j.widest.Threads > 0 && m.By == DefaultMapper && m.PE == 0 && !b.Given
	return nil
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
	j.because("mapping", "by %v: %s", j.Mapping, j.mappingReason)
	if err := j.chooseBinding(asked); err != nil {
		return err
	}
	return j.chooseRanking(asked)
}

func (j *job) few() bool { return j.size() <= 2 }

// byDefault words the reason for a default that depends on the rank count.
func (j *job) byDefault() string {
	if j.few() {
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
	case j.byWidth && j.widest.Threads > 1:
		m.By, m.Level, j.mappingReason = BySlot, topo.Machine, "the threads of each rank decide where it goes"
	case j.rules.mapsAsItBinds && (wide || j.Binding.Given && j.Binding.Level == topo.Machine), wide && j.rules.mapMany == topo.Core:
		m.By, m.Level, j.mappingReason = BySlot, topo.Machine, fmt.Sprintf("%v's default with pe or without binding", j.rules.name)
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
		return fmt.Errorf("pe=%d needs %[1]d %ss for a rank, but --map-by %v maps it to just one", m.PE, j.cpu.Noun(), m.Level)
	}
	return nil
}

func (j *job) chooseBinding(asked Mapper) error {
	m, b := j.Mapping, &j.Binding
	reason := j.byDefault()
	switch {
	case m.By == ByRankfile && j.rules.oversubscribeUnbinds && !j.rules.native && b.Level == topo.Machine && (b.Given || j.Oversubscribe):
		reason = fmt.Sprintf("%v takes only the hosts from a rankfile under --bind-to none or oversubscription", j.rules.name)
	case m.By == ByRankfile || m.By == ByCPUList || m.By == ByLAMA:
		j.because("binding", "to the CPUs that %s gives", map[Mapper]string{
			ByRankfile: "the rankfile", ByCPUList: "the CPU list", ByLAMA: "rmaps_lama_bind"}[m.By])
		b.Level = cmp.Or(b.Level, j.cpu)
		return nil
	case b.Given:
		reason = "as asked"
	case m.PE > 0:
		b.Level, reason = j.cpu, fmt.Sprintf("%d for each rank, as pe asks", m.PE)
	case j.byWidth:
		b.Level = j.cpu
		reason = fmt.Sprintf("%d for each rank, as %s says, or an even share where that is too many", j.widest.Threads, j.widest.Variable)
		if slices.ContainsFunc(j.Programs, func(p Program) bool { return p.Width.Threads != j.widest.Threads }) {
			reason = "by program, up to " + reason
		}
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
		return fmt.Errorf("%v cannot bind to a %s when it maps by %s, which is smaller", j.rules.name, b.Level.Noun(), m.Level.Noun())
	}
	j.because("binding", "to %v: %s", *b, reason)
	return nil
}

func (j *job) chooseRanking(asked Mapper) error {
	m, r := j.Mapping, &j.Ranking
	reason := "the default for this mapping"
	switch {
	case m.By == ByRankfile, m.By == BySequence && j.rules.ranksByObject:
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
	case j.rules.ranksByObject && m.Span && m.Level != topo.Machine:
		r.By = SpanOrder
	case j.rules.ranksByObject && m.By == ByLevel:
		r.By = FillOrder
	case asked == ByLevel:
		*r = Ranking{RoundOrder, m.Level}
	default:
		r.By = SlotOrder
	}
	// A thread count in the environment must not turn a valid command into a refused one.
	if r.By > RoundOrder && r.Level == topo.Machine && !j.byWidth && (m.By == BySlot || m.By == ByNode || m.By == ByPattern && m.Level == topo.Machine) {
		return fmt.Errorf("--rank-by %v goes over the objects that ranks are mapped to, and --map-by %v has none; map by a level such as package", *r, m)
	}
	if h := j.lacking(r.Level); h != nil {
		return noSuchLevel(h, r.Level)
	}
	j.because("ranking", "by %v: %s", *r, reason)
	return nil
}
