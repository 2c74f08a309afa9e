package test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-mpi/muster/internal/run/proc"
)

func TestGoPackageIsBuiltAndRun(t *testing.T) {
	s := newSandbox(t)
	s.dir = ".."
	want := s.run("heat").succeeds().shows("ok$").stdout
	s.run("CGO_ENABLED=0 muster run -n 2 --report-bindings ./examples/heat").exits(0).prints(strings.TrimSpace(want)).says("MCW rank 1 ")
	s.run("mpirun -n 5 heat").succeeds().prints(strings.TrimSpace(want))
	s.leavesNothing()
}

func TestRanksAreBornBound(t *testing.T) {
	r := newSandbox(t).run(`mpirun -n 1 --bind-to hwthread --report-bindings sh -c 'echo $$; grep Cpus_allowed_list /proc/self/status'`).exits(0)
	var pid, cpu int
	if _, err := fmt.Sscanf(r.stdout, "%d\nCpus_allowed_list: %d\n", &pid, &cpu); err != nil {
		t.Fatal(err, r.stdout)
	}
	r.says(fmt.Sprintf(`:0*%d\] MCW rank 0 bound to socket 0\[core 0\[hwt 0\]\]: \[B.* OS CPUs %d\b`, pid, cpu))
}

func TestRanksStayInsideTheMask(t *testing.T) {
	needCommand(t, "taskset", "util-linux")
	own, err := proc.Affinity(0)
	if err != nil {
		t.Fatal(err)
	}
	for _, flags := range []string{"", "--bind-to core", "--bind-to none", "--cpu-set 0"} {
		newSandbox(t).run(fmt.Sprintf("taskset -c %d mpirun %s grep Cpus_allowed_list /proc/self/status", own.Last(), flags)).
			succeeds().prints(fmt.Sprint("Cpus_allowed_list:\t", own.Last()))
	}
}

func TestEnvironment(t *testing.T) {
	s := newSandbox(t)
	s.write("show", `#!/bin/sh
echo "$OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE $MUSTER_LOCAL_RANK/$MPI_LOCALNRANKS $PMI_RANK $A|$B|$OMPI_MCA_sbgp|${PWD##*/}|$1|$PMIX_SERVER_URI41"`)
	s.run(`mkdir sub; A=caller PMIX_SERVER_URI41=outer mpirun --mca sbgp ^ibnet -x 'B=a b' -n 1 -wdir sub ./show '$x' : -n 1 -x A=own -wdir / show -n`).
		succeeds().prints("0/2 0/2 0 caller|a b|^ibnet|sub|$x|", "1/2 1/2 1 own|a b|^ibnet||-n|")
}

