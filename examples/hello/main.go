// Hello passes a token round all ranks, each of which adds its number.
//
//	muster run -n 4 ./examples/hello
package main

import (
	"fmt"

	"github.com/muster-mpi/muster/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		rank, size := world.Rank(), world.Size()
		token := []int{0}
		if rank > 0 {
			if _, err := mpi.Recv(world, token, rank-1, 0); err != nil {
				return err
			}
		}
		if token[0] += rank; rank < size-1 {
			return mpi.Send(world, token, rank+1, 0)
		}
		if want := size * (size - 1) / 2; token[0] != want {
			return fmt.Errorf("the token is %d, not %d", token[0], want)
		}
		_, err := fmt.Printf("hello from %d ranks: ok\n", size)
		return err
	})
}
