package ps

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/stacks"
)

func TestMemoryByNode(t *testing.T) {
	got := map[int]uint64{}
	proc.AddPages(got, "7f00 default file=/N0=9 N0=2 N8=1 kernelpagesize_kB=4\n7f10 default\n"+
		"7f20 bind:8 huge N8=3 kernelpagesize_kB=2048\n")
	if want := (map[int]uint64{0: 8 << 10, 8: 4<<10 + 6<<20}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDiagnose(t *testing.T) {
	machine, err := topo.Synthetic("pack:2 [numa] core:3 pu:2")
	if err != nil {
		t.Fatal(err)
	}
	on := func(first, last int) Rank { return Rank{CPUs: cpuset.Range(first, last), Threads: 1} }
	far := on(6, 7)
	far.Memory = map[int]uint64{0: 90 << 20, 1: 10 << 20}
	all := []*sighting{
		{Rank: on(0, 0)}, {Rank: on(1, 1)}, {Rank: on(2, 3), busy: 3}, {Rank: far},
		{Rank: on(8, 9), planned: cpuset.Range(4, 5)}, {Rank: on(10, 11), planned: cpuset.Range(10, 11), busy: 2},
	}
	diagnose(machine, all, cpuset.Set{})
	for i, want := range []string{"2 ranks share 1 core", "2 ranks share 1 core", "3 busy threads", "90% of the memory",
		"from CPUs 4-5 to 8-9", ""} {
		if got := strings.Join(all[i].Problems, ";"); !strings.Contains(got, want) ||
			len(all[i].Problems) != min(len(want), 1) {
			t.Errorf("rank %d: %q, want %q", i, got, want)
		}
	}
}

func TestTroubleIsNamedOnce(t *testing.T) {
	var all []*sighting
	var job Job
	for _, rank := range []int{0, 1, 2, 7, 9} {
		all = append(all, &sighting{Rank: Rank{Rank: rank, Host: "elm", CPUs: cpuset.Of(rank)}})
	}
	others := cpuset.Of(9)
	diagnose(topo.Flat(cpuset.Range(0, 9)), all, others)
	for _, s := range all {
		if s.Rank.Rank != 9 {
			s.Problems = append(s.Problems, "\x1b[2Jslow")
		}
		job.Ranks = append(job.Ranks, s.Rank)
	}
	job.Size = 10
	got := Report{Jobs: []Job{job}, Others: others, Silent: []string{"oak"}}.String()
	for _, want := range []string{
		"! No answer from oak;", "5 of 10 ranks seen", "\n  ! ranks 0-2,7 on elm: \\x1b[2Jslow\n",
		"\n  ! rank 9 on elm: another user's job holds CPUs 9 too\n", "\nOther users hold CPUs 9 of this host.\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestStacksOfAHugeJobFitAScreen(t *testing.T) {
	job := Job{ID: "big", Size: 4096}
	for rank := range job.Size {
		thread := stacks.Thread{State: stacks.InMPI, Call: "MPI_Recv", Frames: []stacks.Frame{{File: "a.c", Line: 1 + rank%50}}}
		job.Ranks = append(job.Ranks, Rank{
			Rank: rank, Host: fmt.Sprint("node", rank/64), Waits: fmt.Sprint("MPI_Recv from rank ", rank+1),
			Problems: []string{fmt.Sprintf("2 ranks share 1 core (CPUs %d)", rank%32)},
			Stacks:   &stacks.Sample{Threads: []stacks.Thread{thread}},
		})
	}
	job.Ranks[4000].Problems = append(job.Ranks[4000].Problems, "it is stopped")
	got := Report{Jobs: []Job{job}}.String()
	if strings.Count(got, "\n") > 48 || len(got) > 48*100 || !strings.Contains(got, "\n  ! rank 4000 on node62: it is stopped\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestStacksComeFromWhoeverGotThem(t *testing.T) {
	denied, got := &stacks.Sample{Failure: "denied"}, &stacks.Sample{Threads: make([]stacks.Thread, 1)}
	part := func(s *stacks.Sample) Job { return Job{Ranks: []Rank{{Stacks: s}}} }
	if jobs := Merge([]Job{part(nil), part(denied), part(got), part(denied)}); jobs[0].Ranks[0].Stacks != got {
		t.Errorf("got %+v", jobs[0].Ranks[0].Stacks)
	}
}
