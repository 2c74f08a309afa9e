// Package build generates and compiles the C library.
package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/libmpi/gen"
)

// Options say what Tree builds.
type Options struct {
	Source string // the module's root folder
	Dest   string
	CC     string // the C compiler; cc if empty
	GOARCH string // this machine's if empty
}

// sonames are those of each interface's front.
var sonames = map[api.ABI][]string{
	api.Standard: {"libmpi_abi.so.1"},
	api.MPICH:    {"libmpi.so.12", "libmpich.so.12"},
	api.OpenMPI:  {"libmpi.so.40"},
}

// Tree builds include/muster and lib/muster under o.Dest.
func Tree(ctx context.Context, o Options) (err error) {
	b := builder{Options: o}
	b.CC = cmp.Or(o.CC, "cc")
	if b.Source, err = filepath.Abs(o.Source); err != nil {
		return err
	}
	if b.lib, err = filepath.Abs(filepath.Join(o.Dest, "lib", "muster")); err != nil {
		return err
	}
	if b.work, err = os.MkdirTemp("", "muster-libmpi"); err != nil {
		return err
	}
	defer os.RemoveAll(b.work) //nolint:errcheck // what is left is in the system's folder for such things
	header := filepath.Join(o.Dest, "include", "muster", "mpi.h")
	if err := cmp.Or(os.MkdirAll(b.lib, 0o777), write(header, gen.Header(api.Standard))); err != nil {
		return err
	}
	if err := os.Symlink(sonames[api.Standard][0], filepath.Join(b.lib, "libmpi_abi.so")); !errors.Is(err, os.ErrExist) && err != nil {
		return err
	}
	var jobs sync.WaitGroup
	results := make([]error, len(api.ABIs()))
	for _, abi := range api.ABIs() {
		jobs.Go(func() { results[abi] = b.front(ctx, abi) })
	}
	err = b.core(ctx)
	jobs.Wait()
	return cmp.Or(err, cmp.Or(results...))
}

type builder struct {
	Options
	work, lib string
}

func write(path, content string) error {
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666))
}

func run(c *exec.Cmd) error {
	if out, err := c.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", c.Args[0], err, out)
	}
	return nil
}

func (b *builder) core(ctx context.Context) error {
	glue, overlay := filepath.Join(b.work, "glue.go"), filepath.Join(b.work, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(b.Source, "internal/libmpi/core/glue.go"): glue}})
	if err := cmp.Or(err, write(glue, gen.Glue()), write(overlay, string(replace))); err != nil {
		return err
	}
	c := exec.CommandContext(ctx, "go", "build", "-C", b.Source, "-buildmode=c-shared", "-buildvcs=false", "-trimpath",
		"-tags=libmpi", "-overlay", overlay, "-ldflags=-w -X runtime.godebugDefault=asyncpreemptoff=1,gcshrinkstackoff=1",
		"-o", filepath.Join(b.lib, "libmuster.so"), "./internal/libmpi/core")
	c.Env = append(os.Environ(), "CGO_ENABLED=1", "CC="+b.CC, "GOARCH="+b.GOARCH)
	if err := run(c); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(b.lib, "libmuster.h"))
}

func (b *builder) front(ctx context.Context, abi api.ABI) error {
	dir, sources := filepath.Join(b.work, abi.String()), filepath.Join(b.Source, "internal/libmpi/front")
	files, err := filepath.Glob(filepath.Join(sources, "*.c"))
	err = cmp.Or(err, write(filepath.Join(dir, "mpi.h"), gen.Header(abi)), write(filepath.Join(dir, "link.h"), gen.Link(abi)),
		write(filepath.Join(dir, "exports.c"), gen.Front(abi)))
	cc := func(args ...string) error {
		c := exec.CommandContext(ctx, b.CC, args...)
		c.Dir = dir
		return run(c)
	}
	if err == nil {
		// Exceptions pass through the front, from an error handler to the program.
		flags := []string{"-c", "-std=c11", "-O2", "-fPIC", "-fexceptions", "-Wall", "-Wextra", "-Werror", "-I.", "-I", sources}
		err = cc(append(append(flags, "exports.c"), files...)...)
	}
	objects, globErr := filepath.Glob(filepath.Join(dir, "*.o"))
	for _, soname := range sonames[abi] {
		if err = cmp.Or(err, globErr); err == nil {
			err = cc(append(objects, "-shared", "-pthread", "-ldl", "-Wl,-z,defs,-z,nodelete,-soname,"+soname, "-o", filepath.Join(b.lib, soname))...)
		}
	}
	return err
}
