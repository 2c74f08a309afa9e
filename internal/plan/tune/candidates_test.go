package tune_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/tune"
)

// twoSockets is the test bed's machine, where CPUs 0-7 are NUMA node 0.
const twoSockets = "pack:2 [numa] core:4 pu:2"

// site is where commands are read and planned: a host called n0, and others like it.
type site struct {
	*testing.T
	machine plan.Machine
	env     []string
}

func on(t *testing.T, topology string, env ...string) site {
	t.Helper()
	machine, err := topo.Load(topology)
	if err != nil {
		t.Fatal(err)
	}
	return site{t, plan.Machine{Topology: machine}, env}
}

func (s site) system() alloc.System {
	return alloc.System{Getenv: cmdline.Context{Environ: s.env}.Getenv, Hostname: "n0"}
}

func (s site) read(args []string, tuning bool) (*plan.Job, []plan.Machine) {
	s.Helper()
	job, err := plan.Read(nil, args, cmdline.Context{Environ: s.env, Tuning: tuning}, s.system().Resolve)
	if err != nil {
		s.Fatalf("%q: %v", args, err)
	}
	return job, slices.Repeat([]plan.Machine{s.machine}, len(job.Allocation.Hosts))
}

func (s site) launched(args []string) *place.Plan {
	s.Helper()
	job, machines := s.read(args, false)
	p, err := job.Place(machines)
	if err != nil {
		s.Fatalf("%q: %v", args, err)
	}
	return p
}

// candidates also checks what holds for all: the command gives the plan, and so do the flags when they are added.
func (s site) candidates(options, programs string) []tune.Candidate {
	s.Helper()
	own, rest := strings.Fields(options), strings.Fields(programs)
	job, machines := s.read(slices.Concat([]string{"--budget", "1m", "--json"}, own, rest), true)
	all, err := tune.Candidates(job, machines, s.system().Resolve)
	if err != nil {
		s.Fatalf("%s: %v", options, err)
	}
	own = slices.DeleteFunc(own, func(flag string) bool { return flag == "--threads" || flag == "--try-libmpi" })
	for _, c := range all {
		for _, args := range [][]string{c.Command, slices.Concat(own, c.Flags, rest)} {
			if got, want := masks(s.launched(args)), masks(c.Plan); got != want {
				s.Errorf("%s: %q gives %s, not %s", c.Name, args, got, want)
			}
		}
	}
	if all[0].Flags != nil {
		s.Errorf("the first candidate adds %q", all[0].Flags)
	}
	return all
}

// masks writes each rank's CPUs, after its host if there are several.
func masks(p *place.Plan) string {
	var ranks []string
	for _, r := range p.Ranks {
		text := r.CPUs.String()
		if r.CPUs.Empty() {
			text = p.Hosts[r.Host].Topology.CPUs().String()
		}
		if len(p.Hosts) > 1 {
			text = p.Hosts[r.Host].Name + ":" + text
		}
		ranks = append(ranks, text)
	}
	return strings.Join(ranks, " ")
}

