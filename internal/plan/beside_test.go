package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
)

func TestSpawnedJobs(t *testing.T) {
	m := plan.Machine{Topology: machine(t, "pack:2 [numa] core:4")}
	for _, c := range []struct {
		env, args string
		spawned   plan.Spawned
		want      string
	}{
		{"", "-n 1", plan.Spawned{Ranks: 2}, "[[n0 1] [n0 2]]"},
		{"OMP_NUM_THREADS=2", "-n 1", plan.Spawned{Ranks: 2}, "[[n0 2-3] [n0 4-5]]"},
		{"", "-n 1 --bind-to numa", plan.Spawned{Ranks: 1, Policies: cmdline.Policies{MapBy: "slot:pe=2"}}, "[[n0 4-5]]"},
		{"", "-hosts a,b", plan.Spawned{Ranks: 3}, "[[a ] [a ] [b ]]"}, // Hydra neither limits nor binds
		{"", "-n 1 -bind-to core:2", plan.Spawned{Ranks: 2}, "[[n0 2-3] [n0 4-5]]"},
		{"OMP_NUM_THREADS=4", "-n 2 -H a:8,b:8", plan.Spawned{Ranks: 2}, "[[b 0-3] [b 4-7]]"},
		{"", "-n 1 -H a,fd00::1", plan.Spawned{Ranks: 1, Hosts: "fd00::1"}, "[[fd00::1 0]]"},
		{"", "-n 1 -H a,b.lab", plan.Spawned{Ranks: 1, Hosts: "b:1"}, "[[b.lab 0]]"},
		{"", "-n 1 -H a,b.lab", plan.Spawned{Ranks: 1, Hosts: "b.elsewhere"}, "not among the launch's hosts"},
		{"", "-n 1", plan.Spawned{Ranks: 1, Policies: cmdline.Policies{MapBy: "slot:file=ranks"}}, "a spawned job maps by"},
	} {
		job, err := read(strings.Fields(c.env), strings.Fields(c.args)...)
		if err != nil {
			t.Fatal(err)
		}
		machines := slices.Repeat([]plan.Machine{m}, len(job.Allocation.Hosts))
		first, err := job.Place(machines)
		if err != nil {
			t.Fatal(err)
		}
		occupied := make([]plan.Occupied, len(machines))
		for i, h := range first.Hosts {
			occupied[i] = plan.Occupied{Ranks: len(h.Ranks), CPUs: first.Claim(i)}
		}
		p, err := job.PlaceBeside(machines, first, occupied, []plan.Spawned{c.spawned})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(ranksOf(p))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %s, then %+v: got %s, want %s", c.env, c.args, c.spawned, got, c.want)
		}
	}
}
