package fortran

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Modules returns the source of the modules mpi and mpi_f08, for gfortran and the standard's interface.
func Modules() string {
	var t text
	all, _ := routines(api.Standard) // a test reports the rows that are left out
	t.Line("! The Fortran modules of MPI 5.0, as muster has them. They need no object file.\n%s", generatedFortran)
	t.typesModule()
	t.oldModule(all)
	t.f08Module(all)
	return t.String()
}

// typesModule has what both modules have, so that a program unit can use parts of each.
func (t *text) typesModule() {
	t.Line("\nmodule %s\nimplicit none", typesModule)
	t.constants()
	for _, k := range api.HandleKinds() {
		t.Line("type, bind(C) :: %s\n  integer(4) :: MPI_VAL\nend type", k.C)
	}
	t.Line("type, bind(C) :: MPI_Status\n  integer(4) :: MPI_SOURCE, MPI_TAG, MPI_ERROR")
	t.Line("  integer(4) :: MPI_internal(MPI_STATUS_SIZE - 3)\nend type")
	for _, op := range [][2]string{{"==", "eq"}, {"/=", "ne"}} {
		t.Line("interface operator(%s)", op[0])
		for _, k := range api.HandleKinds() {
			t.Line("  elemental logical(4) function muster_%s_%s(a, b)", strings.ToLower(k.C[len("MPI_"):]), op[1])
			t.Line("    import\n    type(%s), intent(in) :: a, b\n  end function", k.C)
		}
		t.Line("end interface")
	}
	t.Line("end module")
}

func (t *text) oldModule(all []routine) {
	t.Line("\nmodule mpi\nuse %s\nimplicit none", typesModule)
	t.integerHandles()
	t.commonBlocks()
	t.Line("logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false., MPI_ASYNC_PROTECTS_NONBLOCKING = .true.")
	t.externals()
	for _, prefix := range []string{"", "P"} {
		for _, r := range all {
			switch name := prefix + r.Name; {
			case r.isLarge():
			case r.named("baseptr") >= 0:
				t.Line("interface %s", name)
				t.subroutine(name, r, oldForm)
				t.subroutine(name+"_cptr", r, pointerForm)
				t.Line("end interface")
			default:
				t.Line("interface")
				t.subroutine(name, r, oldForm)
				t.Line("end interface")
			}
		}
		t.unplanned(prefix, oldForm)
	}
	t.Line("end module")
}

func (t *text) f08Module(all []routine) {
	t.Line("\nmodule mpi_f08\nuse %s\nimplicit none", typesModule)
	t.typedHandles()
	t.variables()
	t.Line("logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .true., MPI_ASYNC_PROTECTS_NONBLOCKING = .true.")
	t.Line("abstract interface")
	for _, name := range slices.Sorted(maps.Keys(callbacks())) {
		t.callback(name)
	}
	t.Line("end interface")
	for _, c := range predefinedCallbacks() {
		if callbacks()[c.signature].parameters != "" {
			t.Line("procedure(%s) :: %s", c.signature, c.name)
		}
	}
	for _, prefix := range []string{"", "P"} {
		for _, r := range all {
			if generic := r.generic(all); generic != "" {
				t.Line("interface %s", prefix+generic)
				t.subroutine(prefix+r.specific(true), r, f08Form)
				t.Line("end interface")
			}
		}
		t.unplanned(prefix, f08Form)
	}
	t.Line("end module")
}

// generic returns the name by which mpi_f08 has the routine, if it does.
func (r routine) generic(all []routine) string {
	if r.Hidden || r.is("Keyval_create", "Keyval_free", "Attr_put", "Attr_get", "Attr_delete") {
		return ""
	}
	plain := slices.IndexFunc(all, func(p routine) bool { return p.Name == r.base() })
	alike := func(a, b argument) bool { return a.typ == b.typ || a.typ == address && b.typ == count }
	switch {
	case !r.isLarge() || plain < 0 || !slices.EqualFunc(all[plain].arguments, r.arguments, alike):
		return r.base()
	case r.takes(procedure): // which cannot tell two forms apart
		return r.Name
	}
	return ""
}

// callback declares the interface of a procedure of the program's.
func (t *text) callback(name string) {
	var names, declarations []string
	for field := range strings.FieldsSeq(callbacks()[name].parameters) {
		dummy, typ, _ := strings.Cut(field, ":")
		declaration, known := map[string]dataType{
			"buffer": pointer + ", value", "address": address, "offset": offset, "count": count, "integer": integer,
			"logical": logical,
		}[typ]
		if !known {
			declaration = dataType("type(" + typ + ")")
		}
		names, declarations = append(names, dummy), append(declarations, string(declaration)+" :: "+dummy)
	}
	if names != nil {
		t.body("subroutine", name, names, declarations)
	}
}

// unplanned declares the procedures of calls/procedures.h.
func (t *text) unplanned(prefix string, f form) {
	declare := func(unit, name, ending string, names []string, declarations ...string) {
		if name = prefix + name; f == f08Form {
			t.Line("interface %s", name)
			name += ending
		} else {
			t.Line("interface")
		}
		t.body(unit, name, names, declarations)
		t.Line("end interface")
	}
	declare("real(8) function", "MPI_Wtime", "_f08", nil)
	declare("real(8) function", "MPI_Wtick", "_f08", nil)
	declare("integer(8) function", "MPI_Aint_add", "_f08", []string{"base", "disp"},
		"integer(8), intent(in) :: base, disp")
	declare("integer(8) function", "MPI_Aint_diff", "_f08", []string{"addr1", "addr2"},
		"integer(8), intent(in) :: addr1, addr2")
	declare("subroutine", "MPI_Pcontrol", "_f08", []string{"level"}, "integer(4), intent(in) :: level")
	declare("subroutine", "MPI_F_sync_reg", "_f08ts", []string{"buf"}, "type(*), asynchronous :: buf(..)")
	t.Line("interface %sMPI_Sizeof", prefix)
	for _, s := range sizedTypes() {
		t.body("subroutine", prefix+"MPI_Sizeof_"+s.name, []string{"x", "size", "ierror"}, []string{
			s.declaration + ", intent(in) :: x(..)", "integer(4), intent(out) :: size",
			"integer(4), optional, intent(out) :: ierror",
		})
	}
	t.Line("end interface")
}
