package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// record is a line of a job log, as a user's script would read it.
type record struct {
	Version, Job, Line, Status int
	Task                       *int
	Command, Hosts             []string
	Start, End                 time.Time
}

func (s *sandbox) joblog(name string) (records []record) {
	s.Helper()
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	for line := range strings.Lines(string(text)) {
		var r record
		if err == nil {
			err = json.Unmarshal([]byte(line), &r)
		}
		if err == nil && (r.Version != 1 || r.End.Before(r.Start) || r.Start.IsZero()) {
			err = fmt.Errorf("the record is wrong: %s", line)
		}
		records = append(records, r)
	}
	if err != nil {
		s.Fatal(err)
	}
	return records
}

// exclusive fails if another copy runs on the same CPUs of the same host.
const exclusive = `#!/bin/sh -e
place=$(hostname).$(awk '/Cpus_allowed_list/ { print $2 }' /proc/self/status)
mkdir "$place"; sleep 0.05; rmdir "$place"; echo $1 $MUSTER_RANK/$MUSTER_SIZE`

func TestEachLineOfAnEnsembleIsAJob(t *testing.T) {
	s := newSandbox(t)
	heat := strings.TrimSpace(s.run("heat").succeeds().stdout)
	s.write("jobs", "\ufeff# a sweep\r\n-n 2 heat\r\n\r\n\t-n 3 heat\r\n"+
		`-n 1 -x B=own sh -c 'echo "$A $B $0 $(cat)"' "\$HOME; * \"x\""`+"\r\n"+
		`-n 1 echo first : -n 1 -wdir / pwd # two programs`)
	s.run("echo input | mpirun -x A=all -x B=all --ensemble jobs").succeeds().
		prints(heat, heat, `all own $HOME; * "x" `, "first", "/")
	s.leavesNothing()
}

func TestAnEnsemblesJobsNeverShareACore(t *testing.T) {
	s := newSandbox(t)
	s.needTwoCores()
	s.write("exclusive", exclusive)
	var lines, want []string
	for i := range 12 {
		size := 1 + i%3/2
		lines = append(lines, fmt.Sprintf("-n %d ./exclusive %d", size, i))
		for rank := range size {
			want = append(want, fmt.Sprintf("%d %d/%d", i, rank, size))
		}
	}
	s.write("jobs", strings.Join(lines, "\n"))
	s.run("mpirun --bind-to core --ensemble jobs").succeeds().prints(want...)
	// These two end only if they run at once.
	s.write("pair", "-n 1 sh -c 'echo hi >pipe'\n-n 1 cat pipe\n")
	s.run("mkfifo pipe; mpirun --ensemble pair").succeeds().prints("hi")
}

func TestOneJobsFailureLeavesTheOthers(t *testing.T) {
	s := newSandbox(t)
	s.write("jobs", `-n 1 sh -c 'echo a; (setsid sleep 999 & echo $! >child); exit 3'
		-n 1 sh -c 'while kill -0 $(cat child) 2>/dev/null; do sleep 0.05; done; echo b'
		-n 1 ./absent
		-n 9 --map-by slot:pe=9999 true
		-n 1 --timeout 0.2 sleep 999
		-n 2 --abort-on-deadlock hang cycle
		-n 2 --abort-on-deadlock hang cycle
		-n 1 echo c`)
	s.run("mpirun -H localhost:1 --joblog log --ensemble jobs").exits(3).prints("a", "b", "c").
		says(`muster: jobs:1: rank 0 .* status 3\n`).says(`jobs:3: cannot find the program ./absent`).
		says(`jobs:5: .*time limit`).
		says(`jobs:7: deadlock`).says(`muster: 6 of 8 jobs failed \(jobs:1,3-7\)\n$`)
	statuses := make([]int, 8)
	for _, r := range s.joblog("log") {
		statuses[r.Job-1] = r.Status
	}
	if want := []int{3, 0, 127, 2, 124, 124, 124, 0}; !slices.Equal(statuses, want) {
		t.Errorf("the log has the statuses %v, want %v", statuses, want)
	}
	s.leavesNothing()
}

