package test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// tuning is what `muster tune --json` prints.
type tuning struct {
	Best       *struct{ Args []string }
	Candidates []struct {
		Args    []string
		Seconds []float64
	}
}

// tuning reads standard output, which must hold that and nothing else.
func (r result) tuning() (t tuning) {
	r.Helper()
	in := json.NewDecoder(strings.NewReader(r.stdout))
	in.DisallowUnknownFields()
	if err := in.Decode(&t); err != nil || in.More() || len(t.Candidates) == 0 {
		r.fail("want only the JSON: %v", err)
		r.FailNow()
	}
	return t
}

func (r result) chooses(flags string) result {
	r.Helper()
	if best := r.tuning().Best; best == nil || strings.Join(best.Args, " ") != flags {
		r.fail("want the best to be %q", flags)
	}
	return r
}

// tuneSandbox has two cores, so one rank has two candidates: as given with one CPU, and unbound with two.
// In the scripts that it writes, `unbound` tells them apart.
func tuneSandbox(t *testing.T) *sandbox {
	s := newSandbox(t)
	var machine struct{ Cores []struct{ CPUs cpuset.Set } }
	if err := json.Unmarshal([]byte(s.run("muster topo --json").stdout), &machine); err != nil {
		t.Fatal(err)
	} else if len(machine.Cores) < 2 {
		t.Skip("needs two cores")
	}
	s.write("unbound", "#!/bin/sh\n[ $(env -u OMP_NUM_THREADS nproc) = 2 ]\n")
	// What takes the place of the shell gets its signals.
	s.write("tune", fmt.Sprintf("#!/bin/sh\nexec taskset -c %d,%d muster tune \"$@\"\n",
		machine.Cores[0].CPUs.First(), machine.Cores[1].CPUs.First()))
	return s
}

func TestTuneTimesTheRuns(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	r := s.run(`./tune --json -n 1 sh -c 'echo noise; echo noise >&2; echo >>runs; ./unbound || sleep 0.3'`).exits(0).
		chooses("--bind-to none").says(`^muster: tune will run sh many times, for up to 5m`).
		says(`round 1, 2 of 2 in the race`).says(`The winner is "unbound"`)
	all := r.tuning().Candidates
	if strings.Contains(r.stderr, "\nnoise") || len(all) != 2 || all[0].Args == nil || slices.Min(all[0].Seconds) < 0.3 {
		r.fail("want no output of the ranks, and the times of two candidates")
	}
	s.run(`wc -l <runs`).prints(strconv.Itoa(1 + len(all[0].Seconds) + len(all[1].Seconds))) // one warms up
	s.leavesNothing()
}

func TestTunePrintsACommandThatGivesTheWinner(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	s.write("my app", "#!/bin/sh\n./unbound && rate=20 || rate=10; echo \"$1 $GREETING rate: $rate\"\n")
	const job = `--bind-to core -n 1 -x 'GREETING=a b' './my app' '$HOME; *'`
	for measure, want := range map[string]string{"--maximize": "20", "--minimize": "10"} {
		r := s.run(`./tune ` + measure + ` rate: --budget 9m ` + job).exits(0).shows(`^\* .* 7 +` + want + ` `)
		lines := strings.Split(strings.TrimSpace(r.stdout), "\n")
		s.run(`sed 's/muster tune//' tune >confined; sh confined ` + lines[len(lines)-1]).
			succeeds().prints("$HOME; * a b rate: " + want)
	}
	s.run(`./tune -q --json --maximize 'rate: (\d+)' -n 1 echo rate: 5`).exits(0).chooses("").
		says(`^muster: tune will run .*\n +candidate`).says(`A tie: `)
}

func TestTuneSplitsRanksAndThreads(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	s.run(`./tune --json --threads --maximize = sh -c 'echo = $((MUSTER_SIZE == 1 ? OMP_NUM_THREADS : 1))'`).exits(0).
		chooses("-n 1 -x OMP_NUM_THREADS=2")
}

