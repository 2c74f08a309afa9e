// Package usage measures what each rank takes of its host, whatever its language or MPI, and judges from that what
// has wasted a job's time.
package usage

import (
	"time"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// Usage is what one rank has used, together with the processes that it started.
type Usage struct {
	Wall time.Duration
	CPU  time.Duration // of all threads, in the program and in the kernel
	// Queued is how long its threads were ready to run and had no CPU, summed over the threads.
	// It is 0 for a rank of only a few milliseconds, and where the kernel does not tell.
	Queued time.Duration
	MaxRSS int64 // in bytes, of its largest process
	Seen   *Seen `cbor:",omitempty"` // nil unless it was seen at work
}

// Seen is what a rank was seen to do while it ran.
type Seen struct {
	Threads int        // so many or more were busy at once for a third of its life
	CPUs    cpuset.Set // that those threads might use

	// Contested is the part of Queued during which processes from outside the launch were ready to run on those CPUs.
	Contested time.Duration
	Rival     Rival // the one of them that was there for most of it

	Memory Memory // at the last look at it, which only a host with several NUMA nodes gets
}

// Rival is a process that has competed with a rank for its CPUs.
type Rival struct {
	PID    int
	Name   string
	CPUs   cpuset.Set    // that it might use
	During time.Duration // the part of the rank's Queued for which it was there
}

// Memory is where a rank had its private memory, leaving out what it had asked to be interleaved.
type Memory struct {
	Bytes  map[int]uint64 // by NUMA node
	On     cpuset.Set     // where its busy threads had been since the look before
	Policy bool           // some of it was placed by a policy, and not by the first touch
}

// Starved reports whether the rank has lost a third or more of its time to waiting for a CPU.
func (u Usage) Starved() bool { return u.Queued >= max(u.CPU/2, u.Wall/3, leastLoss/2) }

// Rank is the Usage of a rank that has ended.
type Rank struct {
	Job, Rank int // the command line's job is 1
	Host      int // its place in the allocation
	Usage
}
