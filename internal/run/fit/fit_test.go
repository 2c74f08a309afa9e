package fit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

func read(t *testing.T, line string) *plan.Job {
	t.Helper()
	system := alloc.System{Getenv: func(string) string { return "" }, Hostname: "login"}
	job, err := plan.Read(nil, strings.Fields(line), cmdline.Context{}, system.Resolve)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// machines returns hosts of four cores, of which some are busy.
func machines(busy ...string) (all []plan.Machine) {
	t, _ := topo.Synthetic("pack:1 core:4")
	for _, text := range busy {
		cpus, _ := cpuset.Parse(text)
		all = append(all, plan.Machine{Topology: t, Busy: cpus})
	}
	return all
}

// claims words a plan as "a=2:0-1 b=1:3": each host's ranks and cores.
func claims(p *place.Plan) string {
	var parts []string
	for i, h := range p.Hosts {
		if len(h.Ranks) > 0 {
			parts = append(parts, fmt.Sprintf("%s=%d:%v", h.Name, len(h.Ranks), p.Claim(i)))
		}
	}
	return strings.Join(parts, " ")
}

func TestFreeHostsComeBeforeSharedCores(t *testing.T) {
	for _, c := range []struct {
		flags string
		busy  []string
		want  string
	}{
		{"-n 2", []string{"", "", ""}, "a=2:0-1"},
		{"-n 2", []string{"0-1", "", ""}, "a=2:2-3"},
		{"-n 2", []string{"0-3", "", ""}, "b=2:0-1"},
		{"-n 2", []string{"0-2", "0-2", "0"}, "c=2:1-2"},
		{"-n 2", []string{"0-2", "0-3", "1-3"}, "a=1:3 c=1:0"},
		{"-n 2", []string{"0-3", "0-3", "1-3"}, "a=2:0-1"},
		{"-n 6", []string{"0-3", "", ""}, "b=4:0-3 c=2:0-1"},
		{"-n 2 --bind-to none", []string{"0-3", "", ""}, "b=2:0-1"},
		{"-n 2 --oversubscribe", []string{"0-2", "0-3", "1-3"}, "a=1:3 c=1:0"},
		{"-n 2 --map-by slot:pe=2", []string{"0", "0-2", "3"}, "a=1:1-2 c=1:0-1"},
		{"-n 1 -x OMP_NUM_THREADS=3", []string{"0-1", "0", ""}, "b=1:1-3"},
		{"-n 2 --map-by node", []string{"0-3", "", ""}, "b=1:0 c=1:0"},
		{"-n 2 --map-by node", []string{"0-3", "0-3", ""}, "a=1:0 b=1:0"}, // two hosts were asked for
		{"-n 2 -N 2", []string{"1-3", "", ""}, "b=2:0-1"},
		{"-n 2 --map-by seq", []string{"0-3", "", ""}, "a=1:0 b=1:0"},
		{"-n 1 app : -n 1", []string{"0-3", "", ""}, "b=2:0-1"},
		{"--compat 4 -n 2", []string{"0-3", "", ""}, "b=2:0-1"},
	} {
		p, err := Place(read(t, "-H a:4,b:4,c:4 "+c.flags+" app"), machines(c.busy...))
		if err != nil {
			t.Errorf("%s beside %q: %v", c.flags, c.busy, err)
		} else if got := claims(p); got != c.want || p.Hosts[0].Slots == 0 {
			t.Errorf("%s beside %q: got %s, want %s", c.flags, c.busy, got, c.want)
		}
	}
}

func TestAMovedJobKeepsToItsSlots(t *testing.T) {
	for line, want := range map[string]string{
		"-H a:2,b:1,c:1 -n 2":              "b=1:0 c=1:0",
		"-hosts a,b,c -n 2":                "b=1:0 c=1:0",
		"-hosts a,b,c -n 4":                "a=2:0-1 b=1:0 c=1:0", // it goes round all three
		"-hosts a,b,c -ppn 2 -n 2":         "b=2:0-1",
		"-hosts a:4,b:1,c:4 -n 3":          "c=3:0-2",
		"-hosts a,b,c -rankmap 0,0,1 -n 2": "a=2:0-1",
	} {
		p, err := Place(read(t, line+" app"), machines("0-3", "", ""))
		if err != nil {
			t.Errorf("%s: %v", line, err)
		} else if claims(p) != want {
			t.Errorf("%s: got %s, want %s", line, claims(p), want)
		}
	}
}

func request(t *testing.T, flags string) *Request {
	return &Request{Job: read(t, "-H a:4,b:4 "+flags+" app"), Hosts: []int{0, 1}}
}

// TestAnyEnsembleRunsWithoutSharingOrStarving ends running jobs at random, but for the
// last ones to start: a job must get its turn even if all that have passed it run for ever.
func TestAnyEnsembleRunsWithoutSharingOrStarving(t *testing.T) {
	kinds := []string{"-n 1", "-n 1", "-n 1", "-n 2", "-n 3", "-n 8", "", "-n 2 --map-by node",
		"-n 2 --map-by slot:pe=3", "-n 9 --oversubscribe"}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		pool := NewPool(machines("", ""), []int{4, 4})
		var all []*Request
		for range 40 {
			all = append(all, request(t, kinds[random.IntN(len(kinds))]))
		}
		waiting, running := slices.Clone(all), map[*Request]*place.Plan{}
		for len(waiting) > 0 {
			i, p, err := pool.Next(waiting)
			if err != nil {
				t.Fatal(err)
			} else if i < 0 {
				earlier := slices.DeleteFunc(slices.Clone(all[:slices.Index(all, waiting[0])]),
					func(r *Request) bool { return running[r] == nil })
				if len(earlier) == 0 {
					t.Fatalf("seed %d: the job for %s waits for later ones, which hold %v", seed,
						claims(waiting[0].home), pool.held)
				}
				r := earlier[random.IntN(len(earlier))]
				pool.Release(r, running[r])
				delete(running, r)
				continue
			}
			for _, rank := range p.Ranks {
				if !p.Claim(rank.Host).Contains(rank.CPUs) {
					t.Fatalf("seed %d: a rank of %s is bound to %v", seed, claims(p), rank.CPUs)
				}
			}
			for _, other := range running {
				if p.Claim(0).Overlaps(other.Claim(0)) || p.Claim(1).Overlaps(other.Claim(1)) {
					t.Fatalf("seed %d: %s runs beside %s", seed, claims(p), claims(other))
				}
			}
			pool.Take(waiting[i], p)
			running[waiting[i]] = p
			waiting = slices.Delete(waiting, i, i+1)
		}
	}
}

