// Both ranks probe, and neither sends.
// Ranks: 2. Deadlock: every rank waits.
package main

import "github.com/muster-mpi/muster/mpi"

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		for {
			if _, found, err := world.Iprobe(1-world.Rank(), 0); found || err != nil { // here
				return err
			}
		}
	})
}