func TestTuneTriesOurLibrary(t *testing.T) {
	eachPeer(t, func(peer *sandbox, p peer) {
		s := librarySandbox(peer.T)
		s.run(`muster tune --json --try-libmpi --rounds 3 --maximize ours --cpu-list 0 -n 1 sh -c 'echo ours $(` +
			p.compile(s, "whose") + ` | grep -c ": muster")'`).exits(0).chooses("--libmpi muster")
	})
}

func TestTuneReportsFailures(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	for failure, want := range map[string]string{
		`echo first; printf 'bad \033[2J\n'; exit 3`: `exited with status 3\n  \| first\n  \| bad \\x1b\[2J\n`,
		`kill -SEGV $$`:  `SIGSEGV`,
		`exec sleep 999`: `it did not end within`,
		`exit`:           `no line of its output has a number for the pattern t=`,
		`echo >>n; [ $(wc -l <n) != 4 ] || exit 5`: `exited with status 5`, // after it has led for three rounds
	} {
		s.write("app", "#!/bin/sh\nif ./unbound; then "+failure+"; echo t=1; else echo t=2; fi\n")
		r := s.run(`./tune --json --minimize t= -n 1 ./app`).exits(0).chooses("").
			says(`"unbound" is out: .*` + want).says(`unbound +failed`).says(`Only "as given \(packed\)" works`)
		if len(r.tuning().Candidates[1].Seconds) > 0 {
			r.fail("want no times of the candidate that failed")
		}
	}
	s.run(`./tune --json -n 1 ./unbound`).exits(0).chooses("--bind-to none").says(`"as given \(packed\)" is out`)
	s.run(`./tune -n 1 sh -c 'exit 7'`).exits(7).prints().says(`every candidate has failed\n$`)
	s.run(`./tune -q --json -n 1 ./missing`).exits(127).shows(`^\{"best":null,`).
		says(`\Amuster: tune will run .*\nmuster: cannot find the program ./missing .*\n\z`)
	s.run(`touch data; ./tune -q -n 1 ./data`).exits(126).says(`\Amuster: tune will run .*\nmuster: cannot run ./data.*\n\z`)
	s.run(`./tune --json -n 1 sh -c './unbound || exit 127'`).exits(0).chooses("--bind-to none")
	s.run(`./tune --timeout 0.2 -n 1 sleep 999`).exits(124).says(`time limit of 200ms(?s:.*)every candidate has failed`)
	s.run(`./tune --budget 1h -n 1 sh -c './unbound || exec hang cycle'`).exits(0).says(`is out: deadlock: `)
	s.run(`./tune --budget 0.5 -n 1 sleep 999`).exits(124).says(`the budget of 500ms is too short for this job`)
	s.run(`./tune --minimize Time -n 1 sh -c 'echo >>once; echo time 3'; echo $? $(wc -l <once)`).prints("2 1").
		says(`no line of its output has a number for the pattern Time\n  \| time 3\n$`)
	s.leavesNothing()
}

// TestTuneHoldsNothingBetweenRuns has each rank count the files of its agent and of the launcher, and leave input unread.
func TestTuneHoldsNothingBetweenRuns(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	s.write("app", "#!/bin/sh\nls /proc/$PPID/fd /proc/$(cat pid)/fd | wc -l >>files; echo x $(wc -l <files)\n")
	s.run(`{ yes || true; } | ./tune --report-pid pid --maximize x -n 1 ./app >/dev/null 2>&1
		echo $(($(tail -n 3 files | sort -n | head -n 1) - $(head -n 4 files | sort -n | tail -n 1) < 3)) $(($(wc -l <files) > 14))`).
		prints("1 1")
}

func TestTuneGivesEachRunTheInput(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	s.run(`head -c 3000000 /dev/urandom >data; (echo skipped; cat data) >file`).succeeds()
	for _, script := range []string{
		`cat data | ./tune --rounds 2 -n 1 cmp data`,
		`cat data | ./tune --rounds 2 -n 2 --stdin all cmp data`,
		`{ read -r; ./tune --rounds 2 -n 1 cmp data; } <file`,
		`{ yes || true; } | ./tune --rounds 2 -n 1 sh -c 'read -r line && [ $line = y ]'`,
	} {
		s.run(script).exits(0).shows(`^ +as given.* 2 `).shows(`^ +unbound +2 `)
	}
	// Input that never comes holds nothing up.
	open := s.start(`./tune --rounds 2 -n 1 true`)
	open.until("muster run -n 1 true")
	open.wait().exits(0)
	s.leavesNothing()
}

