package topo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

const (
	cpuDir  = "sys/devices/system/cpu"
	nodeDir = "sys/devices/system/node"
)

// Root is a Linux file tree with sys and proc: the live one, or a snapshot.
// Kernels differ in which files they have, so a missing one reads as empty.
type Root struct{ fs.FS }

func (r Root) text(path string) string {
	b, _ := fs.ReadFile(r.FS, path)
	return strings.Trim(string(b), " \n\x00")
}

func (r Root) number(path string) int {
	n, err := strconv.Atoi(r.text(path))
	if err != nil {
		return -1
	}
	return n
}

// mask reads the first of some files that has one.
func (r Root) mask(paths ...string) (s cpuset.Set) {
	for _, path := range paths {
		if s, _ = cpuset.ParseMask(r.text(path)); !s.Empty() {
			break
		}
	}
	return s
}

func (r Root) list(path string) cpuset.Set {
	s, _ := cpuset.Parse(r.text(path))
	return s
}

func (r Root) names(dir string) []string {
	entries, _ := fs.ReadDir(r.FS, dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names
}

// numbered returns each N for which dir has an entry called prefix+N.
func (r Root) numbered(dir, prefix string) cpuset.Set {
	var numbers []int
	for _, name := range r.names(dir) {
		digits, ok := strings.CutPrefix(name, prefix)
		if n, err := strconv.ParseUint(digits, 10, 16); ok && err == nil {
			numbers = append(numbers, int(n))
		}
	}
	return cpuset.Of(numbers...)
}

// Topology reads the machine, without offline CPUs and without the CPUs and
// memory outside the process's cgroup. Devices take longer, so Devices reads them.
func (r Root) Topology() (*Topology, error) { return r.topology(r.cgroups()) }

// Survey returns the Topology, and the tightest CPU time limit of the process's cgroups, in CPUs, or 0 for none.
// An error does not concern that limit.
func (r Root) Survey() (t *Topology, quota float64, err error) {
	c := r.cgroups()
	t, err = r.topology(c)
	return t, c.quota(), err
}

func (r Root) topology(c cgroups) (*Topology, error) {
	online := r.onlineCPUs()
	if online.Empty() {
		return nil, errors.New("found no CPUs under /" + cpuDir + "; is sysfs mounted?")
	}
	t := &Topology{Kinds: r.kinds(online)}
	groups := r.readCPUs(t, online)
	r.readNodes(t, online)
	t.sortLogically(groups)
	if err := t.finish(); err != nil {
		return nil, fmt.Errorf("the kernel describes an impossible machine: %w", err)
	}
	cpus, nodes := c.cpuSet()
	t = t.restrict(cmp.Or(cpus, online), cmp.Or(nodes, t.Nodes()))
	return t, t.Check()
}

func (r Root) onlineCPUs() cpuset.Set {
	if online := r.list(cpuDir + "/online"); !online.Empty() {
		return online
	}
	var online []int
	for cpu := range r.numbered(cpuDir, "cpu").All() {
		if r.text(fmt.Sprintf("%s/cpu%d/online", cpuDir, cpu)) != "0" {
			online = append(online, cpu)
		}
	}
	return cpuset.Of(online...)
}

// readCPUs fills every level but NUMA. It returns the dies and clusters, which
// only bear on the order. Each object is read once, at its first CPU.
func (r Root) readCPUs(t *Topology, online cpuset.Set) (groups []Object) {
	var seen [NumLevels]cpuset.Set
	var grouped [2]cpuset.Set // the CPUs of the dies and of the clusters so far
	add := func(l Level, o Object) {
		o.CPUs = o.CPUs.Intersect(online).Minus(seen[l])
		if !o.CPUs.Empty() {
			seen[l] = seen[l].Union(o.CPUs)
			t.Levels[l] = append(t.Levels[l], o)
		}
	}
	for cpu := range online.All() {
		dir, self := fmt.Sprintf("%s/cpu%d/", cpuDir, cpu), cpuset.Of(cpu)
		add(Thread, Object{OS: cpu, CPUs: self})
		if !seen[Package].Has(cpu) {
			// Each of the two masks has an old name and a new one, and some kernels have only one.
			cpus := r.mask(dir+"topology/core_siblings", dir+"topology/package_cpus")
			add(Package, Object{OS: r.number(dir + "topology/physical_package_id"), CPUs: cpus})
		}
		if seen[Core].Has(cpu) {
			continue
		}
		core := Object{OS: r.number(dir + "topology/core_id"), CPUs: self}
		threads := r.mask(dir+"topology/thread_siblings", dir+"topology/core_cpus")
		for sibling := range threads.Minus(self).All() {
			// The two cores of an AMD compute unit list each other as threads.
			if r.number(fmt.Sprintf("%s/cpu%d/topology/core_id", cpuDir, sibling)) == core.OS {
				core.CPUs = core.CPUs.Union(cpuset.Of(sibling))
			}
		}
		add(Core, core)
		for i, file := range [...]string{"topology/die_cpus", "topology/cluster_cpus"} {
			if !grouped[i].Has(cpu) {
				cpus := r.mask(dir + file)
				groups, grouped[i] = append(groups, Object{CPUs: cpus}), grouped[i].Union(cpus)
			}
		}
		for index := range r.numbered(dir+"cache", "index").All() {
			cache := fmt.Sprintf("%scache/index%d/", dir, index)
			depth := r.number(cache + "level")
			l := L1 - Level(depth-1)
			if depth < 1 || depth > 3 || seen[l].Has(cpu) || r.text(cache+"type") == "Instruction" {
				continue
			}
			kib, _ := strconv.ParseUint(strings.TrimSuffix(r.text(cache+"size"), "K"), 10, 64)
			add(l, Object{OS: -1, CPUs: r.mask(cache + "shared_cpu_map").Union(core.CPUs), Bytes: kib << 10})
		}
	}
	return groups
}

func (r Root) readNodes(t *Topology, online cpuset.Set) {
	all := slices.Collect(r.numbered(nodeDir, "node").All())
	cpus := map[int]cpuset.Set{}
	t.Distances = map[int]map[int]int{}
	for _, node := range all {
		dir := fmt.Sprintf("%s/node%d/", nodeDir, node)
		cpus[node] = r.mask(dir + "cpumap").Intersect(online)
		if row := integers(r.text(dir + "distance")); len(row) == len(all) {
			t.Distances[node] = zip(all, row)
		}
	}
	gpuMemory := r.gpuMemoryNodes()
	for _, node := range all {
		if slices.Contains(gpuMemory, node) {
			continue
		}
		dir := fmt.Sprintf("%s/node%d/", nodeDir, node)
		o := Object{OS: node, CPUs: cpus[node]}
		if o.CPUs.Empty() { // fast or far memory takes the CPUs of its neighbours
			neighbours := cmp.Or(r.numbered(dir+"access1/initiators", "node"),
				r.numbered(dir+"access0/initiators", "node"), nearestOthers(t.Distances[node], node))
			for neighbour := range neighbours.All() {
				o.CPUs = o.CPUs.Union(cpus[neighbour])
			}
		}
		if _, rest, ok := strings.Cut(r.text(dir+"meminfo"), "MemTotal:"); ok {
			_, _ = fmt.Sscan(rest, &o.Bytes) // stays 0, for unknown, if it is no number
			o.Bytes <<= 10
		}
		t.Levels[NUMA] = append(t.Levels[NUMA], o)
	}
}

// nearestOthers returns the nodes closest to node, unless all are equally far.
func nearestOthers(distances map[int]int, node int) cpuset.Set {
	var nearest []int
	for other, d := range distances {
		switch {
		case other == node:
		case nearest == nil || d < distances[nearest[0]]:
			nearest = []int{other}
		case d == distances[nearest[0]]:
			nearest = append(nearest, other)
		}
	}
	if len(nearest) >= len(distances)-1 {
		return cpuset.Set{}
	}
	return cpuset.Of(nearest...)
}

// gpuMemoryNodes lists the NUMA nodes that are really the memory of NVIDIA GPUs.
func (r Root) gpuMemoryNodes() (nodes []int) {
	for _, gpu := range r.names(nvidiaDir) {
		if node, err := strconv.Atoi(field(r.text(nvidiaDir+"/"+gpu+"/numa_status"), "Node")); err == nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (r Root) kinds(online cpuset.Set) []cpuset.Set {
	if atoms := r.list("sys/devices/cpu_atom/cpus"); !atoms.Empty() {
		return []cpuset.Set{online.Minus(atoms), atoms}
	}
	for _, file := range []string{"cpu_capacity", "cpufreq/cpuinfo_max_freq"} {
		speeds := map[int]int{}
		for cpu := range online.All() {
			speed := r.number(fmt.Sprintf("%s/cpu%d/%s", cpuDir, cpu, file))
			if speed <= 0 {
				speeds = nil
				break
			}
			speeds[cpu] = speed
		}
		if kinds := kindsBySpeed(speeds); kinds != nil {
			return kinds
		}
	}
	return nil
}

// sortLogically puts each level in hwloc's order: that of a walk through the
// tree of nested objects, which visits siblings by their lowest CPU.
func (t *Topology) sortLogically(groups []Object) {
	containers := slices.Concat(groups, slices.Concat(t.Levels[:]...))
	slices.SortStableFunc(containers, func(a, b Object) int { return b.CPUs.Len() - a.CPUs.Len() })
	paths := map[int][]int{} // for each CPU, the lowest CPU of each object around it, largest first
	seen := map[cpuset.Set]bool{}
	for _, o := range containers {
		if !seen[o.CPUs] {
			seen[o.CPUs] = true
			for cpu := range o.CPUs.All() {
				paths[cpu] = append(paths[cpu], o.CPUs.First())
			}
		}
	}
	for _, objects := range t.Levels {
		slices.SortStableFunc(objects, func(a, b Object) int {
			if a.CPUs.Empty() || b.CPUs.Empty() {
				return b.CPUs.Len() - a.CPUs.Len() // memory without CPUs comes last
			}
			if a.CPUs.Overlaps(b.CPUs) {
				return a.CPUs.Len() - b.CPUs.Len() // and shared memory after its sharers'
			}
			return slices.Compare(paths[a.CPUs.First()], paths[b.CPUs.First()])
		})
	}
}

// field returns the value of a "name: value" line.
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, name+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func integers(text string) (numbers []int) {
	for word := range strings.FieldsSeq(text) {
		if n, err := strconv.Atoi(word); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func zip(keys, values []int) map[int]int {
	m := make(map[int]int, len(keys))
	for i, key := range keys {
		m[key] = values[i]
	}
	return m
}
