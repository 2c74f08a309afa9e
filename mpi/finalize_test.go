package mpi_test

import (
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func TestFinalizeWithUnreceivedSends(t *testing.T) {
	run(t, 4, func(t testing.TB, c *mpi.Comm) {
		must(mpi.AllreduceValue(c, 1, mpi.Sum)) // Finalize then meets in shared memory, past the queued messages
		for i := 0; i < 20_000 && c.Rank() == 0; i++ {
			mpi.Isend(c, []int{i}, 3, 0)
		}
	})
}

func TestFinalizeDuringATransfer(t *testing.T) {
	run(t, 2, func(t testing.TB, c *mpi.Comm) {
		must(mpi.AllreduceValue(c, 1, mpi.Sum))
		buf := make([]byte, 32<<20)
		if c.Rank() == 0 {
			mpi.Isend(c, buf, 1, 0)
		} else {
			must(c.Probe(0, 0))
			mpi.Irecv(c, buf, 0, 0)
		}
	})
}

func TestFinalizeTakesOnlyTheWorld(t *testing.T) {
	mpitest.Run(t, 2, func(t testing.TB, c *mpi.Comm) {
		dup := must(c.Dup())
		wantError(t, mpi.Finalize(dup), mpi.ErrArgument)
		check(t, dup.Barrier())
	})
}
