package place

import (
	"fmt"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/topo"
)

// Compat selects whose placement to reproduce.
type Compat int

// The releases of Open MPI, and muster's own rules.
const (
	Native Compat = iota
	V1_4
	V1_6
	V1_8
	V4
	V5
)

// ParseCompat reads the value of --compat. Any version of a series names the series.
func ParseCompat(text string) (Compat, error) {
	version := strings.TrimPrefix(strings.ToLower(text), "v") + "."
	for c, series := range []string{"default.", "1.4.", "1.6.", "1.8.", "4.", "5."} {
		if strings.HasPrefix(version, series) {
			return Compat(c), nil
		}
	}
	return 0, fmt.Errorf("unknown release %q; use 1.4, 1.6, 1.8, 4, 5 or default", text)
}

// Flag returns the value that --compat takes for c.
func (c Compat) Flag() string { return [...]string{"default", "1.4", "1.6", "1.8", "4", "5"}[c] }

func (c Compat) String() string {
	return [...]string{"muster", "Open MPI 1.4", "Open MPI 1.6", "Open MPI 1.8", "Open MPI 4.1", "Open MPI 5.0"}[c]
}

// rules is how one release differs from the others.
type rules struct {
	name Compat

	// Default levels for more than two ranks. Two or fewer get a CPU each.
	mapMany, bindMany topo.Level
	unbound           bool // nothing is bound unless asked
	fewBindToCPU      bool // two ranks or fewer get a CPU whatever they are mapped to

	// The 5.0 engine binds each rank as it maps it, to the first object with a
	// free CPU. Earlier ones map all ranks, then bind each to the least used object.
	firstFit bool

	// Mapping and binding go together: each is the other's default, a rank is never bound
	// to more than it is mapped to, and pe cannot go with --bind-to none.
	mapsAsItBinds bool

	ranksByObject        bool // an object's ranks are neighbours, and seq's lines are the rank order
	dealsInRounds        bool // node, span and ppr go on while a host has a slot, instead of fixing shares first
	oversubscribeUnbinds bool // nothing is bound by default once oversubscription is allowed
	exclusiveLists       bool // a CPU of a rankfile or a CPU list serves one rank, and a list stays in a package
	needsLevels          bool // mapping by a level that a host lacks is refused
	coreSlots            bool // only --use-hwthread-cpus makes threads slots
	logicalRankfiles     bool // rmaps_rank_file_physical has no effect
	unbindsRankfiles     bool // under --bind-to none a rankfile gives only the hosts
	countsLate           bool // without -n, a scheduler's job gets the defaults for two ranks
	fitsPE               bool // without -n, a host takes only as many ranks as pe leaves room for

	oversubscribeOverloads bool // --oversubscribe lifts the limit of a binding that --bind-to did not set

	envelope  bool      // --cpu-set limits the usable CPUs, instead of being each rank's binding
	peIsSlots bool      // --cpus-per-proc uses up slots
	paffinity paffinity // what mpi_paffinity_alone means
	native    bool      // muster's own departures: widths, quotas and other jobs
}

type paffinity int

const (
	paffinityIgnored paffinity = iota
	paffinityOSOrder           // rank i on the kernel's CPU i
	paffinityPacked            // by core
	paffinitySpread            // by NUMA node, bound to cores
)

func rulesOf(c Compat) rules {
	r := [...]rules{
		V1_4: {mapMany: topo.Core, unbound: true, envelope: true, peIsSlots: true, paffinity: paffinityOSOrder},
		V1_6: {mapMany: topo.Core, unbound: true, envelope: true, peIsSlots: true, paffinity: paffinityPacked},
		V1_8: {
			mapMany: topo.Package, bindMany: topo.Package, fewBindToCPU: true,
			envelope: true, peIsSlots: true, paffinity: paffinityPacked,
		},
		V4: {mapMany: topo.NUMA, bindMany: topo.NUMA, oversubscribeOverloads: true, countsLate: true},
		V5: {
			mapMany: topo.Core, bindMany: topo.NUMA, firstFit: true, mapsAsItBinds: true, ranksByObject: true,
			dealsInRounds: true, oversubscribeUnbinds: true, exclusiveLists: true, needsLevels: true,
			coreSlots: true, logicalRankfiles: true, unbindsRankfiles: true, fitsPE: true,
		},
	}[c]
	r.name = c
	return r
}

// departing adds muster's own departures to a release's rules.
func (r rules) departing() rules {
	r.envelope, r.peIsSlots, r.fitsPE, r.paffinity, r.native = true, true, true, paffinitySpread, true
	r.unbindsRankfiles = true
	return r
}
