// Package bootstrap finds out what started this process, and joins its job.
package bootstrap

import (
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/internal/wireup/pmi"
	"github.com/muster-mpi/muster/internal/wireup/pmix"
)

// ErrNone says that this process was started alone, and so is a job of one rank.
var ErrNone = errors.New("no launcher")

const anyLauncher = "start the program with `muster run`"

// Join connects to the launcher that the environment describes. It prefers PMI-1,
// whose inherited socket is more surely the nearest launcher's than an address is.
func Join(getenv func(string) string) (wireup.Client, error) {
	server := getenv("PMIX_SERVER_URI3")
	if server == "" || getenv("PMI_FD") != "" && !ranksByPMIx(getenv) {
		return connect(getenv)
	}
	// A PMIx server admits whoever has the variables, as a rank's child does, and so does a second Init.
	release, first := claim(fmt.Sprintln(server, getenv("PMIX_NAMESPACE"), getenv("PMIX_RANK")))
	if !first {
		return nil, fmt.Errorf("rank %s has joined already, by an earlier Init of this process or of another that has its "+
			"environment; pass the first Init's communicator on, or unset the PMI_ and PMIX_ variables to run a child alone",
			getenv("PMIX_RANK"))
	}
	client, err := connect(getenv)
	if err != nil {
		release()
	}
	return client, err
}

// Rejoin is Join for a process that has joined its job and left it. All ranks of the job must do so.
func Rejoin(getenv func(string) string) (wireup.Client, error) {
	if getenv("PMI_FD") != "" && !ranksByPMIx(getenv) {
		return nil, fmt.Errorf("this launcher admits a rank only once; open a session before MPI_Finalize, or %s",
			anyLauncher)
	} else if getenv("PMIX_RANK") == "" {
		return nil, ErrNone
	}
	client, err := joinPMIx(getenv)
	if err != nil {
		return nil, err
	}
	return rejoined{client}, nil
}

// rejoined keeps what a rank puts apart from what it put before it left.
type rejoined struct{ wireup.Client }

func (r rejoined) Put(key string, value []byte) error       { return r.Client.Put("again."+key, value) }
func (r rejoined) Get(rank int, key string) ([]byte, error) { return r.Client.Get(rank, "again."+key) }

// ParentPort returns none, since the parent has been met already.
func (rejoined) ParentPort() (string, error) { return "", nil }

func connect(getenv func(string) string) (wireup.Client, error) {
	switch {
	case getenv("PMI_FD") != "":
		client, err := pmi.Dial(getenv)
		if errors.Is(err, pmi.ErrNoSocket) && ranksByPMIx(getenv) {
			return joinPMIx(getenv)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; %s and let any wrapper keep PMI_FD open, or unset the PMI_ variables to run it alone", err, anyLauncher)
		}
		return client, nil
	case getenv("PMI_PORT") != "":
		return nil, fmt.Errorf("the launcher offers PMI_PORT, which is not supported; leave out mpiexec's -pmi-port, or %s", anyLauncher)
	case getenv("PMIX_RANK") != "" || getenv("PMIX_NAMESPACE") != "":
		return joinPMIx(getenv)
	}
	return nil, whyNotAlone(getenv)
}

// ranksByPMIx reports whether Open MPI's launcher or muster numbered this process
// as PMIx does. A dead PMI_FD is then that of an srun which started their daemon,
// or one that a wrapper closed. Otherwise PMIx may belong to some outer job.
func ranksByPMIx(getenv func(string) string) bool {
	return getenv("PMIX_RANK") != "" && getenv("PMIX_RANK") == getenv("OMPI_COMM_WORLD_RANK")
}

func joinPMIx(getenv func(string) string) (wireup.Client, error) {
	client, err := pmix.Dial(getenv)
	if err != nil {
		return nil, fmt.Errorf("%w; %s, or unset the PMIX_ variables to run it alone", err, anyLauncher)
	}
	return client, nil
}

// whyNotAlone looks for signs that this process is one of several, each of which
// would silently be a job of its own. An allocation is no such sign: a batch
// script has SLURM_NTASKS and SLURM_PROCID too, but no step.
func whyNotAlone(getenv func(string) string) error {
	for _, sign := range []struct{ name, alone, fix string }{
		{"OMPI_COMM_WORLD_SIZE", "1", anyLauncher},
		{"PMI_SIZE", "1", anyLauncher},
		{"MV2_COMM_WORLD_SIZE", "1", anyLauncher},
		{"SLURM_STEP_NUM_TASKS", "1", "give srun --mpi=pmix or --mpi=pmi2, or " + anyLauncher},
		// With no size to go by, at least the other ranks fail.
		{"PMI_RANK", "0", anyLauncher},
		{"FLUX_TASK_RANK", "0", anyLauncher},
		{"PALS_RANKID", "0", anyLauncher},
		{"ALPS_APP_PE", "0", anyLauncher},
	} {
		if value := getenv(sign.name); value != "" && value != sign.alone {
			return fmt.Errorf("%s=%s shows a launcher, but it offers neither PMI nor PMIx; %s (or unset %[1]s to run alone)", sign.name, value, sign.fix)
		}
	}
	return ErrNone
}
