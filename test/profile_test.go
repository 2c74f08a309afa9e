package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

type profileJSON struct {
	Version, Status int
	Conclusion      string
	Jobs            []struct {
		Job, Line int
		Spawned   bool
		Late      []int `json:"late_ranks"`
	}
	Ranks []struct {
		Job, Rank int
		Host      string
		Wall      float64  `json:"wall_s"`
		CPU       float64  `json:"cpu_s"`
		MaxRSS    int64    `json:"max_rss_bytes"`
		MPI       *float64 `json:"mpi_s"`
		AtOnce    int      `json:"calls_at_once"`
	}
	Calls   []profiledCall
	Traffic []struct{ Job, From, To, Messages, Bytes int }
}

type profiledCall struct {
	Call, Site               string
	Count, Bytes, Unfinished int
	Seconds                  float64
}

type traceJSON struct {
	TraceEvents []traceEvent
	OtherData   struct {
		Version, Calls int
		Dropped        int `json:"dropped_calls"`
	}
}

type traceEvent struct {
	Ph, Name, Cat string
	Pid, Tid      int
	TS, Dur       float64
	Args          struct{ Site string }
}

// readJSON reads a file that a job has written.
func readJSON[T any](s *sandbox, name string) (v T) {
	s.Helper()
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	if err == nil {
		err = json.Unmarshal(text, &v)
	}
	if err != nil {
		s.Fatalf("%s: %v", name, err)
	}
	return v
}

// timedProgram is a program of testdata/profile.
type timedProgram struct {
	*sandbox
	command, source string
}

// site returns the line that has a mark.
func (p timedProgram) site(mark string) string {
	p.Helper()
	text, _ := os.ReadFile(filepath.Join("testdata/profile", p.source))
	at := regexp.MustCompile("@" + mark + `\b`).FindIndex(text)
	if at == nil {
		p.Fatalf("%s has no @%s", p.source, mark)
	}
	return fmt.Sprintf("%s:%d", filepath.Base(p.source), 1+strings.Count(string(text[:at[0]]), "\n"))
}

// profile runs the program with some flags and arguments.
func (p timedProgram) profile(flags, args string, wrapper ...string) (result, profileJSON) {
	p.Helper()
	r := p.run(fmt.Sprintf("mpirun --profile --profile-file p.json --bind-to none %s %s %s", flags, p.command, args), wrapper...)
	if _, err := os.Stat(filepath.Join(p.dir, "p.json")); err != nil {
		r.fail("want a profile")
	}
	return r, readJSON[profileJSON](p.sandbox, "p.json")
}

// made checks the calls of a line.
func (p timedProgram) made(in profileJSON, call, mark string, count, bytes int) profiledCall {
	p.Helper()
	site := p.site(mark)
	i := slices.IndexFunc(in.Calls, func(c profiledCall) bool { return c.Call == call && c.Site == site })
	if i < 0 {
		p.Fatalf("no %s at %s among %+v", call, site, in.Calls)
	} else if c := in.Calls[i]; c.Count != count || c.Bytes != bytes {
		p.Errorf("got %+v, want %d calls and %d bytes", c, count, bytes)
	}
	return in.Calls[i]
}

var buildTimed = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "build", "-o", binDir, "./testdata/profile/timed")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return build.CombinedOutput()
})

