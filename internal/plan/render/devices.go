package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// chip is a GPU or a network adapter in a picture.
type chip struct {
	name  string
	ranks []int // that were given it
}

func (c chip) label() string {
	if c.ranks == nil {
		return c.name
	}
	return c.name + ": " + ranksNamed(c.ranks)
}

// shelf is a row of chips of one kind.
type shelf struct {
	kind  string // GPU or NIC
	chips []chip
}

// lines breaks a shelf so that each line, with gap characters round a label, fits a width.
func (s shelf) lines(width, gap int) (lines [][]chip) {
	used := width
	for _, c := range s.chips {
		need := len(c.label()) + gap
		if used += need; used > width {
			lines, used = append(lines, nil), need
		}
		lines[len(lines)-1] = append(lines[len(lines)-1], c)
	}
	return lines
}

func isSame(a, b topo.Device) bool {
	return a.Kind == b.Kind && a.Name() == b.Name() && a.Address() == b.Address() && a.Order == b.Order
}

// addDevices puts each device in the first block that is near it. One that is as near to
// several packages goes below them all. users lists the ranks that were given a device.
func (pn *panel) addDevices(t *topo.Topology, users func(topo.Device) []int) {
	for _, d := range t.DevicesInOrder() {
		kind, c := "NIC", chip{d.Name(), users(d)}
		if d.Kind == topo.GPU {
			kind = "GPU"
		}
		var near []int
		for i, b := range pn.blocks {
			if b.cpus().Overlaps(d.CPUs) {
				near = append(near, i)
			}
		}
		shelves := &pn.shelves
		if len(near) == 1 || len(near) > 1 && t.Overlapping(topo.Package, d.CPUs).Len() == 1 {
			shelves = &pn.blocks[near[0]].shelves
		}
		if nodes := t.NodesNear(d.CPUs); len(near) > 1 && nodes.Len() > 1 {
			c.name += fmt.Sprintf(" (NUMA nodes %v)", nodes)
		}
		if last := len(*shelves) - 1; last < 0 || (*shelves)[last].kind != kind {
			*shelves = append(*shelves, shelf{kind: kind})
		}
		s := &(*shelves)[len(*shelves)-1]
		s.chips = append(s.chips, c)
	}
}

// usersOf lists the ranks of a host that were given a device.
func usersOf(p *place.Plan, h *place.PlacedHost) func(topo.Device) []int {
	return func(d topo.Device) (ranks []int) {
		for _, rank := range h.Ranks {
			if slices.ContainsFunc(p.DevicesOf(rank), func(given topo.Device) bool { return isSame(given, d) }) {
				ranks = append(ranks, rank)
			}
		}
		return ranks
	}
}

// farDevices names the devices of a bound rank that have none of its CPUs near them.
func farDevices(p *place.Plan, rank int) string {
	var names []string
	for _, d := range p.DevicesOf(rank) {
		if cpus := p.Ranks[rank].CPUs; !cpus.Empty() && !cpus.Overlaps(d.CPUs) {
			names = append(names, d.Name())
		}
	}
	return strings.Join(slices.Compact(names), " and ")
}
