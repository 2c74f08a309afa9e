// Package bench measures package mpi in the manner of the OSU micro-benchmarks.
package bench

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/mpi"
)

// ErrUsage is wrapped by the error for a wrong name, flag or number of ranks.
var ErrUsage = errors.New("wrong benchmark call")

type usageError struct{ error }

func (usageError) Is(target error) bool { return target == ErrUsage }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// benchmark measures one figure for each message size.
type benchmark struct {
	name, title, unit string
	least, most       int  // sizes that make sense for it
	pair              bool // it needs just two ranks
	measure           func(trial) (float64, error)
}

const maxSize = 1 << 30

var benchmarks = []benchmark{
	{"latency", "Latency", "us", 0, maxSize, true, latency},
	{"bw", "Bandwidth", "MB/s", 1, maxSize, true, bandwidth},
	{"rate", "Message Rate", "messages/s", 0, maxSize, true, rate},
	{"halo", "Halo Exchange Latency", "us", 0, maxSize, false, halo},
	{"barrier", "Barrier Latency", "us", 0, 0, false, barrier},
	{"bcast", "Broadcast Latency", "us", 1, maxSize, false, bcast},
	{"reduce", "Reduce Latency", "us", 8, maxSize, false, reduce},
	{"allreduce", "Allreduce Latency", "us", 8, maxSize, false, allreduce},
	{"allgather", "Allgather Latency", "us", 1, maxSize, false, allgather},
	{"alltoall", "All-to-All Latency", "us", 1, maxSize, false, alltoall},
	{"put", "Put and Fence Latency", "us", 8, maxSize, true, put},
	{"get", "Get and Fence Latency", "us", 8, maxSize, true, get},
	{"accumulate", "Accumulate and Fence Latency", "us", 8, maxSize, true, accumulate},
	{"fetch-op", "Fetch-and-Op Latency", "us", 8, 8, true, fetchOp},
}

// iterationsFor keeps each size to some tens of milliseconds.
func iterationsFor(size int) int { return max(4, (256<<20)/(size+8<<10)) }

// Names lists the benchmarks.
func Names() []string {
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	return append(names, "pairs")
}

type options struct {
	json                 bool
	min, max, iterations int
}

const flagHelp = "the flags are --json, --min-size BYTES, --max-size BYTES and --iterations N"

func parse(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&o.json, "json", false, "")
	flags.IntVar(&o.min, "min-size", 1, "")
	flags.IntVar(&o.max, "max-size", 4<<20, "")
	flags.IntVar(&o.iterations, "iterations", 0, "")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, usagef("%w; %s", err, flagHelp)
	case flags.NArg() > 0:
		return o, usagef("unexpected argument %q; %s", flags.Arg(0), flagHelp)
	case o.min < 0 || o.min > o.max || o.max > maxSize:
		return o, usagef("--min-size %d and --max-size %d must be in order, between 0 and %d", o.min, o.max, maxSize)
	case o.iterations < 0:
		return o, usagef("--iterations %d is negative", o.iterations)
	}
	return o, nil
}

// Run runs a benchmark as one rank of a job. Rank 0 writes the results to out.
func Run(name string, args []string, out io.Writer) error {
	i := slices.Index(Names(), name)
	if i < 0 {
		return usagef("there is no benchmark %q; choose from %s", name, strings.Join(Names(), ", "))
	}
	o, err := parse(args)
	if err != nil {
		return err
	}
	world, err := mpi.Init()
	if err != nil {
		return err
	}
	run := pairs
	if i < len(benchmarks) {
		run = benchmarks[i].run
	}
	if i < len(benchmarks) && benchmarks[i].pair && world.Size() != 2 {
		if err := mpi.Finalize(world); err != nil || world.Rank() != 0 {
			return err // one complaint is enough
		}
		return usagef("%s needs 2 ranks, not %d: muster run -n 2 muster bench %[1]s", name, world.Size())
	}
	if err := run(world, o, out); err != nil {
		return err // without Finalize, which would wait for a peer that waits for us
	}
	return mpi.Finalize(world)
}

type report struct {
	Benchmark string `json:"benchmark"`
	Unit      string `json:"unit"`
	Rows      []row  `json:"rows"`
}

type row struct {
	Size  int     `json:"size"`
	Value float64 `json:"value"`
}

func (b benchmark) run(c *mpi.Comm, o options, out io.Writer) error {
	if c.Rank() != 0 {
		out = io.Discard
	}
	table := out
	if o.json {
		table = io.Discard
	}
	fmt.Fprintf(table, "# muster MPI %s Test\n%-10s%20s\n", b.title, "# Size", b.unit)
	r := report{Benchmark: b.name, Unit: b.unit}
	first := min(max(o.min, b.least), b.most)
	for size := first; size <= max(first, min(o.max, b.most)); size = max(1, 2*size) {
		value, err := b.measure(trial{c, size, cmp.Or(o.iterations, iterationsFor(size))})
		if err != nil {
			return err
		}
		r.Rows = append(r.Rows, row{size, value})
		if _, err := fmt.Fprintf(table, "%-10d%20.2f\n", size, value); err != nil {
			return err
		}
	}
	if o.json {
		return json.NewEncoder(out).Encode(r)
	}
	return nil
}
