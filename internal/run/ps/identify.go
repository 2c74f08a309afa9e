package ps

import (
	"cmp"
	"strconv"

	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/starter"
)

// The variables that muster gives a rank for the sake of `muster ps`.
const (
	JobVariable     = "MUSTER_JOB"
	PlannedVariable = "MUSTER_CPUS" // those that it was started on
)

// The variables by which other launchers' ranks are known.
const (
	openMPIMarker = "OMPI_COMM_WORLD_RANK"
	hydraMarker   = "MPI_LOCALRANKID"
	srunMarker    = "SLURM_STEP_ID"
)

// RankMarkers lists the variables without which a process is no rank.
func RankMarkers() []string { return []string{JobVariable, openMPIMarker, hydraMarker, srunMarker} }

// identify reads from a process's environment which rank of which job it is.
func identify(env func(string) string, parent int) (job Job, rank string) {
	job.Batch = cmp.Or(env("SLURM_JOB_ID"), env("PBS_JOBID"), env("LSB_JOBID"), env("JOB_ID"))
	var size string
	switch {
	case env(JobVariable) != "":
		job.ID, job.Launcher, rank, size = env(JobVariable), "muster", env("MUSTER_RANK"), env("MUSTER_SIZE")
	case env(openMPIMarker) != "":
		job.ID, job.Launcher = "ompi-"+env("PMIX_NAMESPACE"), "Open MPI"
		rank, size = env(openMPIMarker), env("OMPI_COMM_WORLD_SIZE")
	case env(hydraMarker) != "":
		job.ID, job.Launcher, rank, size = "hydra-"+strconv.Itoa(parent), "Hydra", env("PMI_RANK"), env("PMI_SIZE")
	case env(srunMarker) != "" && env(starter.CallbackVariable) == "": // that would be muster's own agents
		job.ID, job.Launcher = "slurm-"+job.Batch+"."+env(srunMarker), "srun"
		rank, size = env("SLURM_PROCID"), env("SLURM_STEP_NUM_TASKS")
	}
	job.Size, _ = strconv.Atoi(size) // 0 if unknown
	return job, rank
}

// starterOf returns the nearest ancestor that is no rank. Hydra gives its jobs no name, so that stands in.
func starterOf(pid int, env func(string) string) int {
	for env(hydraMarker) != "" && env(JobVariable) == "" {
		stat, err := proc.ReadStat(strconv.Itoa(pid))
		if err != nil {
			break
		}
		pid, env = stat.Parent, proc.Environment(stat.Parent)
	}
	return pid
}
