package fortran

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// form is a way to declare a routine.
type form int

const (
	oldForm     form = iota // of the module mpi
	pointerForm             // the same, with a C pointer for an address
	f08Form
)

// subroutine writes a routine's interface body.
func (t *text) subroutine(name string, r routine, f form) {
	var names, declarations []string
	for _, a := range r.arguments {
		if a.passing != omitted {
			names, declarations = append(names, a.name), append(declarations, a.declare(f)...)
		}
	}
	last := "integer :: ierror"
	if f == f08Form {
		last = "integer, optional, intent(out) :: ierror"
	}
	t.body("subroutine", name, append(names, "ierror"), append(declarations, last))
}

func (t *text) body(unit, name string, names, declarations []string) {
	var lines []string
	for some := range slices.Chunk(names, 4) {
		lines = append(lines, strings.Join(some, ", "))
	}
	t.Line("  %s %s( &\n      %s)", unit, name, strings.Join(lines, ", &\n      "))
	if slices.ContainsFunc(declarations, func(d string) bool { return strings.HasPrefix(d, string(pointer)) }) {
		t.Line("    use, intrinsic :: iso_c_binding, only: c_ptr")
	}
	t.Line("    import")
	for _, d := range declarations {
		t.Line("    %s", d)
	}
	t.Line("  end %s", unit[strings.LastIndexByte(unit, ' ')+1:])
}

// declare returns the lines that declare an argument.
func (a argument) declare(f form) (lines []string) {
	typ, shape := string(a.typ), a.shape
	switch old := f != f08Form; {
	case a.typ == choice && !old:
		shape = ".."
	case a.typ == choice, a.passing == detached && old:
		typ, shape, a.intent = string(choice), "*", a.intent && a.typ == choice
		lines = append(lines, "!GCC$ ATTRIBUTES NO_ARG_CHECK :: "+a.name)
	case a.typ == pointer && f == oldForm:
		typ = string(address)
	case a.typ == rawStatus, a.typ == status && old:
		typ, shape = string(integer), strings.TrimSuffix("MPI_STATUS_SIZE,"+shape, ",")
	case a.typ == newStatus:
		typ = string(status)
	case a.typ == handle && old:
		typ = string(integer)
	case a.typ == handle:
		typ = "type(" + a.of + ")"
	case a.typ == procedure && old:
		typ = "external"
	case a.typ == procedure:
		typ = "procedure(" + a.of + ")"
	}
	// Older programs expect a result that is not given, as for a missing key, to stay as it was.
	intent := map[api.Mode]string{api.Out: "out", api.InOut: "inout"}[a.mode]
	if a.intent && (intent == "" || f == f08Form) {
		typ += ", intent(" + cmp.Or(intent, "in") + ")"
	}
	if a.later { // without target, gfortran tells its optimizer that the address is not kept
		typ += ", asynchronous, target"
	}
	if shape != "" {
		shape = "(" + shape + ")"
	}
	return append(lines, typ+" :: "+a.name+shape)
}
