// Package build generates and compiles the C library.
package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/libmpi/fortran"
	"github.com/muster-mpi/muster/internal/libmpi/gen"
)

// Options say what Tree builds.
type Options struct {
	Source string // the module's root folder
	Dest   string
	CC     string // the C compiler; cc if empty
	GOARCH string // this machine's if empty
	Werror bool   // for us, but not for users, whose compiler may warn of more than any that we have tried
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
	if b.CC, err = exec.LookPath(b.CC); err == nil {
		b.CC, err = filepath.Abs(b.CC)
	}
	if err != nil {
		return fmt.Errorf("the C library needs a C compiler: %w", err)
	}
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
	err = os.Symlink(sonames[api.Standard][0], filepath.Join(b.lib, "libmpi_abi.so"))
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	var jobs sync.WaitGroup
	results := make([]error, len(api.ABIs()))
	for _, abi := range api.ABIs() {
		jobs.Go(func() {
			if results[abi] = b.front(ctx, abi); results[abi] == nil {
				results[abi] = b.fortran(ctx, abi)
			}
		})
	}
	err = cmp.Or(b.auditor(ctx), b.core(ctx))
	if err == nil {
		err = b.probe(ctx)
	}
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

// command returns one that is interrupted when the context ends, so that it can stop its own children.
func (b *builder) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	c := exec.CommandContext(ctx, name, args...)
	c.Env, c.WaitDelay = append(os.Environ(), "TMPDIR="+b.work), time.Second
	c.Cancel = func() error { return c.Process.Signal(os.Interrupt) }
	return c
}

func run(c *exec.Cmd) error {
	if out, err := c.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", c.Args[0], err, out)
	}
	return nil
}

// cc runs the C compiler in a folder.
func (b *builder) cc(ctx context.Context, dir string, args ...string) error {
	flags := []string{"-std=c11", "-O2", "-fPIC", "-Wall", "-Wextra"}
	if b.Werror {
		flags = append(flags, "-Werror")
	}
	c := b.command(ctx, b.CC, append(flags, args...)...)
	c.Dir = dir
	return run(c)
}

func (b *builder) core(ctx context.Context) error {
	glue, overlay := filepath.Join(b.work, "glue.go"), filepath.Join(b.work, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{
		"Replace": {filepath.Join(b.Source, "internal/libmpi/core/glue.go"): glue},
	})
	if err := cmp.Or(err, write(glue, gen.Glue()), write(overlay, string(replace))); err != nil {
		return err
	}
	// With the tag valgrind, Go tells that tool of its stacks and objects.
	c := b.command(ctx, "go", "build", "-C", b.Source, "-buildmode=c-shared", "-buildvcs=false", "-trimpath",
		"-tags=libmpi,valgrind", "-overlay", overlay,
		"-ldflags=-w -X runtime.godebugDefault=asyncpreemptoff=1,gcshrinkstackoff=1,containermaxprocs=0",
		"-o", filepath.Join(b.lib, "libmuster.so"), "./internal/libmpi/core")
	c.Env = append(c.Env, "CGO_ENABLED=1", "CC='"+b.CC+"'", "GOARCH="+b.GOARCH)
	if err := run(c); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(b.lib, "libmuster.h"))
}

// Headers writes each interface's generated headers into a folder of its name.
func Headers(dir string) (err error) {
	for _, abi := range api.ABIs() {
		err = cmp.Or(err, headers(filepath.Join(dir, abi.String()), abi))
	}
	return err
}

func headers(dir string, abi api.ABI) error {
	return cmp.Or(write(filepath.Join(dir, "mpi.h"), gen.Header(abi)),
		write(filepath.Join(dir, "binding.h"), fortran.Header(abi)),
		write(filepath.Join(dir, "link.h"), gen.Link(abi)))
}

func (b *builder) front(ctx context.Context, abi api.ABI) error {
	dir, sources := filepath.Join(b.work, abi.String()), filepath.Join(b.Source, "internal/libmpi/front")
	// The names of the folders may hold what Glob takes for a pattern.
	files, err := fs.Glob(os.DirFS(sources), "*.c")
	if err := cmp.Or(err, headers(dir, abi), write(filepath.Join(dir, "exports.c"), gen.Front(abi))); err != nil {
		return err
	}
	// Exceptions pass through the front, from an error handler to the program.
	compile := []string{"-c", "-fexceptions", "-iquote", ".", "-iquote", sources, "exports.c"}
	objects := []string{"exports.o"}
	for _, name := range files {
		compile = append(compile, filepath.Join(sources, name))
		objects = append(objects, strings.TrimSuffix(name, ".c")+".o")
	}
	err = b.cc(ctx, dir, compile...)
	for _, soname := range sonames[abi] {
		if err == nil {
			err = b.cc(ctx, dir, append(objects, "-shared", "-pthread", "-ldl",
				"-Wl,-z,defs,-z,nodelete,-soname,"+soname, "-o", filepath.Join(b.lib, soname))...)
		}
	}
	return err
}

// probe builds the program behind `muster info`, whose work the core does.
func (b *builder) probe(ctx context.Context) error {
	return b.cc(ctx, b.lib, filepath.Join(b.Source, "internal/libmpi/probe/probe.c"), "-L.", "-lmuster", "-Wl,-rpath,$ORIGIN",
		"-o", "muster-probe")
}

// auditor builds the library behind --libmpi, which links no other.
func (b *builder) auditor(ctx context.Context) error {
	return b.cc(ctx, b.work, "-shared", "-nostdlib", "-ffreestanding", "-fno-stack-protector", "-U_FORTIFY_SOURCE",
		"-fvisibility=hidden", "-Wl,-z,defs", filepath.Join(b.Source, "internal/libmpi/audit/audit.c"),
		"-o", filepath.Join(b.lib, "libmuster-audit.so"))
}
