package place

import (
	"fmt"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Rankfile gives each rank its host and CPUs.
type Rankfile struct {
	Path          string
	Ranks         []RankfileLine // by rank
	Physical      bool           // the numbers are the kernel's
	FromScheduler bool           // LSF wrote it, in the kernel's numbers whatever the release
}

// RankfileLine places one rank.
type RankfileLine struct {
	Line  int
	Host  int
	Slots []Slot
}

// Slot is some CPUs of a host, or of one of its packages.
type Slot struct {
	Package int   // -1 for the whole host
	CPUs    []int // nil for all
}

func (j *job) mapByRankfile(b *batch) error {
	file := j.Rankfile
	if size := j.stage.firstRank() + j.size(); len(file.Ranks) < size {
		return fmt.Errorf("%s places %s, but the job has %d; add a line for rank %d",
			file.Path, words.Count(len(file.Ranks), "rank"), size, len(file.Ranks))
	}
	for _, line := range file.Ranks[j.stage.firstRank()+len(j.procs):][:b.left] {
		h, source := j.hosts[line.Host], fmt.Sprintf("%s:%d", file.Path, line.Line)
		if j.NoLocal && h.Local {
			return fmt.Errorf("%s puts a rank on %s, which --nolocal rules out; drop one of the two", source, h.Name)
		}
		slots := line.Slots
		if j.Binding.Level == topo.Machine {
			slots = nil
		}
		var cpus cpuset.Set
		for _, slot := range slots {
			more, err := j.slotCPUs(h, slot, source)
			if err != nil {
				return err
			}
			cpus = cpus.Union(more)
		}
		if j.rules.exclusiveLists && !j.Binding.Overload && slots != nil {
			if logical := h.shape.cpusIn(cpus); h.take(logical, len(logical)).Empty() {
				return fmt.Errorf("%s uses a CPU of %s a second time, which %v refuses", source, h.Name, j.rules.name)
			}
		}
		if !j.put(b, h, 0) {
			return fmt.Errorf("%s puts more ranks on %s than its max_slots of %d", source, h.Name, h.MaxSlots)
		}
		j.procs[len(j.procs)-1].cpus = cpus
	}
	return nil
}

func (j *job) slotCPUs(h *host, slot Slot, source string) (cpuset.Set, error) {
	s := h.shape
	physical := j.Rankfile.Physical && !j.rules.logicalRankfiles || j.Rankfile.FromScheduler
	within, where, level := s.CPUs(), h.Name, j.cpu
	if slot.Package >= 0 {
		level = topo.Core // even where threads count as CPUs
		within, where = cpuset.Set{}, fmt.Sprintf("package %d of %s", slot.Package, h.Name)
		for i, p := range s.objects[topo.Package] {
			if physical && p.OS == slot.Package || !physical && i == slot.Package {
				within = p.CPUs
			}
		}
		if within.Empty() {
			return within, fmt.Errorf("%s names package %d, but %s has %s",
				source, slot.Package, h.Name, words.Count(len(s.objects[topo.Package]), "package"))
		}
	}
	if slot.CPUs == nil {
		return within, nil
	}
	var cpus cpuset.Set
	inside := s.overlapping(level, within)
	for _, n := range slot.CPUs {
		var found cpuset.Set
		switch {
		case !physical && n < len(inside):
			found = s.objects[level][inside[n]].CPUs
		case !physical:
			return found, fmt.Errorf("%s names %s %d, but %s has %d, numbered %v; these are logical numbers, "+
				"as `muster topo` shows them",
				source, level.Noun(), n, where, len(inside), cpuset.Range(0, len(inside)-1))
		case slot.Package < 0:
			found = s.Widen(j.cpu, cpuset.Of(n))
		default:
			for _, i := range inside {
				if o := s.objects[level][i]; o.OS == n {
					found = o.CPUs
				}
			}
		}
		if found.Empty() {
			return found, fmt.Errorf("%s names physical CPU %d, which %s lacks; its usable CPUs are %v",
				source, n, where, within)
		}
		cpus = cpus.Union(found)
	}
	return cpus, nil
}
