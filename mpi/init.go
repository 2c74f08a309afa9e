package mpi

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// Option changes how a rank starts. Only this package makes them; see [WithSetting].
type Option interface{ comm.Option }

// WithSetting gives the program's own value for a setting, such as "btl_tcp_if_include".
// It overrides parameter files, and the user's --mca and OMPI_MCA_ variables override it.
// A name that the library does not know has no effect.
func WithSetting(name, value string) Option { return comm.WithSetting(name, value) }

// Main runs f as one rank of a job, between [Init] and [Finalize]. If f returns an
// error or panics, Main prints that and ends the whole job with status 1.
func Main(f func(world *Comm) error, options ...Option) {
	world, err := Init(options...)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() {
		if p := recover(); p != nil {
			fmt.Fprintf(os.Stderr, "mpi: rank %d: panic: %v\n\n%s", world.Rank(), p, debug.Stack())
			world.Abort(1)
		}
	}()
	if err = f(world); err == nil {
		err = Finalize(world)
	}
	if err == nil {
		return
	}
	if errors.Is(err, ErrPeerLost) {
		// The launcher is probably about to end the job, for a better reason than ours.
		time.Sleep(time.Second)
	}
	if _, named := errors.AsType[*Error](err); !named {
		err = fmt.Errorf("mpi: rank %d: %w", world.Rank(), err)
	}
	fmt.Fprintln(os.Stderr, err)
	world.Abort(1)
}

// Init joins the job and returns the communicator of all its ranks. A rank calls it
// once: a second Init under a launcher fails, as does that of a child with the rank's environment.
// The launcher may be muster, srun with --mpi=pmix or --mpi=pmi2, MPICH's
// mpiexec or Open MPI's mpirun. Without a launcher the job has one rank; under one
// that it cannot join, Init fails.
func Init(options ...Option) (*Comm, error) {
	config := comm.ProcessConfig()
	for _, o := range options {
		config.Apply(o)
	}
	var recorder *tally.Recorder
	if config.Client == nil { // or it is one of a test's ranks, which share a process
		recorder = tally.Open(config.Getenv, config.Warn)
	}
	defer recorder.Begin("MPI_Init").End(0)
	instance, err := core.Init(config)
	if err != nil {
		return nil, newError("Init", Undefined, Undefined, err)
	}
	instance.CountTraffic(recorder)
	return newComm(instance.World, recorder), nil
}

// Finalize waits for all ranks to call it, and leaves the job. It is a collective of
// the world. Requests that are still pending fail with [ErrClosed], and their messages may be lost.
func Finalize(world *Comm) error {
	defer world.tally.Begin("MPI_Finalize").End(0)
	instance := world.core.Instance
	if world.core != instance.World {
		return world.wrap("Finalize", Undefined, errclass.Comm.Errorf("it takes the communicator that Init returned"))
	}
	err := instance.Finalize()
	if err == nil && world.check != nil && world.check.MustFail() {
		err = errors.New("the check has found errors")
	}
	return world.wrap("Finalize", Undefined, err)
}
