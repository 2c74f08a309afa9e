package fortran

import (
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

const generatedFortran = "! Code generated from muster's table; DO NOT EDIT."

// Include returns the mpif.h of the standard's interface. Its lines suit both the fixed form and the free one.
func Include() string {
	var lines, t text
	lines.constants()
	lines.integerHandles()
	lines.commonBlocks()
	lines.Line("logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false.")
	lines.Line("logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.")
	lines.externals()
	for _, prefix := range []string{"", "P"} {
		lines.Line("real(8), external :: %sMPI_WTIME, %[1]sMPI_WTICK", prefix)
		lines.Line("integer(8), external :: %sMPI_AINT_ADD, %[1]sMPI_AINT_DIFF", prefix)
	}
	t.Line("! The Fortran interface of MPI 5.0, as muster has it.\n%s", generatedFortran)
	for line := range strings.Lines(lines.String()) {
		t.WriteString("      " + line)
	}
	return t.String()
}

// constants declares the integers that all three ways of using MPI share.
func (t *text) constants() {
	status := api.Standard.Status()
	for _, c := range []api.Constant{
		{Name: "VERSION", Value: 5}, {Name: "SUBVERSION"}, {Name: "ABI_VERSION", Value: 1}, {Name: "ABI_SUBVERSION"},
		{Name: "ADDRESS_KIND", Value: 8}, {Name: "OFFSET_KIND", Value: 8}, {Name: "COUNT_KIND", Value: 8},
		{Name: "INTEGER_KIND", Value: 4}, {Name: "STATUS_SIZE", Value: int64(status.Size / 4)},
		{Name: "SOURCE", Value: 1}, {Name: "TAG", Value: 2}, {Name: "ERROR", Value: 3},
	} {
		t.Line("integer, parameter :: MPI_%s = %d", c.Name, c.Value)
	}
	for _, c := range api.Standard.Constants() {
		switch {
		case c.Absent, strings.HasPrefix(c.Name, "T_"), strings.HasPrefix(c.Name, "F_"):
		case c.Type == "MPI_Offset":
			t.Line("integer(8), parameter :: MPI_%s = %d", c.Name, c.Value)
		case strings.HasPrefix(c.Name, "MAX_"): // Fortran has no NUL to count
			t.Line("integer, parameter :: MPI_%s = %d", c.Name, c.Value-1)
		case c.Type == "int":
			t.Line("integer, parameter :: MPI_%s = %d", c.Name, c.Value)
		}
	}
}

func (t *text) integerHandles() {
	for _, h := range api.Standard.Handles() {
		if !h.Absent {
			t.Line("integer, parameter :: MPI_%s = %d", h.Name, h.Fortran)
		}
	}
}

func (t *text) commonBlocks() {
	for _, s := range specials() {
		old, _ := s.places(api.Standard)
		t.Line("%s MPI_%s%s", s.typ, s.name, s.shape)
		t.Line("common /%s/ MPI_%s", strings.TrimSuffix(old.symbol, "_"), s.name)
	}
}

func (t *text) externals() {
	for _, c := range predefinedCallbacks() {
		if !strings.HasSuffix(c.name, "_C") {
			t.Line("external %s", c.name)
		}
	}
}

// typedHandles is integerHandles for mpi_f08.
func (t *text) typedHandles() {
	for _, h := range api.Standard.Handles() {
		if k, _ := api.KindNamed(h.Type); !h.Absent {
			t.Line("type(%s), parameter :: MPI_%s = %[1]s(%[3]d)", k.C, h.Name, h.Fortran)
		}
	}
}

// variables is commonBlocks for mpi_f08. The library defines them.
func (t *text) variables() {
	for _, s := range specials() {
		_, f08 := s.places(api.Standard)
		if s.size == 0 {
			s.typ, s.shape = string(status), map[string]string{"STATUSES_IGNORE": "(1)"}[s.name]
		}
		t.Line("%s, bind(C, name=%q), target :: MPI_%s%s", s.typ, f08.symbol, s.name, s.shape)
	}
}
