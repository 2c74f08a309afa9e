package main

import (
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func TestResultIgnoresRankCount(t *testing.T) {
	var want result
	for _, ranks := range []int{1, 2, 4, 5, 12, 17} {
		mpitest.Run(t, ranks, func(t testing.TB, world *mpi.Comm) {
			got, err := solve(world, problem{n: 17, steps: 40})
			switch {
			case err != nil:
				t.Fatal(err)
			case ranks == 1:
				want = got
			case got != want:
				t.Errorf("%d ranks got %+v, and one got %+v", ranks, got, want)
			}
		})
	}
}