func TestCandidates(t *testing.T) {
	for _, c := range []struct{ name, topology, env, options, programs, want string }{
		{"one core", "core:1", "", "", "./app", `
as given (packed) [] 0
`},
		{"two cores", "pack:1 core:2", "", "--try-libmpi", "./app", `
as given (packed) [] 0 1
as given (packed), on muster's MPI [--libmpi muster] 0 1
unbound [--bind-to none] 0-1 0-1
unbound, on muster's MPI [--bind-to none --libmpi muster] 0-1 0-1
`},
		{"half of two sockets", twoSockets, "", "-n 4", "./app", `
as given [] 0-7 8-15 0-7 8-15
packed [--map-by core --bind-to core] 0-1 2-3 4-5 6-7
spread by package [--map-by package --rank-by fill --bind-to core] 0-1 2-3 8-9 10-11
unbound [--bind-to none] 0-15 0-15 0-15 0-15
loose in each package [--map-by package --rank-by fill --bind-to package] 0-7 0-7 8-15 8-15
alternating by package [--map-by package --bind-to core] 0-1 8-9 2-3 10-11
packed on hardware threads [--map-by hwthread --bind-to hwthread] 0 1 2 3
`},
		{"all of them", "pack:2 [numa] core:2 pu:2", "", "", "./app", `
as given [] 0-3 4-7 0-3 4-7
packed [--map-by core --bind-to core] 0-1 2-3 4-5 6-7
unbound [--bind-to none] 0-7 0-7 0-7 0-7
loose in each package [--map-by package --rank-by fill --bind-to package] 0-3 0-3 4-7 4-7
alternating by package [--map-by package --bind-to core] 0-1 4-5 2-3 6-7
packed on hardware threads [-n 4 --map-by hwthread --bind-to hwthread] 0 1 2 3
a rank on every hardware thread [--map-by hwthread --bind-to hwthread --use-hwthread-cpus] 0 1 2 3 4 5 6 7
`},
		{"caches within a socket", "pack:1 l3:2 core:4", "OMP_NUM_THREADS=2", "-n 2", "./app", `
as given (packed) [] 0-1 2-3
spread by L3 cache [--map-by l3cache:pe=2 --bind-to core] 0-1 4-5
unbound [--bind-to none] 0-7 0-7
loose in each L3 cache [--map-by l3cache --bind-to l3cache] 0-3 4-7
`},
		{"ranks against threads", "pack:2 [numa] core:2", "GOMAXPROCS=2", "-n 2 --threads", "./app", `
as given (packed) [] 0-1 2-3
unbound [--bind-to none] 0-3 0-3
4 ranks of 1 thread [-n 4 -x OMP_NUM_THREADS=1 -x GOMAXPROCS=1] 0 2 1 3
1 rank of 4 threads [-n 1 -x OMP_NUM_THREADS=4 -x GOMAXPROCS=4] 0-3
`},
		{"the same in an allocation", "pack:2 [numa] core:2", "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a,b SLURM_TASKS_PER_NODE=1(x2) SLURM_CPUS_PER_TASK=4", "--threads", "./app", `
as given (packed) [] a:0-3 b:0-3
8 ranks of 1 thread [-n 8 --oversubscribe -x OMP_NUM_THREADS=1] a:0 a:2 a:1 a:3 b:0 b:2 b:1 b:3
4 ranks of 2 threads [-n 4 --oversubscribe -x OMP_NUM_THREADS=2] a:0-1 a:2-3 b:0-1 b:2-3
`},
		{"a pattern's counts stay", "pack:2 [numa] core:4", "", "-H a:8,b:8 --map-by ppr:1:package:pe=2", "./app", `
as given (spread by package) [] a:0-1 a:4-5 b:0-1 b:4-5
packed [-n 4 -N 2 --map-by slot:pe=2 --bind-to core] a:0-1 a:2-3 b:0-1 b:2-3
unbound [-n 4 -N 2 --map-by slot --bind-to none] a:0-7 a:0-7 b:0-7 b:0-7
loose in each package [-n 4 -N 2 --map-by package --bind-to package] a:0-3 a:4-7 b:0-3 b:4-7
`},
		{"so do the hosts of a mapping by node", "pack:2 [numa] core:2", "", "-H a:4,b:4 -n 4 --map-by node", "./app", `
as given (loose in each package) [] a:0-1 b:0-1 a:2-3 b:2-3
packed [-N 2 --map-by core --rank-by node --bind-to core] a:0 b:0 a:1 b:1
spread by package [-N 2 --map-by package --rank-by node --bind-to core] a:0 b:0 a:2 b:2
unbound [--bind-to none] a:0-3 b:0-3 a:0-3 b:0-3
`},
		{"an idle host is tried", "pack:1 core:4", "", "-H a:4,b:4 -n 4", "./app", `
as given (unbound) [] a:0-3 a:0-3 a:0-3 a:0-3
packed [--map-by core --bind-to core] a:0 a:1 a:2 a:3
spread over the hosts [--map-by node --rank-by slot --bind-to core] a:0 a:1 b:0 b:1
`},
		{"an envelope holds", twoSockets, "", "-n 2 --cpu-set 2-5", "./app", `
as given (packed) [] 4-5 6-7
spread by package [--map-by package --bind-to core] 4-5 8-9
unbound [--bind-to none] 4-11 4-11
loose in each package [--map-by package --bind-to package] 4-7 8-11
`},
		{"and a ranking", twoSockets, "", "-n 4 --rank-by core", "./app", `
as given (loose in each package) [] 0-7 0-7 8-15 8-15
packed [--map-by core --bind-to core] 0-1 2-3 4-5 6-7
spread by package [--map-by package --bind-to core] 0-1 2-3 8-9 10-11
unbound [--bind-to none] 0-15 0-15 0-15 0-15
packed on hardware threads [--map-by hwthread --bind-to hwthread] 0 2 1 3
`},
		{"and an older spelling", twoSockets, "", "-n 2 --bind-to-socket", "./app", `
as given (packed) [] 0-7 0-7
spread by package [--map-by package] 0-7 8-15
`},
		{"also of a mapping", twoSockets, "", "--npersocket 1", "./app", `
as given [] 0-1 8-9
unbound [--bind-to none] 0-15 0-15
bound by package [--bind-to package] 0-7 8-15
`},
		{"a setting is overridden", "pack:1 core:4", "OMPI_MCA_hwloc_base_binding_policy=none", "-n 2", "./app", `
as given (unbound) [] 0-3 0-3
packed [--map-by core --bind-to core] 0 1
`},
		{"more ranks than cores", "pack:1 core:2", "", "-n 4 --oversubscribe", "./app", `
as given (unbound) [] 0-1 0-1 0-1 0-1
packed [--map-by core --rank-by fill --bind-to core:overload-allowed] 0 0 1 1
alternating by core [--map-by core --bind-to core:overload-allowed] 0 1 0 1
`},
		{"programs of two widths", twoSockets, "", "-n 1", "./io : -n 2 -x OMP_NUM_THREADS=3 ./app", `
as given [] 0-1 8-13 2-7
unbound [--bind-to none] 0-15 0-15 0-15
bound by package [--bind-to package] 0-7 8-15 0-7
`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := "\n"
			for _, candidate := range on(t, c.topology, strings.Fields(c.env)...).candidates(c.options, c.programs) {
				got += fmt.Sprintf("%s %v %s\n", candidate.Name, candidate.Flags, masks(candidate.Plan))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("%s\ngot:%s", diff, got)
			}
		})
	}
}

