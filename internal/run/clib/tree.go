// Package clib brings muster's C library to programs. It finds the library, or builds it on first use; compiles
// against it; packs it for hosts that lack it; and turns programs that were built for another MPI to it.
package clib

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// Tree is a folder that holds the library, as a PREFIX does.
type Tree string

const (
	libDir = "lib/muster"

	core     = "libmuster.so"
	standard = "libmpi_abi.so.1"
	auditor  = "libmuster-audit.so"
	probe    = "muster-probe"
	// stamp holds the Sum of the sources. It is written last, so it also shows that a build was finished.
	stamp = "sources.sum"
)

// Include returns the folder of mpi.h.
func (t Tree) Include() string { return filepath.Join(string(t), "include/muster") }

// Lib returns the folder of the libraries, which is all that a running program needs.
func (t Tree) Lib() string { return filepath.Join(string(t), libDir) }

// Probe returns the program that tries libfabric.
func (t Tree) Probe() string { return filepath.Join(t.Lib(), probe) }

// Stamp marks a tree as built from the sources that this binary carries.
func (t Tree) Stamp() error {
	return os.WriteFile(filepath.Join(t.Lib(), stamp), []byte(Sum()+"\n"), 0o666)
}

// Unstamp takes the mark off a tree that is about to be built anew.
func (t Tree) Unstamp() error { return os.RemoveAll(filepath.Join(t.Lib(), stamp)) }

func (t Tree) isCurrent() bool { return Holds(t.Lib(), Sum()) && exists(t.Include(), "mpi.h") }

// Holds reports whether a folder has libraries built from the sources of a sum, or from any if that is "".
func Holds(lib, sum string) bool {
	text, err := os.ReadFile(filepath.Join(lib, stamp))
	return err == nil && (sum == "" || string(bytes.TrimSpace(text)) == sum) && exists(lib, core, standard, auditor)
}

func exists(dir string, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err != nil
	})
}

// errNotBuilt says that Ensure has work to do.
var errNotBuilt = errors.New("the C library is not built yet")

// Find returns the library that matches this binary: the one installed beside it, or else the one in the user's cache.
func Find() (Tree, error) {
	if self, err := os.Executable(); err == nil {
		if installed := Tree(filepath.Dir(filepath.Dir(self))); installed.isCurrent() {
			return installed, nil
		}
	}
	cached, err := inCache()
	if err == nil && !cached.isCurrent() {
		err = errNotBuilt
	}
	return cached, err
}
