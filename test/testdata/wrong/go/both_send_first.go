// Both ranks send before they receive.
// Ranks: 2. Deadlock: the program works only because a send is buffered.
package main

import "github.com/muster-mpi/muster/mpi"

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		x, other := []int{1}, 1-world.Rank()
		if err := mpi.Send(world, x, other, 0); err != nil { // here
			return err
		}
		_, err := mpi.Recv(world, x, other, 0)
		return err
	})
}