func TestTuneBuildsOnce(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	s.write("main.go", "package main\n\nimport \"os\"\n\nfunc main() { os.WriteFile(\"main.go\", []byte(\"broken\"), 0o644) }\n")
	s.run(`CGO_ENABLED=0 ./tune --rounds 2 -n 1 main.go`).exits(0).shows(`^ +unbound +2 `).shows(`^muster run -n 1 main.go$`)
}

// tuneUntilStuck returns once the sixth run, which opens the third round, waits for the file "go".
func (s *sandbox) tuneUntilStuck() *running {
	s.write("app", "#!/bin/sh\necho >>runs; [ $(wc -l <runs) != 6 ] || { touch stuck; until [ -e go ]; do sleep 0.05; done; }\n")
	r := s.start(`./tune --json --rounds 3 -n 1 ./app`)
	s.eventually("the sixth run has begun", func() bool {
		_, err := os.Stat(filepath.Join(s.dir, "stuck"))
		return err == nil
	})
	return r
}

func TestTuneRepeatsASuspendedRun(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	r := s.tuneUntilStuck()
	r.signal(syscall.SIGTSTP)
	s.run(fmt.Sprintf(`until grep -q 'T (stopped)' /proc/%d/status; do sleep 0.05; done; touch go`, r.cmd.Process.Pid))
	r.signal(syscall.SIGCONT)
	r.wait().exits(0).shows(`"seconds":\[[\d.]+,[\d.]+,[\d.]+\].*"seconds":\[[\d.]+,[\d.]+,[\d.]+\]`)
	s.run(`wc -l <runs`).prints("8")
}

func TestTuneStopsAtASignal(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	r := s.tuneUntilStuck()
	r.signal(syscall.SIGINT)
	end := r.wait().exits(130).chooses("").says(`too few runs`).says(`ended by SIGINT\n$`)
	for _, c := range end.tuning().Candidates {
		if len(c.Seconds) != 2 {
			end.fail("want the times of two rounds")
		}
	}
	s.leavesNothing()
}

func TestTuneOnATerminal(t *testing.T) {
	t.Parallel()
	s := tuneSandbox(t)
	// cat would wait for the keyboard.
	r := s.inTerminal(`stty cols 80 rows 24; ./tune --maximize x -n 1 sh -c 'cat; ! [ -t 1 ] && echo x 1'`)
	r.until("\x1b[Kmuster: round 7, 2 of 2 in the race")
	r.until("A tie")
	r.wait().exits(0)
}

func TestTuneRefuses(t *testing.T) {
	s := newSandbox(t)
	for script, want := range map[string]string{
		`muster tune --ensemble jobs`:                          `give it one line of the file`,
		`muster tune --staged -n 9 true`:                       `--staged: tune compares runs of one job`,
		`muster tune --joblog log true`:                        `leave out --joblog`,
		`muster tune --trace t.json true`:                      `--trace to the command that it prints`,
		`muster tune --threads -n 1 true : -n 1 true`:          `--threads cannot tell how several programs`,
		`muster tune --minimize '(' true`:                      `missing closing \)`,
		`muster tune --minimize a --maximize b true`:           `keep --minimize or --maximize`,
		`muster tune --budget 0 true`:                          `leaves no time`,
		`muster tune -n 2`:                                     `no program is named`,
		`muster tune --svg plan.svg true`:                      "use `muster plan`",
		`mpirun --threads true`:                                "use `muster tune`",
		`muster tune --topology core:4 --hostfile <(echo a) x`: `save a host list or --app file that comes from a pipe`,
	} {
		s.run(script).exits(2).prints().saysOnly(want)
	}
	s.run(`muster tune --topology 'pack:2 core:2' --bind-to-core x`).exits(0).saysOnly(`--bind-to-core holds for every candidate`)
	s.run(`muster tune --help`).succeeds().shows(`--budget TIME`)
	s.run(`muster __complete tune --bud`).shows(`^--budget\t`)
}