func TestABadEnsembleStartsNothing(t *testing.T) {
	s := newSandbox(t)
	for line, message := range map[string]string{
		`-n 1 echo "open`:            `jobs:2: a closing " is missing`,
		`--bind-too core true`:       "jobs:2: unknown option --bind-too",
		`-n 1`:                       "jobs:2: no program is named",
		`mpirun -n 1 true`:           "jobs:2: leave out mpirun",
		`--joblog log -n 1 true`:     "jobs:2: --joblog holds for the whole ensemble",
		`--ssh rsh -n 1 true`:        "jobs:2: --ssh holds for the whole ensemble",
		`-H elsewhere.invalid true`:  "jobs:2: elsewhere.invalid is not among the ensemble's hosts",
		`--hostfile absent -n 1 pwd`: "jobs:2: .*cannot read absent",
	} {
		s.write("jobs", "-n 1 touch started\n"+line)
		s.run("mpirun -H localhost --ensemble jobs").exits(2).saysOnly(message)
	}
	s.write("jobs", "-n 1 touch started\n")
	s.write("empty", "# nothing\n")
	for flags, message := range map[string]string{
		"--ensemble absent": "cannot read absent", "--ensemble empty": "empty names no job",
		"--ensemble jobs true":     `"true" cannot follow`,
		"--ensemble jobs --resume": "add --joblog", "--ensemble jobs --joblog jobs": "jobs is not a job log",
		"--joblog no/log --ensemble jobs": "no such file",
	} {
		s.run("mpirun " + flags).exits(2).saysOnly(message)
	}
	s.run("[ ! -e started ] && cat jobs").succeeds().prints("-n 1 touch started")
	s.run("mpirun --joblog /dev/full --ensemble jobs").exits(125).says("--joblog: .*no space")
}

func TestAnEnsembleResumes(t *testing.T) {
	s := newSandbox(t)
	s.write("job", "#!/bin/sh\n[ -e fixed ] || [ $1 != bad ] || exit 5\necho $1\n"+
		"[ -e fixed ] || [ $1 != long ] || { trap 'exit 0' TERM; sleep 999 & wait; }\n")
	s.write("jobs", "./job a\n./job bad\n./job a\n./job long\n./job a\n./job z\n")
	const run = "mpirun -H localhost:1 --joblog log --resume --ensemble jobs"
	r := s.start(run)
	r.lines(3)
	r.signal(syscall.SIGTERM)
	r.wait().exits(143).prints().says(`ensemble was ended by SIGTERM; 2 of 6 jobs failed \(jobs:2,4\); ` +
		`2 never started\n$`)
	if first := s.joblog("log")[0]; !slices.Equal(first.Command, []string{"./job", "a"}) || len(first.Hosts) != 1 ||
		first.Line != 1 {
		t.Errorf("got %+v", first)
	}
	// The log was cut short, and the file has got a line at its top.
	s.run(`printf '{"version":1,"job":6,"comm' >>log; sed -i '1i ./job new' jobs; touch fixed; `+run).
		exits(0).prints("new", "bad", "long", "a", "z").saysOnly("skipped 2 of 7 jobs")
	if s.run(run).exits(0).prints(); len(s.joblog("log")) != 9 {
		t.Errorf("got %+v", s.joblog("log"))
	}
	s.leavesNothing()
}

func TestStagedTasksAndSingleJobsResume(t *testing.T) {
	s := newSandbox(t)
	const staged = `mpirun --staged --enable-recovery --joblog log --resume --output-filename out -n 7 ` +
		`sh -c '[ -e fixed -o $((MUSTER_RANK % 3)) != 1 ] && echo $MUSTER_RANK'`
	s.run(staged).exits(1).prints("0", "2", "3", "5", "6").saysOnly("2 failed in all: ranks 1,4")
	s.run("touch fixed; "+staged).succeeds().prints("1", "4")
	s.run(staged+"; cat out/1/*/stdout").succeeds().prints("0", "1", "2", "3", "4", "5", "6")
	if records := s.joblog("log"); len(records) != 9 || records[8].Task == nil || records[8].Command[0] != "sh" {
		t.Errorf("got %+v", records)
	}
	s.run("for word in a b a; do mpirun -q --joblog plain --resume -n 1 echo $word; done").succeeds().prints("a", "b")
	s.run("for word in a b a; do mpirun -q --joblog plain --resume -n 1 -x W=$word printenv W; done").succeeds().
		prints("a", "b")
}

