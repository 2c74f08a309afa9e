package test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

// untilGo runs until the file go exists, and says nothing meanwhile but that it is up.
const untilGo = `sh -c 'touch up.$MUSTER_RANK; until [ -e go ]; do sleep 0.05; done; echo done'`

// ups waits for so many ranks of untilGo or counter.
const ups = "ups() { until [ $(ls up.* 2>/dev/null | wc -l) = $1 ]; do sleep 0.05; done; }\n"

func TestAStoppedProcessIsNoDeadHost(t *testing.T) {
	t.Parallel()
	const job = "mpirun --report-pid pid --host-timeout 3 -H node1,node2,node3 " + untilGo + " & job=$!; ups 3\n"
	const end = "\ntouch go; wait $job"
	for name, c := range map[string]struct{ bed, script string }{
		"the launcher": {"with-hosts", job + "kill -STOP $job; sleep 5; kill -CONT $job" + end},
		"the launcher and ssh": {"with-hosts",
			job + "all=$job\\ $(pgrep -P $job); kill -STOP $all; sleep 5; kill -CONT $all" + end},
		"all of another host": {"with-hosts",
			job + "testbed on node2 kill -STOP -1; sleep 5; testbed on node2 kill -CONT -1" + end},
		"Slurm's job, not salloc": {"with-slurm", `salloc -Q -N3 bash -c "$(declare -f ups); $(cat inner)"`},
		"Grid Engine's job": {"with-gridengine", `id=$(qsub -terse -V -cwd -j y -o out -pe rr 3 batch); ups 3
			qmod -sj $id >/dev/null; until ps -o s= $(pgrep -x mpirun) | grep -q T; do sleep 0.1; done
			sleep 5; qmod -usj $id >/dev/null
			touch go; until [ -e status ]; do sleep 0.05; done; cat out; exit $(cat status)`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("inner", job+"scontrol suspend $SLURM_JOB_ID; sleep 7; scontrol resume $SLURM_JOB_ID"+end)
			s.write("batch", "#!/bin/sh\nPATH="+binDir+":$PATH\nmpirun --host-timeout 3 "+
				untilGo+"; echo $? >s; mv s status\n")
			s.run(ups+c.script, bed(t, c.bed, "3")...).exits(0).prints("done", "done", "done")
		})
	}
	t.Run("a background job that writes to its terminal", func(t *testing.T) {
		t.Parallel()
		newSandbox(t).inTerminal(`set -m; stty tostop; mpirun --host-timeout 3 -H node1,node2 sh -c 'echo x; sleep 1' &
			wait $!; sleep 5; fg >/dev/null; echo status $?`, bed(t, "with-hosts", "2")...).wait().shows("^status 0")
	})
}

func TestAStoppedHostBehindAnotherAgentIsNotLost(t *testing.T) {
	newSandbox(t).run(ups+"mpirun --host-timeout 6 -H 'node[2-34]' "+
		strings.Replace(untilGo, "0.05", "1", 1)+` | wc -l & ups 33
		testbed on node34 kill -STOP -1; sleep 8; testbed on node34 kill -CONT -1; touch go; wait`, bed(t, "with-hosts",
		"34")...).succeeds().prints("33")
}

func TestAPartitionEndsBothSidesOfAStoppedJob(t *testing.T) {
	t.Parallel()
	for _, signal := range []string{"TSTP", "STOP"} {
		t.Run(signal, func(t *testing.T) {
			t.Parallel()
			newSandbox(t).run(inBed+`mpirun --host-timeout 3 -H node1,node2 ./nap 999 & job=$!; naps 2
				kill -`+signal+` $job; sleep 1; testbed cut node2; naps 1; kill -CONT $job; wait $job; echo $?; gone`,
				bed(t, "with-hosts", "2")...).prints("125").saysOnly("lost node2")
		})
	}
}

func TestAJumpHostDoesNotVouchForTheLauncher(t *testing.T) {
	t.Parallel()
	newSandbox(t).run(inBed+`mpirun --host-timeout 3 --ssh-args '-J node2' -H node3 ./nap 999 & naps 1
		testbed cut node1; naps 0; wait $!; echo $?`, bed(t, "with-hosts", "3")...).prints("125").saysOnly("lost node3")
}

