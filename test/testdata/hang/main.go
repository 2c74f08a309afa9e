// Hang misbehaves in the way that its argument names.
package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/muster-mpi/muster/mpi"
)

const longerThanDetection = 4 * time.Second

func main() {
	mpi.Main(func(world *mpi.Comm) (err error) {
		rank, x := world.Rank(), []int{0}
		switch mode := os.Args[1]; {
		case mode == "cycle":
			_, err = mpi.Recv(world, x, (rank+1)%world.Size(), 7)
		case mode == "barrier" && rank > 0, mode == "panic" && rank != 1:
			err = world.Barrier()
		case mode == "barrier":
			var both sync.WaitGroup
			both.Go(func() { err = mpi.Ssend(world, x, 1, 3) })
			both.Wait()
		case mode == "panic":
			panic("on purpose")
		case mode == "slow" && rank == 0:
			time.Sleep(longerThanDetection)
			err = mpi.Send(world, x, 1, 0)
		case mode == "helper" && rank == 0:
			go func() {
				<-time.After(longerThanDetection)
				_ = mpi.Send(world, x, 1, 0)
			}()
			_, err = mpi.Recv(world, []int{0}, 1, 0)
		case mode == "abort" && rank == 1:
			world.Abort(0)
		case mode == "abort":
			err = world.Barrier()
		case mode == "leave":
			os.Exit(0)
		case mode == "busy" && rank == 0:
			fmt.Println("busy")
			time.Sleep(time.Hour)
		default:
			if _, err = mpi.Recv(world, x, 0, mpi.AnyTag); err == nil && mode == "helper" {
				err = mpi.Send(world, x, 0, 0)
			}
		}
		return err
	})
}
