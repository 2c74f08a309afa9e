package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

// solveOn returns what rank 0 gets.
func solveOn(t *testing.T, ranks int, p problem) (r result, err error) {
	mpitest.Run(t, ranks, func(_ testing.TB, world *mpi.Comm) {
		if got, failure := solve(world, p); world.Rank() == 0 {
			r, err = got, failure
		}
	})
	return r, err
}

func TestRestartOnOtherRanks(t *testing.T) {
	name := filepath.Join(t.TempDir(), "plate")
	want, _ := solveOn(t, 1, problem{n: 17, steps: 40})
	if _, err := solveOn(t, 6, problem{n: 17, steps: 15, checkpoint: name}); err != nil {
		t.Fatal(err)
	}
	for _, ranks := range []int{1, 4, 5} {
		if got, err := solveOn(t, ranks, problem{n: 17, steps: 40, restart: name}); err != nil || got != want {
			t.Errorf("%d ranks got %+v and %v, want %+v", ranks, got, err, want)
		}
	}
}

func TestRestartRefusesOtherFiles(t *testing.T) {
	name := filepath.Join(t.TempDir(), "plate")
	if _, err := solveOn(t, 2, problem{n: 9, steps: 5, checkpoint: name}); err != nil {
		t.Fatal(err)
	}
	good, _ := os.ReadFile(name)
	with := func(at int, b byte) []byte { return slices.Replace(slices.Clone(good), at, at+1, b) }
	for want, file := range map[string][]byte{
		"not a checkpoint": with(0, 'x'), "has format 2": with(8, 2), "needs -size 7": with(16, 7),
		"already has 6 steps": with(24, 6), "ends too soon": good[:40],
	} {
		if err := os.WriteFile(name, file, 0o644); err != nil {
			t.Fatal(err)
		}
		_, err := solveOn(t, 2, problem{n: 9, steps: 5, restart: name})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
