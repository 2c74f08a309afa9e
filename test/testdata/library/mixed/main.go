// Mixed is the twin of testdata/c/mixed.c, for any rank but the first.
package main

import (
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		rank, token, block := world.Rank(), []int32{0}, make([]float64, 100000)
		for lap := range 20 {
			_, err := mpi.Recv(world, token, rank-1, lap)
			token[0]++
			if err := errors.Join(err, mpi.Send(world, token, (rank+1)%world.Size(), lap)); err != nil {
				return err
			}
		}
		for i := range block {
			block[i] = float64(i + rank)
		}
		err := errors.Join(mpi.Bcast(world, token, 0), mpi.Allreduce(world, block, block, mpi.Max))
		if err != nil {
			return err
		}
		half, err := world.Split(rank%2, 0)
		if err != nil {
			return err
		}
		sum, err := mpi.AllreduceValue(half, int32(rank), mpi.Sum)
		fmt.Printf("%d: token %d, last %g, sum %d\n", rank, token[0], block[len(block)-1], sum)
		return err
	})
}
