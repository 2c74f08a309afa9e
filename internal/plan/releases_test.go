package plan_test

import (
	"os"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// Corners of the releases' rules that the recorded cases do not reach.
func TestReleaseCorners(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"ranks": "rank 0=a slot=1:1\nrank 1=a slot=1\n", "seq": "b\na\nb\n", "mixed": "n0\nb\na\n",
		"crossed": "rank 0=b slot=0\nrank 1=n0 slot=1\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const description = "pack:2 [numa] core:2 pu:2"
	check := func(m plan.Machine, args, want string) {
		t.Helper()
		got := "refused"
		p, err := placeOn(m, nil, strings.Fields(args)...)
		if err == nil {
			var ranks []string
			for _, r := range ranksOf(p) {
				ranks = append(ranks, r[0]+r[1])
			}
			got = strings.Join(ranks, " ")
		}
		if got != want {
			t.Errorf("%s:\n got %s (%v)\nwant %s", args, got, err, want)
		}
	}
	m := plan.Machine{Topology: machine(t, description)}
	for _, c := range [][2]string{
		// What a small host cannot take by node goes to the first hosts.
		{"--compat 4 -H a:8,b:4,c:1 --map-by node --bind-to none -n 7 x", "a b c a b a a"},

		// A later program starts where there are slots.
		{"--compat 4 -H a:2,b:1 --oversubscribe --map-by slot -n 2 x : -n 2 x", "a a b b"},
		{"--compat 4 -H a:2,b:2 --map-by core:span -n 2 x : -n 1 x", "a0-1 a2-3 b0-1"},
		{"--compat 4 -H a:2,b:2 --map-by ppr:2:node --bind-to none -n 3 x : -n 1 x", "a a b b"},
		{"--compat 4 -H a:4,b:4 --map-by socket:span --bind-to none -n 3 x : -n 2 x", "a a b b b"},

		// --oversubscribe lifts the limit of a binding, unless --bind-to set it.
		{"--compat 4 -H a:4 --oversubscribe --map-by slot:pe=2 -n 3 x", "a0-3 a4-7 a0-3"},
		{"--compat 4 -H a:4 --oversubscribe --map-by slot:pe=2 --bind-to core -n 3 x", "refused"},
		{"--compat 4 -H a:8 --oversubscribe -n 5 x", "a0-3 a4-7 a0-3 a4-7 a0-3"},

		// After a package, a rankfile counts cores.
		{"--compat 4 --use-hwthread-cpus --rankfile ranks x", "a6-7 a1"},
		{"--compat 5 --use-hwthread-cpus --rankfile ranks x", "a6-7 a1"},
		{"--compat 5 --oversubscribe --rankfile ranks x", "a a"},
		{"--compat 5 --bind-to none --rankfile ranks x", "a a"},
		{"--oversubscribe --rankfile ranks x", "a6-7 a2-3"},

		// A rankfile overrides each program's hosts, but not --nolocal.
		{"--compat 5 --rankfile crossed -H n0 -n 1 x : -H b -n 1 x", "b0-1 n02-3"},
		{"--compat 5 --rankfile crossed --nolocal x", "refused"},
		{"--rankfile crossed --nolocal x", "refused"},

		{"--compat 5 -H a:1,b:4 --map-by ppr:3:node --bind-to none -n 3 x", "a b b"},
		{"--compat 5 -H a:4 --map-by ppr:3:node --rank-by span -n 1 x", "refused"},
		{"--compat 5 -H a:4,b:1 --oversubscribe --map-by socket:span -n 9 x", "a a b b a a b b a"},
		{"--compat 5 -H a:4 --oversubscribe --map-by node:pe=1 -n 2 x", "a a"},
		{"--compat 5 --hostfile seq --map-by seq --rank-by fill --bind-to none x", "b a b"},
		{"--hostfile mixed --map-by seq --nolocal --bind-to none x", "b a"},
		{"--hostfile mixed --map-by seq --nolocal --rank-by slot --bind-to none -n 3 x", "refused"},
	} {
		check(m, c[0], c[1])
	}

	// The free cores are too few, so the job shares the host rather than pile up on them.
	m.Busy = cpuset.Range(0, 3)
	check(m, "-H a:4 --oversubscribe --map-by slot:pe=2 -n 2 x", "a0-3 a4-7")

	// A cgroup can leave CPUs that are in no NUMA node.
	partial := machine(t, description)
	partial.Levels[topo.NUMA] = partial.Levels[topo.NUMA][:1]
	check(plan.Machine{Topology: partial}, "--compat 5 -H a:4 --map-by node -n 3 x", "a0-3 a0-3 a")
}
