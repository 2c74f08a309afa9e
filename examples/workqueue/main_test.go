package main

import (
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func TestCountPrimes(t *testing.T) {
	for _, ranks := range []int{1, 2, 5, 13} {
		mpitest.Run(t, ranks, func(t testing.TB, world *mpi.Comm) {
			got, err := countPrimes(world, 10)
			if err != nil || world.Rank() == 0 && got != 1229 {
				t.Fatalf("%d ranks found %d primes below 10000, with error %v", ranks, got, err)
			}
		})
	}
}
