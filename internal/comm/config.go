package comm

import (
	"fmt"
	"strconv"

	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/pmi"
)

// Config is all that an engine takes from its surroundings.
type Config struct {
	Getenv func(string) string
	Exit   func(code int) // ends this rank after an abort, and does not return

	// The rest is for ranks that share a process.

	Client  wireup.Client   // if nil, the environment names the launcher
	Network *inproc.Network // if not nil, it carries all messages
	Aborted <-chan struct{} // closing it fails the engine with ErrAborted
	Host    string          // if not empty, the host to pretend to be on; TCP then stays on loopback
}

// connect finds the launcher, or makes a job of one rank if there is none.
func (c Config) connect() (wireup.Client, error) {
	if c.Client != nil {
		return c.Client, nil
	}
	if c.Getenv("PMI_FD") != "" {
		client, err := pmi.Dial(c.Getenv)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrLaunch, err)
		}
		return client, nil
	}
	if name := c.foreignLauncher(); name != "" {
		return nil, fmt.Errorf("%w: %s=%s shows a launcher, but it offers no PMI_FD; start the program with `muster run`",
			ErrLaunch, name, c.Getenv(name))
	}
	return inproc.NewJob(1).Client(0), nil
}

// foreignLauncher returns a variable that shows this process to be one of several.
// Running alone then would silently give N jobs of size 1.
func (c Config) foreignLauncher() string {
	for _, name := range []string{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_PORT"} {
		if c.Getenv(name) != "" {
			return name
		}
	}
	for _, name := range []string{"SLURM_STEP_NUM_TASKS", "PMI_SIZE"} {
		if n, err := strconv.Atoi(c.Getenv(name)); err == nil && n > 1 {
			return name
		}
	}
	return ""
}