// TestTuneAcrossHosts counts logins and job steps: all runs share one set of agents.
func TestTuneAcrossHosts(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// The fewer ranks share a host, the better. Rank 3 needs the input, wherever it is.
	s.write("app", "#!/bin/sh\n[ $MUSTER_RANK != 3 ] || grep -q input || exit 1\necho load $MUSTER_LOCAL_SIZE\n")
	s.write("counted", "#!/bin/sh\necho >>logins; exec ssh \"$@\"\n")
	const job = `echo input | muster tune --json --minimize load --stdin 3 -n 4 `
	across := func(r result) {
		if best := r.exits(0).tuning().Best; best == nil || !slices.Contains(best.Args, "node") {
			r.fail("want the ranks spread over the hosts")
		}
	}
	across(s.run(inBed+job+`--ssh ./counted -H node1:4,node2:4 ./app && gone`, bed(t, "with-hosts", "2")...))
	s.run(`wc -l <logins`).prints("1")
	across(s.run(inBed+`salloc -Q -N2 -n8 sh -c '`+job+`./app && srun -N1 -n1 printenv SLURM_STEP_ID >next' && gone`, bed(t, "with-slurm", "2")...))
	s.run(`cat next`).prints("1")
}

// tunedAsPlanned returns a script for the two-socket bed, and the lines that it must print: for each candidate in
// turn, the CPUs that the kernel gave its ranks. They come from plans for a description of that machine.
func (s *sandbox) tunedAsPlanned() (script string, lines []string) {
	const job, described = "--threads -n 4 ", "--topology 'pack:2 [numa] core:4 pu:2' "
	for i, c := range s.run("muster tune --json " + described + job + "true").tuning().Candidates {
		var plan struct{ Ranks []struct{ CPUs cpuset.Set } }
		planned := s.run("muster plan -q --json " + described + "-n 4 " + words.Shell(c.Args...)).exits(0)
		if err := json.Unmarshal([]byte(planned.stdout), &plan); err != nil {
			s.Fatal(err)
		}
		for rank, r := range plan.Ranks {
			if r.CPUs.Empty() {
				r.CPUs = cpuset.Range(0, 15)
			}
			lines = append(lines, fmt.Sprint("candidate ", i, " ", rank, " ", r.CPUs))
		}
	}
	// The first run only warms up.
	return `muster tune --budget 1h --rounds 1 ` + job + `sh -c './show $MUSTER_JOB >>tuned' >/dev/null 2>&1
		awk '!($1 in run) { run[$1] = runs++ } run[$1] { print "candidate", run[$1] - 1, $2, $3 }' tuned
		`, lines
}

var tuneTries = flag.Int("tune", 0, "how often to try whether tune finds a known best, and a tie between equals")

// TestTuneForReal measures, so it needs a machine with nothing else to do.
func TestTuneForReal(t *testing.T) {
	if *tuneTries == 0 {
		t.Skip("make tune runs it")
	}
	for _, c := range []struct{ name, job, verdict string }{
		// It runs a goroutine for each of its CPUs, and the default binding leaves it one.
		{"a known best", "-n 1 hybrid", `The winner is "unbound"`},
		// One thread is as fast on a core of its own as on any.
		{"equals", "-n 1 -x GOMAXPROCS=1 hybrid", `A tie: `},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, right, runs := tuneSandbox(t), 0, 0
			for range *tuneTries {
				r := s.run("./tune --json " + c.job).exits(0)
				if strings.Contains(r.stderr, c.verdict) {
					right++
				} else {
					t.Log(r.stderr)
				}
				runs += 2 * len(r.tuning().Candidates[0].Seconds)
			}
			if t.Logf("right in %d of %d, with %d runs each", right, *tuneTries, runs / *tuneTries); right*20 < *tuneTries*19 {
				t.Error("want 19 of 20")
			}
		})
	}
}
