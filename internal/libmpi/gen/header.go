package gen

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

//go:embed types.h.in
var types string

// Header returns the mpi.h of an interface. Only the standard's is installed; the others serve to compile the fronts.
func Header(abi api.ABI) string {
	var t text
	t.Line("/* The C interface of MPI 5.0, as muster has it. Code generated from muster's table; DO NOT EDIT. */")
	t.Line("#ifndef MUSTER_MPI_H\n#define MUSTER_MPI_H\n\n#include <stdint.h>\n")
	t.Line("#ifdef __cplusplus\nextern \"C\" {\n#endif\n")
	version, subversion := abi.Version()
	t.Line("#define MPI_VERSION %d\n#define MPI_SUBVERSION %d", version, subversion)
	if abi == api.Standard {
		t.Line("#define MPI_ABI_VERSION 1\n#define MPI_ABI_SUBVERSION 0")
	}
	t.handles(abi)
	t.status(abi.Status())
	t.enums(abi)
	t.Line("%s", types)
	t.constants(abi)
	for _, prefix := range []string{"", "P"} {
		t.Line("")
		for _, f := range functionsOf(abi) {
			if !f.Hidden {
				t.Line("%s;", prototype(f, f.Result, prefix+f.Name))
			}
		}
	}
	t.Line("\n#ifdef __cplusplus\n}\n#endif\n#endif")
	return t.String()
}

func (t *text) handles(abi api.ABI) {
	var k api.Kind
	for _, h := range abi.Handles() {
		if h.Type != k.Name {
			if k, _ = api.KindNamed(h.Type); abi.HandleSize(k.Name) == 4 {
				t.Line("\ntypedef int %s;", k.C)
			} else { // C++ has the structure's name in those of functions
				t.Line("\ntypedef struct MPI_ABI_%s *%s;", strings.TrimPrefix(k.C, "MPI_"), k.C)
			}
		}
		if h.Symbol != "" {
			t.Line("extern char %s[%d];", h.Symbol, k.Object)
			t.Line("#define MPI_%s ((%s)%s)", h.Name, k.C, h.Symbol)
		} else if !h.Absent {
			t.Line("#define MPI_%s ((%s)%#x)", h.Name, k.C, h.Value)
		}
	}
}

func (t *text) status(s api.StatusLayout) {
	public, hidden := "    int MPI_SOURCE;\n    int MPI_TAG;\n    int MPI_ERROR;", fmt.Sprintf("    int MPI_internal[%d];", s.Size/4-3)
	if s.Source != 0 {
		public, hidden = hidden, public
	}
	t.Line("\ntypedef struct {\n%s\n%s\n} MPI_Status;\n", public, hidden)
}

func (t *text) enums(abi api.ABI) {
	all := abi.Constants()
	for i, c := range all {
		name, isEnum := strings.CutPrefix(c.Type, "enum ")
		if !isEnum {
			continue
		}
		if all[i-1].Type != c.Type {
			t.Line("typedef %s {", c.Type)
		}
		if all[i+1].Type == c.Type {
			t.Line("    MPI_%s = %d,", c.Name, c.Value)
		} else {
			t.Line("    MPI_%s = %d\n} %s;\n", c.Name, c.Value, name)
		}
	}
}

func (t *text) constants(abi api.ABI) {
	for _, c := range abi.Constants() {
		switch {
		case c.Absent, strings.HasPrefix(c.Type, "enum "), c.Symbol != "": // no front needs a name for one of its functions
		case c.Variable:
			t.Line("extern %s const MPI_%s;", c.Type, c.Name)
		case c.Type != "int":
			t.Line("#define MPI_%s ((%s)%d)", c.Name, c.Type, c.Value)
		case c.Value < 0:
			t.Line("#define MPI_%s (%d)", c.Name, c.Value)
		default:
			t.Line("#define MPI_%s %d", c.Name, c.Value)
		}
	}
}
