package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/pmix"
)

// job is this host's part of one job.
type job struct {
	*link.Job
	run      *run
	number   int
	programs map[int]*program
	store    *wireup.Store
	pmix     *pmix.Server

	mu       sync.Mutex // guards progress and spawns
	progress map[int]progress
	spawns   []func(job string, err error) // by id
	waiting  atomic.Bool
	unsigned atomic.Bool // the launcher knows of a rank that has not signed its greeting
	exits    atomic.Int64
}

// progress is how far a rank has come with MPI.
type progress struct{ joined, finalized bool }

func (j *job) report(r link.Report) {
	r.Job = j.number
	j.run.report(r)
}

// prepare does all that can fail before a rank starts, so that a job starts whole or not at all.
func (r *run) prepare(number int, spec *link.Job) (err error) {
	if r.output == nil {
		if err := r.settleIn(spec); err != nil {
			return err
		}
	} else if r.asker == nil {
		return errors.New("an earlier job could not be set up here")
	}
	j := &job{Job: spec, run: r, number: number, programs: map[int]*program{}, progress: map[int]progress{}}
	for _, index := range spec.Needs {
		if j.programs[index], err = j.resolve(index, j.baseEnv(spec.Programs[index])); err != nil {
			return err
		}
	}
	local := wireup.Local{
		Host: spec.Host, Dir: filepath.Join(r.dir, strconv.Itoa(number)), Oversubscribed: spec.Oversubscribed,
		RepeatLogs: spec.RepeatHelp, FirstNodeRank: spec.FirstNodeRank, OnlyMuster: spec.Library != nil || spec.Check,
	}
	machine, err := r.agent.machine()
	if err != nil {
		return err
	}
	local.Binding = bindings(machine.Topology, spec.Ranks)
	j.store = wireup.NewStore(spec.Wireup, local, j, func(m wireup.Message) { j.report(link.Report{Wireup: &m}) })
	if j.pmix, err = pmix.Listen(j.store); err != nil {
		return fmt.Errorf("cannot serve PMIx on the loopback interface: %w", err)
	}
	r.mu.Lock()
	r.jobs[number] = j
	r.mu.Unlock()
	j.report(link.Report{Prepared: true})
	return nil
}

// feedStdin copies the launcher's input to the ranks that read it, as fast as the slowest does.
func (j *job) feedStdin(readers []*os.File) {
	a := j.run.agent
	stream, err := a.streams.take(link.Header{Kind: link.Stdin, Run: uint32(j.run.number)}, a.link.Closed())
	if err == nil {
		defer stream.Close() // or the link would keep it, with its unread input, through later runs
	}
	for buffer, ok := make([]byte, 64<<10), err == nil; ok; {
		n, err := stream.Read(buffer)
		readers = slices.DeleteFunc(readers, func(f *os.File) bool {
			_, err := f.Write(buffer[:n])
			return err != nil && f.Close() == nil
		})
		ok = err == nil && (len(readers) > 0 || len(j.Wireup.Hosts) > 1) // other hosts may still be reading
	}
	for _, f := range readers {
		f.Close()
	}
}