// TestCandidatesOnEveryMachine also takes the XML files in the folder that MUSTER_MACHINES names.
func TestCandidatesOnEveryMachine(t *testing.T) {
	machines, _ := filepath.Glob("../../../test/testdata/machines/*.xml")
	if len(machines) == 0 {
		t.Fatal("found no machine")
	} else if more := os.Getenv("MUSTER_MACHINES"); more != "" {
		extra, _ := filepath.Glob(more + "/*.xml")
		machines = append(machines, extra...)
	}
	for _, machine := range append(machines, twoSockets, "pack:2 numa:4 l3:2 core:8 pu:2", "pack:1 l2:4 core:4") {
		s := on(t, machine)
		for _, options := range []string{
			"-n 1", "-n 3", "", "-n 2 -x OMP_NUM_THREADS=2", "--threads", "-n 4 --compat 5", "-H a:4,b:4 -n 6 --threads",
			"-H a:4,b:4 -N 2 --bind-to none", "-hosts a,b -ppn 2",
		} {
			all, seen := s.candidates(options, "./app"), map[string]string{}
			if len(all) < 2 || len(all) > 24 {
				t.Errorf("%s, %s: %d candidates", machine, options, len(all))
			}
			for _, c := range all {
				key := fmt.Sprint(masks(c.Plan), c.Plan.Widest.Threads)
				if other, twice := seen[key]; twice {
					t.Errorf("%s, %s: %s is %s again", machine, options, c.Name, other)
				}
				seen[key] = c.Name
				resized := strings.Contains(c.Name, "rank")
				if !resized && len(c.Plan.Ranks) != len(all[0].Plan.Ranks) {
					t.Errorf("%s, %s: %s has %d ranks", machine, options, c.Name, len(c.Plan.Ranks))
				}
				for rank, r := range c.Plan.Ranks {
					if !r.CPUs.Empty() && r.CPUs.Len() < c.Plan.Widest.Threads {
						t.Errorf("%s, %s: %s has too few CPUs for the threads of rank %d", machine, options, c.Name, rank)
					}
				}
			}
		}
	}
}

