package plan_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

func machine(t testing.TB, description string) *topo.Topology {
	m, err := topo.Synthetic(description)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func cpusOf(p *place.Plan) string {
	var cpus []string
	for rank, r := range p.Ranks {
		text := "[" + r.CPUs.String() + "]"
		if a, ok := p.GPUs[rank]; ok {
			text += strings.Join(a.IDs, ",") + "/" + a.NIC
		}
		cpus = append(cpus, text)
	}
	return strings.Join(cpus, " ")
}

// hybrid has six fast cores of two threads, and eight slow ones of one.
func hybrid(t *testing.T) *topo.Topology {
	m := machine(t, "pack:1 core:14 pu:2").Restrict(cpuset.Range(0, 11).Union(cpuset.Of(12, 14, 16, 18, 20, 22, 24, 26)))
	m.Kinds = []cpuset.Set{cpuset.Range(0, 11), cpuset.Range(12, 27)}
	return m
}

// withGPUs has eight NUMA nodes of two cores, GPUs on nodes 1, 2, 6 and 7, and adapters on nodes 2 and 7.
func withGPUs(t *testing.T, vendor topo.Vendor) *topo.Topology {
	m := machine(t, "pack:2 numa:4 core:2")
	m.Distances = map[int]map[int]int{}
	for from := range 8 {
		m.Distances[from] = map[int]int{}
		for to := range 8 {
			m.Distances[from][to] = 12 + 20*(from/4^to/4)
		}
	}
	on := func(node int, d topo.Device) {
		d.CPUs, d.Path = m.Levels[topo.NUMA][node].CPUs, []string{fmt.Sprint("root", node), fmt.Sprint(node, ":", d.Kind)}
		m.Devices = append(m.Devices, d)
	}
	for _, node := range []int{1, 2, 6, 7} {
		on(node, topo.Device{Kind: topo.GPU, Vendor: vendor, UUID: fmt.Sprint("GPU-abc", node)})
	}
	on(2, topo.Device{Kind: topo.RDMA, Names: []string{"ib0"}})
	on(7, topo.Device{Kind: topo.RDMA, Names: []string{"ib1"}})
	return m
}

func TestPlacements(t *testing.T) {
	eight := machine(t, "pack:2 [numa] core:4")
	gpus := withGPUs(t, topo.NVIDIA)
	on := func(t *topo.Topology) plan.Machine { return plan.Machine{Topology: t} }
	busy := func(cpus ...int) plan.Machine { return plan.Machine{Topology: eight, Busy: cpuset.Of(cpus...)} }
	for _, c := range []struct {
		name       string
		machine    plan.Machine
		env, args  string
		want, warn string
	}{
		{"beside another job", busy(0, 1), "", "-n 2", "[2] [3]", ""},
		{"beside another job, bound to cores", busy(0, 1, 4, 5), "", "-n 4 --bind-to core", "[2] [6] [3] [7]", ""},
		{"beside a lopsided job", busy(0, 1, 2), "", "-n 4 --bind-to core", "[3] [4] [5] [6]", ""},
		{"no room beside another job", busy(0, 1, 2, 3, 4, 5, 6), "", "-n 2", "[0] [1]", ""},
		{"other jobs never change the rank count", busy(0), "", "--bind-to core", "[0] [4] [1] [5] [2] [6] [3] [7]", ""},
		{"a release's placement is exact", busy(0, 1), "", "-n 2 --compat 4", "[0] [1]", ""},
		{"threads", on(eight), "OMP_NUM_THREADS=4", "-n 2", "[0-3] [4-7]", ""},
		{"threads set by -x", on(eight), "", "-x OMP_NUM_THREADS=2,8 -n 3", "[0-1] [4-5] [2-3]", ""},
		{"threads across nodes", on(machine(t, "pack:2 [numa] core:3")), "GOMAXPROCS=2", "-n 3", "[0-1] [2-3] [4-5]", ""},
		{"one thread each on unequal nodes", on(eight), "OMP_NUM_THREADS=1", "-n 5 --cpu-set 3-7", "[3] [4] [5] [6] [7]", ""},
		{"threads by program", on(eight), "", "-n 2 a : -n 1 -x OMP_NUM_THREADS=3 b", "[0] [4] [1-3]", ""},
		{"threads by program, across nodes", on(eight), "OMP_NUM_THREADS=2", "-n 1 a : -n 1 -env OMP_NUM_THREADS 6 b", "[0-1] [2-7]", ""},
		{"a later program's narrow binding", on(eight), "", "--bind-to core -n 1 a : -n 1 -x GOMAXPROCS=2 b", "[0] [1]", "GOMAXPROCS is 2, but rank 1"},
		{"threads with a ranking", on(eight), "OMP_NUM_THREADS=2", "-n 2 --rank-by fill", "[0-1] [4-5]", ""},
		{"a narrow binding is obeyed", on(eight), "OMP_NUM_THREADS=4", "-n 2 --bind-to core", "[0] [1]", "--map-by slot:pe=4"},
		{"too many threads", on(eight), "OMP_NUM_THREADS=8", "-n 2", "[0-3] [4-7]", "set OMP_NUM_THREADS=4"},
		{"one wide Slurm task", on(machine(t, "pack:2 [numa] core:32")),
			"SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n0 SLURM_TASKS_PER_NODE=1 SLURM_CPUS_PER_TASK=64", "", "[0-63]", ""},
		{"inside a mask", on(eight.Restrict(cpuset.Of(5))), "", "-n 1 --bind-to core", "[5]", ""},
		{"inside a cpuset", on(machine(t, "pack:2 core:8").Restrict(cpuset.Of(2, 6))), "", "", "[2] [6]", ""},
		{"under a quota", plan.Machine{Topology: machine(t, "pack:2 core:8"), Quota: 2}, "", "", "[] []", ""},
		{"under a quota, bound on request", plan.Machine{Topology: eight, Quota: 2}, "", "--bind-to core", "[0] [1]", ""},
		{"unbound inside an envelope", on(eight), "", "-n 1 --cpu-set 2-3 --bind-to none", "[2-3]", ""},
		{"all cores of both kinds", on(hybrid(t)), "", "-n 14 --bind-to core", "[0-1] [2-3] [4-5] [6-7] [8-9] [10-11] [12] [14] [16] [18] [20] [22] [24] [26]", ""},
		{"fast cores", on(hybrid(t)), "", "--cpu-kind performance -n 3", "[0-11] [0-11] [0-11]", ""},
		{"slow cores", on(hybrid(t)), "", "--cpu-kind efficiency -n 2", "[12] [14]", ""},
		{"threads of one core", on(hybrid(t)), "", "-n 2 --use-hwthread-cpus", "[0] [1]", "2 ranks share 1 core"},
		{"by GPU", on(gpus), "", "--map-by gpu", "[2-3]0/ib0 [4-5]1/ib0 [12-13]2/ib1 [14-15]3/ib1", ""},
		{"two GPUs each", on(gpus), "", "--gpus-per-rank 2", "[2-5]0,1/ib0 [12-15]2,3/ib1", ""},
		{"sharing GPUs", on(gpus), "", "--map-by gpu -n 5 --bind-to core", "[2]0/ib0 [4]1/ib0 [12]2/ib1 [14]3/ib1 [3]0/ib0", "ranks 0 and 4 share GPU 0"},
		{"GPUs under another mapping", on(gpus), "", "--gpus-per-rank 1 --map-by package -n 2", "[0-7]0/ib0 [8-15]2/ib1", ""},
		{"inherited GPUs", plan.Machine{Topology: gpus, Visible: map[string]string{"CUDA_VISIBLE_DEVICES": "3,GPU-abc1"}}, "", "--map-by gpu",
			"[14-15]3/ib1 [2-3]GPU-abc1/ib0", ""},
		{"GPUs set by -x", on(gpus), "", "-x CUDA_VISIBLE_DEVICES=2 --map-by gpu", "[12-13]2/ib1", ""},
		{"near a device", on(gpus), "", "--map-by dist:device=ib1 -n 3 --bind-to core", "[14] [15] [8]", ""},
		{"LAMA by core", on(eight), "", "-n 3 --mca rmaps_lama_map csL1L2L3Nbnh --mca rmaps_lama_bind 2c", "[0-1] [2-3] [4-5]", ""},
		{"LAMA with a limit", on(eight), "", "-n 4 --mca rmaps_lama_map csbnh --mca rmaps_lama_bind 1c --mca rmaps_lama_mppr 1:c,2:s", "[0] [1] [4] [5]", ""},
		{"a flag beats a variable", on(eight), "OMPI_MCA_hwloc_base_binding_policy=none", "-n 1 --bind-to package", "[0-3]", ""},
		{"a variable's qualifier stays", on(machine(t, "core:1")), "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe", "-n 2 --map-by slot", "[] []", ""},
	} {
		p, err := placeOn(c.machine, strings.Fields(c.env), strings.Fields(c.args)...)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		if got := cpusOf(p); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		if warnings := strings.Join(p.Warnings, "\n"); !strings.Contains(warnings, c.warn) || c.warn == "" && warnings != "" {
			t.Errorf("%s: warnings %q, want %q", c.name, warnings, c.warn)
		}
	}
}

func TestROCmListsNest(t *testing.T) {
	m := plan.Machine{Topology: withGPUs(t, topo.AMD), Visible: map[string]string{"ROCR_VISIBLE_DEVICES": "2,3", "HIP_VISIBLE_DEVICES": "1"}}
	p, err := placeOn(m, nil, "--map-by", "gpu")
	if err != nil {
		t.Fatal(err)
	}
	if env := p.GPUs[0].Env; len(p.Ranks) != 1 || !slices.Contains(env, "ROCR_VISIBLE_DEVICES=3") || !slices.Contains(env, "HIP_VISIBLE_DEVICES=0") {
		t.Errorf("%d ranks, the first with %v", len(p.Ranks), env)
	}
}

func TestHostsOfDifferentShapes(t *testing.T) {
	job, err := read(nil, "-H", "a:*,b:*", "--map-by", "package:pe=2")
	if err != nil {
		t.Fatal(err)
	}
	p, err := job.Place([]plan.Machine{{Topology: machine(t, "pack:2 core:2")}, {Topology: machine(t, "pack:1 core:2 pu:2")}})
	if want := "[[a 0-1] [a 2-3] [b 0-3]]"; err != nil || fmt.Sprint(ranksOf(p)) != want {
		t.Errorf("got %v, %v; want %s", p, err, want)
	}
}

func TestClaims(t *testing.T) {
	m := plan.Machine{Topology: machine(t, "pack:2 [numa] core:4 pu:2")}
	for args, want := range map[string]string{
		"-n 2":                   "0-3",
		"-n 4":                   "0-3,8-11", // bound to NUMA nodes by default: one core each
		"-n 1 --bind-to package": "0-7",
		"-n 2 --bind-to none -x OMP_NUM_THREADS=3":            "0-11",
		"--bind-to none -n 1 a : -n 1 -x OMP_NUM_THREADS=2 b": "0-5",
		"-n 1 --bind-to hwthread":                             "0-1",
	} {
		p, err := placeOn(m, nil, strings.Fields(args)...)
		if err != nil || p.Claim(0).String() != want {
			t.Errorf("%s: claims %v, %v; want %s", args, p.Claim(0), err, want)
		}
	}
}

func TestRefusalsEndInACommandThatWorks(t *testing.T) {
	m := plan.Machine{Topology: withGPUs(t, topo.NVIDIA)}
	for args, want := range map[string]string{
		"-n 5 --cpu-set 0-3 --bind-to core ./a":      "5 ranks need 5 cores; --cpu-set 0-3 leaves 4 on n0",
		"-n 17 ./a":                                  "17 ranks need 17 slots, but n0 has 16",
		"-n 5 --map-by slot:pe=4 ./a":                "5 ranks on n0 need 20 cores, but it has 16",
		"-n 5 --map-by numa:pe=4:oversubscribe ./a":  "pe=4 needs 4 cores",
		"-n 9 --map-by slot:pe=2:oversubscribe ./a":  "9 ranks on n0 need 18 cores",
		"-n 2 --map-by core:pe=2 ./a":                "pe=2 needs 2 cores",
		"-n 5 --map-by ppr:2:package ./a":            "holds 4 ranks",
		"-n 3 --gpus-per-rank 2 ./a":                 "n0 has 4 usable GPUs",
		"-n 17 -- -a":                                "17 ranks need 17 slots",
		"-n 2 --map-by slot:pe=2 --bind-to numa ./a": "cannot go with --bind-to numa",
		"-n 9 ./a : -n 9 ./b":                        "program 2 needs 9 slots",
	} {
		_, err := placeOn(m, nil, strings.Fields(args)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want %q", args, err, want)
			continue
		}
		_, command, ok := strings.Cut(err.Error(), "try: mpirun ")
		if _, again := placeOn(m, nil, strings.Fields(command)...); !ok || again != nil {
			t.Errorf("%s: %v\nwhich gives: %v", args, err, again)
		}
	}
}

// BenchmarkLimits times the picture of the most hosts, and of the widest host, that muster takes.
func BenchmarkLimits(b *testing.B) {
	for description, args := range map[string]string{"core:2": "-H n[1-1048576]", "core:16384": "--bind-to core"} {
		b.Run(description, func(b *testing.B) {
			for b.Loop() {
				p, err := placeOn(plan.Machine{Topology: machine(b, description)}, nil, strings.Fields(args)...)
				if err != nil || render.OfPlan(p).WriteText(io.Discard, render.Terminal{Width: 100}) != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkPlan times a plan and its JSON. Time and memory for each rank should not grow with the job.
func BenchmarkPlan(b *testing.B) {
	m := plan.Machine{Topology: machine(b, "pack:2 numa:2 core:32 pu:2")}
	for _, hosts := range []int{80, 800, 8000} {
		b.Run(fmt.Sprint(hosts*125, "ranks"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				p, err := placeOn(m, nil, "-H", fmt.Sprintf("n[1-%d]:125", hosts), "--bind-to", "core")
				if err != nil || render.WritePlanJSON(io.Discard, p) != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
