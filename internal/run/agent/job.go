package agent

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/pmix"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// job is this host's part of one job.
type job struct {
	*agent
	*link.Job
	number   int
	programs map[int]*program
	store    *wireup.Store
	pmix     *pmix.Server

	mu       sync.Mutex
	progress map[int]progress
	spawns   []func(job string, err error) // by id
	waiting  sync.Once
	exits    atomic.Int64
}

// progress is how far a rank has come with MPI.
type progress struct{ joined, finalized bool }

func (j *job) report(r link.Report) {
	r.Job = j.number
	j.link.Send(r)
}

// settleIn makes what all jobs on this host share.
func (a *agent) settleIn(executable bool) (err error) {
	a.outliveSignals() // from here on, SIGPIPE from a dead launcher would leave files behind
	if a.dir, err = a.scratch.create(executable); err != nil {
		return err
	}
	if a.asker, err = stall.Listen(func() { a.link.Send(link.Report{Watched: true}) }); err != nil {
		return err
	}
	stream, ok := <-a.streams[link.Output]
	if !ok {
		return io.ErrUnexpectedEOF
	}
	a.output = newRelay(stream)
	return nil
}

// prepare does all that can fail before a rank starts, so that a job starts whole or not at all.
func (a *agent) prepare(number int, spec *link.Job) (j *job, err error) {
	if a.output == nil {
		if err := a.settleIn(slices.ContainsFunc(spec.Programs, func(p link.Program) bool { return p.Size > 0 })); err != nil {
			return nil, err
		}
	}
	j = &job{agent: a, Job: spec, number: number, programs: map[int]*program{}, progress: map[int]progress{}}
	base := slices.Concat(promptOutput(), spec.Defaults, spec.Env, ownVariables(os.Environ()))
	for _, index := range spec.Needs {
		if j.programs[index], err = j.resolve(index, base); err != nil {
			return nil, err
		}
	}
	local := wireup.Local{Host: spec.Host, Dir: a.dir, Oversubscribed: spec.Oversubscribed, RepeatLogs: spec.RepeatHelp, FirstNodeRank: spec.FirstNodeRank}
	if number > 1 {
		if local.Dir, err = os.MkdirTemp(a.dir, "job"); err != nil {
			return nil, err
		}
	}
	machine, err := a.machine()
	if err != nil {
		return nil, err
	}
	local.Binding = bindings(machine.Topology, spec.Ranks)
	j.store = wireup.NewStore(spec.Wireup, local, j, func(m wireup.Message) { j.report(link.Report{Wireup: &m}) })
	if j.pmix, err = pmix.Listen(j.store); err != nil {
		return nil, fmt.Errorf("cannot serve PMIx on the loopback interface: %w", err)
	}
	return j, nil
}

// feedStdin copies the launcher's input to the ranks that read it, as fast as the slowest does.
func (j *job) feedStdin(readers []*os.File) {
	stream, ok := <-j.streams[link.Stdin]
	for buffer := make([]byte, 64<<10); ok; {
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
