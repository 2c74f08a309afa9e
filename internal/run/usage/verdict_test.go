package usage

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/proc"
)

const second = time.Second

// healthy returns the evidence of a job whose ranks have each computed for a minute, on hosts where CPUs 0-3 are NUMA
// node 0 and CPUs 4-7 node 1.
func healthy(t *testing.T, flags string) Evidence {
	t.Helper()
	system := alloc.System{Getenv: func(string) string { return "" }, Hostname: "a"}
	job, err := plan.Read(nil, strings.Fields(flags+" app"), cmdline.Context{}, system.Resolve)
	if err != nil {
		t.Fatal(flags, err)
	}
	machine, _ := topo.Synthetic("pack:2 [numa] core:4")
	machine.Levels[topo.NUMA][0].Bytes = 16 << 30
	p, err := job.Place(slices.Repeat([]plan.Machine{{Topology: machine}}, len(job.Allocation.Hosts)))
	if err != nil {
		t.Fatal(flags, err)
	}
	e := Evidence{Request: job.Placement, Plan: p}
	for rank, placed := range p.Ranks {
		seen := &Seen{Threads: 1, CPUs: placed.CPUs}
		if placed.CPUs.Empty() {
			seen.CPUs = machine.CPUs()
		}
		e.Ranks = append(e.Ranks, Rank{1, rank, placed.Host, Usage{Wall: 60 * second, CPU: 59 * second, Queued: second, Seen: seen}})
	}
	return e
}

// change is something that has happened to a rank.
type change func(*Rank)

func times(wall, cpu, queued float64) change {
	of := func(seconds float64) time.Duration { return time.Duration(seconds * float64(second)) }
	return func(r *Rank) { r.Wall, r.CPU, r.Queued = of(wall), of(cpu), of(queued) }
}

func threads(n int) change { return func(r *Rank) { r.Seen.Threads = n } }

func on(first, last int) change { return func(r *Rank) { r.Seen.CPUs = cpuset.Range(first, last) } }

// rival was there for a part of the rank's waits, and some process for all.
func rival(first, last int, part float64) change {
	return func(r *Rank) {
		r.Seen.Contested = r.Queued
		r.Seen.Rival = Rival{77, "hog\n", cpuset.Range(first, last), time.Duration(part * float64(r.Queued))}
	}
}

// memory gives the MiB on the two nodes of a rank that has run on CPU 0.
func memory(near, far uint64, policy bool) change {
	return func(r *Rank) {
		r.Seen.Memory = Memory{map[int]uint64{0: near << 20, 1: far << 20}, cpuset.Of(0), policy}
	}
}