// startAll returns what starts at once, in order.
func startAll(pool *Pool, waiting ...*Request) (started []string) {
	for {
		i, p, err := pool.Next(waiting)
		switch {
		case i < 0:
			return started
		case err != nil:
			started = append(started, err.Error())
		default:
			pool.Take(waiting[i], p)
			started = append(started, claims(p))
		}
		waiting = slices.Delete(waiting, i, i+1)
	}
}

func TestWhatStartsAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		busy  []string
		slots []int
		lose  bool
		jobs  []string
		want  string
	}{
		"all cores are used": {jobs: []string{"-n 3", "-n 3", "-n 2", "-n 1"},
			want: "a=3:0-2, b=3:0-2, a=1:3 b=1:3"},
		"a narrow job does not jump in":   {jobs: []string{"-n 1", "-n 8", "-n 1"}, want: "a=1:0"},
		"but passes where it is harmless": {jobs: []string{"-n 4", "-n 6", "-n 1"}, want: "a=4:0-3, b=1:2"},
		"slots limit too": {slots: []int{1, 2}, jobs: []string{"-n 1", "-n 1", "-n 1", "-n 1"},
			want: "a=1:0, b=1:0, b=1:1"},
		"other launches are left alone": {busy: []string{"0-3", "0-1"}, jobs: []string{"-n 2", "-n 2"},
			want: "b=2:2-3"},
		"or shared with, if need be": {busy: []string{"0-3", "0-3"}, jobs: []string{"-n 4", "-n 4", "-n 4"},
			want: "a=4:0-3, b=4:0-3"},
		"or waited for": {busy: []string{"0-3", "0"}, jobs: []string{"--busy wait -n 4", "-n 1"},
			want: "b=1:1"},
		"a lost host": {lose: true, jobs: []string{"-n 5", "-n 2"},
			want: "it does not fit without a, which is lost, b=2:0-1"},
	} {
		pool := NewPool(machines(append(c.busy, "", "")[:2]...), append(c.slots, 0, 0)[:2])
		if c.lose {
			pool.Lose(0)
		}
		var waiting []*Request
		for _, flags := range c.jobs {
			waiting = append(waiting, request(t, flags))
		}
		if got := strings.Join(startAll(pool, waiting...), ", "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
