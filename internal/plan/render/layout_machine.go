package render

import (
	"fmt"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// OfMachine lays out a topology.
func OfMachine(name string, t *topo.Topology) *Picture {
	var counts []string
	for _, l := range []topo.Level{topo.Package, topo.NUMA, topo.Core, topo.Thread} {
		if n := len(t.Levels[l]); n > 0 {
			counts = append(counts, words.Count(n, l.Noun()))
		}
	}
	pn := panel{name: name, summary: strings.Join(counts, ", ")}
	pn.addBlocks(t, cpuset.Set{})
	pn.addDevices(t, func(topo.Device) []int { return nil })
	for i, node := range t.Levels[topo.NUMA] {
		near := "CPUs " + node.CPUs.String()
		if node.CPUs.Empty() {
			near = "no CPUs"
		}
		pn.footnotes = append(pn.footnotes,
			fmt.Sprintf("NUMA node %d (logical %d): %s%s", node.OS, i, size(node.Bytes), near))
	}
	for _, l := range []topo.Level{topo.L3, topo.L2, topo.L1} {
		if caches := t.WithCPUs(l); len(caches) > 0 {
			pn.footnotes = append(pn.footnotes, fmt.Sprintf("%s; the first: %sCPUs %v",
				words.Count(len(caches), l.Noun()), size(caches[0].Bytes), caches[0].CPUs))
		}
	}
	const title = "Cores have logical numbers, which mpirun's flags take. CPUs have the kernel's, which top shows."
	return &Picture{title: title, panels: []panel{pn}}
}

// size is Bytes and a comma, or nothing for an unknown size.
func size(n uint64) string {
	if n == 0 {
		return ""
	}
	return Bytes(n) + ", "
}