func TestExitStatus(t *testing.T) {
	s := newSandbox(t)
	s.write("crlf", "#!/bin/sh\r\n")
	s.write("bare.sh", "true\n")
	s.run(`echo 'print(1)' >bare.py; echo '#!/bin/sh' >marked.py; cat /bin/true >binary; mkfifo pipe`).succeeds()
	for script, c := range map[string]struct {
		status  int
		message string
	}{
		`mpirun -n 3 sh -c '[ $MUSTER_RANK = 1 ] && exit 3; exec sleep 999'`:         {3, `rank 1 on \S+ \(pid \d+\) was the first to fail: it exited with status 3`},
		`mpirun -n 2 sh -c '[ $MUSTER_RANK = 1 ] && kill -SEGV $$; exec sleep 999'`:  {139, `rank 1 on \S+ \(pid \d+\) was killed by signal 11 \(SIGSEGV`},
		`mpirun --timeout 0.2 --grace 0.1 -n 2 sh -c 'trap "" TERM; sleep 999'`:      {124, "time limit of 200ms"},
		`MPIEXEC_TIMEOUT=1 mpirun -n 1 sh -c 'trap "exit 0" TERM; sleep 999 & wait'`: {124, "time limit of 1s"},
		`mpirun -n 1 touch started : -n 1 ./absent`:                                  {127, "cannot find the program ./absent"},
		`mpirun -n 2 /etc/passwd`:                               {126, "not executable"},
		`mpirun -n 2 bare.py`:                                   {126, "not executable, and has no #! line; .*name its interpreter, as in `python3 bare.py`"},
		`mpirun -n 2 ./bare.sh`:                                 {126, "exec format error; it has no #! line; .*name its interpreter, as in `sh ./bare.sh`"},
		`mpirun -n 2 marked.py`:                                 {126, `not executable; try chmod \+x`},
		`mpirun -n 2 ./binary`:                                  {126, `not executable; try chmod \+x`},
		`mpirun -n 2 ./pipe`:                                    {126, "not executable"},
		`mpirun -n 2 ./crlf`:                                    {127, "carriage return"},
		`mpirun -n 1 -wdir absent touch started`:                {2, "--wdir .*absent: no such file"},
		`mpirun -n 1 echo lost >/dev/full`:                      {125, "output was lost"},
		`mpirun -n 2 sh -c '[ $MUSTER_RANK = 0 ] || exec heat'`: {1, "rank 0 .* exited without calling MPI_Init"},
		`mpirun --bind-too core touch started`:                  {2, "unknown option --bind-too; did you mean --bind-to"},
		`mpirun --map-by :pe= touch started`:                    {2, "pe needs a positive number"},
		`mpirun -n two touch started`:                           {2, "-n two: needs a positive whole number"},
		`mpirun --hostfile absent touch started`:                {2, "cannot read absent"},
		`mpirun -n 2 hang abort`:                                {0, `rank 1 on \S+ aborted the job with code 0`},
		`mpirun -n 2`:                                           {2, "no program is named"},
	} {
		s.run(script).exits(c.status).saysOnly(c.message)
	}
	if _, err := os.Stat(s.dir + "/started"); err == nil {
		t.Error("a rank of a refused job ran")
	}
	s.leavesNothing()
}

func TestStandardInput(t *testing.T) {
	s := newSandbox(t)
	s.run(`echo hi | mpirun -n 2 sh -c 'echo $MUSTER_RANK:$(cat)'`).succeeds().prints("0:hi", "1:")
	s.run(`echo hi | mpirun -n 2 --stdin 1 sh -c 'echo $MUSTER_RANK:$(cat)'`).succeeds().prints("0:", "1:hi")
	s.run(`echo hi | mpirun -n 2 --stdin all cat`).succeeds().prints("hi", "hi")
	s.run(`head -c 30000000 /dev/urandom >in; mpirun -n 1 cat <in | cmp - in && cat in | mpirun -n 1 sh -c 'sleep 0.2; cmp - in'`).succeeds()
	s.run(`mpirun -n 1 true </dev/zero`).succeeds()
}

func TestLinesArriveWhole(t *testing.T) {
	const ranks, lines = 4, 20000
	r := newSandbox(t).run(fmt.Sprintf(`mpirun -n %d awk 'BEGIN { long = "x"; while (length(long) < 20000) long = long long
		for (i = 0; i < %d; i++) print ENVIRON["MUSTER_RANK"], i, (i %% 500 ? "short" : long) }'`, ranks, lines)).succeeds()
	var next [ranks]int
	for line := range strings.Lines(r.stdout) {
		rank, text := int(line[0]-'0')%ranks, "short"
		if next[rank]%500 == 0 {
			text = strings.Repeat("x", 32768)
		}
		if line != fmt.Sprintln(rank, next[rank], text) {
			t.Fatalf("line %d of rank %d is %.80q", next[rank], rank, line)
		}
		next[rank]++
	}
	if next != [ranks]int{lines, lines, lines, lines} {
		t.Errorf("lines by rank: %v", next)
	}
}

func TestOutput(t *testing.T) {
	s := newSandbox(t)
	s.run(`mpirun -n 1 --tag-output sh -c 'printf a; sleep 0.3; echo b; echo c >&2'`).prints("[1,0]<stdout>:ab").says(`^\[1,0\]<stderr>:c\n$`)
	s.run(`mpirun -n 1 --merge-stderr-to-stdout sh -c 'echo a; echo b >&2'`).succeeds().prints("a", "b")
	s.run(`mpirun -n 2 yes | head -1`).exits(141).prints("y").says("^$")

	r := s.start(`mpirun -n 1 sh -c 'printf "name? "; read name; echo "hello $name"'`)
	if prompt, err := r.stdout.ReadString(' '); prompt != "name? " {
		t.Fatalf("got %q, %v", prompt, err)
	}
	if _, err := io.WriteString(r.stdin, "you\n"); err != nil {
		t.Fatal(err)
	}
	r.wait().succeeds().prints("hello you")
	s.leavesNothing()
}

