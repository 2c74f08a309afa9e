package fortran

import (
	"fmt"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// special is a variable that a program passes for its address, such as MPI_IN_PLACE.
type special struct {
	name       string // without MPI_
	typ, shape string // in mpif.h
	size       int    // in bytes, unless it is a status
}

func specials() []special {
	return []special{
		{"BOTTOM", "integer", "", 4},
		{"IN_PLACE", "integer", "", 4},
		{"BUFFER_AUTOMATIC", "integer", "", 4},
		{"STATUS_IGNORE", "integer", "(MPI_STATUS_SIZE)", 0},
		{"STATUSES_IGNORE", "integer", "(MPI_STATUS_SIZE,1)", 0},
		{"ERRCODES_IGNORE", "integer", "(1)", 4},
		{"UNWEIGHTED", "integer", "(1)", 4},
		{"WEIGHTS_EMPTY", "integer", "(1)", 4},
		{"ARGV_NULL", "character", "(1)", 1},
		{"ARGVS_NULL", "character", "(1,1)", 1},
	}
}

// place is where a special variable lies: in a common block, or in a variable of a module.
type place struct {
	symbol       string
	offset, size int // the size must be exact, since the loader warns of one that is larger than a program's copy
}

// places returns where mpif.h and the module mpi have the variable, and where mpi_f08 has it.
func (s special) places(abi api.ABI) (old, f08 place) {
	lower, status, size := strings.ToLower(s.name), abi.Status().Size, s.size
	if size == 0 {
		size = status
	}
	switch abi {
	case api.Standard:
		return place{"muster_" + lower + "_", 0, size}, place{"muster_f08_" + lower, 0, size}
	case api.OpenMPI:
		old = place{"mpi_fortran_" + lower + "_", 0, size}
		return old, old
	}
	old = map[string]place{
		"BOTTOM": {"mpipriv1_", 0, 8 + status}, "IN_PLACE": {"mpipriv1_", 4, 8 + status},
		"STATUS_IGNORE": {"mpipriv1_", 8, 8 + status}, "STATUSES_IGNORE": {"mpipriv2_", 0, status + 4},
		"ERRCODES_IGNORE": {"mpipriv2_", status, status + 4}, "UNWEIGHTED": {"mpifcmb5_", 0, 4},
		"WEIGHTS_EMPTY": {"mpifcmb9_", 0, 4}, "BUFFER_AUTOMATIC": {"mpifcmba_", 0, 4},
		"ARGVS_NULL": {"mpiprivc_", 0, 2}, "ARGV_NULL": {"mpiprivc_", 1, 2},
	}[s.name]
	switch f08 = (place{"__mpi_f08_link_constants_MOD_mpi_" + lower, 0, size}); {
	case s.size == 0:
		f08.symbol = "MPIR_F08_MPI_" + s.name + "_OBJ"
	case s.name == "BOTTOM" || s.name == "IN_PLACE":
		f08.symbol = "MPIR_F08_MPI_" + s.name
	}
	return old, f08
}

func (p place) address() string { return fmt.Sprintf("(%s + %d)", p.symbol, p.offset) }

// eachBlock visits the first place in each symbol.
func eachBlock(abi api.ABI, visit func(place)) {
	seen := map[string]bool{}
	for _, s := range specials() {
		old, f08 := s.places(abi)
		for _, p := range []place{old, f08} {
			if !seen[p.symbol] {
				seen[p.symbol] = true
				visit(p)
			}
		}
	}
}
