package mpi_test

import (
	"fmt"

	"github.com/muster-mpi/muster/mpi"
)

// Ranks draw tickets from a counter on rank 0, which takes no part in that.
func ExampleWin() {
	mpi.Main(func(world *mpi.Comm) error {
		counter, err := mpi.NewWin[int64](world, 1)
		if err != nil {
			return err
		}
		if err := counter.RLock(0); err != nil {
			return err
		}
		for range 3 {
			ticket, err := counter.FetchOp(1, 0, 0, mpi.Sum)
			if err != nil {
				return err
			}
			fmt.Println("rank", world.Rank(), "drew ticket", ticket)
		}
		if err := counter.Unlock(0); err != nil {
			return err
		}
		return counter.Close()
	})
	// Output:
	// rank 0 drew ticket 0
	// rank 0 drew ticket 1
	// rank 0 drew ticket 2
}
