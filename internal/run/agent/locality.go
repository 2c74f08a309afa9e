package agent

import (
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
)

// bindings describes some ranks' bindings to their MPI library.
func bindings(t *topo.Topology, ranks []link.Rank) func(rank int) (wireup.Binding, bool) {
	bound := map[int]cpuset.Set{}
	for _, r := range ranks {
		bound[r.Rank] = r.CPUs
	}
	return func(rank int) (wireup.Binding, bool) {
		cpus := bound[rank]
		if cpus.Empty() {
			return wireup.Binding{}, false
		}
		return wireup.Binding{CPUs: cpus.String(), Locality: locality(t, cpus)}, true
	}
}

// locality names the objects that some CPUs lie in, as PMIx's locality string does:
// "SK0:NM0:CR2-3:HT4-7". Open MPI compares these to split a communicator by socket or cache.
func locality(t *topo.Topology, cpus cpuset.Set) string {
	prefixes := [topo.NumLevels]string{topo.Package: "SK", topo.NUMA: "NM", topo.L3: "L3", topo.L2: "L2", topo.L1: "L1", topo.Core: "CR", topo.Thread: "HT"}
	var parts []string
	for level := topo.Package; level < topo.NumLevels; level++ {
		if objects := t.Overlapping(level, cpus); !objects.Empty() {
			parts = append(parts, prefixes[level]+objects.String())
		}
	}
	return strings.Join(parts, ":")
}
