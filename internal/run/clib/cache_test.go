package clib

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// withBuilder gives a test an empty cache, and a `go` that compiles the builder to a script.
func withBuilder(t *testing.T, script string) (cache string) {
	cache = filepath.Join(t.TempDir(), "cache")
	t.Setenv(cacheVariable, cache)
	dir := onlyCommands(t, map[string]string{"cc": "", "builder": script,
		"go": `[ -f go.mod ] && [ -d internal/core ] && cp "${0%/*}/builder" "$4"`})
	t.Setenv("BUILDS", filepath.Join(dir, "builds"))
	return cache
}

const quickBuilder = `echo >>"$BUILDS"; mkdir -p "$1/lib/muster" "$1/include/muster"; cd "$1"
touch include/muster/mpi.h; cd lib/muster; touch libmuster.so libmuster-audit.so libmpi_abi.so.1`

func builds() int {
	lines, _ := os.ReadFile(os.Getenv("BUILDS"))
	return len(lines)
}

func leftIn(cache string) []string {
	left, _ := filepath.Glob(filepath.Join(cache, "*"))
	return slices.DeleteFunc(left, func(path string) bool { return strings.HasSuffix(path, ".lock") })
}

func TestManyUsersShareOneBuild(t *testing.T) {
	cache := withBuilder(t, quickBuilder)
	var users sync.WaitGroup
	var progress [8]strings.Builder
	for i := range progress {
		users.Go(func() {
			if tree, err := Ensure(t.Context(), &progress[i]); err != nil || !tree.isCurrent() {
				t.Errorf("got %q, %v", tree, err)
			}
		})
	}
	users.Wait()
	said := 0
	for i := range progress {
		said += strings.Count(progress[i].String(), "muster: building the C library")
	}
	if builds() != 1 || said != 1 || len(leftIn(cache)) != 1 {
		t.Errorf("%d builds, %d lines of progress, and the cache holds %q", builds(), said, leftIn(cache))
	}
}

func TestADamagedCacheIsBuiltAgain(t *testing.T) {
	cache := withBuilder(t, quickBuilder)
	tree, err := Ensure(t.Context(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	_, err = newWorkDir(tree) // as a killed build leaves it
	if err = errors.Join(err, os.Remove(filepath.Join(tree.Lib(), core))); err != nil {
		t.Fatal(err)
	}
	if _, err = Ensure(t.Context(), io.Discard); err != nil || !tree.isCurrent() || len(leftIn(cache)) != 1 {
		t.Errorf("got %v, and the cache holds %q", err, leftIn(cache))
	}
}

func TestAFailedBuildSaysWhyAndLeavesNothing(t *testing.T) {
	cache := withBuilder(t, quickBuilder+"; echo 'no stdlib.h' >&2; exit 1")
	_, err := Ensure(t.Context(), io.Discard)
	if err == nil || !strings.Contains(err.Error(), "no stdlib.h") || len(leftIn(cache)) > 0 {
		t.Errorf("got %v, and the cache holds %q", err, leftIn(cache))
	}
}

func TestAnInterruptedBuildLeavesNothing(t *testing.T) {
	cache := withBuilder(t, quickBuilder+"; exec sleep 600")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for builds() == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	if _, err := Ensure(ctx, io.Discard); !errors.Is(err, context.Canceled) || len(leftIn(cache)) > 0 {
		t.Errorf("got %v, and the cache holds %q", err, leftIn(cache))
	}
}

func TestWhatABuildLacksIsNamed(t *testing.T) {
	for want, c := range map[string]struct {
		commands map[string]string
		cache    string
	}{
		"needs Go (there is no `go` on PATH); install": {map[string]string{"gcc": ""}, t.TempDir()},
		"needs a C compiler":                           {map[string]string{"go": "", "mpicc": ""}, t.TempDir()},
		"not a directory; set MUSTER_CACHE":            {map[string]string{"go": "", "cc": ""}, "/dev/null"},
		"has a colon or a comma":                       {nil, filepath.Join(t.TempDir(), "a:b")},
	} {
		onlyCommands(t, c.commands)
		t.Setenv(cacheVariable, c.cache)
		if _, err := Ensure(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
