package agent

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/ps"
	"github.com/muster-mpi/muster/internal/run/starter"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// HostVariables lists, as patterns, the variables that describe a host or a
// login. A rank gets its own host's value of these, and the caller's of all others.
func HostVariables() []string {
	login := strings.Fields(`
		HOSTNAME HOST DISPLAY XAUTHORITY WAYLAND_DISPLAY TMPDIR TMP TEMP HOME USER LOGNAME KRB5CCNAME
		SSH_* XDG_RUNTIME_DIR XDG_SESSION_* DBUS_SESSION_BUS_ADDRESS`)
	return slices.Concat(login, starter.GPULists(), strings.Fields(`
		SLURMD_NODENAME SLURM_NODEID SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_JOB_GPUS SLURM_STEP_GPUS
		SLURM_TOPOLOGY_ADDR SLINGSHOT_* PBS_NODENUM PBS_TASKNUM PBS_VNODENUM FLUX_URI`))
}

// wireupVariables are those of an outer launcher, which would send ranks to the wrong server.
func wireupVariables() []string {
	return strings.Fields(`
		PMI_* PMIX_[^M]* OMPI_COMM_WORLD_* OMPI_MCA_ess OMPI_MCA_ess_base_jobid OMPI_MCA_ess_base_vpid
		OMPI_MCA_orte_hnp_uri OMPI_MCA_orte_orte_hnp_uri OMPI_MCA_orte_local_daemon_uri
		MUSTER_CALLBACK MUSTER_WATCH MUSTER_OVERSUBSCRIBED MUSTER_GPUS MUSTER_NIC MUSTER_OWNED MUSTER_SCRATCH MUSTER_TALLY
		MUSTER_FINDINGS`)
}

// installVariables look like wireupVariables, but tell a libpmix that has been moved where its files are.
func installVariables() []string {
	return strings.Fields(`PMIX_*PREFIX PMIX_DESTDIR PMIX_*BINDIR PMIX_*LIB*DIR PMIX_*DATA*DIR PMIX_SYSCONFDIR
		PMIX_*STATEDIR PMIX_*INCLUDEDIR PMIX_INFODIR`)
}

// promptOutput keeps the ranks' runtimes from holding lines back, and losing them in a crash, when their
// output is a pipe. Open MPI's launcher does that with a terminal, which is some ten times slower.
func promptOutput() []string {
	env := []string{"GFORTRAN_UNBUFFERED_PRECONNECTED=y", "PYTHONUNBUFFERED=1"}
	for _, name := range cmdline.StreamBuffering() {
		env = append(env, "OMPI_MCA_"+name+"=1")
	}
	return env
}

// named takes patterns that start with three plain letters.
func named(patterns []string) func(entry string) bool {
	return func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			if !strings.HasPrefix(name, pattern[:3]) {
				return false // nearly all, and much faster than matching
			}
			matched, _ := path.Match(pattern, name)
			return matched
		})
	}
}

// Portable returns the part of the caller's environment that goes to every host.
func Portable(environ []string) []string {
	isLocal, isInstall := named(slices.Concat(HostVariables(), wireupVariables())), named(installVariables())
	return slices.DeleteFunc(slices.Clone(environ),
		func(entry string) bool { return isLocal(entry) && !isInstall(entry) })
}

// baseEnv is what a program's ranks start from.
func (j *job) baseEnv(p link.Program) []string {
	inherited := j.Env
	if p.HostEnv {
		inherited = Portable(os.Environ())
	}
	return slices.Concat(promptOutput(), j.Defaults, inherited, ownVariables(os.Environ()), p.Inherited, j.Settings)
}

// ownVariables returns this host's values of the HostVariables.
func ownVariables(environ []string) []string {
	isOwn := named(HostVariables())
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return !isOwn(entry) })
}

// overlay joins lists of NAME=VALUE; a later value replaces an earlier one.
func overlay(lists ...[]string) []string {
	all := slices.Concat(lists...)
	joined := all[:0]
	index := make(map[string]int, len(all))
	for _, entry := range all {
		name, _, _ := strings.Cut(entry, "=")
		if i, ok := index[name]; ok {
			joined[i] = entry
		} else {
			index[name], joined = len(joined), append(joined, entry)
		}
	}
	return joined
}

// getenv returns the value that the program's ranks get.
func (p *program) getenv(name string) string {
	prefix := name + "="
	for _, list := range [][]string{p.override, p.env} {
		for _, entry := range slices.Backward(list) {
			if value, ok := strings.CutPrefix(entry, prefix); ok {
				return value
			}
		}
	}
	return ""
}

// identity tells a rank who it is, under Open MPI's names and our own.
func (j *job) identity(r link.Rank, mask cpuset.Set) []string {
	rank, size, localSize := strconv.Itoa(r.Rank), strconv.Itoa(j.Size), strconv.Itoa(max(len(j.Ranks), r.Local+1))
	env := []string{
		"OMPI_COMM_WORLD_NODE_RANK=" + strconv.Itoa(j.FirstNodeRank+r.Local),
		"OMPI_WORLD_SIZE=" + size, "OMPI_WORLD_LOCAL_SIZE=" + localSize, // 5.0's
		"OMPI_UNIVERSE_SIZE=" + strconv.Itoa(j.Wireup.Universe),
		ps.JobVariable + "=" + j.Wireup.Name,
		ps.PlannedVariable + "=" + mask.String(),
		j.run.agent.ledger.Bequeath(j.Owned),
		parentDirVariable + "=" + j.run.dir,
		stall.Variable + "=" + j.run.asker.Value(j.number),
	}
	for _, prefix := range []string{"OMPI_COMM_WORLD_", "MUSTER_"} {
		env = append(env, prefix+"RANK="+rank, prefix+"SIZE="+size,
			prefix+"LOCAL_RANK="+strconv.Itoa(r.Local), prefix+"LOCAL_SIZE="+localSize)
	}
	if j.Oversubscribed {
		env = append(env, "MUSTER_OVERSUBSCRIBED=1")
	}
	return append(env, j.run.findings.env()...)
}
