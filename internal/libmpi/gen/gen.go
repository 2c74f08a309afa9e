// Package gen writes the sources that follow from the table of MPI's C interface.
package gen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/libmpi/source"
)

// text carries the methods that write this package's files.
type text struct{ source.Text }

// functionsOf yields the functions of an interface, each with the number that the core knows it by.
func functionsOf(abi api.ABI) func(yield func(int, api.Function) bool) {
	return func(yield func(int, api.Function) bool) {
		for number, f := range api.Functions() {
			if slices.Contains(f.ABIs, abi) && !yield(number, f) {
				return
			}
		}
	}
}

// declare returns a parameter's declaration in C.
func declare(p api.Param) string {
	c := p.Kind.C
	base, dimensions, isArray := strings.Cut(c, "[")
	switch {
	case c == "...":
		return c
	case isArray:
		return base + p.Name + "[" + dimensions
	case p.Kind.Name == "string" && p.Mode == api.In:
		c = "const " + c
	case strings.HasSuffix(c, "*"):
	case p.Array && p.Mode == api.In:
		return "const " + c + " " + p.Name + "[]"
	case p.Array:
		return c + " " + p.Name + "[]"
	case p.Mode != api.In:
		c += " *"
	default:
		c += " "
	}
	return c + p.Name
}

// prototype returns f's declaration in C, with some result and name.
func prototype(f api.Function, result, name string) string {
	var params []string
	for _, p := range f.Passed() {
		params = append(params, declare(p))
	}
	if params == nil {
		params = []string{"void"}
	}
	return fmt.Sprintf("%s %s(%s)", result, name, strings.Join(params, ", "))
}

// short returns f's name without its prefix.
func short(f api.Function) string {
	_, name, _ := strings.Cut(f.Name, "_")
	return name
}