func timedInGo(t *testing.T) timedProgram {
	if out, err := buildTimed(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return timedProgram{newSandbox(t), "timed", "timed/main.go"}
}

func timedBy(t *testing.T, compiler, source string) timedProgram {
	s := librarySandbox(t)
	s.run(fmt.Sprintf(`%s -g -O1 -o timed "$ROOT/test/testdata/profile/%s"`, compiler, source)).succeeds()
	return timedProgram{s, "./timed", source}
}

func timedInC(t *testing.T) timedProgram { return timedBy(t, "muster cc -pthread", "timed.c") }

func inGoAndC(t *testing.T, test func(timedProgram)) {
	for name, build := range map[string]func(*testing.T) timedProgram{"Go": timedInGo, "C": timedInC} {
		t.Run(name, func(t *testing.T) {
			p := build(t)
			test(p)
			p.leavesNothing()
		})
	}
}

// findsLate checks that a rank is named, in the first line.
func (p timedProgram) findsLate(flags, args string, late int, wrapper ...string) (result, profileJSON) {
	p.Helper()
	r, got := p.profile(flags, args, wrapper...)
	if r.exits(0).says(fmt.Sprintf(`(?m)^muster: profile: .* waits? for rank %d on `, late)); !slices.Equal(got.Jobs[0].Late, []int{late}) {
		r.fail("the late ranks are %v", got.Jobs[0].Late)
	}
	return r, got
}

func TestProfileNamesALateRank(t *testing.T) {
	t.Parallel()
	inGoAndC(t, func(p timedProgram) {
		r, got := p.findsLate("-n 4", "allreduce 2", 2)
		r.says("The longest wait is in MPI_Allreduce at " + p.site("allreduce"))
		// Each of three ranks waits for 1.5 s, less what a busy machine delays it by.
		if c := p.made(got, "MPI_Allreduce", "allreduce", 40, 320); c.Seconds < 1.5 || c.Seconds > 4*got.Ranks[0].Wall+1 {
			r.fail("got %+v", c)
		}
		r, _ = p.findsLate("-n 4", "ring 3", 3)
		r.says("The longest wait is in MPI_Sendrecv at " + p.site("ring"))
	})
}

func TestProfileNamesALateRankOnThreeHosts(t *testing.T) {
	t.Parallel()
	hosts := bed(t, "with-hosts", "3")
	inGoAndC(t, func(p timedProgram) {
		r, _ := p.findsLate("-H node1:2,node2:2,node3:2", "ring 3", 3, hosts...)
		r.says("rank 3 on node2").says("MPI_Sendrecv at " + p.site("ring"))
		r, got := p.findsLate("-H node1,node2,node3 --trace t.json", "allreduce 2", 2, hosts...)
		r.says("rank 2 on node3").says("MPI_Allreduce at " + p.site("allreduce"))
		if len(got.Ranks) != 3 || got.Ranks[1].Host != "node2" {
			r.fail("got %+v", got.Ranks)
		}
		checkAllreducesMeet(p, 3)
	})
}

func TestProfileNamesALateRankInOtherLanguages(t *testing.T) {
	t.Parallel()
	check := func(p timedProgram, args string) {
		r, got := p.findsLate("-n 3", args, 1)
		r.says("MPI_Allreduce at " + p.site("allreduce"))
		p.made(got, "MPI_Allreduce", "allreduce", 30, 240)
	}
	t.Run("C++", func(t *testing.T) {
		needCommand(t, "c++", "g++")
		check(timedBy(t, "muster c++ -pthread", "timed.c"), "allreduce 1")
	})
	t.Run("Fortran", func(t *testing.T) {
		needCommand(t, "gfortran", "gfortran")
		check(timedBy(t, "muster fort", "late.f90"), "")
	})
	eachPython(t, func(s *sandbox) {
		check(timedProgram{s, `"$PYTHON" "$ROOT/test/testdata/profile/late.py"`, "late.py"}, "")
	})
}

func TestProfileAccusesNoRankOfAHealthyJob(t *testing.T) {
	t.Parallel()
	inGoAndC(t, func(p timedProgram) {
		for _, how := range []string{"ring", "allreduce"} {
			r, got := p.profile("-n 4", how+" -1")
			if r.exits(0); got.Jobs[0].Late != nil || strings.Count(r.stderr, "\n") > 24 {
				r.fail("the late ranks are %v", got.Jobs[0].Late)
			}
		}
	})
}

func TestProfileCountsEveryCallAndByte(t *testing.T) {
	inGoAndC(t, func(p timedProgram) {
		for _, flags := range []string{"", "-x MUSTER_FAST_PATH=0", "--mca btl tcp,self --mca btl_tcp_if_include lo"} {
			r, got := p.profile("-n 3 "+flags, "count")
			r.exits(0)
			const rounds, calls = 200, 3 * 200
			for _, c := range []struct {
				name, mark string
				ints       int
			}{
				{"Send", "short", 2}, {"Recv", "room", 2}, {"Send", "nobody", 0}, {"Irecv", "irecv", 30000}, {"Isend", "long", 30000},
				{"Waitall", "waitall", 0}, {"Bcast", "bcast", 3}, {"Alltoallv", "alltoallv", 6}, {"Gather", "gather", 7},
				{"Put", "put", 10}, {"Get", "get", 20}, {"Win_fence", "fence", 0},
			} {
				p.made(got, "MPI_"+c.name, c.mark, calls, calls*4*c.ints)
			}
			want, traffic := map[[2]int][2]int{}, map[[2]int][2]int{}
			for from := range 3 {
				next, prior := (from+1)%3, (from+2)%3
				for _, m := range [][2]int{{next, 2}, {prior, 30000}, {next, 5}, {0, 1}, {1, 2}, {2, 3}, {1, 7}, {next, 10}, {prior, 20}} {
					pair := [2]int{from, m[0]}
					want[pair] = [2]int{want[pair][0] + rounds, want[pair][1] + rounds*4*m[1]}
				}
			}
			for _, pair := range got.Traffic {
				traffic[[2]int{pair.From, pair.To}] = [2]int{pair.Messages, pair.Bytes}
			}
			if !maps.Equal(traffic, want) {
				r.fail("the traffic is\n%v, want\n%v", traffic, want)
			}
		}
	})
}

func TestProfileFindsAGoCallersLinePastTheCompilersFrames(t *testing.T) {
	p := timedInGo(t)
	_, got := p.profile("-n 1", "indirect")
	for mark, call := range map[string]string{"inlined": "Barrier", "value": "Barrier", "embedded": "Barrier", "wait": "Wait"} {
		p.made(got, "MPI_"+call, mark, 2, 0)
	}
	p.made(got, "MPI_Ibarrier", "wait", 2, 0)
	p.made(got, "MPI_Bcast", "generic", 2, 8)
	p.made(got, "MPI_Finalize", "main", 1, 0)
}

// callsIn checks that no two events of a thread overlap, which viewers reject, and returns each rank's calls of a name.
func callsIn(p timedProgram, name string) map[int][]traceEvent {
	p.Helper()
	trace, ends, calls := readJSON[traceJSON](p.sandbox, "t.json"), map[int]float64{}, map[int][]traceEvent{}
	for _, e := range trace.TraceEvents {
		if e.Ph == "X" && e.TS < ends[e.Tid]-0.0005 || e.Dur < 0 {
			p.Fatalf("%+v starts before %f", e, ends[e.Tid])
		} else if ends[e.Tid] = e.TS + e.Dur; e.Name == name {
			calls[e.Pid] = append(calls[e.Pid], e)
		}
	}
	return calls
}

// checkAllreducesMeet checks the clocks: no rank leaves an Allreduce long before another enters it.
func checkAllreducesMeet(p timedProgram, ranks int) {
	p.Helper()
	calls := callsIn(p, "MPI_Allreduce")
	for a := range ranks {
		if len(calls[a]) != 10 || calls[a][0].Args.Site != p.site("allreduce") {
			p.Fatalf("rank %d has %+v", a, calls[a])
		}
		for b := range a {
			for i, e := range calls[a] {
				const slack = 50e3 // microseconds; the steps are 160 ms apart
				if f := calls[b][i]; e.TS+e.Dur+slack < f.TS || f.TS+f.Dur+slack < e.TS {
					p.Errorf("%+v does not meet %+v", e, f)
				}
			}
		}
	}
}

func TestTraceHasEachCall(t *testing.T) {
	t.Parallel()
	inGoAndC(t, func(p timedProgram) {
		p.run("mpirun -q -n 3 --bind-to none --trace t.json " + p.command + " allreduce 0").succeeds()
		checkAllreducesMeet(p, 3)
	})
}

func TestTraceOfMillionsOfCallsIsBounded(t *testing.T) {
	p := timedInC(t)
	_, small := p.profile("-n 1 --trace t.json", "many 10")
	r, large := p.profile("-n 1 --trace t.json", "many 3000000")
	r.exits(0).says(`muster: the trace has 131,072 calls, and has dropped 2,868,931 of 1 rank`)
	if more := large.Ranks[0].MaxRSS - small.Ranks[0].MaxRSS; more > 16<<20 {
		r.fail("the rank has taken %d bytes more", more)
	}
	trace := readJSON[traceJSON](p.sandbox, "t.json")
	if len(callsIn(p, "2,868,931 calls dropped")) != 1 || trace.OtherData.Dropped != 2868931 || trace.OtherData.Version != 1 ||
		trace.TraceEvents[len(trace.TraceEvents)-1].Name != "MPI_Finalize" {
		r.fail("got %+v", trace.OtherData)
	}
}

func TestProfileOfThreadsThatCallAtOnce(t *testing.T) {
	t.Parallel()
	inGoAndC(t, func(p timedProgram) {
		r, got := p.profile("-n 2 --trace t.json", "threads")
		r.exits(0).says("Threads call MPI at the same time")
		p.made(got, "MPI_Sendrecv", "threads", 4000, 16000)
		if rank := got.Ranks[1]; rank.AtOnce < 2 || rank.AtOnce > 4 || *rank.MPI > rank.Wall+0.1 || len(callsIn(p, "MPI_Sendrecv")[1]) != 2000 {
			r.fail("got %+v", rank)
		}
	})
}

func TestProfileLeavesOutTheProgramsCallbacks(t *testing.T) {
	t.Parallel()
	p := timedInC(t)
	r, got := p.profile("-n 1 --trace t.json", "callbacks")
	p.made(got, "MPI_Barrier", "inside", 1, 0)
	wrong, last := p.made(got, "MPI_Send", "wrong", 1, 0), p.made(got, "MPI_Finalize", "finalize", 1, 0)
	if r.exits(0); wrong.Unfinished > 0 || wrong.Seconds+last.Seconds > got.Ranks[0].Wall-1 || strings.Contains(r.stderr, "dropped") {
		r.fail("got %+v and %+v", wrong, last)
	}
	callsIn(p, "")
}

func TestAJobThatFailsStillHasItsProfile(t *testing.T) {
	t.Parallel()
	check := func(p timedProgram, flags, how string, status int) {
		p.Helper()
		r, got := p.profile("-n 3 --trace t.json "+flags, how)
		r.exits(status).says("muster: profile: ")
		p.made(got, "MPI_Barrier", "before", 3, 0)
		// A rank may hear of a death, and fail its call, before it is ended.
		if c := p.made(got, "MPI_Recv", "stuck", 2, 0); c.Seconds < 0.5 || got.Status != status || len(got.Ranks) != 3 ||
			len(callsIn(p, "MPI_Recv")) != 2 || how != "kill" && how != "abort" && c.Unfinished != 2 {
			r.fail("got %+v", got)
		}
	}
	inGoAndC(t, func(p timedProgram) { check(p, "", "abort", 7) })
	p := timedInC(t)
	check(p, "", "kill", 137)
	check(p, "--timeout 5 --mca odls_base_sigkill_timeout 1", "deaf", 124)
	p.leavesNothing()
}

func TestCtrlCStillGivesTheProfile(t *testing.T) {
	s := newSandbox(t)
	r := s.start(`exec mpirun -n 2 --profile --profile-file p.json sh -c 'echo up; exec sleep 60'`)
	r.lines(2)
	r.signal(syscall.SIGINT)
	if r.wait().says("muster: profile: "); len(readJSON[profileJSON](s, "p.json").Ranks) != 2 {
		t.Error("ranks are missing")
	}
	s.leavesNothing()
}

func TestProfileOfAnyProgram(t *testing.T) {
	s := newSandbox(t)
	s.write("work", "#!/bin/bash\n[ $MUSTER_RANK = 0 ] || x=$(head -c 60000000 /dev/zero | tr '\\0' x)\nsleep 0.2\n")
	r := s.run("mpirun -n 2 -profile --profile-file p.JSON --profile-file p.html --trace t.json ./work && cat p.html").
		exits(0).says("^(?s).*muster: profile: .*No rank has called muster's MPI library").shows("<svg")
	got := readJSON[profileJSON](s, "p.JSON")
	idle, busy := got.Ranks[0], got.Ranks[1]
	if got.Version != 1 || got.Calls != nil || idle.MPI != nil || idle.Wall < 0.2 || idle.Host == "" || busy.Rank != 1 ||
		busy.CPU <= idle.CPU || busy.MaxRSS < 60e6 || idle.MaxRSS > 50e6 || len(readJSON[traceJSON](s, "t.json").TraceEvents) == 0 {
		r.fail("got %+v", got)
	}
	s.leavesNothing()
}

// A rank counts its calls only if it is given a file for them.
func TestRanksCountNothingUnlessAsked(t *testing.T) {
	s := newSandbox(t)
	s.write("look", "#!/bin/sh\n[ -f \"$MUSTER_TALLY\" ] && echo counted || echo plain\n")
	s.run("mpirun -n 1 ./look").succeeds().prints("plain")
	s.run("mpirun -n 1 --profile-file p.json sh -c './look; mpirun -n 1 ./look'").exits(0).prints("counted", "plain")
}

func TestProfileOfAProgramOnAnotherMPI(t *testing.T) {
	eachPeer(t, func(s *sandbox, other peer) {
		s.needLibrary()
		p := timedProgram{sandbox: s, command: other.compile(s, "hello")}
		r, got := p.profile("-n 2", "")
		if r.exits(0).says("add --libmpi muster"); len(got.Ranks) != 2 || got.Calls != nil {
			r.fail("got %+v", got)
		}
		// Without debugging data, a call has its function's name.
		r, got = p.profile("-n 2 --libmpi muster", "")
		if !slices.ContainsFunc(got.Calls, func(c profiledCall) bool { return c.Call == "MPI_Finalize" && c.Site == "main" && c.Count == 2 }) {
			r.fail("got %+v", got.Calls)
		}
	})
}

func TestProfileFilesAreCheckedFirst(t *testing.T) {
	s := newSandbox(t)
	s.write("app", "#!/bin/sh\necho ran\n")
	s.write("old.json", "kept")
	s.write("jobs", "-n 1 --trace t.json ./app\n")
	for flags, message := range map[string]string{
		"--profile-file ./app":                        `must end in \.json or \.html`,
		"--trace t.html":                              `must end in \.json;`,
		"--profile-file new.json --trace no/t.json":   "--trace: open no/t.json: no such file",
		"--profile-file old.json --trace ./old.json":  "is the file of --profile-file too",
		"--profile-file old.json --profile-file /x/y": "must end in",
	} {
		s.run("mpirun -n 1 " + flags + " ./app").exits(2).prints().says(message)
	}
	s.run("mpirun --ensemble jobs").exits(2).says("--trace holds for the whole ensemble")
	s.run("mpirun -n 1 --profile --profile-file old.json --trace new.json ./missing").exits(127).saysOnly("missing")
	s.run("mpirun -n 1 --do-not-launch --trace new.json ./app >/dev/null; ls; cat old.json").prints("app", "jobs", "old.json", "kept")
	s.run("ln -s /dev/full full.json; mpirun -n 1 --profile-file full.json ./app").exits(125).prints("ran").says("--profile-file: .*no space")
}

func TestProfileOfSpawnedJobs(t *testing.T) {
	t.Parallel()
	p := timedInC(t)
	r, got := p.profile("-n 1 --trace t.json", "spawn")
	r.exits(0).says("profile: in spawned job 2, rank 0 waits for rank 1 on ")
	if len(got.Ranks) != 3 || !got.Jobs[1].Spawned || got.Ranks[2].Job != 2 || len(callsIn(p, "MPI_Allreduce")) != 2 ||
		len(got.Traffic) != 1 || got.Traffic[0].To != -1 || got.Traffic[0].Bytes != 4 {
		r.fail("got %+v", got)
	}
	p.leavesNothing()
}

func TestProfileOfAnEnsembleAndOfTasks(t *testing.T) {
	t.Parallel()
	p := timedInGo(t)
	p.write("jobs", "-n 1 timed indirect\n# the next is slow\n-n 2 timed ring 1\n-n 1 true\n")
	p.command = ""
	r, got := p.profile("-H localhost:4 --trace t.json --ensemble jobs", "")
	r.exits(0).says("profile: in the job of line 3, rank 0 waits for rank 1 on ")
	if p.made(got, "MPI_Init", "main", 3, 0); len(got.Ranks) != 4 || got.Jobs[1].Job != 2 || got.Jobs[1].Line != 3 || len(callsIn(p, "MPI_Init")) != 3 {
		r.fail("got %+v", got)
	}
	// A launch inside a task is no part of the task's calls.
	r, got = p.profile("-H localhost:2 --staged -n 5", "sh -c 'timed indirect; timed indirect; mpirun -n 1 timed indirect'")
	r.exits(0).says("The longest is task ")
	if p.made(got, "MPI_Init", "main", 10, 0); len(got.Ranks) != 5 || got.Jobs[0].Late != nil {
		r.fail("got %+v", got)
	}
	p.leavesNothing()
}
