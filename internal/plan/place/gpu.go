package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// GPUAssignment is a rank's devices.
type GPUAssignment struct {
	IDs []string // as the vendor's variable takes them
	NIC string   // the nearest network adapter; "" if the host has none
	Env []string // NAME=VALUE entries that tell the rank

	devices []topo.Device // the GPUs, then the adapter
}

// gpus returns the GPUs that the job's earlier programs leave, or all if they leave none.
func (h *host) gpus() []gpu {
	all := h.visibleGPUs()
	if left := slices.DeleteFunc(slices.Clone(all), func(g gpu) bool { return h.gpusInUse[g.id] }); len(left) > 0 {
		return left
	}
	return all
}

// gpuTargets returns the CPUs near each rank's worth of GPUs.
func (j *job) gpuTargets(h *host) (targets []cpuset.Set) {
	gpus, each := h.gpus(), max(j.GPUsPerRank, 1)
	for group := range slices.Chunk(gpus[:len(gpus)/each*each], each) {
		var near cpuset.Set
		for _, g := range group {
			near = near.Union(g.CPUs)
		}
		targets = append(targets, cmp.Or(near.Intersect(h.shape.CPUs()), h.shape.CPUs()))
	}
	return targets
}

// mapByGPU gives every GPU of every host a rank before any GPU gets a second.
func (j *job) mapByGPU(b *batch) error {
	groups := 0
	for _, h := range b.hosts {
		groups += len(h.targets)
		for b.left > 0 && h.room > 0 && len(h.procs) < len(h.targets) {
			if !j.put(b, h, len(h.procs)) {
				break
			}
		}
	}
	if groups == 0 || b.left > 0 && j.GPUsPerRank > 0 && !j.Oversubscribe {
		return j.tooFewGPUs(b.hosts, j.size())
	}
	next := func(h *host) bool { return len(h.targets) > 0 && j.put(b, h, len(h.procs)%len(h.targets)) }
	inRounds(b, func(h *host) bool { return h.room > 0 && next(h) })
	if j.Oversubscribe {
		inRounds(b, next)
	}
	return nil
}

func (j *job) tooFewGPUs(hosts []*host, ranks int) error {
	have := 0
	for _, h := range hosts {
		have += len(h.gpus())
	}
	where := hosts[0].Name + " has"
	if len(hosts) > 1 {
		where = fmt.Sprintf("the %d hosts have", len(hosts))
	}
	hint := "`muster topo` lists the devices"
	for _, variable := range GPUVariables() {
		if list, ok := hosts[0].Visible[variable]; ok {
			hint = fmt.Sprintf("%s=%s limits them", variable, list)
		}
	}
	return fmt.Errorf("%s with %s each do not fit: %s %s (%s)",
		words.Count(ranks, "rank"), words.Count(max(j.GPUsPerRank, 1), "GPU"), where, words.Count(have, "usable GPU"),
		hint)
}

// bindNearGPUs divides the CPUs near each GPU among the ranks that are near the same ones.
func (j *job) bindNearGPUs(h *host) error {
	neighbours := map[cpuset.Set][]int32{}
	var areas []cpuset.Set
	for _, p := range h.procs {
		area := h.targets[j.procs[p].object]
		if neighbours[area] == nil {
			areas = append(areas, area)
		}
		neighbours[area] = append(neighbours[area], p)
	}
	// Small areas go first, so that a rank whose GPUs span several gets what is left of them.
	slices.SortStableFunc(areas, func(a, b cpuset.Set) int { return a.Len() - b.Len() })
	var used cpuset.Set
	for _, area := range areas {
		logical := h.shape.cpusIn(cmp.Or(area.Minus(used), area))
		if err := j.shareOut(h, neighbours[area], logical); err != nil {
			return err
		}
		used = used.Union(area)
	}
	return nil
}

