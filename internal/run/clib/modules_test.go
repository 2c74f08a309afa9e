package clib

import (
	"os"
	"path/filepath"
	"testing"
)

func TestInstallingNeedsNoFortranCompiler(t *testing.T) {
	for _, name := range append([]string{"PATH"}, Fortran.variables...) {
		t.Setenv(name, "")
	}
	tree := Tree(t.TempDir())
	stale := filepath.Join(tree.Include(), "gfortran-9")
	if err := os.MkdirAll(stale, 0o777); err != nil {
		t.Fatal(err)
	}
	if err := tree.AddModules(); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(tree.Include()); err != nil || len(left) > 0 {
		t.Errorf("want no modules, not even an earlier installation's; got %v, %v", left, err)
	}
}