func TestMemoryStaysFlatUnderASlowReader(t *testing.T) {
	s := newSandbox(t)
	r := s.start(`mpirun -n 4 sh -c 'yes | head -c 100000000; read -r _; true' | (sleep 1; head -c 390000000 >/dev/null; echo read; cat >/dev/null)`)
	r.lines(1)
	checked := 0
	for _, pid := range s.processes() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		var peak int
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		if _, err := fmt.Sscan(rest, &peak); err == nil {
			if checked++; peak > 48<<10 {
				t.Errorf("%d KiB at the peak:\n%.40s", peak, status)
			}
		}
	}
	if r.wait().succeeds(); checked < 2 {
		t.Errorf("saw only %d processes", checked)
	}
}

const waitForever = `echo up; while :; do sleep 0.05; done`

func TestSignalsReachTheRanks(t *testing.T) {
	s := newSandbox(t)
	r := s.start(`mpirun -n 2 --grace 1m sh -c 'exec 2>/dev/null; trap "echo usr1" USR1; trap "sleep 0.3; echo saved; exit 0" TERM; ` + waitForever + `'`)
	r.lines(2)
	r.signal(syscall.SIGUSR1)
	if got := r.lines(2); got[0] != "usr1" || got[1] != "usr1" {
		t.Errorf("got %q", got)
	}
	r.signal(syscall.SIGTERM)
	r.wait().exits(143).prints("saved", "saved").saysOnly("ended by SIGTERM")
	s.leavesNothing()
}

func TestASecondInterruptKills(t *testing.T) {
	s := newSandbox(t)
	r := s.start(`mpirun -n 1 --grace 1h sh -c 'trap "" INT; ` + waitForever + `'`)
	r.lines(1)
	s.eventually("the job has ended", func() bool {
		r.signal(syscall.SIGINT)
		return len(s.processes()) == 0
	})
	r.wait().exits(130)
}

func TestCtrlCEndsAShellsLoop(t *testing.T) {
	needCommand(t, "script", "bsdutils")
	s := newSandbox(t)
	s.write("loop", "#!/bin/bash\nfor job in 1 2; do mpirun -n 1 sh -c \"echo job $job; [ $job = 2 ] || exec sleep 999\"; done\n")
	r := s.start("SHELL=/bin/bash script -qec ./loop /dev/null")
	r.lines(1)
	if _, err := io.WriteString(r.stdin, "\x03"); err != nil {
		t.Fatal(err)
	}
	if end := r.wait().exits(130).shows("ended by SIGINT"); strings.Contains(end.stdout, "job 2") {
		end.fail("the loop went on")
	}
}

func TestSuspendAndResume(t *testing.T) {
	s := newSandbox(t)
	r := s.start(`mpirun -n 1 sh -c 'echo $$; read -r _; echo on'`)
	pids := []string{r.lines(1)[0], strconv.Itoa(r.cmd.Process.Pid)}
	r.signal(syscall.SIGTSTP)
	for _, pid := range pids {
		s.eventually("it is stopped", func() bool {
			stat, err := proc.ReadStat(pid)
			return err == nil && stat.State == 'T'
		})
	}
	r.signal(syscall.SIGCONT)
	r.wait().succeeds().prints("on")
}

// stubborn leaves a child in a session of its own, and one that has shed its variables too. It prints the second's pid,
// and the agent's.
const stubborn = `mpirun -n 2 sh -c 'trap "" TERM HUP; (setsid sleep 999 &); (setsid env -i sleep 999 & echo $! $PPID); sleep 999'`

// apart gives a launch on one host an agent in a process of its own, as one on several hosts has.
const apart = `bash -c 'ulimit -S -x 1000; exec "$@"' - `

