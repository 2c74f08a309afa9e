// Stuck is as stuck.c, in Go.
package main

import (
	"fmt"
	"os"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

func converge() {
	for _, err := os.Stat("hold"); err == nil; _, err = os.Stat("hold") {
		time.Sleep(200 * time.Millisecond)
	}
}

func exchange(world *mpi.Comm) error { return mpi.Bcast(world, []int{0}, 1) }

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		fmt.Println(os.Getpid())
		if world.Rank() == 1 {
			converge()
		}
		defer fmt.Println("done")
		return exchange(world)
	})
}
