package place

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// host is a Host while ranks are placed on it.
type host struct {
	Host
	index    int32
	shape    *shape
	whole    *shape     // with the CPUs that others hold
	envelope cpuset.Set // empty if the user set none
	limited  bool       // by a CPU quota
	unbound  bool       // the default binding was dropped here

	gpusInUse map[string]bool // by the job's earlier programs

	targets []cpuset.Set // what ranks are mapped to
	next    int          // the target whose turn it is
	room    int          // slots left for the program being mapped
	threads int          // that its ranks will run
	procs   []int32      // indexes into job.procs
	taken   []bool       // logical CPUs used up, under first-fit binding
}

// full reports whether the host is at its hard limit.
func (h *host) full() bool { return h.MaxSlots > 0 && len(h.procs) >= h.MaxSlots }

// cpuCount returns how many threads the host can run at full speed.
func (h *host) cpuCount() int {
	if h.limited {
		return max(min(h.whole.numCPUs(), int(h.Quota)), 1)
	}
	return h.whole.numCPUs()
}

// prepareHosts gives each host its usable CPUs and its slots.
func (j *job) prepareHosts(hosts []Host, avoid []cpuset.Set) error {
	type view struct {
		topology *topo.Topology
		cpus     cpuset.Set
	}
	shapes := map[view]*shape{}
	shapeOf := func(v view) *shape {
		if shapes[v] == nil {
			shapes[v] = newShape(v.topology.Restrict(v.cpus), j.cpu)
		}
		return shapes[v]
	}
	defaults := 0
	for i, in := range hosts {
		h := &host{Host: in, index: int32(i), threads: in.Taken * max(j.widest.Threads, 1)}
		h.gpusInUse = j.stage.gpusOn(i)
		j.hosts = append(j.hosts, h)
		h.shape = shapeOf(view{in.Topology, in.Topology.CPUs()})
		var err error
		if h.envelope, err = j.envelopeOn(h); err != nil {
			return err
		}
		usable := cmp.Or(h.envelope, in.Topology.CPUs())
		h.shape = shapeOf(view{in.Topology, usable})
		h.whole = h.shape
		h.limited = j.rules.native && h.Quota > 0 && h.Quota < float64(usable.Len())
		if h.Slots == 0 {
			h.Slots = max(len(h.shape.objects[j.slotLevel()]), 1)
			if h.limited && int(h.Quota) < h.Slots {
				h.Slots = max(int(h.Quota), 1)
			}
			defaults++
		}
		if avoid != nil {
			h.shape = shapeOf(view{in.Topology, usable.Minus(avoid[i])})
		}
		if j.rules.firstFit {
			h.taken = make([]bool, h.shape.numCPUs())
		}
	}
	if i := slices.IndexFunc(j.hosts, func(h *host) bool { return h.limited }); i >= 0 {
		j.because("quota", "%s may use %.3g CPUs' worth of time: that sets its default slots, "+
			"and its ranks are unbound by default",
			j.hosts[i].Name, j.hosts[i].Quota)
	} else if defaults > 0 {
		j.because("slots", "one for each usable %s on %s with no count given",
			j.slotLevel().Noun(), words.Count(defaults, "host"))
	}
	return nil
}

func (j *job) slotLevel() topo.Level {
	if j.SlotLevel != topo.Machine {
		return j.SlotLevel
	}
	if j.rules.coreSlots && !j.ThreadsAsCPUs {
		return topo.Core
	}
	return j.cpu
}

// envelopeOn returns the CPUs that the user confined the job to, or nothing.
func (j *job) envelopeOn(h *host) (cpuset.Set, error) {
	if j.envelopeFlags() == "" {
		return cpuset.Set{}, nil
	}
	cpus := h.Topology.CPUs()
	if j.CPUSet != nil {
		var err error
		if cpus, err = h.logicalCPUs("--cpu-set", j.CPUSet); err != nil {
			return cpus, err
		}
	}
	if !j.OSCPUSet.Empty() {
		if missing := j.OSCPUSet.Minus(h.Topology.CPUs()); !missing.Empty() {
			return cpus, fmt.Errorf("--os-cpu-set names CPU %v, but the usable CPUs of %s are %v",
				missing, h.Name, h.Topology.CPUs())
		}
		cpus = cpus.Intersect(j.OSCPUSet)
	}
	if j.CPUKind != "" {
		// Where all cores are alike, all are the fastest.
		cpus = cpuset.Of(slices.DeleteFunc(slices.Collect(cpus.All()), func(cpu int) bool {
			return cmp.Or(h.Topology.KindOf(cpu), topo.Performance) != j.CPUKind
		})...)
	}
	if cpus.Empty() {
		return cpus, fmt.Errorf("%s leaves no CPU on %s; `muster topo` shows what it has", j.envelopeFlags(), h.Name)
	}
	return cpus, nil
}

// envelopeFlags spells out what confines the job.
func (j *job) envelopeFlags() string {
	var flags []string
	if j.CPUSet != nil {
		flags = append(flags, "--cpu-set", cpuset.Of(j.CPUSet...).String())
	}
	if !j.OSCPUSet.Empty() {
		flags = append(flags, "--os-cpu-set", j.OSCPUSet.String())
	}
	if j.CPUKind != "" {
		flags = append(flags, "--cpu-kind", string(j.CPUKind))
	}
	return words.Shell(flags...)
}

// logicalCPUs turns logical CPU numbers into OS numbers.
func (h *host) logicalCPUs(source string, logical []int) (cpuset.Set, error) {
	if n := h.shape.numCPUs(); slices.Max(logical) >= n {
		return cpuset.Set{}, fmt.Errorf("%s names %s %d, but %s has %d, numbered %v; these are logical numbers, "+
			"as `muster topo` shows them",
			source, h.shape.cpu.Noun(), slices.Max(logical), h.Name, n, cpuset.Range(0, n-1))
	}
	return h.shape.join(slices.Compact(slices.Sorted(slices.Values(logical)))), nil
}

// hostsOf returns the hosts that a program may use, with their room set.
func (j *job) hostsOf(p Program) ([]*host, error) {
	hosts := make([]*host, 0, len(j.hosts))
	add := func(h *host, share int) {
		if !j.NoLocal || !h.Local {
			h.room = max(0, min(h.Slots-h.Taken-len(h.procs), cmp.Or(share, h.Slots)))
			hosts = append(hosts, h)
		}
	}
	for _, share := range p.Hosts {
		add(j.hosts[share.Host], share.Slots)
	}
	if p.Hosts == nil {
		for _, h := range j.hosts {
			add(h, 0)
		}
	}
	if len(hosts) == 0 {
		return nil, errors.New("--nolocal leaves no host; name others with -H or --hostfile")
	}
	return hosts, nil
}