// killStubborn kills a victim once the ranks run, and checks that nothing is left.
func killStubborn(t *testing.T, wrapper string, victim func(launcher, agent int) int) result {
	s := newSandbox(t)
	r := s.start("exec " + wrapper + stubborn)
	var daemons [2]int
	var agent int
	for i, line := range r.lines(2) {
		if _, err := fmt.Sscan(line, &daemons[i], &agent); err != nil {
			t.Fatal(err)
		}
	}
	if embedded := agent == r.cmd.Process.Pid; embedded != (wrapper == "") {
		t.Errorf("the launcher is %d, and the agent %d", r.cmd.Process.Pid, agent)
	}
	if err := syscall.Kill(victim(r.cmd.Process.Pid, agent), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	end := r.wait()
	s.leavesNothing()
	s.eventually("the daemons have ended", func() bool {
		return !proc.Any(daemons[:], func(s proc.Stat) bool { return s.State != 'Z' })
	})
	return end
}

func TestKillingTheLauncherLeavesNothing(t *testing.T) {
	for _, wrapper := range []string{"", apart} {
		killStubborn(t, wrapper, func(launcher, _ int) int { return -launcher })
	}
}

func TestKillingTheAgentLeavesNothing(t *testing.T) {
	killStubborn(t, apart, func(_, agent int) int { return agent }).exits(125).saysOnly("its agent is gone")
}

// overSSH has a job's ranks go to a host whose ssh is a shell here, which the script may prepare.
func overSSH(t *testing.T, script string) string {
	ssh := filepath.Join(t.TempDir(), "login")
	if err := os.WriteFile(ssh, []byte("#!/bin/bash\nshift; "+script+"\nexec sh -c \"$*\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return `bash -c 'exec "$1" --ssh ` + ssh + ` -H pod.invalid:64 --bind-to none "${@:2}"' - `
}

func TestKillingAnAgentOfSSHsLeavesNothing(t *testing.T) {
	for name, script := range map[string]string{
		"with a guard":        "",
		"with a keeper":       "ulimit -S -x 1000",
		"whose file has gone": `set -- "$(echo "$*" | sed 's|` + binDir + `|/absent|')"`,
	} {
		t.Run(name, func(t *testing.T) {
			killStubborn(t, overSSH(t, script), func(_, agent int) int { return agent }).exits(125).
				saysOnly(`lost pod.invalid: its agent is gone \((signal: k|K)illed\)`)
		})
	}
}

func TestAnAgentOfSSHsIsGuardedAfterAnUpgradeAndAgainstASignalToItsGroup(t *testing.T) {
	dir := t.TempDir()
	ssh := overSSH(t, `cp `+binDir+`/muster `+dir+`; set -- "$(echo "$*" | sed 's|`+binDir+`|`+dir+`|')"`)
	killStubborn(t, ssh, func(_, agent int) int {
		if err := os.Remove(filepath.Join(dir, "muster")); err != nil {
			t.Error(err)
		}
		return -agent
	}).exits(125).saysOnly(`lost pod.invalid: its agent is gone \(Killed\)`)
}

func TestAnAgentOfSSHsMayOpenMoreFilesThanItsRanks(t *testing.T) {
	newSandbox(t).run("ulimit -Sn 64; " + overSSH(t, "ulimit -Sn 99") + `mpirun -n 40 sh -c 'ulimit -Sn; sleep 0.3' | uniq -c | xargs`).
		succeeds().prints("40 64")
}

func TestKillingTheLauncherEndsNestedLaunchesAndNoOthers(t *testing.T) {
	s, other := newSandbox(t), newSandbox(t)
	r, bystander := s.start("exec mpirun -n 1 --bind-to none "+stubborn), other.start("exec mpirun -n 1 --bind-to none sh -c 'echo; until [ -e on ]; do sleep 0.05; done'")
	r.lines(2)
	bystander.lines(1)
	r.signal(syscall.SIGKILL)
	r.wait()
	s.leavesNothing()
	other.write("on", "")
	bystander.wait().succeeds()
}

func TestASuccessfulJobLeavesNothing(t *testing.T) {
	s := newSandbox(t)
	s.run(`mpirun -n 2 sh -c '(setsid sleep 999 &); (sleep 0.1; echo late) &'`).succeeds().prints("late", "late")
	s.leavesNothing()
}
