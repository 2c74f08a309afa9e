package plan_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// line is a command line, with variables before it as in a shell, and what should come of it.
type line struct {
	command string
	want    string // each rank's host and CPUs, or after "refused: " a part of the message
	warns   string // a part of the warnings; "" for none
}

func inFolderWith(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func checkLines(t *testing.T, m plan.Machine, lines ...line) {
	t.Helper()
	for _, l := range lines {
		args := strings.Fields(l.command)
		first := slices.IndexFunc(args, func(arg string) bool { return arg[0] == '-' || !strings.Contains(arg, "=") })
		got, warnings := outcome(m, args[:first], args[first:])
		if part, isRefusal := strings.CutPrefix(l.want, "refused: "); isRefusal {
			if !strings.HasPrefix(got, "refused: ") || !strings.Contains(got, part) {
				t.Errorf("%s:\n got %s\nwant %s", l.command, got, l.want)
			}
		} else if got != l.want || !strings.Contains(warnings, l.warns) || l.warns == "" && warnings != "" {
			t.Errorf("%s:\n got %s, with %q\nwant %s, with %q", l.command, got, warnings, l.want, l.warns)
		}
	}
}

func outcome(m plan.Machine, env, args []string) (ranks, warnings string) {
	job, err := read(env, args...)
	if err != nil {
		return "refused: " + err.Error(), ""
	}
	p, err := job.Place(slices.Repeat([]plan.Machine{m}, len(job.Allocation.Hosts)))
	if err != nil {
		return "refused: " + err.Error(), ""
	}
	var each []string
	for rank, r := range ranksOf(p) {
		each = append(each, strings.TrimPrefix(r[0], "n0")+r[1])
		if gpus := p.GPUs[rank].IDs; gpus != nil {
			each[rank] += "/" + strings.Join(gpus, ",")
		}
	}
	return strings.Join(each, " "), strings.Join(slices.Concat(job.Warnings, p.Warnings), "\n")
}

func described(t *testing.T, description string) plan.Machine {
	return plan.Machine{Topology: machine(t, description)}
}

const (
	inPBS   = "PBS_JOBID=1 PBS_ENVIRONMENT=PBS_BATCH PBS_NODEFILE=nodes "
	inSlurm = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a,b SLURM_TASKS_PER_NODE=2(x2) "
)

func TestThreadedRanksUseAllHosts(t *testing.T) {
	inFolderWith(t, map[string]string{"nodes": "a\na\na\nb\nb\nb\n"})
	checkLines(t, described(t, "pack:2 [numa] core:8"),
		line{"OMP_NUM_THREADS=8 -H a:16,b:16 -n 4", "a0-7 a8-15 b0-7 b8-15", ""},
		line{"OMP_NUM_THREADS=8 -H a:16,b:16 -n 3", "a0-7 a8-15 b0-7", ""},
		line{"OMP_NUM_THREADS=8 -H a:16,b:16 -n 4 --bind-to none", "a a b b", ""},
		line{"OMP_NUM_THREADS=8 -H a:16,b:16 -n 4 --bind-to package", "a0-7 a8-15 b0-7 b8-15", ""},
		line{"GOMAXPROCS=16 -H a:16,b:16 -n 4", "a0-7 a8-15 b0-7 b8-15", "set GOMAXPROCS=8"},
		line{"OMP_NUM_THREADS=8 -H a:16,b:1 -n 5", "a0-3 a4-7 a8-11 a12-15 b0-7", "set OMP_NUM_THREADS=4"},
		line{"OMP_NUM_THREADS=5 -H a:16,b:16 -n 3", "a0-4 a8-12 b0-4", ""}, // a third on a would lie across packages
		line{"OMP_NUM_THREADS=4 -H a:2,b:2 -n 2", "a0-3 a8-11", "no rank runs on b"},
		line{"-H a:16,b:16 -n 2 io : -n 2 -x OMP_NUM_THREADS=8 solver", "a8 a9 a0-7 b0-7", ""},
		line{"OMP_NUM_THREADS=8 -H a:16,b:16 -n 4 --compat 4", "a0-7 a8-15 a0-7 a8-15", "no rank runs on b"},
	)
	checkLines(t, described(t, "pack:1 core:3"), line{inPBS + "OMP_NUM_THREADS=3 -n 2", "a0-2 b0-2", ""})
	checkLines(t, described(t, "pack:2 core:4"), line{"OMP_NUM_THREADS=3 --hostfile nodes -n 2", "a0-2 b0-2", ""})

	quota := described(t, "pack:1 core:8")
	quota.Quota = 4
	checkLines(t, quota, line{"OMP_NUM_THREADS=4 -H a:8,b:8 -n 2", "a b", ""})
}

func TestThreadedRanksStayTogether(t *testing.T) {
	checkLines(t, described(t, "pack:1 [numa] l3:4 core:8"),
		line{"OMP_NUM_THREADS=6 -n 4", "0-5 8-13 16-21 24-29", ""},
		line{"OMP_NUM_THREADS=3 -n 4", "0-2 3-5 8-10 11-13", ""},
		line{"OMP_NUM_THREADS=6 -n 5", "0-5 6-11 12-17 18-23 24-29", ""}, // not all can
		line{"-n 4 -x OMP_NUM_THREADS=2 a : -n 4 -x OMP_NUM_THREADS=6 b",
			"6-7 14-15 22-23 30-31 0-5 8-13 16-21 24-29", ""},
	)
	checkLines(t, described(t, "pack:2 [numa] l3:2 core:4"), line{"OMP_NUM_THREADS=3 -n 3", "0-2 8-10 4-6", ""})
	checkLines(t, described(t, "pack:2 core:4"), line{"OMP_NUM_THREADS=3 -n 2", "0-2 4-6", ""})
	checkLines(t, described(t, "pack:2 l3:1 numa:2 core:4"), line{"OMP_NUM_THREADS=6 -n 2", "0-5 8-13", ""})

	beside := described(t, "pack:1 [numa] l3:4 core:4")
	beside.Busy = cpuset.Of(1, 2)
	checkLines(t, beside, line{"OMP_NUM_THREADS=3 -n 2", "4-6 8-10", ""})
}

func TestPBSThreadCountNamesItsCause(t *testing.T) {
	inFolderWith(t, map[string]string{"nodes": "a\na\n"})
	checkLines(t, described(t, "pack:1 core:2"),
		line{inPBS + "OMP_NUM_THREADS=2 NCPUS=2 x", "a0 a1", "(set by PBS, from ompthreads or else ncpus) is 2"},
		line{inPBS + "OMP_NUM_THREADS=2 NCPUS=2 x", "a0 a1", "add ompthreads=1 to the select statement"},
		line{inPBS + "OMP_NUM_THREADS=3 NCPUS=2 x", "a0 a1", "so set OMP_NUM_THREADS=1"},
	)
}

func TestEachProgramHasItsOwnPolicy(t *testing.T) {
	checkLines(t, described(t, "pack:2 [numa] core:4"),
		line{"--bind-to core -n 2 a : --map-by slot:pe=3 -n 2 b", "0 4 1-3 5-7", ""},
		line{"--map-by slot:pe=2 -n 2 a : --map-by core -n 2 b", "0-1 2-3 4 5", ""},
		line{"--map-by core --bind-to core -n 2 a : --bind-to none -n 1 b : -n 1 c", "0 1  3", ""},
		line{"--map-by core -n 2 a : --map-by package --bind-to package -n 2 b", "0 1 0-3 4-7", ""},
		line{"--map-by package --bind-to package -n 1 a : --map-by numa --bind-to numa -n 1 b", "0-3 4-7", ""},
		line{"--map-by package --bind-to package -n 2 a : --bind-to core -n 2 b", "0-3 4-7 1 5", ""},
		line{"--bind-to package -n 1 a : --map-by slot:pe=2 -n 1 b", "0-3 4-5", ""},
		line{"--map-by slot:pe=2 -n 1 a : --bind-to numa -n 1 b", "0-1 0-3", ""},
		line{"-n 1 a : --bind-to none -n 1 b", "0 ", ""},
		line{"--cpu-list 0,1 -n 1 a : --cpu-list 6,7 -n 1 b", "0-1 6-7", ""},
		line{"-H a:8,b:8 --map-by slot:pe=4 -n 2 x : --map-by slot:pe=2 -n 2 y", "a0-3 a4-7 b0-1 b2-3", ""},
		line{"--map-by slot:pe=4 -n 2 a : --map-by core --bind-to core -n 1 b",
			"refused: program 2: the programs before it leave 0 free cores", ""},
		line{"--map-by slot:pe=4 -n 2 a : --map-by core --bind-to core:overload-allowed -n 1 b", "0-3 4-7 0", ""},
		line{"--staged -n 1 a : --bind-to none -n 1 b",
			"refused: --staged runs all programs' tasks in the same places", ""},

		// Programs share one round of the hosts.
		line{"-H a:8,b:8,c:8,d:8 --map-by node --bind-to core -n 2 x : -n 2 y", "a0 b0 c0 d0", ""},
		line{"-H a:8,b:8,c:8 --map-by node --bind-to core -n 2 x : --bind-to none -n 2 y", "a0 b0 c a", ""},
		line{"-H a:8,b:8,c:8,d:8 --map-by node --bind-to none --compat 4 -n 2 x : -n 2 y", "a b a b",
			"no rank runs on c, d"},
	)
	checkLines(t, plan.Machine{Topology: withGPUs(t, topo.NVIDIA)},
		line{"--map-by gpu -n 2 sim : --map-by core -n 2 io", "2-3/0 4-5/1 0 1", ""},
		line{"--map-by gpu -n 9 a", "/0 /1 /2 /3 /0 /1 /2 /3 /0", "cores near them, so none is bound"},
		line{"--map-by gpu -n 2 a : --bind-to core -n 2 b", "2-3/0 4-5/1 12/2 14/3", ""},
	)
}

func TestNothingIsDroppedSilently(t *testing.T) {
	inFolderWith(t, map[string]string{"ranks": "rank 0=a.lab.test slot=1\nrank 1=a.lab.test slot=2\n",
		"nodes": "a\nb\n"})
	checkLines(t, described(t, "pack:2 [numa] core:2"),
		line{"--hostfile nodes -n 2", "a0 a1", "no rank runs on b, as the hosts before take them all; --map-by node"},
		line{"-H a,b,c -n 2", "a0 b0", "no rank runs on c, as the job has only 2 ranks"},
		line{"-H n0,a --nolocal", "a0", ""},
		line{inSlurm + "-n 2", "a0 a1", ""},
		line{"-H a:0,b:2", "b0 b1", ""},
		line{"-H a:0", "refused: leave no host", ""},

		line{"-n 3 -n 1", "0", "-n 1 overrides -n 3"},
		line{"--map-by core --map-by package -n 2", "0-1 2-3", "--map-by package overrides --map-by core"},
		line{"--map-by core --map-by :oversubscribe -n 1", "0", ""},
		line{"--bind-to core --bind-to core -n 1", "0", ""},
		line{"--oversubscribe --nooversubscribe -n 1", "0", "--nooversubscribe overrides --oversubscribe"},
		line{"--cpus-per-proc 3 --map-by slot:pe=2 -n 1", "0-1", "overrides the 3 cores"},
		line{"--map-by slot:pe=2 --bind-to none -n 1", "", "--bind-to none overrides pe=2"},
		line{"--map-by pe-list=0,1:pe=2 -n 1", "0-1", "overrides pe=2"},
		line{"--cpu-list 0,1 --bind-to core -n 1", "0-1", "overrides --bind-to core"},
		line{"-H a:2 -rf ranks", "a1 a2", ""},
		line{"-H a.east:2,a.west:2 -rf ranks", "refused: a.lab.test is not in the host list", ""},
		line{"-H a:2 -rf ranks --map-by node", "a1 a2", "overrides --map-by node"},
		line{"-H a:2 -rf ranks --rank-by node", "a1 a2", "overrides --rank-by node"},
		line{"-H a:2 -rf ranks --bind-to none", "a a", ""},
		line{"-H a:2 -rf ranks --bind-to none --compat 4", "a1 a2", "overrides --bind-to none"},
		line{"--compat 5 -n 1 --map-by ppr:2:node:span --bind-to core", "refused: --rank-by span", ""},

		line{"-n 1 --mca paffinity-alone 1", "0", "did you mean mpi_paffinity_alone?"},
		line{"-n 1 --mca mpi_conect_timeout 3", "0", "did you mean mpi_connect_timeout?"},
		line{"-n 1 --mca mpi_connect_timeout 3", "0", ""},
		line{"-n 1 --mca mpi_connect_timeout 1m", "0", "needs a whole number of seconds"},
		line{"-n 1 --mca mpi_check_poll_limit 0.5", "0", "needs a whole number of seconds"},
		line{"-n 1 --mca base_mapping_policy core", "0", "did you mean rmaps_base_mapping_policy?"},
		line{"-n 1 --output-filename log:nocpy", "0", "did you mean :nocopy?"},

		// Slurm sets these in every job.
		line{"OMPI_MCA_plm_slurm_args=--external-launcher PRTE_MCA_plm_slurm_args=--external-launcher " +
			"HYDRA_BOOTSTRAP=slurm " +
			"HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher I_MPI_HYDRA_BOOTSTRAP=slurm " + inSlurm + "-n 1", "a0", ""},
		line{"OMPI_MCA_plm_slurm_args=--cpu-bind=none -n 1", "0",
			"plm_slurm_args (from OMPI_MCA_plm_slurm_args) is ignored"},
	)
}

func TestColons(t *testing.T) {
	checkLines(t, described(t, "core:2"),
		line{"-n 2 echo -n : -s 200 -S 8", `refused: a ":" starts another program`, ""},
		line{"-n 1 tr a : -Z", `refused: a ":" starts another program`, ""},
		line{"-n 1 cut -d :", `refused: write -- before the program`, ""},
		line{"-n 1 -- echo a : b :", "0", ""},
		line{"-n 1 -- echo -n : -s 200", "0", ""},
		line{"-n 1 -- echo a : b : -x A=1 -n 1 c", "0 1", ""},
	)
}

func TestSchedulersShapeTheDefaults(t *testing.T) {
	const lsf = "LSB_JOBID=1 LSB_DJOB_HOSTFILE=nodes LSB_AFFINITY_HOSTFILE="
	inFolderWith(t, map[string]string{"nodes": "a\na\nb\n", "tasks": "a 4,5 1 2\r\nb.lab 0,1,2\r\na 7\r\n",
		"empty": "", "other": "c 1\n"})
	checkLines(t, described(t, "pack:2 [numa] core:2 pu:2"),
		// Open MPI 4.1 has not counted a scheduler's slots when it chooses its defaults.
		line{inSlurm + "x", "a0-1 a2-3 b0-1 b2-3", ""},
		line{inSlurm + "--compat 4 x", "a0-1 a2-3 b0-1 b2-3", ""},
		line{inSlurm + "-n 4 x", "a0-3 a4-7 b0-3 b4-7", ""},
		line{inSlurm + "-N 2 x", "a0-3 a4-7 b0-3 b4-7", ""},

		line{lsf + "tasks x", "a4-5 b0-2 a7", ""},
		line{lsf + "tasks --compat 5 -n 1 x : -n 1 y", "a4-5 b0-2", ""},
		line{lsf + "tasks --bind-to none x", "a a b", ""},
		line{lsf + "empty -n 1 x", "a0-1", ""},
		line{lsf + "other -n 1 x", "a0-1", "LSB_AFFINITY_HOSTFILE is left aside: other:1: c is not among"},

		// A task of `flux run` stays on its host, whatever allocation Flux itself runs in.
		line{inSlurm + "FLUX_URI=local://x FLUX_JOB_ID=f1 -n 1 x", "0-1", ""},
	)
}

func TestHydraRules(t *testing.T) {
	inFolderWith(t, map[string]string{
		"hosts": "\ufeffa\r\n\r\nb # second\r\n", "counts": "a:2\nb\na\n", "slots": "a slots=2\nb slots=2\n",
		"bound": "a:2 binding=user:3,1\nb\n", "mpd": "a:2 ifhn=10.0.0.1\n",
		"jobs": "-f hosts -bind-to socket \\\r\n  -n 1 x\r\n-n 2 y\r\n", ".mpiexec.hydra.conf": "-ppn 2 -hosts c,d\n",
	})
	m := described(t, "pack:2 [numa] core:2")
	checkLines(t, m,
		line{"-f hosts x", "a b", ""},
		line{"-f hosts -n 5 x", "a b a b a", ""},
		line{"HYDRA_HOST_FILE=counts -n 6 x", "a a b a a a", ""},
		line{"-hosts a,b -ppn 2 -n 3 x : y", "a a b b a a b", ""},
		line{"-hosts a:2,b,c -rankmap [2,0]x2,1 -n 5 x", "c a c a b", ""},
		line{"-hosts a,b -rankmap 0,2 x", "refused: names entry 2, but the host list has 2", ""},
		line{"-hosts n0,a,b -skip-launch-node x", "a b", ""},
		line{"-f counts -bind-to core -n 4 x", "a0 a1 b0 a2", ""},
		line{"-f hosts -bind-to core:overload-allowed -n 2 x", "a0 b0", ""},
		line{"-f hosts -map-by socket -n 2 x", "a b", "-map-by socket has no effect"},
		line{"OMP_NUM_THREADS=2 -f hosts -ppn 2 x", "a0-1 a2-3 b0-1 b2-3", ""},
		line{"--hostfile bound x", "a3 a1 b", ""},
		line{"-f mpd x", "refused: name the interface with -iface", ""},
		line{"-configfile jobs", "a0-1 b0-1 a2-3", ""},
		line{"-bind-to none -configfile jobs", "a b a", ""},
		line{"HOME=. x", "c c d d", ""},
		line{"HOME=. -f hosts -ppn 1 x", "a b", ""},

		line{inSlurm + "-f hosts -n 2 x", "a b", ""},
		line{inSlurm + "HYDRA_HOST_FILE=hosts x", "a b", ""},
		line{inSlurm + "HYDRA_HOST_FILE=mpd x", "a a b b", "HYDRA_HOST_FILE is left aside"},
		line{inSlurm + "-ppn 3 -n 6 x", "a a a b b b", ""},
		line{inSlurm + "-rmk user -n 1 x", "0", ""},
		line{inSlurm + "-rmk user -launcher ssh -hosts c x", "c", ""},

		// Open MPI's reading stays where something asks for it.
		line{"-f slots -n 3 --bind-to none x", "a a b", ""},
		line{"-f hosts --map-by slot -n 2 x", "a0 a1", "no rank runs on b"},
		line{"-f hosts -map-by socket -bind-to core:overload-allowed -n 2 x", "a0 a2", "no rank runs on b"},
		line{"-f hosts --use-hwthread-cpus -n 2 x", "a0 a1", "no rank runs on b"},
		line{"-f hosts -N 2 --bind-to none x", "a a b b", ""},
		line{"-f hosts --compat 4 -n 5 --bind-to none x", "a a a a b", ""},
		line{"-f hosts --map-by package --bind-to core -n 2 x", "a0 a2", "write it with one dash"},
		line{"OMPI_MCA_rmaps_base_mapping_policy=node -f hosts --bind-to none x", "a b a b a b a b", ""},
		line{"-machinefile hosts -n 5 --bind-to none x", "a a a a b", ""},
		line{"-hosts a,b --map-by node -n 3 x", "refused: 3 ranks need 3 slots", ""},
		line{"-f slots -order-nodes up x", "refused: -order-nodes and -rankmap are Hydra's", ""},

		// Hydra's bindings go with any hosts.
		line{"-bind-to core:2 -n 3 x", "0-1 2-3 0-1", ""},
		line{"-bind-to user:1x2,0+3 -n 4 x", "1 1 0,3 ", "has CPUs for 3 of the 4 ranks"},
		line{"-bind-to user:9 x", "refused: names CPU 9, but the usable CPUs of n0 are 0-3", ""},
		line{"-bind-to core:9 x", "refused: core:9 needs 9 for a rank, but n0 has 4", ""},
		line{"-bind-to die x", "refused: muster has no level die", ""},
		line{"-f slots -bind-to core:2 -n 3 x", "a0-1 a2-3 b0-1", ""},
		line{"-H a:2,b:2 --map-by node -bind-to core:2 x", "a0-1 b0-1 a2-3 b2-3", ""},
		line{"--map-by ppr:1:package -bind-to core:2 x", "refused: --map-by slot:pe=2", ""},
		line{"HYDRA_BINDING=rr --bind-to package -n 1 x", "0-1", ""},
	)
	m.Busy = cpuset.Of(0)
	checkLines(t, m, line{"-bind-to core:2 x", "1-2", ""}, line{"-bind-to user:0 x", "0", ""})
	checkLines(t, plan.Machine{Topology: withGPUs(t, topo.NVIDIA)},
		line{"-bind-to gpu -n 3 x", "2-3 4-5 12-13", ""},
		line{"-bind-to gpu3 x", "14-15", ""},
		line{"-bind-to ib -n 2 x", "4-5 14-15", ""},
		line{"-bind-to eth0 x", "refused: n0 has no device eth0", ""},
		line{"-ppn 2 -g 2 x", "/0,1 /2,3", ""},
	)
}

func TestOtherLaunchersGetTheirEquivalents(t *testing.T) {
	checkLines(t, described(t, "core:4"),
		line{"-n 1 --depth 4 x", "refused: --map-by slot:pe=4", ""},
		line{"-n 1 -d 4 x", "refused: --map-by slot:pe=N", ""},
		line{"-n 1 --cpu-bind list:0,2:4-7 x", "refused: -bind-to user:0+2,4-7", ""},
		line{"-n 1 --cpu-bind=thread x", "refused: --bind-to hwthread", ""},
		line{"-n 1 -binding domain=socket x", "refused: --map-by package --bind-to package", ""},
		line{"-n 1 -membind bind:1 x", "refused: numactl --membind=1", ""},
		line{"-n 1 -outfile-pattern out.%j x", "refused: %j is unknown; use %r", ""},
		line{"-n 1 -prepend-pattern 100% x", "refused: write %% for", ""},
		line{"-n 1 -gwdir /tmp x", "refused: Use -wdir", ""},
		line{"-n 1 -s all x", "0", "--stdin all"},
		line{"-hosts a,b -rr -n 3 x", "a b a", ""},
		line{"I_MPI_PIN_DOMAIN=socket -n 1 x", "0",
			"I_MPI_PIN_DOMAIN=socket is ignored. Use --map-by package --bind-to package"},
		line{"-genv I_MPI_PIN_PROCESSOR_LIST=0,3 -n 1 x", "0", "Use -bind-to user:0,3"},
		line{"I_MPI_PIN=off -n 1 x", "0", "Use --bind-to none"},
		line{"I_MPI_PIN=1 HYDRA_ENV=all -n 1 x", "0", ""},
		line{"I_MPI_PIN_PROCESSOR_LIST=4,0-2 -n 1 x", "0", "Use -bind-to user:4,0,1,2."},
	)
}

func TestNamesThatOverrideAHostfileSaySo(t *testing.T) {
	inFolderWith(t, map[string]string{"hosts": "a\nb\n"})
	checkLines(t, described(t, "core:4"),
		line{"--hostfile hosts -H b:2", "b0 b1", ""},
		line{"--hostfile hosts -H b,c", "b0 c0", "-H overrides the hostfile hosts, which lacks c"},
		line{"-f hosts -hosts c", "c0", "-hosts overrides the hostfile hosts, which lacks c"},
	)
}

func TestInheritedGPULists(t *testing.T) {
	intel := withGPUs(t, topo.Intel)
	for i := range 4 {
		intel.Devices[i].Stacks = 2
	}
	mixed := withGPUs(t, topo.NVIDIA)
	mixed.Devices[0].Model = 0x20b0
	reversed := withGPUs(t, topo.AMD)
	for i := range 4 {
		reversed.Devices[i].Order = 9 - i
	}
	amd, nvidia := withGPUs(t, topo.AMD), withGPUs(t, topo.NVIDIA)
	for _, c := range []struct {
		machine                   *topo.Topology
		variables                 string
		want, sets, leaves, warns string
	}{
		{amd, "CUDA_VISIBLE_DEVICES=2,3", "12-13/2 14-15/3", "ROCR_VISIBLE_DEVICES=2 CUDA_VISIBLE_DEVICES=0", "", ""},
		{amd, "CUDA_VISIBLE_DEVICES=3 HIP_VISIBLE_DEVICES=", "14-15/3", "HIP_VISIBLE_DEVICES=0", "", ""},
		{amd, "CUDA_VISIBLE_DEVICES=2,3 ROCR_VISIBLE_DEVICES=2,3", "12-13/2 14-15/3", "ROCR_VISIBLE_DEVICES=2", "", ""},
		{amd, "CUDA_VISIBLE_DEVICES=2 HIP_VISIBLE_DEVICES=1", "4-5/1", "ROCR_VISIBLE_DEVICES=1", "", ""},
		{reversed, "ROCR_VISIBLE_DEVICES=0,3", "14-15/0 2-3/3", "ROCR_VISIBLE_DEVICES=0", "", ""},
		{intel, "ZE_AFFINITY_MASK=2,3", "4/2 5/3", "ZE_AFFINITY_MASK=2 ZE_FLAT_DEVICE_HIERARCHY=FLAT", "", ""},
		{intel, "ZE_AFFINITY_MASK=7 ZE_FLAT_DEVICE_HIERARCHY=COMBINED", "14-15/7",
			"ZE_FLAT_DEVICE_HIERARCHY=COMBINED", "", ""},
		{intel, "ZE_AFFINITY_MASK=2,3 ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "12-13/2 14-15/3",
			"ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "", ""},
		{intel, "ZE_AFFINITY_MASK=2.1", "12-13/2.1", "ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "", ""},
		{nvidia, "", "2-3/0 4-5/1 12-13/2 14-15/3", "CUDA_DEVICE_ORDER=PCI_BUS_ID", "", ""},
		{nvidia, "CUDA_VISIBLE_DEVICES=1", "4-5/1", "CUDA_VISIBLE_DEVICES=1", "CUDA_DEVICE_ORDER", ""},
		{mixed, "CUDA_VISIBLE_DEVICES=1", "4-5/1", "CUDA_VISIBLE_DEVICES=1", "CUDA_DEVICE_ORDER",
			"GPUs of different models"},
		{mixed, "CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID", "4-5/1", "CUDA_DEVICE_ORDER=PCI_BUS_ID", "", ""},
	} {
		// A host reports its own lists. How they count comes from the caller.
		m := plan.Machine{Topology: c.machine, Visible: map[string]string{}}
		for entry := range strings.FieldsSeq(c.variables) {
			if name, value, _ := strings.Cut(entry, "="); slices.Contains(place.GPUVariables(), name) {
				m.Visible[name] = value
			}
		}
		checkLines(t, m, line{c.variables + " --map-by gpu", c.want, c.warns})
		p, err := placeOn(m, strings.Fields(c.variables), "--map-by", "gpu")
		if err != nil {
			continue
		}
		env := p.GPUs[0].Env
		for entry := range strings.FieldsSeq(c.sets) {
			if !slices.Contains(env, entry) || c.leaves != "" && strings.Contains(strings.Join(env, " "), c.leaves) {
				t.Errorf("%s: rank 0 gets %v; want %s and no %s", c.variables, env, entry, c.leaves)
			}
		}
	}
}

// The launcher keeps a job off other jobs' hosts by naming the rest.
func TestHydraOrderOnFewerHosts(t *testing.T) {
	job, err := read(nil, "-hosts", "a:2,b:2,c:2", "-n", "3", "x")
	if err != nil {
		t.Fatal(err)
	}
	job.Allocation.Programs[0].Hosts, job.Allocation.Hosts[1].Slots = []place.Share{{Host: 1}, {Host: 2}}, 1
	p, err := job.Place(slices.Repeat([]plan.Machine{described(t, "core:2")}, 3))
	if err != nil || !slices.Equal(ranksOf(p), [][2]string{{"b", ""}, {"c", ""}, {"c", ""}}) {
		t.Errorf("got %v, %v", p, err)
	}
}
