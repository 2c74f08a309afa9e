package plan_test

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

func randomMachine(t *rapid.T) plan.Machine {
	count := func(most int) int { return rapid.IntRange(1, most).Draw(t, "count") }
	whole, err := topo.Synthetic(fmt.Sprintf("pack:%d numa:%d l3:%d core:%d pu:%d",
		count(3), count(2), count(2), count(4), count(2)))
	if err != nil {
		t.Fatal(err)
	}
	some := func(name string) cpuset.Set {
		return cpuset.Of(rapid.SliceOfN(rapid.IntRange(1, whole.CPUs().Last()+1), 0, 6).Draw(t, name)...)
	}
	return plan.Machine{Topology: whole.Restrict(whole.CPUs().Minus(some("offline"))), Busy: some("busy")}
}

func randomFlags(t *rapid.T) (args []string) {
	maybe := func(flag, values string) {
		if rapid.IntRange(0, 2).Draw(t, "give "+flag) == 2 {
			args = append(args, flag, rapid.SampledFrom(strings.Fields(values)).Draw(t, flag))
		}
	}
	maybe("--compat", "1.4 1.6 1.8 4 5")
	maybe("--map-by", "slot node package numa l3cache core hwthread package:span slot:pe=2 numa:pe=2 :pe=3 "+
		"node:pe=2 ppr:1:numa ppr:2:package:pe=2 :oversubscribe")
	maybe("--rank-by", "slot node fill span package numa:span core:fill")
	maybe("--bind-to", "none core core core hwthread l3cache numa package")
	maybe("-x", "OMP_NUM_THREADS=1 OMP_NUM_THREADS=2 OMP_NUM_THREADS=5")
	return args
}

func TestPlansAreSound(t *testing.T) {
	placed := 0
	rapid.Check(t, func(t *rapid.T) {
		var machines []plan.Machine
		var hosts []string
		for i := range rapid.IntRange(1, 3).Draw(t, "hosts") {
			machines = append(machines, randomMachine(t))
			hosts = append(hosts,
				fmt.Sprintf("h%d:%s", i, rapid.SampledFrom([]string{"*", "1", "2", "5"}).Draw(t, "slots")))
		}
		for range 20 {
			args := slices.Concat([]string{"-H", strings.Join(hosts, ",")}, randomFlags(t))
			sizes := rapid.SliceOfN(rapid.IntRange(1, 5), 1, 2).Draw(t, "sizes")
			for _, size := range sizes {
				args = append(args, "-n", strconv.Itoa(size), "app", ":")
			}
			job, err := read(nil, args[:len(args)-1]...)
			if err != nil {
				t.Fatal(err)
			}
			if p, err := job.Place(machines); err == nil {
				placed++
				checkSound(t, p, sizes, job.Placement.Oversubscribe)
				if again, err := job.Place(machines); err != nil || !slices.Equal(p.Ranks, again.Ranks) {
					t.Fatalf("%v: a second plan differs", args)
				}
			}
		}
	})
	if placed < 300 {
		t.Errorf("only %d random requests were placed", placed)
	}
}

// TestProgramsWithOwnPoliciesShareNoCores draws a mapping and a binding for each of three programs.
func TestProgramsWithOwnPoliciesShareNoCores(t *testing.T) {
	placed := 0
	rapid.Check(t, func(t *rapid.T) {
		machines := []plan.Machine{randomMachine(t), randomMachine(t)}
		one := func(values string) []string {
			return strings.Fields(rapid.SampledFrom(strings.Split(values, "|")).Draw(t, "flags"))
		}
		for range 10 {
			args := one("-H a:*,b:*|-H a:2,b:9")
			for range 3 {
				args = slices.Concat(args, one("-n 1|-n 2|-n 3"),
					one("--map-by core|--map-by slot:pe=2|--map-by node|--map-by numa|--map-by ppr:1:package"),
					one("--bind-to core|--bind-to core|--bind-to none|--bind-to package"), []string{"app", ":"})
			}
			job, err := read(nil, args[:len(args)-1]...)
			if err != nil {
				t.Fatal(err)
			}
			p, err := job.Place(machines)
			if err != nil {
				continue
			}
			placed++
			var used [2]cpuset.Set
			for rank, r := range p.Ranks {
				h := &p.Hosts[r.Host]
				if h.Ranks[r.LocalRank] != rank || len(h.Ranks) > h.Slots || !h.Topology.CPUs().Contains(r.CPUs) {
					t.Fatalf("%v: rank %d is %+v, on a host with %v in %d slots", args, rank, r, h.Ranks, h.Slots)
				}
				if p.Programs[r.Program].Binding.Level == topo.Core {
					if used[r.Host].Overlaps(r.CPUs) {
						t.Fatalf("%v: rank %d shares CPUs %v", args, rank, r.CPUs)
					}
					used[r.Host] = used[r.Host].Union(r.CPUs)
				}
			}
		}
	})
	if placed < 100 {
		t.Errorf("only %d random requests were placed", placed)
	}
}