func TestTheCommandToPaste(t *testing.T) {
	for _, c := range []struct{ options, programs, candidate, want string }{
		{"-n 2 --bind-to none --timeout 9 -x A=b", "./app --threads 2", "packed",
			"-n 2 --timeout 9 -x A=b --map-by core --bind-to core ./app --threads 2"},
		{"-np 2 -x OMP_NUM_THREADS=2 -x A --threads", "./app", "1 rank of 4 threads",
			"-x A -n 1 -x OMP_NUM_THREADS=4 ./app"},
		// A qualifier still counts when the rest of its flag is overridden.
		{"-n 2 --map-by package:oversubscribe", "./app", "packed",
			"-n 2 --map-by package:oversubscribe --map-by core --bind-to core ./app"},
		{"-n 1", "./io : -n 2 --bind-to core ./app", "unbound", "-n 1 --bind-to none ./io : -n 2 --bind-to core ./app"},
		{"-n 2", "-- ./app : x", "unbound", "-n 2 --bind-to none -- ./app : x"},
	} {
		all := on(t, twoSockets).candidates(c.options, c.programs)
		i := slices.IndexFunc(all, func(candidate tune.Candidate) bool { return candidate.Name == c.candidate })
		if i < 0 {
			t.Errorf("%s: no candidate is %s", c.options, c.candidate)
		} else if got := strings.Join(all[i].Command, " "); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestCandidatesKeepTheirGPUs(t *testing.T) {
	s := on(t, twoSockets)
	for _, node := range s.machine.Topology.Levels[topo.NUMA] {
		s.machine.Topology.Devices = append(s.machine.Topology.Devices,
			topo.Device{Kind: topo.GPU, Vendor: topo.NVIDIA, CPUs: node.CPUs})
	}
	for _, options := range []string{"--map-by gpu", "--gpus-per-rank 1", "--gpus-per-rank 1 --map-by package"} {
		all := s.candidates(options, "./app")
		for _, c := range all {
			if got := slices.Concat(c.Plan.GPUs[0].IDs, c.Plan.GPUs[1].IDs); len(all) < 3 || !slices.Equal(got, []string{"0", "1"}) {
				t.Errorf("%s: %s, one of %d, has the GPUs %v", options, c.Name, len(all), got)
			}
		}
	}
}

func TestFastCoresAreTriedAlone(t *testing.T) {
	s := on(t, "pack:1 core:8")
	s.machine.Topology.Kinds = []cpuset.Set{cpuset.Range(4, 7), cpuset.Range(0, 3)}
	for options, want := range map[string]bool{"-n 4": true, "-n 5": false, "": false} {
		onFast := func(c tune.Candidate) bool { return strings.HasPrefix(masks(c.Plan), "4-7 ") }
		if got := slices.ContainsFunc(s.candidates(options, "./app"), onFast); got != want {
			t.Errorf("%q: got %v", options, got)
		}
	}
}
