package place

import (
	"errors"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// distanceTargets lists a host's NUMA nodes, nearest the device first, each
// once for every rank that it holds. Dealing ranks round the list fills them in turn.
func (j *job) distanceTargets(h *host) ([]cpuset.Set, error) {
	s := h.shape
	device, err := findDevice(&h.Host, j.Device)
	if err != nil {
		return nil, err
	}
	home := h.Topology.NodesNear(device.CPUs)
	distance := func(node topo.Object) int {
		if home.Has(node.OS) {
			return 0
		}
		return s.Distances[home.First()][node.OS] + 1
	}
	nodes := slices.Clone(s.objects[topo.NUMA])
	slices.SortStableFunc(nodes, func(a, b topo.Object) int { return distance(a) - distance(b) })
	var targets []cpuset.Set
	var seen cpuset.Set
	for _, node := range nodes {
		for range len(s.cpusIn(node.CPUs.Minus(seen))) / max(j.Mapping.PE, 1) {
			targets = append(targets, node.CPUs)
		}
		seen = seen.Union(node.CPUs)
	}
	return targets, nil
}

func findDevice(h *Host, name string) (topo.Device, error) {
	if name == "" {
		return topo.Device{}, errors.New("--map-by dist needs a device; name one with --map-by dist:device=NAME")
	}
	var names []string
	for _, d := range h.Topology.Devices {
		if slices.Contains(d.Names, name) || d.Address() == name || name == "auto" && d.Kind == topo.RDMA {
			return d, nil
		}
		names = append(names, d.Name())
	}
	if names == nil {
		return topo.Device{}, fmt.Errorf("%s has no device %q, nor any other GPU or network adapter", h.Name, name)
	}
	return topo.Device{}, fmt.Errorf("%s has no device %q; it has %s", h.Name, name, words.List(names))
}