func checkSound(t *rapid.T, p *place.Plan, sizes []int, oversubscribe bool) {
	cpu := topo.Core
	if p.Mapping.Level == topo.Thread {
		cpu = topo.Thread // mapping to a core's threads and binding to the core asks for ranks to share it
	}
	var programs, numbers []int
	for i, size := range sizes {
		programs = append(programs, slices.Repeat([]int{i}, size)...)
	}
	for i, h := range p.Hosts {
		numbers = append(numbers, h.Ranks...)
		if len(h.Ranks) > h.Slots && !oversubscribe && !p.Mapping.Span {
			t.Fatalf("%s has %d ranks in %d slots", h.Name, len(h.Ranks), h.Slots)
		}
		var used cpuset.Set
		for local, rank := range h.Ranks {
			r := p.Ranks[rank]
			switch {
			case r.Host != i || r.LocalRank != local || r.Program != programs[rank]:
				t.Fatalf("rank %d is %+v, but is number %d of host %d", rank, r, local, i)
			case !h.Topology.CPUs().Contains(r.CPUs):
				t.Fatalf("rank %d has CPUs %v, outside %v", rank, r.CPUs, h.Topology.CPUs())
			case p.Binding.Level >= cpu && used.Overlaps(r.CPUs):
				t.Fatalf("rank %d shares CPUs %v", rank, used.Intersect(r.CPUs))
			}
			used = used.Union(r.CPUs)
		}
		if claim := p.Claim(i); !h.Topology.CPUs().Contains(claim) || claim.Empty() != (len(h.Ranks) == 0) {
			t.Fatalf("%s: the claim is %q", h.Name, claim)
		}
	}
	slices.Sort(numbers)
	if len(numbers) != len(programs) || len(slices.Compact(numbers)) != len(programs) {
		t.Fatalf("ranks %v are no permutation of %d", numbers, len(programs))
	}
	picture := render.OfPlan(p)
	if picture.WriteText(io.Discard, render.Terminal{Width: 30}) != nil || picture.WriteSVG(io.Discard) != nil {
		t.Fatal("cannot draw the plan")
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("-np 4 --map-by ppr:2:socket:pe=2 -x A=b --mca rmaps_lama_bind 1c a : -n 1 -H n[1-2]:3 b")
	f.Add("—bind-to=cpu-list:ordered --cpu-list 0,1 --rank-by socket:span --timeout 1.5")
	f.Add("-hosts a:2,b -ppn 3 -bind-to core:3 -map-by socket:2 -rankmap (0,2,1) -genv A=1 a : -bind-to user:0+1x2 b")
	m := plan.Machine{Topology: machine(f, "pack:2 core:2 pu:2")}
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "/") {
			t.Skip("it could name a device to read")
		}
		job, err := read(nil, strings.Split(line, " ")...)
		if err != nil || job.Allocation == nil || len(job.Allocation.Hosts) > 100 {
			return
		}
		for _, p := range job.Programs {
			if p.Ranks > 1000 {
				return
			}
		}
		if p, err := job.Place(slices.Repeat([]plan.Machine{m}, len(job.Allocation.Hosts))); err == nil &&
			len(p.Ranks) == 0 {
			t.Error("a plan without ranks")
		}
	})
}
