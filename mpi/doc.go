// Package mpi is the Message Passing Interface, in Go alone.
//
// A job is several copies of a program, its ranks, which `muster run` starts:
//
//	func main() {
//		mpi.Main(func(world *mpi.Comm) error {
//			x := []float64{float64(world.Rank())}
//			return mpi.Allreduce(world, x, x, mpi.Sum)
//		})
//	}
//
// Started by itself, the program is a job of one rank. Package mpitest runs
// several inside go test.
//
// Messages are slices of any type without pointers: numbers, booleans, and arrays
// and structs of them. Sender and receiver must use types that differ at most in
// their names, so int is not int64. Where a call has two buffers, the destination
// comes first. [SendValue] and its kin carry strings, maps and other values with pointers.
//
// Any goroutine may send and receive. Messages from one rank to another are received
// in the order they were sent, among those that a receive accepts. All ranks of a
// communicator must call its collectives in the same order, one at a time.
//
// Errors are [*Error] values. A communicator is still usable after a bad argument,
// or after a receive whose message was too long or of the wrong type.
package mpi
