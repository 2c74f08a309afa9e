package mpi_test

import (
	"fmt"

	"github.com/muster-mpi/muster/mpi"
)

// Under go test these examples are jobs of one rank. `muster run -n 4` makes them jobs of four.

func Example() {
	mpi.Main(func(world *mpi.Comm) error {
		x := []float64{float64(world.Rank() + 1)}
		if err := mpi.Allreduce(world, x, x, mpi.Sum); err != nil {
			return err
		}
		fmt.Println(x[0] == float64(world.Size()*(world.Size()+1)/2))
		return nil
	})
	// Output: true
}

// Each rank passes a struct to the next one round a ring.
func ExampleSendrecv() {
	type particle struct{ X, Y float64 }
	mpi.Main(func(world *mpi.Comm) error {
		next, previous := (world.Rank()+1)%world.Size(), (world.Rank()+world.Size()-1)%world.Size()
		got := make([]particle, 10)
		status, err := mpi.Sendrecv(world, got, previous, 0, []particle{{1, 2}, {3, 4}}, next, 0)
		fmt.Println(got[:status.Count])
		return err
	})
	// Output: [{1 2} {3 4}]
}

// A matched probe gives the length of a message, so that its buffer can be made to fit.
func ExampleComm_Mprobe() {
	mpi.Main(func(world *mpi.Comm) error {
		sent := mpi.Isend(world, []byte("of any length"), world.Rank(), 0)
		message, status, err := world.Mprobe(mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		text := make([]byte, status.Count)
		if _, err := mpi.Mrecv(text, message); err != nil {
			return err
		}
		fmt.Println(string(text))
		_, err = sent.Wait()
		return err
	})
	// Output: of any length
}

func ExampleStrided() {
	mpi.Main(func(world *mpi.Comm) error {
		matrix := []int{
			1, 2, 3,
			4, 5, 6,
		}
		middle, got := mpi.Strided[int]{Data: matrix[1:], Count: 2, Block: 1, Stride: 3}, make([]int, 2)
		err := mpi.WaitAll([]mpi.Request{mpi.Irecv(world, got, world.Rank(), 0), mpi.IsendStrided(world, middle, world.Rank(), 0)})
		fmt.Println(got)
		return err
	})
	// Output: [2 5]
}

func ExampleDims() {
	dims := []int{0, 0, 2}
	if err := mpi.Dims(24, dims); err == nil {
		fmt.Println(dims)
	}
	// Output: [4 3 2]
}
