// The program does not look at the error.
// Ranks: 2. Error: a rank is invalid.
package main

import "github.com/muster-mpi/muster/mpi"

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		_ = mpi.Send(world, []int{1}, world.Size(), 0) // here
		return nil
	})
}
