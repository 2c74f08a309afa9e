// Package stacks tells where the ranks of any MPI are in their programs, and folds those that are in the same place.
//
// No debugger attaches to a rank. This process stops it for as long as it takes to copy its registers and stacks
// into a small core file, and eu-stack or gdb then unwinds that. So a debugger that is slow, hangs or is killed
// cannot harm the rank, and an agent needs no privilege under Yama's default, which lets only ancestors attach. The
// copy also gets threads that the kernel does not know of: goroutines, and what a thread did before it entered Go.
package stacks

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/site/symbols"
)

// Limit bounds Take, however many ranks it is given.
const Limit = 20 * time.Second

// Sample is where one rank is.
type Sample struct {
	PID     int      `json:"pid"`
	Command string   `json:"command"`
	Threads []Thread `json:"threads,omitempty"` // the main one, and then the program's others
	Failure string   `json:"failure,omitempty"` // why some or all frames are missing
}

// Thread is a thread or a goroutine, without the frames of MPI and of the system's libraries.
type Thread struct {
	State  State   `json:"state"`
	Call   string  `json:"call,omitempty"` // what the program has called of MPI or the system
	Frames []Frame `json:"frames"`         // the innermost first
}

// State is what a thread is doing.
type State string

// The states. A thread in MPI may poll or sleep, which says nothing about the program.
const (
	InMPI     State = "mpi"
	Computing State = "computing"
	Blocked   State = "blocked"
)

// Frame is a place in a program, as far as it is known.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Binary   string `json:"binary,omitempty"`
	Offset   uint64 `json:"offset,omitempty"` // as addr2line takes it
}

// taker is what the ranks of one call of Take share.
type taker struct {
	resolver  symbols.Resolver
	binaries  binaries
	debuggers debuggers
}

// Take samples some ranks of this host, each of which is given as a list of its processes, parents first.
func Take(ctx context.Context, ranks [][]int) []Sample {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	const most = 16 // debuggers at once, which take memory that the job may need
	places := make(chan struct{}, min(runtime.NumCPU(), most))
	type result struct {
		index  int
		sample Sample
	}
	t, results, samples := &taker{debuggers: debuggers{patience: debuggerTime}}, make(chan result, len(ranks)), make([]Sample, len(ranks))
	for i, pids := range ranks {
		samples[i] = Sample{Failure: "there was no time for it within " + Limit.String()}
		go func() {
			places <- struct{}{}
			defer func() { <-places }()
			if ctx.Err() == nil {
				results <- result{i, t.sample(ctx, pids)}
			}
		}()
	}
	for range ranks {
		select {
		case r := <-results:
			samples[r.index] = r.sample
		case <-ctx.Done(): // a read from a dead file system never returns
			return samples
		}
	}
	return samples
}

func (t *taker) sample(ctx context.Context, pids []int) (s Sample) {
	s.PID = program(pids)
	stat, err := proc.ReadStat(strconv.Itoa(s.PID))
	if err != nil {
		s.Failure = errEnded.Error()
		return s
	}
	s.Command = stat.Name
	if s.Threads, err = t.threads(ctx, s.PID); err != nil {
		s.Failure = err.Error()
	}
	return s
}

var errEnded = errors.New("it has just ended")

// threads may return some frames and an error too: a script's are found without a debugger.
func (t *taker) threads(ctx context.Context, pid int) ([]Thread, error) {
	p, err := open(pid, &t.binaries)
	if err != nil {
		return nil, err
	}
	defer p.close()
	c, err := p.capture()
	if err != nil {
		return nil, err
	}
	addresses, err := t.debuggers.unwind(ctx, c)
	var all []trace
	for i, thread := range c.threads {
		all = append(all, trace{running: thread.running, script: thread.script, native: p.resolve(&t.resolver, addresses[i])})
	}
	return trim(all), err
}

// once remembers a result for each key.
type once[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() V
}

func (o *once[K, V]) get(key K, compute func() V) V {
	o.mu.Lock()
	if o.values == nil {
		o.values = map[K]func() V{}
	}
	if o.values[key] == nil {
		o.values[key] = sync.OnceValue(compute)
	}
	value := o.values[key]
	o.mu.Unlock()
	return value()
}
