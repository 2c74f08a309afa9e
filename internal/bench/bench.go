// Package bench measures package mpi in the manner of the OSU micro-benchmarks.
package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"

	"github.com/muster-mpi/muster/mpi"
)

// benchmark measures one figure for each message size.
type benchmark struct {
	name, title, unit string
	sizes             span // in bytes; each is a multiple of the least
	ranks             span
	measure           func(trial) (float64, error)
	eachPair          bool // measure is for two ranks, and all pairs take their turn
}

// span is the numbers from least to most.
type span struct{ least, most int }

const maxSize = 1 << 30

func benchmarks() []benchmark {
	anySize, bytes, words, oneWord := span{0, maxSize}, span{1, maxSize}, span{8, maxSize}, span{8, 8}
	two, all := span{2, 2}, span{1, math.MaxInt}
	return []benchmark{
		{"latency", "Latency", "us", anySize, two, latency, false},
		{"bw", "Bandwidth", "MB/s", bytes, two, bandwidth, false},
		{"rate", "Message Rate", "messages/s", anySize, two, rate, false},
		{"halo", "Halo Exchange Latency", "us", anySize, all, halo, false},
		{"column", "Strided Column Latency", "us", span{8, maxSize / columnStride}, two, column, false},
		{"barrier", "Barrier Latency", "us", span{0, 0}, all, barrier, false},
		{"bcast", "Broadcast Latency", "us", bytes, all, bcast, false},
		{"bcast-stream", "Back-to-Back Broadcast Time", "us", bytes, all, bcastStream, false},
		{"reduce", "Reduce Latency", "us", words, all, reduce, false},
		{"allreduce", "Allreduce Latency", "us", words, all, allreduce, false},
		{"iallreduce", "Nonblocking Allreduce Latency", "us", words, all, iallreduce, false},
		{"ireduce", "Nonblocking Reduce Latency", "us", words, all, ireduce, false},
		{"gather", "Gather Latency", "us", bytes, all, gather, false},
		{"allgather", "Allgather Latency", "us", bytes, all, allgather, false},
		{"alltoall", "All-to-All Latency", "us", bytes, all, alltoall, false},
		{"alltoallv", "All-to-All-v Latency", "us", bytes, all, alltoallv, false},
		{"put", "Put and Fence Latency", "us", words, two, put, false},
		{"get", "Get and Fence Latency", "us", words, two, get, false},
		{"accumulate", "Accumulate and Fence Latency", "us", words, two, accumulate, false},
		{"fetch-op", "Fetch-and-Op Latency", "us", oneWord, two, fetchOp, false},
		{"pairs", "Latency Between Pairs of Ranks", "us", oneWord, span{2, math.MaxInt}, latency, true},
	}
}

// Names lists the benchmarks.
func Names() []string {
	var names []string
	for _, b := range benchmarks() {
		names = append(names, b.name)
	}
	return names
}

// Run runs a benchmark as one rank of a job. Rank 0 writes the results to out.
func Run(name string, args []string, out io.Writer) error {
	world, err := mpi.Init()
	if err != nil {
		return err
	}
	if world.Rank() != 0 {
		out = io.Discard
	}
	call, wrong := parse(name, args, world.Size())
	if wrong != nil {
		if err := mpi.Finalize(world); err != nil || world.Rank() != 0 {
			return err // one complaint is enough
		}
		return wrong
	}
	if err := call.run(world, out); err != nil {
		return err // without Finalize, which would wait for a peer that waits for us
	}
	return mpi.Finalize(world)
}

func (c call) run(world *mpi.Comm, out io.Writer) (err error) {
	r := report{Benchmark: c.name, Unit: c.unit}
	if c.json || c.eachPair {
		if r.Ranks, err = locate(world); err != nil {
			return err
		}
	}
	table := out
	if c.json {
		table = io.Discard
	}
	if c.eachPair {
		r.Rows, err = c.runPairs(world, r.Ranks, table)
	} else {
		r.Rows, err = c.runSizes(world, table)
	}
	if err != nil || !c.json {
		return err
	}
	return json.NewEncoder(out).Encode(r)
}

// runSizes prints each row as soon as it is measured.
func (c call) runSizes(world *mpi.Comm, table io.Writer) (rows []row, err error) {
	fmt.Fprintf(table, "# muster MPI %s Test\n%-10s%20s\n", c.title, "# Size", c.unit)
	for size := c.sizes.least; size <= c.sizes.most; size = max(1, 2*size) {
		value, err := c.measure(trial{world, size, cmp.Or(c.iterations, iterationsFor(size))})
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{Size: size, Value: value})
		if _, err := fmt.Fprintf(table, "%-10d%20.2f\n", size, value); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// iterationsFor keeps each size to some tens of milliseconds.
func iterationsFor(size int) int { return max(4, (256<<20)/(size+8<<10)) }