func TestALostHostIsBlamedBeforeTheRankThatMissesIt(t *testing.T) {
	t.Parallel()
	newSandbox(t).run(inBed+`mpirun --host-timeout 3 -H node1,node2 -n 1 sh -c 'until [ -e go ]; do sleep 0.05; `+
		`done; exit 1' : -n 1 ./nap 999 &
		naps 1; testbed cut node2; touch go; wait $!; echo $?; gone`, bed(t, "with-hosts", "2")...).prints("125").
		saysOnly("lost node2: no answer")
}

// counter counts signals exactly, as a shell's traps do not. Once one has come, it waits for any echo, and then
// saves its work.
const counter = `#!/usr/bin/perl
my %count; $SIG{$_} = sub { $count{$_[0]}++ } for qw(USR1 USR2 ALRM ABRT TERM INT);
open my $up, ">", "up.$ENV{MUSTER_RANK}";
select undef, undef, undef, 0.05 until %count;
select undef, undef, undef, 0.05 for 1 .. 30;
print join(" ", "saved", %count), "\n";
`

func counterSandbox(t *testing.T) *sandbox {
	needCommand(t, "perl", "perl-base")
	s := newSandbox(t)
	s.write("counter", counter)
	s.env = append(s.env, "MUSTER_GRACE=30")
	return s
}

func saved(signal string, ranks int) []string {
	return strings.Split(strings.Repeat(",saved "+signal+" 1", ranks)[1:], ",")
}

func TestASignalToTheProcessGroupComesOnce(t *testing.T) {
	t.Parallel()
	const mux = "--ssh-args '-o ControlMaster=auto -o ControlPath=/run/cm-%h -o ControlPersist=30'"
	for signal, status := range map[string]int{"ALRM": 0, "ABRT": 0, "INT": 130, "TERM": 143} {
		t.Run(signal, func(t *testing.T) {
			t.Parallel()
			counterSandbox(t).run(ups+`set -m; mpirun `+mux+` -H node1,node2 ./counter & set +m; ups 2
				kill -`+signal+` $! -$!; wait $!`, bed(t, "with-hosts", "2")...).exits(status).
				prints(saved(signal, 2)...)
		})
	}
	t.Run("Ctrl-C", func(t *testing.T) {
		t.Parallel()
		r := counterSandbox(t).inTerminal(ups+"(ups 2; echo ready) &\nmpirun "+mux+" -H node1,node2 ./counter",
			bed(t, "with-hosts", "2")...)
		r.until("ready")
		r.types("\x03")
		r.wait().exits(130).shows(`(saved INT 1\s+){2}`)
	})
}

func TestSlurmsSignalComesOnce(t *testing.T) {
	t.Parallel()
	for _, tracking := range []string{"linuxproc", "pgid"} { // Slurm signals all processes, or only its own tasks
		t.Run(tracking, func(t *testing.T) {
			t.Parallel()
			s := counterSandbox(t)
			s.env = append(s.env, "TESTBED_PROCTRACK="+tracking)
			s.write("job", "#!/bin/sh\nexec mpirun ../counter\n")
			script := ups + `try() {
				mkdir $1; cd $1; id=$(sbatch --parsable -o out -N$2 --ntasks-per-node=1 ../job); ups $2
				until squeue -hs -o %i | grep -qx $id.0; do sleep 0.05; done; sleep 1
				scancel "${@:3}" $id; until [ -z "$(squeue -h -j $id)" ]; do sleep 0.1; done
				grep saved out | sed "s/^/$1 /"
			}
			try steps 2 -s USR1 & try batch 2 -b -s USR2 & try full 2 -f -s USR1 & try term 2 -s TERM & wait
			try abort 2 -s ABRT & try alone 1 -s USR1 & try alone-full 1 -f -s USR1 & wait`
			s.run(script, bed(t, "with-slurm", "2")...).succeeds().prints(
				"steps saved USR1 1", "steps saved USR1 1", "batch saved USR2 1", "batch saved USR2 1",
				"full saved USR1 1", "full saved USR1 1",
				"term saved TERM 1", "term saved TERM 1", "abort saved ABRT 1", "abort saved ABRT 1", "alone saved "+
					"USR1 1", "alone-full saved USR1 1")
		})
	}
}