func TestAnEnsemblesOutputSaysWhoseItIs(t *testing.T) {
	s := newSandbox(t)
	s.write("jobs", "echo a\n\necho b\n--output-filename own echo c\n")
	s.run("mpirun -n 1 --tag-output --output-filename out --ensemble jobs >/dev/null; "+
		"cat out/1/*/stdout out/2/*/stdout own/1/*/stdout").
		succeeds().prints("[1,0]<stdout>:a", "[2,0]<stdout>:b", "[1,0]<stdout>:c")
	s.run("yes -- '-n 1 yes' | head -50 >loud; mpirun --ensemble loud | head -1").exits(141).prints("y").says("^$")
	s.run("yes -- '-n 1 sleep 999' | head -999 >slow; mpirun --timeout 0.5 --ensemble slow").exits(124).
		saysOnly("ensemble was ended at its time limit")
	s.leavesNothing()
}

func TestAnEnsembleFreesWhatItsJobsHeld(t *testing.T) {
	s := newSandbox(t)
	// Each count is of the agent's descriptors, threads aside, and of its files.
	const count = `sh -c 'echo $(ls /proc/$PPID/fd | wc -l) $(find $TMPDIR | wc -l)'`
	many := strings.Repeat("-n 2 hello\n-n 1 --mem-bind local true\n-n 1 sh -c 'sleep 999 >/dev/null 2>&1 & exit 1'\n",
		20)
	s.write("jobs", many+"-n 1 "+count+"\n"+many+many+"-n 1 "+count+"\n")
	var before, after [2]int
	r := s.run("mpirun -H localhost:1 --ensemble jobs | grep -v hello")
	if _, err := fmt.Sscan(r.stdout, &before[0], &before[1], &after[0], &after[1]); err != nil ||
		after[0] > before[0]+8 || after[1] > before[1] {
		r.fail("the agent holds more and more")
	}
	s.leavesNothing()
}

func TestOneJobsMemoryPolicyIsNotTheNexts(t *testing.T) {
	s := newSandbox(t)
	if s.run("[ -e /proc/self/numa_maps ] && mpirun -n 1 --mem-bind local true").status != 0 {
		t.Skip("needs a kernel with NUMA")
	}
	const show = ` awk 'NR == 1 { sub(/:.*/, "", $2); print $2 }' /proc/self/numa_maps` + "\n"
	s.write("jobs", strings.Repeat("--mem-bind local"+show+show+"--mem-bind interleave"+show, 2))
	s.run("mpirun -H localhost --ensemble jobs | xargs").
		succeeds().prints("bind default interleave bind default interleave")
}

func TestEnsemblesAcrossHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	s := newSandbox(t)
	s.needTwoCores()
	s.write("meet", "#!/bin/sh\ntouch here.$(hostname); until [ $(ls here.* | wc -l) = 3 ]; do sleep 0.05; done; "+
		"hostname\n")
	s.write("jobs", strings.Repeat("-n 2 ./meet\n", 3)+"-n 6 hello\n-H node3 hostname\n")
	s.run(inBed+"mpirun -H 'node[1-3]:2' --ensemble jobs; gone", hosts...).
		succeeds().prints(append(ranksOn("1", "1", "2", "2", "3", "3", "3"), "hello from 6 ranks: ok")...)
	s.write("named", "-H node2 hostname\n-H node3,node1 -s ./exclusive sent\n-H node3 -s ./exclusive again\n")
	s.write("exclusive", exclusive)
	s.run("mpirun --ensemble named", hosts...).succeeds().prints("node2", "sent 0/2", "sent 1/2", "again 0/1")

	s.write("lossy", "-H node2 sh -c 'kill -KILL $PPID; sleep 999'\n-n 3 true\n"+strings.Repeat("-n 2 hostname\n", 2))
	s.run(inBed+"mpirun -H node1,node2,node3 --ensemble lossy; echo $?; gone", hosts...).
		prints(append(ranksOn("1", "3", "1", "3"), "125")...).
		says("lossy:1: lost node2").says("lossy:2: it does not fit without node2")
}

func TestEnsemblesOfCPrograms(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		hello := "-n 2 " + p.compile(s, "hello")
		s.write("jobs", hello+"\n"+hello+" abort\n"+hello+" publish\n")
		s.run("OMPI_MCA_btl_tcp_if_include=lo mpirun --ensemble jobs | grep -c 'of 2, 2 local ok'").exits(42).
			shows("^[456]$").says("1 of 3 jobs failed")
		s.leavesNothing()
	})
}

