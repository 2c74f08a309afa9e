package build

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/libmpi/fortran"
)

const standardFortran = "libmuster-mpifort.so"

// fortranSonames are those of the Fortran library that goes with each front. The first has the code, and any others
// only depend on it.
var fortranSonames = map[string][]string{
	"libmpi_abi.so.1": {standardFortran + ".1"},
	"libmpi.so.12":    {"libmpifort.so.12"},
	"libmpich.so.12":  {"libmpichfort.so.12"},
	"libmpi.so.40":    {"libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40"},
}

// fortran builds an interface's Fortran libraries, once its front is there.
func (b *builder) fortran(ctx context.Context, abi api.ABI) error {
	dir := filepath.Join(b.work, abi.String(), "fortran")
	sources := filepath.Join(b.Source, "internal/libmpi/fortran/calls")
	files, err := fs.Glob(os.DirFS(sources), "*.c")
	if err := cmp.Or(err, write(filepath.Join(dir, "exports.c"), fortran.Exports(abi))); err != nil {
		return err
	}
	flags := []string{"-c", "-fexceptions", "-fno-plt", "-I..", "-I", sources}
	compile, objects := flags, []string{"exports.o"}
	for _, name := range files {
		compile = append(compile, filepath.Join(sources, name))
		objects = append(objects, strings.TrimSuffix(name, ".c")+".o")
	}
	// A stub only stores its arguments, so optimizing them all would gain nothing and take seconds.
	if err := cmp.Or(b.cc(ctx, dir, compile...), b.cc(ctx, dir, append(flags, "-O0", "exports.c")...)); err != nil {
		return err
	}
	for _, front := range sonames[abi] {
		inputs, needed := objects, front
		for _, soname := range fortranSonames[front] {
			err = cmp.Or(err, b.cc(ctx, dir, append(inputs, "-shared", "-pthread", "-Wl,--no-as-needed",
				filepath.Join(b.lib, needed), "-Wl,-z,defs,-z,nodelete,-rpath,$ORIGIN,-soname,"+soname,
				"-o", filepath.Join(b.lib, soname))...))
			inputs, needed = nil, fortranSonames[front][0]
		}
	}
	if err == nil && abi == api.Standard {
		return b.fortranSources()
	}
	return err
}

// fortranSources writes what a Fortran program is compiled with. Each compiler needs its own build of the modules.
func (b *builder) fortranSources() error {
	include := filepath.Join(b.Dest, "include", "muster")
	err := os.Symlink(standardFortran+".1", filepath.Join(b.lib, standardFortran))
	if errors.Is(err, os.ErrExist) {
		err = nil
	}
	return cmp.Or(err, write(filepath.Join(include, "mpif.h"), fortran.Include()),
		write(filepath.Join(include, "modules.f90"), fortran.Modules()))
}