func TestABinaryOnItsWayIsProgress(t *testing.T) {
	t.Parallel()
	private := t.TempDir()
	// The rate is such that the two copies take eight seconds.
	newSandbox(t).run(`cp $(command -v muster) `+private+`; cd `+private+`
		tc qdisc add dev eth0 root tbf rate $(($(wc -c <muster) * 2))bit burst 32k latency 200ms
		./muster run --host-timeout 4 -wdir / -H node2,node3 hostname`, bed(t, "with-hosts", "--local", private,
		"3")...).succeeds().prints("node2", "node3")
}

func TestStreamsThatTurnNonBlockingLoseNothing(t *testing.T) {
	needCommand(t, "perl", "perl-base")
	s := newSandbox(t)
	s.write("unblock", "#!/usr/bin/perl\nuse Fcntl; fcntl $_, F_SETFL, O_NONBLOCK for STDIN, STDOUT, STDERR;\n")
	const after = `sh -c 'touch up; until [ -e go ]; do sleep 0.02; done; "$@"' sh`
	const meddle = `rm -f up go; (until [ -e up ]; do sleep 0.02; done; ./unblock; touch go) <&0 & `
	s.run(`(` + meddle + `mpirun -n 1 ` + after + ` sh -c 'seq 200000; seq 200000 >&2') 2>&1 | (sleep 1; wc -l)`).
		succeeds().prints("400000")
	for _, flags := range []string{"", "--stdin all"} {
		s.run(`(echo 0; sleep 1; seq 200000) | (` + meddle + `mpirun -n 1 ` + flags + ` ` + after + ` wc -l)`).exits(0).
			prints("200001")
	}
}

func TestNoByteIsAdded(t *testing.T) {
	t.Parallel()
	newSandbox(t).run(`mpirun -n 2 sh -c 'sleep 0.$((MUSTER_RANK * 3)); head -c 1000 /dev/zero; sleep 3' | wc -c`).
		succeeds().prints("2000")
}

func TestALocalRankLeavesTheInputThatItDoesNotRead(t *testing.T) {
	s := newSandbox(t)
	s.run(`seq 3 | while read n; do mpirun -n 2 sh -c '[ $MUSTER_RANK = 1 ] || echo $0' $n; done`).succeeds().
		prints("1", "2", "3")
	s.run(`seq 3 >in; { mpirun -n 1 sh -c 'read a; echo rank $a'; cat; } <in`).succeeds().prints("rank 1", "2", "3")
}

func TestRanksInheritOnlyWhatIsMeantForThem(t *testing.T) {
	needCommand(t, "perl", "perl-base")
	s := newSandbox(t)
	s.run(`perl -MPOSIX -e 'sigprocmask SIG_BLOCK, POSIX::SigSet->new(SIGUSR1, SIGALRM); ` +
		`exec @ARGV' mpirun -n 1 grep SigBlk /proc/self/status`).
		succeeds().prints("SigBlk:\t0000000000000000")
	s.run(`mpirun -n 1 sh -c '[ ! -e /proc/$$/fd/7 ] && cat $0' <(echo named) 7</dev/null`).succeeds().prints("named")
}

func TestResourceLimitsFollowTheJob(t *testing.T) {
	const show = `bash -c 'echo $(ulimit -Ss) $(ulimit -Sn) $(ulimit -Sc) $(ulimit -Sl)'`
	s := newSandbox(t)
	s.write("check", `#!/bin/bash
own=$(testbed on node2 bash -c 'ulimit -Sl'); ulimit -Ss unlimited; ulimit -Sn 777; ulimit -Sc 5; ulimit -Sl 16
mpirun -H node2 `+show+` | sed "s/ $own\$/ its own/"`)
	s.run("./check; salloc -Q -N2 ./check", bed(t, "with-slurm", "2")...).succeeds().
		prints("unlimited 777 5 its own", "unlimited 777 5 its own")
}

func TestTooFewFilesAreNamed(t *testing.T) {
	s := newSandbox(t)
	for files := 96; files < 104; files++ {
		s.run(fmt.Sprintf("ulimit -n %d; mpirun -n 40 sleep 999", files)).exits(125).saysOnly("ulimit -Hn")
	}
	s.leavesNothing()
	needCommand(t, debianMPI.compiler, "libopenmpi-dev")
	s.skipFabrics()
	s.run("ulimit -n 70; mpirun -n 16 " + debianMPI.compile(s, "hello")).exits(125).says("muster: .*ulimit -Hn")
}

