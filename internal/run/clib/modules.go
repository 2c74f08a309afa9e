package clib

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// gfortran is that compiler. Each release reads only module files in its own format.
type gfortran struct {
	command []string // without the user's flags, which could change what the modules declare
	release int
}

// asGfortran returns nil for another compiler.
func asGfortran(command []string) *gfortran {
	if i := slices.IndexFunc(command, func(word string) bool { return strings.HasPrefix(word, "-") }); i > 0 {
		command = command[:i]
	}
	out, _ := exec.Command(command[0], slices.Concat(command[1:], []string{"--version"})...).Output()
	m := regexp.MustCompile(`^GNU Fortran.*\) (\d+)\.`).FindSubmatch(out)
	if m == nil {
		return nil
	}
	release, _ := strconv.Atoi(string(m[1])) // it is digits
	return &gfortran{command, release}
}

func (g *gfortran) name() string { return fmt.Sprint("gfortran-", g.release) }

// flags returns those for compiling with a tree. Modules that it lacks are built once, into the user's cache.
func (g *gfortran) flags(t Tree) ([]string, error) {
	dir := filepath.Join(t.Include(), g.name())
	if !exists(dir, "mpi.mod") {
		cached, err := inCache()
		if dir = string(cached) + "-" + g.name(); err == nil && !exists(dir, "mpi.mod") {
			err = g.build(t, dir)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot build the Fortran modules for %s: %w", g.name(), err)
		}
	}
	if g.release < 10 {
		return []string{"-I" + dir}, nil
	}
	// mpif.h declares no interfaces, and one file may well send both integers and reals.
	return []string{"-I" + dir, "-fallow-argument-mismatch"}, nil
}

// build makes the folder appear whole, since a parallel make starts many compilers at once.
func (g *gfortran) build(t Tree, dir string) error {
	var work string
	err := os.MkdirAll(filepath.Dir(dir), 0o777)
	if err == nil {
		work, err = os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+"~")
	}
	if err != nil {
		return fmt.Errorf("%w; %s", err, otherCache)
	}
	defer func() { _ = os.RemoveAll(work) }() // it is still there only if this build is not the one that is kept
	source := filepath.Join(t.Include(), "modules.f90")
	cmd := exec.Command(g.command[0], slices.Concat(g.command[1:], []string{"-fsyntax-only", "-J", work, source})...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, strings.TrimSpace(string(out)))
	}
	if err = os.Chmod(work, 0o755); err == nil {
		err = os.Rename(work, dir)
	}
	if exists(dir, "mpi.mod") {
		return nil
	}
	return err
}

// AddModules builds the Fortran modules into a tree that is to be installed, if there is a gfortran.
func (t Tree) AddModules() error {
	old, _ := os.ReadDir(t.Include())
	for _, e := range old {
		if strings.HasPrefix(e.Name(), "gfortran-") {
			if err := os.RemoveAll(filepath.Join(t.Include(), e.Name())); err != nil {
				return err
			}
		}
	}
	if command, err := Fortran.compiler(""); err == nil {
		if g := asGfortran(command); g != nil {
			return g.build(t, filepath.Join(t.Include(), g.name()))
		}
	}
	return nil
}

// compileFlags returns what a wrapper puts before its arguments.
func (c *Call) compileFlags(t Tree) ([]string, error) {
	flags := []string{"-I" + t.Include()}
	if c.language != &Fortran {
		return flags, nil
	}
	command, err := c.language.compiler(c.choice)
	if err != nil {
		return nil, err
	}
	if g := asGfortran(command); g != nil {
		more, err := g.flags(t)
		return append(flags, more...), err
	}
	return flags, nil
}
