package agent

import (
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

func TestLocality(t *testing.T) {
	machine, err := topo.Load("pack:2 [numa] l3:2 core:2 pu:2")
	if err != nil {
		t.Fatal(err)
	}
	for cpus, want := range map[cpuset.Set]string{
		cpuset.Of(13):         "SK1:NM1:L33:CR6:HT13",
		cpuset.Of(6, 7, 8, 9): "SK0-1:NM0-1:L31-2:CR3-4:HT6-9",
		{}:                    "",
	} {
		if got := locality(machine, cpus); got != want {
			t.Errorf("CPUs %v: got %q, want %q", cpus, got, want)
		}
	}
}
