package clib

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/run/link"
)

// Language is one that programs for the library are written in.
type Language struct {
	Name     string
	Command  string   // muster's
	Wrappers []string // the names under which the binary is that command

	variables []string // that name the compiler, the strongest first
	compilers []string // to look for otherwise
	endings   []string // of source files
	libraries []string // ours that a program links
	runFlags  []string // what else a source file that is run directly is linked with
}

// The languages.
var (
	C = Language{
		Name: "C", Command: "cc", Wrappers: []string{"mpicc"},
		variables: []string{"MUSTER_CC", "OMPI_CC", "MPICH_CC"}, compilers: []string{"cc", "gcc", "clang"},
		endings: []string{".c"}, libraries: []string{"mpi_abi"}, runFlags: []string{"-lm"},
	}
	CXX = Language{
		Name: "C++", Command: "c++", Wrappers: []string{"mpicxx", "mpic++"},
		variables: []string{"MUSTER_CXX", "OMPI_CXX", "MPICH_CXX"}, compilers: []string{"c++", "g++", "clang++"},
		endings: []string{".cc", ".cpp", ".cxx", ".c++", ".C"}, libraries: []string{"mpi_abi"},
	}
	Fortran = Language{
		Name: "Fortran", Command: "fort", Wrappers: []string{"mpifort", "mpif90", "mpif77"},
		variables: []string{"MUSTER_FC", "OMPI_FC", "MPICH_FC"}, compilers: []string{"gfortran"},
		endings:   []string{".f", ".F", ".for", ".f90", ".F90", ".f95", ".F95", ".f03", ".F03", ".f08", ".F08"},
		libraries: []string{"muster-mpifort", "mpi_abi"},
	}
)

// Languages returns them all.
func Languages() []*Language { return []*Language{&C, &CXX, &Fortran} }

func languageWith(matches func(*Language) bool) *Language {
	if i := slices.IndexFunc(Languages(), matches); i >= 0 {
		return Languages()[i]
	}
	return nil
}

// OfWrapper returns the language of a name such as mpicc, or nil. Distributions add endings, as in mpicc.openmpi.
func OfWrapper(name string) *Language {
	name, _, _ = strings.Cut(name, ".")
	return languageWith(func(l *Language) bool { return slices.Contains(l.Wrappers, name) })
}

func (l *Language) chosen() string {
	for _, name := range l.variables {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// compiler returns the command that compiles the language. choice, unless it is empty, overrules the variables.
func (l *Language) compiler(choice string) ([]string, error) {
	command := strings.Fields(choice)
	if len(command) == 0 {
		command = strings.Fields(l.chosen())
	}
	failure := &link.Failure{Status: link.StatusNotFound}
	switch {
	case len(command) == 0:
		if name := firstOnPath(l.compilers); name != "" {
			return []string{name}, nil
		}
		failure.Message = fmt.Sprintf("found no %s compiler (%s) on PATH; install one, or name it in %s",
			l.Name, strings.Join(l.compilers, ", "), l.variables[0])
	case firstOnPath(command[:1]) != "":
		return command, nil
	case OfWrapper(filepath.Base(command[0])) != nil || isSelf(command[0]):
		failure.Status = link.StatusUsage
		failure.Message = fmt.Sprintf("%s is a wrapper itself; name a %s compiler, such as %s, in %s",
			command[0], l.Name, l.compilers[min(1, len(l.compilers)-1)], l.variables[0])
	default:
		failure.Message = fmt.Sprintf("cannot find the %s compiler %s; install it, or name another in %s",
			l.Name, command[0], l.variables[0])
	}
	return nil, failure
}

// firstOnPath returns the first of some compilers that is there. An MPI's wrapper is none.
func firstOnPath(names []string) string {
	for _, name := range names {
		if _, err := exec.LookPath(name); err == nil && OfWrapper(filepath.Base(name)) == nil && !isSelf(name) {
			return name
		}
	}
	return ""
}

func isSelf(name string) bool {
	path, _ := exec.LookPath(name)
	it, err1 := os.Stat(path)
	self, err2 := os.Stat("/proc/self/exe")
	return err1 == nil && err2 == nil && os.SameFile(it, self)
}
