package fortran

import (
	"fmt"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// This file names what is no call of a C function: calls/procedures.h, and what gfortran expects of the modules.

func (t *text) procedures(abi api.ABI) {
	t.Line("")
	for _, name := range []string{"Wtime", "Wtick", "Aint_add", "Aint_diff", "Pcontrol", "F_sync_reg"} {
		t.export(strings.ToLower(name), append(twins("MPI_"+name), f08Names(abi, "MPI_"+name+"_f08")...)...)
	}
	t.export("f_sync_reg", f08Names(abi, "MPI_F_sync_reg_f08ts")...)
	for _, c := range predefinedCallbacks() {
		t.export(c.code, append(twins(c.name), inModule("mpi_f08_callbacks", c.name))...)
	}
	t.sizes(abi)
	modules := map[api.ABI][]string{api.MPICH: {"mpi_constants"}, api.OpenMPI: {"mpi_types"}}[abi]
	for _, module := range append(modules, typesModule) {
		t.derivedType(module, "MPI_Status", abi.Status().Size)
		for _, k := range api.HandleKinds() {
			t.derivedType(module, k.C, 4)
			t.comparisons(abi, module, strings.ToLower(k.C[len("MPI_"):]))
		}
	}
	for _, h := range abi.Handles() {
		if abi == api.MPICH && !h.Absent {
			t.Line("MPI_Fint %s = %d;", inModule("mpi_f08_compile_constants", "MPI_"+h.Name), h.Fortran)
		} else if !h.Absent {
			t.Line("MPI_Fint %s = %d;", inModule(typesModule, "MPI_"+h.Name), h.Fortran)
		}
		if abi == api.OpenMPI && !h.Absent {
			t.Line("MPI_Fint ompi_f08_mpi_%s = %d;", strings.ToLower(h.Name), h.Fortran)
		}
	}
	if abi == api.MPICH {
		for _, name := range []string{"mpi_status_f2f08", "mpi_status_f082f"} {
			t.export("copy_status", inModule(typesModule, name), inModule(typesModule, "p"+name))
		}
	}
}

// typesModule has the derived types, in our modules and in the peers'.
const typesModule = "mpi_f08_types"

func inModule(module, name string) string { return "__" + module + "_MOD_" + strings.ToLower(name) }

// comparisons exports the operators on one kind of handle.
func (t *text) comparisons(abi api.ABI, module, kind string) {
	for _, op := range []struct{ code, short, long string }{{"equal", "eq", "eq"}, {"unequal", "ne", "neq"}} {
		switch {
		case abi == api.Standard:
			t.export(op.code, "muster_"+kind+"_"+op.short+"_")
		case abi == api.OpenMPI:
			t.export(op.code, inModule(module, "ompi_"+kind+"_op_"+op.short))
		case module != typesModule:
			t.export(op.code, inModule(module, kind+op.long))
		default:
			for _, form := range []string{"mpi_%s_%s", "mpi_%s_f08_%s_f", "mpi_%s_f_%s_f08"} {
				t.export(op.code, inModule(module, fmt.Sprintf(form, kind, op.long)))
			}
		}
	}
}

// derivedType defines the table that a polymorphic variable points to when it holds the type.
func (t *text) derivedType(module, name string, size int) {
	unique := module + "_M" + strings.ToLower(name[1:])
	hash := uint32(0) // gfortran's, which extends_type_of compares
	for _, c := range []byte(unique) {
		hash = hash*65599 + uint32(c)
	}
	t.Line("MUSTER_DERIVED_TYPE(%s, %s, %d, %d)", module, unique, hash%100_000_000, size)
}

// sized is a type that MPI_Sizeof takes.
type sized struct {
	name, declaration string
	size              int
	inMPICH           []string // its names in the module mpi, which differ between versions
}

func sizedTypes() []sized {
	return []sized{
		{"character", "character(len=*)", 1, []string{"ch", "ch1"}},
		{"logical", "logical", 4, []string{"l", "l4"}},
		{"int8", "integer(1)", 1, []string{"i1"}},
		{"int16", "integer(2)", 2, []string{"i2"}},
		{"int32", "integer(4)", 4, []string{"i", "i4"}},
		{"int64", "integer(8)", 8, []string{"i8"}},
		{"real32", "real(4)", 4, []string{"r", "r4"}},
		{"real64", "real(8)", 8, []string{"d", "r8"}},
		{"real128", "real(16)", 16, nil},
		{"complex32", "complex(4)", 8, []string{"cx", "cx8"}},
		{"complex64", "complex(8)", 16, []string{"cx16"}},
		{"complex128", "complex(16)", 32, nil},
	}
}

func (t *text) sizes(abi api.ABI) {
	const maxRank = 15
	for _, s := range sizedTypes() {
		code := "size_of_" + s.name
		t.Line("MUSTER_SIZE_OF(%s, %d)", code, s.size)
		switch abi {
		case api.Standard:
			t.export(code, twins("MPI_Sizeof_"+s.name)...)
		case api.OpenMPI:
			t.export(code, twins("MPI_Sizeof_"+s.name+"_scalar")...)
			for rank := 1; rank <= maxRank; rank++ {
				t.export(code, twins(fmt.Sprintf("MPI_Sizeof_%s_r%d", s.name, rank))...)
			}
		case api.MPICH:
			t.export(code, inModule(typesModule, "mpi_sizeof_x"+s.name), inModule(typesModule, "mpi_sizeof_"+s.name))
			for _, name := range s.inMPICH {
				symbol := inModule("mpi_sizeofs", "mpi_sizeof_"+name)
				t.export(code, symbol, symbol+"v")
			}
		}
	}
}
