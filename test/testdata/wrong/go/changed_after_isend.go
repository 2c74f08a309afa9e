// The slice is changed before the wait.
// Ranks: 2. Error: a buffer is changed while an operation owns it.
package main

import "github.com/muster-mpi/muster/mpi"

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		out, in, other := []int{1}, []int{0}, 1-world.Rank()
		requests := []mpi.Request{mpi.Irecv(world, in, other, 0)}
		requests = append(requests, mpi.Isend(world, out, other, 0)) // here
		out[0]++
		return mpi.WaitAll(requests) // here
	})
}