// assignGPUs tells each rank its GPUs and its network adapter.
func (j *job) assignGPUs(plan *Plan, order []int32) error {
	if j.Mapping.By != ByGPU && j.GPUsPerRank == 0 {
		return nil
	}
	plan.GPUs = map[int]GPUAssignment{}
	each, warned := max(j.GPUsPerRank, 1), false
	for i, h := range j.hosts {
		gpus, ranks := h.gpus(), plan.Hosts[i].Ranks
		if len(ranks) > 0 && (len(gpus) < each || len(ranks)*j.GPUsPerRank > len(gpus) && !j.Oversubscribe) {
			return j.tooFewGPUs([]*host{h}, len(ranks))
		}
		warned = warned || len(ranks) > 0 && j.warnOfCUDAOrder(h)
		users := map[string]int{} // of each GPU and adapter
		for _, rank := range ranks {
			p := j.procs[order[rank]]
			var mine []gpu
			if j.Mapping.By == ByGPU {
				mine = gpus[int(p.object)*each:][:each]
			} else {
				mine = nearestGPUs(gpus, p.cpus, users)[:each]
			}
			plan.GPUs[rank] = h.tell(mine, users)
		}
	}
	return nil
}

// nearestGPUs orders GPUs for a rank: those with the fewest users, then those near its CPUs.
func nearestGPUs(gpus []gpu, cpus cpuset.Set, users map[string]int) []gpu {
	return slices.SortedStableFunc(slices.Values(gpus), func(a, b gpu) int {
		return cmp.Or(users[a.id]-users[b.id], b.CPUs.Intersect(cpus).Len()-a.CPUs.Intersect(cpus).Len())
	})
}

func (h *host) tell(gpus []gpu, users map[string]int) (a GPUAssignment) {
	for _, g := range gpus {
		users[g.id]++
		a.IDs, a.devices = append(a.IDs, g.id), append(a.devices, g.Device)
	}
	a.Env = h.gpuEnv(gpus[0].Vendor, a.IDs)
	if nic, ok := nearestNIC(h.Topology, gpus[0].Device, users); ok {
		users[nic.Name()]++
		a.NIC, a.devices, a.Env = nic.Name(), append(a.devices, nic), append(a.Env, "MUSTER_NIC="+nic.Name())
	}
	return a
}

// DevicesOf returns the GPUs and the adapter that a rank was given, or the device that it was mapped by.
func (p *Plan) DevicesOf(rank int) []topo.Device {
	r := p.Ranks[rank]
	if s := &p.Programs[r.Program]; s.Mapping.By == ByDistance {
		device, _ := findDevice(&p.Hosts[r.Host].Host, s.Device) // mapping has found it
		return append(slices.Clone(p.GPUs[rank].devices), device)
	}
	return p.GPUs[rank].devices
}

// warnOfCUDAOrder says when the indexes of an inherited list may not be the cards that they were taken for.
func (j *job) warnOfCUDAOrder(h *host) bool {
	models := map[uint16]bool{}
	for _, d := range h.Topology.Devices {
		if d.Kind == topo.GPU && d.Vendor == topo.NVIDIA {
			models[d.Model] = true
		}
	}
	doubtful := len(models) > 1 && h.inheritsCUDAOrder()
	if doubtful {
		j.warn("%s has GPUs of different models, which %s=%s counts from the fastest, "+
			"so ranks may be bound far from theirs; list UUIDs there, or set %s=PCI_BUS_ID",
			h.Name, cudaVariable, h.Visible[cudaVariable], cudaOrderVariable)
	}
	return doubtful
}

// nearestNIC prefers RDMA adapters, then shared PCI switches, then shared CPUs, then few users.
func nearestNIC(t *topo.Topology, to topo.Device, users map[string]int) (topo.Device, bool) {
	nics := t.DevicesOf(topo.RDMA)
	if len(nics) == 0 {
		nics = t.DevicesOf(topo.Network)
	}
	if len(nics) == 0 {
		return topo.Device{}, false
	}
	shared := func(d topo.Device) (n int) {
		for n < min(len(d.Path), len(to.Path)) && d.Path[n] == to.Path[n] {
			n++
		}
		return n
	}
	distance := func(d topo.Device) int {
		if d.CPUs.Overlaps(to.CPUs) {
			return 0
		}
		return 1 + t.Distances[t.NodesNear(to.CPUs).First()][t.NodesNear(d.CPUs).First()]
	}
	return slices.MinFunc(nics, func(a, b topo.Device) int {
		return cmp.Or(shared(b)-shared(a), distance(a)-distance(b), users[a.Name()]-users[b.Name()])
	}), true
}
