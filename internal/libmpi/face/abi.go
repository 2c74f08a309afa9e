package face

import (
	"slices"

	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// The library's Fortran types are always gfortran's.

// AbiGetVersion is MPI_Abi_get_version.
func (l *Library) AbiGetVersion() (major, minor int, err error) {
	if l.setup.ABI != api.Standard {
		return -1, -1, nil
	}
	return 1, 0, nil
}

// AbiGetInfo is MPI_Abi_get_info.
func (l *Library) AbiGetInfo() (*Info, error) {
	return &Info{entries: []entry{{"mpi_aint_size", "8"}, {"mpi_count_size", "8"}, {"mpi_offset_size", "8"}}}, nil
}

// AbiGetFortranInfo is MPI_Abi_get_fortran_info.
func (l *Library) AbiGetFortranInfo() (*Info, error) {
	info := &Info{entries: []entry{
		{"mpi_logical_size", "4"}, {"mpi_integer_size", "4"}, {"mpi_real_size", "4"}, {"mpi_double_precision_size", "8"},
	}}
	for _, name := range []string{
		"logical1", "logical2", "logical4", "logical8", "logical16", "integer1", "integer2", "integer4", "integer8", "integer16",
		"real2", "real4", "real8", "real16", "complex4", "complex8", "complex16", "complex32", "double_complex",
	} {
		info.set("mpi_"+name+"_supported", "true")
	}
	return info, nil
}

// AbiSetFortranInfo is MPI_Abi_set_fortran_info. The standard has it fail once those traits are known.
func (l *Library) AbiSetFortranInfo(*Info) error {
	return errclass.ABI.Errorf("the sizes of Fortran's types are set already; MPI_Abi_get_fortran_info tells them")
}

func checkBooleans(size int, yes, no Address) error {
	if !slices.Contains([]int{1, 2, 4, 8, 16}, size) {
		return errclass.Arg.Errorf("no logical has %d bytes", size)
	} else if !yes.real() || !no.real() {
		return errNull("one of the values")
	}
	return nil
}

// AbiGetFortranBooleans is MPI_Abi_get_fortran_booleans.
func (l *Library) AbiGetFortranBooleans(size int, yes, no Address) (bool, error) {
	if err := checkBooleans(size, yes, no); err != nil {
		return false, err
	}
	clear(slice[byte](yes, size))
	clear(slice[byte](no, size))
	store[byte](yes, 1)
	return true, nil
}

// AbiSetFortranBooleans is MPI_Abi_set_fortran_booleans. The standard has it fail once they are known.
func (l *Library) AbiSetFortranBooleans(size int, yes, no Address) error {
	if err := checkBooleans(size, yes, no); err != nil {
		return err
	}
	return errclass.ABI.Errorf("Fortran's truth values are set already, to 1 and 0")
}