func TestAJobTakesAFreeHostBeforeItShares(t *testing.T) {
	s := ledgerSandbox(t)
	s.needTwoCores()
	s.write("pair", `#!/bin/sh
n=$(mpirun -H localhost --busy ignore --map-by ppr:1:core --oversubscribe echo | wc -l)
mpirun -q -H node1:$n,node2:$n -n $n sh -c 'touch up; until [ -e done ]; do sleep 0.05; done' &
until [ -e up ]; do sleep 0.05; done
for policy in share wait fail; do mpirun -H node1:$n,node2:$n -n $n --busy $policy hostname | uniq; done
touch done; wait`)
	s.run("./pair", bed(t, "with-hosts", "2")...).succeeds().prints(ranksOn("2", "2", "2")...)
	s.write("job", `#!/bin/sh
for i in 1 2; do
	mpirun -n 2 --cpu-set 0,1 sh -c 'touch on.$(hostname); until [ -e on.node1 -a -e on.node2 ]; do sleep 0.05
	done; hostname' &
done; wait`)
	s.run("salloc -Q -N2 --ntasks-per-node=2 ./job", bed(t, "with-slurm", "2")...).succeeds().
		prints(ranksOn("1", "1", "2", "2")...)
}

func TestAWideJobIsNotStarvedByOtherLaunches(t *testing.T) {
	s := ledgerSandbox(t)
	s.needTwoCores()
	s.write("jobs", "-n 2 echo wide\n")
	s.run(`export MUSTER_BUSY=wait; run() { mpirun -q --cpu-set 0,1 --bind-to core "$@"; }
		for i in 1 2 3; do (until [ -e done ]; do run -n 1 sh -c 'touch up; sleep 0.4'; done) & sleep 0.13; done
		until [ -e up ]; do sleep 0.05; done
		run -n 2 echo wide; run --ensemble jobs; touch done; wait`).succeeds().prints("wide", "wide", "wide", "wide")
}

func TestAStoppedLaunchLosesItsPlaceInTheQueue(t *testing.T) {
	t.Parallel()
	s := ledgerSandbox(t)
	const run = "mpirun -n 1 --cpu-set 0 --busy wait "
	holder := s.start(run + "sh -c 'echo up; read -r _; true'")
	holder.lines(1)
	waiter := s.start(run + "echo late")
	s.eventually("it waits", func() bool { return strings.Contains(waiter.stderr.String(), "waiting") })
	waiter.signal(syscall.SIGSTOP)
	holder.wait().exits(0)
	s.run(run + "echo passed").exits(0).prints("passed")
	waiter.signal(syscall.SIGCONT)
	waiter.wait().exits(0).prints("late")
}

func TestANestedLaunchOwnsItsParentsCores(t *testing.T) {
	s := ledgerSandbox(t)
	s.needTwoCores()
	s.write("exclusive", exclusive)
	s.env = append(s.env, "MUSTER_BUSY=wait")
	s.run("mpirun -q --staged -n 2 --cpu-set 0,1 --map-by slot:pe=2 mpirun -q -n 2 ./exclusive in").succeeds().
		prints("in 0/2", "in 1/2", "in 0/2", "in 1/2")
	// Unbound parents hold their cores together, and their children divide them.
	s.run("mpirun -q -n 2 --bind-to none mpirun -q -n 1 mpirun -q -n 1 ./exclusive deep").succeeds().
		prints("deep 0/1", "deep 0/1")
	s.run(`mpirun -q --timeout 1 --grace 0 -n 1 mpirun -q -n 1 sh -c 'trap "" TERM; sleep 999'`).exits(124)
	s.leavesNothing()
	s.run(`salloc -Q -N2 --ntasks-per-node=1 mpirun -q --staged -n 2 --map-by slot:pe=2 sh -c 'mpirun -q -n 2 `+
		`hostname | sed "s/^/$(hostname) /"'`,
		bed(t, "with-slurm", "2")...).succeeds().prints("node1 node1", "node1 node1", "node2 node2", "node2 node2")
	// A batch job that a rank submits inherits its variables, but is not inside it.
	s.run(`mpirun -q -n 1 sbatch -Q --wait -o out -N2 --wrap 'mpirun -q hostname'; cat out`,
		bed(t, "with-slurm", "2")...).
		succeeds().prints("node1", "node2")
}
