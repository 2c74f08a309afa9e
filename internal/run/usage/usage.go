// Package usage measures what each rank takes of its host, whatever its language or MPI.
package usage

import "time"

// Usage is what one rank has used, together with the processes that it started.
type Usage struct {
	Wall time.Duration
	CPU  time.Duration // of all threads, in the program and in the kernel
	// Queued is how long its threads were ready to run and had no CPU, summed over the threads.
	// It is 0 for a rank of only a few milliseconds, and where the kernel does not tell.
	Queued time.Duration
	MaxRSS int64 // in bytes, of its largest process
}

// Rank is the Usage of a rank that has ended.
type Rank struct {
	Job, Rank int // the command line's job is 1
	Host      int // its place in the allocation
	Usage
}
