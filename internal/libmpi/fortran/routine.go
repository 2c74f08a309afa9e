package fortran

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/libmpi/source"
)

// maxArguments is the most that a C function may take.
const maxArguments = 13

// routine is a C function as Fortran calls it.
type routine struct {
	api.Function
	arguments []argument // one for each of C's
}

// routines returns those that follow from the table. The error names the rows that had to be left out.
func routines(abi api.ABI) (all []routine, err error) {
	onlyC := regexp.MustCompile(`^MPIX_|^MPI_T_|_(c2f|f2c|c2f08|f082c|toint|fromint)$`)
	for _, f := range api.Functions() {
		if !slices.Contains(f.ABIs, abi) || f.Local || onlyC.MatchString(f.Name) {
			continue
		}
		r, failure := newRoutine(f)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", f.Name, failure))
		} else {
			all = append(all, r)
		}
	}
	return all, err
}

func newRoutine(f api.Function) (routine, error) {
	f.Params = f.Passed()
	r := routine{Function: f}
	if len(f.Params) > maxArguments || f.Result != "int" {
		return r, errors.New("it has too many parameters, or returns no error code")
	}
	for i := range f.Params {
		a, known := r.argument(i)
		if !known {
			return r, fmt.Errorf("no rule says how Fortran passes %s", f.Params[i].Name)
		}
		r.arguments = append(r.arguments, a)
	}
	return r, nil
}

// isLarge reports whether the routine is a large-count form, which only mpi_f08 has.
func (r routine) isLarge() bool { return strings.HasSuffix(r.Name, "_c") }

// base returns the name of the plain form.
func (r routine) base() string { return strings.TrimSuffix(r.Name, "_c") }

func (r routine) is(names ...string) bool { return slices.Contains(names, r.base()[len("MPI_"):]) }

// named returns the index of the parameter with one of some names, or -1.
func (r routine) named(names ...string) int {
	return slices.IndexFunc(r.Params, func(p api.Param) bool { return slices.Contains(names, p.Name) })
}

// ofKind returns the index of the first parameter of a kind, or -1.
func (r routine) ofKind(kind string) int {
	return slices.IndexFunc(r.Params, func(p api.Param) bool { return p.Kind.Name == kind })
}

func (r routine) has(kind string) bool { return r.ofKind(kind) >= 0 }

func (r routine) takes(t dataType) bool {
	return slices.ContainsFunc(r.arguments, func(a argument) bool { return a.typ == t })
}

// specific returns the name of mpi_f08's procedure, for an interface whose buffers are descriptors or not.
func (r routine) specific(descriptors bool) string {
	if descriptors && r.takes(choice) {
		return r.Name + "_f08ts"
	}
	return r.Name + "_f08"
}

// text carries the methods that write this package's files.
type text struct{ source.Text }
