package launcher

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"fmt"
	"os/exec"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/clib"
	"github.com/muster-mpi/muster/internal/run/link"
)

// libraries keeps what is known of muster's C library, since many jobs and hosts may ask for the same.
type libraries struct {
	mu      sync.Mutex
	own     *link.Library
	bundles map[link.Library][]byte // encoded
}

// libraryOf returns the library that a job is to be turned to, or nil. It builds one that is missing.
func (l *Launcher) libraryOf(ctx context.Context, job *plan.Job) (*link.Library, error) {
	// Go programs are checked without it, and so without a C compiler.
	checksC := job.Launch.Check && slices.ContainsFunc(job.Programs, mayUseC)
	if job.Launch.LibMPI != cmdline.LibMuster && !checksC || job.Show.DryRun {
		return nil, nil
	}
	l.libraries.mu.Lock()
	defer l.libraries.mu.Unlock()
	return l.ownLibrary(ctx)
}

// mayUseC reports whether a program is anything but one of Go's on package mpi.
func mayUseC(p cmdline.Program) bool {
	if len(p.Args) == 0 || isGoSource(p.Args[0]) {
		return false
	}
	file, err := exec.LookPath(p.Args[0])
	if err != nil || p.Path != "" || p.Dir != "" {
		return true // only its agents know which file it is
	}
	built, err := buildinfo.ReadFile(file)
	own, ok := debug.ReadBuildInfo()
	isOurs := func(m *debug.Module) bool { return m.Path == own.Main.Path }
	return err != nil || !ok || !isOurs(&built.Main) && !slices.ContainsFunc(built.Deps, isOurs)
}

func (l *Launcher) ownLibrary(ctx context.Context) (*link.Library, error) {
	if l.libraries.own == nil {
		l.catching.Wait() // a build says that it has begun
		tree, err := clib.Ensure(ctx, l.streams.Stderr)
		if err != nil {
			return nil, err
		}
		l.libraries.own = &link.Library{Dir: tree.Lib(), Sum: clib.Sum()}
	}
	return l.libraries.own, nil
}

// bundleOf returns an encoded link.Bundle for a host that lacks a library.
func (l *Launcher) bundleOf(lacked link.Library) []byte {
	all := &l.libraries
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.bundles[lacked] == nil {
		var bundle link.Bundle
		var err error
		if bundle.Files, err = l.pack(lacked); err != nil {
			bundle.Failure = link.AsFailure(err, link.StatusInternal)
		}
		var encoded bytes.Buffer
		_ = link.WriteMessage(&encoded, bundle) // the agent reports one that it cannot read
		if all.bundles == nil {
			all.bundles = map[link.Library][]byte{}
		}
		all.bundles[lacked] = encoded.Bytes()
	}
	return all.bundles[lacked]
}

// pack prefers the very folder, which other ranks of the job may be using. If that has gone, as from a cache that was
// cleared, our own library serves: all have the standard's binary interface.
func (l *Launcher) pack(lacked link.Library) ([]link.LibraryFile, error) {
	library := &lacked
	if !clib.Holds(lacked.Dir, lacked.Sum) {
		ctx, cancel := l.startingContext()
		defer cancel()
		var err error
		if library, err = l.ownLibrary(ctx); err != nil {
			return nil, err
		}
	}
	files, err := clib.Pack(library.Dir)
	if err != nil {
		return nil, fmt.Errorf("the launcher cannot read the C library: %w", err)
	}
	return files, nil
}