func TestVerdicts(t *testing.T) {
	const two, crowded = "-n 2 --bind-to core", "rank 0 on a had 4 busy threads that took turns on 1 CPU (0)"
	four, halved := []change{threads(4), times(60, 60, 180)}, times(60, 30, 30)
	for name, c := range map[string]struct {
		flags      string
		first, all []change
		want       string
	}{
		"healthy":           {two, nil, nil, ""},
		"threads with room": {"-n 2 --map-by slot:pe=4", nil, []change{threads(4), times(60, 239, 1)}, ""},
		"never seen busy":   {two, nil, []change{times(60, 1, 30), func(r *Rank) { r.Seen = nil }}, ""},

		"threads on a core": {two, four, nil, crowded + "; --map-by slot:pe=4 gives each a core"},
		"in every rank":     {two, nil, four, crowded + ", and rank 1 fared alike; --map-by slot:pe=4 gives each a core"},
		"on a loaded host":  {two, []change{threads(4), times(60, 10, 230), rival(0, 7, 1)}, nil, crowded + "; --map-by slot:pe=4 gives each a core"},
		"with little room":  {"-n 4 --bind-to core", four, nil, crowded + "; --map-by slot:pe=2 -x OMP_NUM_THREADS=2 gives each a core"},
		"with no room": {"-n 8 --bind-to core", four, nil,
			crowded + "; the host has no more cores, so run fewer threads, as with -x OMP_NUM_THREADS=1"},
		"in a list of CPUs": {"-n 1 --cpu-set 0", four, nil, crowded + "; --map-by slot:pe=4, without the list of CPUs, gives each a core"},
		"narrowed from within": {"-n 1 --bind-to none", append([]change{on(0, 0)}, four...), nil,
			crowded + "; remove the taskset, numactl or OMP_PLACES that has changed its binding"},
		"unbound pools": {"-n 4 --bind-to none", nil, []change{threads(8), times(60, 120, 360)},
			"rank 0 on a was one of 4 ranks whose 32 busy threads took turns on 8 CPUs (0-7), and ranks 1-3 fared alike; " +
				"the host has no more cores, so run fewer threads, as with -x OMP_NUM_THREADS=2"},
		"one thread too many on a full host": {"-n 2 --map-by slot:pe=4", []change{threads(6), times(60, 240, 120)}, nil, ""},
		"threads of a short job":             {two, []change{threads(4), times(1.8, 1.8, 5)}, nil, ""},
		"of one that only load made long":    {two, []change{threads(4), times(9, 0.9, 35)}, nil, ""},
		"threads that hand over":             {two, []change{threads(2), times(60, 60, 5)}, nil, ""},

		"ranks on a core": {"-n 2 -bind-to user:0,0", nil, []change{halved},
			"rank 0 on a was one of 2 ranks that took turns on 1 CPU (0), and rank 1 fared alike; --map-by core --bind-to core gives each a core"},
		"overload allowed": {"-n 2 --cpu-list 0 --bind-to cpu-list:overload-allowed --oversubscribe", nil, []change{halved}, ""},
		"oversubscribed":   {"-n 16 --oversubscribe", nil, []change{halved, rival(0, 7, 1)}, ""},

		"a pinned rival": {two, []change{halved, rival(0, 0, 1)}, nil,
			`rank 0 on a lost 50% of its time on 1 CPU (0) to another process, "hog\n" (pid 77); ` +
				"--os-cpu-set 1-7 keeps away from it, and --busy wait waits for free cores"},
		"on a full host": {"-n 8 --bind-to core", []change{halved, rival(0, 0, 1)}, nil,
			`rank 0 on a lost 50% of its time on 1 CPU (0) to another process, "hog\n" (pid 77); --busy wait waits for free cores`},
		"many rivals": {"-n 8 --bind-to core", nil, []change{halved, rival(0, 7, 0.1)},
			"rank 0 on a lost 50% of its time on 1 CPU (0) to other processes, and ranks 1-7 fared alike; " +
				"free the host, or leave room with fewer ranks on it, as with -N 4"},
		"many, for a few seconds": {two, []change{times(8, 4, 4), rival(0, 7, 0.1)}, nil, ""},
		"a small loss":            {two, []change{times(60, 54, 6), rival(0, 0, 1)}, nil, ""},
		"a short loss":            {two, []change{times(2, 1.2, 0.8), rival(0, 0, 1)}, nil, ""},
		"waits without a rival":   {two, []change{halved}, nil, ""},

		"far memory": {two, []change{memory(100, 900, false)}, nil,
			"rank 0 on a ran on NUMA node 0 with 90% of its memory on far node 1; --mem-bind local keeps the memory near"},
		"by its own policy": {two, []change{memory(0, 900, true)}, nil,
			"rank 0 on a ran on NUMA node 0 with 100% of its memory on far node 1; --mem-bind local, in place of its own numactl or policy, keeps the memory near"},
		"after a move": {"-n 2 --bind-to none", []change{memory(0, 900, false)}, nil,
			"rank 0 on a ran on NUMA node 0 with 100% of its memory on far node 1; --map-by numa --bind-to numa keeps it beside its memory"},
		"for want of room": {two, []change{memory(4000, 12000, false)}, nil,
			"rank 0 on a ran on NUMA node 0 with 75% of its memory on far node 1; the near node is too small, so spread the ranks with --map-by numa, or over more hosts"},
		"half of it":       {two, []change{memory(500, 500, false)}, nil, ""},
		"little of it":     {two, []change{memory(1, 30, false)}, nil, ""},
		"mostly asleep":    {two, []change{memory(0, 900, false), times(60, 21, 0)}, nil, ""},
		"asked for":        {two + " --mem-bind interleave", []change{memory(100, 900, true)}, nil, ""},
		"the worse of two": {two, four, []change{memory(0, 900, false)}, crowded + "; --map-by slot:pe=4 gives each a core"},
	} {
		e := healthy(t, c.flags)
		for i := range e.Ranks {
			for _, change := range c.all {
				change(&e.Ranks[i])
			}
		}
		for _, change := range c.first {
			change(&e.Ranks[0])
		}
		if v := Judge(e); v.Waste != None && v.String() != c.want || v.Waste == None && c.want != "" {
			t.Errorf("%s:\ngot  %v\nwant %s", name, v, c.want)
		}
	}
}

func TestTasksInTurnDoNotShareTheirCore(t *testing.T) {
	e := healthy(t, "-n 1 --bind-to core")
	e.Tasks, e.Ranks[0].Queued = true, 30*second
	e.Ranks = append(e.Ranks, e.Ranks[0])
	if e.Ranks[1].Rank = 1; Judge(e).Waste != None {
		t.Error(Judge(e))
	}
}

func TestTheVerdictOnAHugeJobIsOneShortLine(t *testing.T) {
	e := healthy(t, "-n 4096 --bind-to core -H n[1-512]:8")
	for i := 0; i < len(e.Ranks); i += 3 {
		threads(4)(&e.Ranks[i])
		times(60, 60, 180)(&e.Ranks[i])
	}
	if v := Judge(e); len(v.Ranks) != 1366 || len(v.String()) > 240 || strings.Contains(v.String(), "\n") {
		t.Errorf("%d ranks: %v", len(v.Ranks), v)
	}
}

func TestAHelperThatOftenWakesIsNotBusy(t *testing.T) {
	thread := func(tid int, ran, queued time.Duration) activity {
		return activity{1, tid, proc.Schedule{Ran: ran * time.Millisecond, Queued: queued * time.Millisecond}}
	}
	busy := busyAmong([]activity{thread(1, 200, 800), thread(2, 150, 800), thread(3, 5, 900), thread(4, 100, 100)}, second)
	if len(busy) != 2 || busy[1].tid != 2 {
		t.Errorf("got %v", busy)
	}
}

func TestOnlyPrivateMemoryCounts(t *testing.T) {
	m := Memory{Bytes: map[int]uint64{}}
	m.add(`55 default file=/lib/libc.so mapped=9 N1=9 kernelpagesize_kB=4
56 default heap anon=3 dirty=3 N0=1 N1=2 kernelpagesize_kB=4
57 interleave:0-1 anon=8 dirty=8 N0=4 N1=4 kernelpagesize_kB=4
58 bind:1 file=/dev/shm/x dirty=7 mapmax=2 N1=7 kernelpagesize_kB=4
`)
	if want := (map[int]uint64{0: 4096, 1: 8192}); !maps.Equal(m.Bytes, want) || m.Policy {
		t.Errorf("got %+v", m)
	}
}