func TestTooFewThreadsAreNamed(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to be a user without other processes")
	}
	const run = "cd /; HOME=/ TMPDIR=/tmp setpriv --reuid 64123 --regid 64123 --clear-groups mpirun -n 1 true"
	newSandbox(t).run("ulimit -u 16; " + run).exits(125).saysOnly("`ulimit -u` leaves 16")
	newSandbox(t).run("ulimit -u 100; " + run).succeeds()
}

func TestARanksTerminalHasTheSizeOfOurs(t *testing.T) {
	newSandbox(t).inTerminal(`stty rows 40 cols 132; (until [ -e up ]; do sleep 0.05; done; stty -F /dev/tty rows 50) &
		mpirun -n 1 sh -c 'trap "stty size <&1; exit" WINCH; stty size <&1; touch up; while :; do sleep 0.05; done'`).
		wait().exits(0).shows(`40 132\s+50 132`)
}

func TestCtrlCGoesToADebugger(t *testing.T) {
	needCommand(t, "gdb", "gdb")
	r := newSandbox(t).inTerminal(`exec mpirun -n 1 env gdb -q -nx --args sh -c 'echo running; while :; do :; ` +
		`done' : ` +
		`-n 1 sh -c 'until [ -e go ]; do sleep 0.05; done; echo survived'`)
	r.until("(gdb) ")
	r.types("run\n")
	r.until("running\r")
	r.types("\x03")
	r.until("received signal SIGINT")
	r.types("shell touch go\nkill\nquit\n")
	rest, _ := io.ReadAll(r.stdout)
	if end := r.wait().exits(0); !strings.Contains(string(rest), "survived") {
		end.fail("the other rank did not go on: %s", rest)
	}
}

func TestStagedTasksOutliveTheirProgramsRebuild(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("task", "#!/bin/sh\necho $MUSTER_RANK; [ $MUSTER_RANK != 1 ] || mv task old\n")
	s.run(`(until grep -q restart said; do sleep 0.05; done 2>/dev/null; mv old task) &
		mpirun --staged -H localhost --max-restarts 9 -n 4 ./task 2>said; head -1 said >&2`).
		exits(0).prints("0", "1", "2", "3").
		saysOnly("rank 2 .* did not start: .* removed since the job began; restart 1")
}

func TestOnlyTasksThatStartGetFiles(t *testing.T) {
	newSandbox(t).run(`mpirun --staged -H localhost --output-filename o -n 200000 sh -c 'exit $MUSTER_RANK' `+
		`2>/dev/null; ls o/1`).
		succeeds().prints("rank.000000", "rank.000001")
}

func TestAHangSaysWhoIsStoppedOrAbsent(t *testing.T) {
	s := newSandbox(t)
	const job = `--report-state-on-timeout -n 1 sh -c 'echo $$; exec hello' : -n 1 sh -c 'kill -STOP $$' : ` +
		`-n 1 sleep 999`
	r := s.start("mpirun " + job)
	id := liveJob(s, r.lines(1)[0], hasProblem("not yet at MPI_Init")).ID
	s.run("muster ps " + id).succeeds().shows(`! rank 1 on \S+: stopped`).
		shows(`! ranks 1-2 on \S+: not yet at MPI_Init`)
	r.signal(syscall.SIGTERM)
	r.wait()
	s.run("mpirun --timeout 2 " + job).exits(124).
		says(`rank 1 .* is stopped.*\n.*rank 2 .* still running, and not yet at MPI_Init`)
	s.run("mpirun --timeout 2 " + strings.TrimPrefix(job, "--report-state-on-timeout")).exits(124).
		says(`\n  rank 1 on \S+: stopped, .*, and not yet at MPI_Init.*\n  rank 2 on \S+: not yet at MPI_Init`)
}

func TestPsSaysThatARankIsCrowdedOut(t *testing.T) {
	s := newSandbox(t)
	r := s.start(`cpu=$(mpirun -n 1 --bind-to hwthread printenv MUSTER_CPUS); for i in 1 2 3; ` +
		`do taskset -c $cpu yes >/dev/null & done
		mpirun -n 1 --bind-to hwthread sh -c 'yes >/dev/null & echo $!; read -r _; true'; kill $(jobs -p)`)
	liveJob(s, r.lines(1)[0], hasProblem("waiting longer for a CPU than running"))
	r.wait()
}
