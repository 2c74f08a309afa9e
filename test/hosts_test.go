package test

import (
	"fmt"
	"strings"
	"testing"
)

// inBed holds shell functions for scripts in a bed. node1 sees the processes of all hosts.
const inBed = `cp /bin/sleep nap
gone() { while ps -eo s=,comm= | grep -qxE '[^Z] (muster|muster-agent|mpirun|nap|ssh|srun|qrsh)'; do sleep 0.05; done; ls -A $TMPDIR | grep muster; true; }
naps() { until [ $(pgrep -cx nap) = $1 ]; do sleep 0.05; done; }
`

// runAcrossHosts checks a job's lines and its status. Debian's MPICH 4.0 can spin
// for ever in MPI_Finalize over UCX's TCP, under its own launcher too, so there
// the job is ended once its lines are in.
func (p peer) runAcrossHosts(s *sandbox, script string, bed, want []string) {
	s.Helper()
	if p.name != "mpich4" {
		s.run(script, bed...).exits(0).prints(want...)
		return
	}
	script = strings.Replace(script, "mpirun ", "mpirun --report-pid pid ", 1)
	s.run(inBed+fmt.Sprintf("head -%d <(%s); kill $(cat pid); gone", len(want), script), bed...).prints(want...)
}

func TestCProgramsAcrossHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "--decoy", "3")
	eachPeer(t, func(s *sandbox, p peer) {
		// UCX logs to standard output by default, and complains of a rank that aborts while others connect to it.
		s.env = append(s.env, "UCX_LOG_FILE=stderr")
		run := "mpirun -H node1:2,node2:1,node3:2 " + p.compile(s, "hello")
		p.runAcrossHosts(s, run, hosts, helloLines(2, 1, 2))
		p.runAcrossHosts(s, "OMPI_MCA_pmix_base_async_modex=1 OMPI_MCA_pmix_base_collect_data=0 "+run, hosts, helloLines(2, 1, 2))
		s.run(inBed+run+" abort; echo $?; gone", hosts...).prints("42").says("rank 1 on node1 aborted the job with code 42")
	})
}

func TestGoProgramsAcrossHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "--decoy", "3")
	s := newSandbox(t)
	want := strings.TrimSpace(s.run("heat").succeeds().stdout)
	s.run(`mpirun -H node1:2,node2,node3:2 heat && mpirun -H node2,node3 --mca btl_tcp_if_include eth0 heat && mpirun -n 2 --mca btl tcp,self heat`,
		hosts...).succeeds().prints(want, want, want)
}

func TestHostsWithDifferentCPUs(t *testing.T) {
	s := newSandbox(t)
	s.write("narrow", `#!/bin/sh
host=$1; shift; exec ssh $host "taskset -c $((${host#node} % 2)) sh -c \"\$(cat <<'END'
$*
END
)\""`)
	hosts := bed(t, "with-hosts", "--decoy", "3")
	s.write("hosts", "node2\nnode3\n")
	s.run(`mpirun --ssh ./narrow --hostfile hosts sh -c 'echo $(hostname) $(grep Cpus_allowed_list /proc/self/status)' &&
		mpirun --ssh ./narrow --hostfile hosts heat | grep -c 'ok$'`, hosts...).
		succeeds().prints("node2 Cpus_allowed_list: 0", "node3 Cpus_allowed_list: 1", "1")
}

func TestOtherHostsNeedNoSetUp(t *testing.T) {
	s := newSandbox(t)
	private := t.TempDir()
	hosts := bed(t, "with-hosts", "--local", private, "3")
	s.write("show", "#!/bin/sh\nprintf '%s\\n' \"$(hostname)|$1|$APP_A|$DISPLAY|$PLAIN\"\n")
	s.write("ssh", "#!/bin/sh\necho \"$*\" | cut -d' ' -f-8 >>"+s.dir+"/asked; echo 'Welcome!'; printf 'no line end'; exec /usr/bin/ssh \"$@\"\n")
	r := s.run(inBed+`cp show $(command -v muster) `+private+`; ln -s $PWD/ssh `+private+`; cd `+private+`; PATH=$PWD:$PATH
		export APP_A='a "b" $c' DISPLAY=:1 PLAIN=all OMPI_MCA_plm_rsh_args='-o ConnectionAttempts=2'
		./muster run -H node1,root@node2.cluster.test --preload-binary ./show "-it's \$x"
		./muster run -H node3 -x 'DISP*' -s ./show
		./muster run -H node3 ./show; echo $?
		gone; grep -- -l `+s.dir+`/asked`, hosts...)
	r.prints(`node1|-it's $x|a "b" $c|:1|all`, `node2|-it's $x|a "b" $c||all`, `node3||a "b" $c|:1|all`, "127",
		"-o ConnectionAttempts=2 -T -x -l root -- node2.cluster.test")
	r.says("on node3: cannot find the program ./show.*--preload-binary")
}

func TestAnSSHCommandThatPassesNoInput(t *testing.T) {
	s := newSandbox(t)
	// Both run the agent here, as the host's name goes nowhere; the second hides muster, so that it must be sent.
	s.write("deaf", "#!/bin/sh\nshift; exec sh -c \"$*\" </dev/null\n")
	s.write("bare", "#!/bin/sh\nshift; exec sh -c \"$(echo \"$*\" | sed 's|"+binDir+"|/absent|')\" </dev/null\n")
	for _, ssh := range []string{"./deaf", "./bare"} {
		s.run("mpirun --ssh " + ssh + " -H pod.invalid true").exits(125).saysOnly("pod.invalid: .*must pass standard input on")
	}
	s.leavesNothing()
}

func TestAgentsStartAgents(t *testing.T) {
	s := newSandbox(t)
	hosts := bed(t, "with-hosts", "36")
	s.write("log", "#!/bin/sh\nhostname >>"+s.dir+"/callers; exec ssh \"$@\"\n")
	s.write("picky", "#!/bin/sh\n[ $(hostname) = node1 ] && exec ssh \"$@\"\n")
	s.run(inBed+`export MUSTER_HOST_TIMEOUT=90
		mpirun --ssh $PWD/log -H 'node[1-36]' hostname | sort -u | wc -l; grep -vc node1 callers
		mpirun --ssh $PWD/picky -H 'node[2-36]' hostname | sort -u | wc -l; gone`, hosts...).succeeds().prints("36", "3", "35")
}

func TestFaults(t *testing.T) {
	t.Parallel()
	hosts := bed(t, "with-hosts", "3")
	// A crashed host cannot remove its files, so that case does.
	const job = `mpirun --host-timeout 4 -H node1,node2,node3 sh -c 'echo $PPID >agent.$(hostname); (setsid ./nap 999 &); exec ./nap 999'`
	for name, c := range map[string]struct{ before, during, message string }{
		"an unreachable host": {before: "testbed cut node2", message: "cannot start on node2: no answer through ssh for 4s"},
		"a failing ssh":       {before: "export PRTE_MCA_plm_ssh_args='-p 1'", message: "cannot start on node[23]: ssh said: .*Connection refused"},
		"a killed agent":      {during: "testbed on node2 kill -KILL $(cat agent.node2)", message: "lost node2: its agent is gone"},
		"a crashed host":      {during: "testbed crash node2; rm -r $TMPDIR/muster.*", message: "lost node2: no answer for 4s"},
		"a partition":         {during: "testbed cut node2", message: "lost node2: no answer for 4s"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script := inBed + c.before + "\n" + job + " & job=$!\n"
			if c.during != "" {
				script += "naps 6; " + c.during + "\n"
			}
			newSandbox(t).run(script+"wait $job; echo $?; gone", hosts...).prints("125").saysOnly(c.message)
		})
	}
	t.Run("a killed launcher", func(t *testing.T) {
		newSandbox(t).run(inBed+job+" & naps 6; kill -KILL $!; gone; echo clean", hosts...).prints("clean")
	})
	t.Run("a suspended job is no fault", func(t *testing.T) {
		t.Parallel()
		newSandbox(t).run(inBed+`mpirun --host-timeout 3 -H node2,node3 ./nap 1 & naps 2; kill -TSTP $!; sleep 5; kill -CONT $!; wait $!`, hosts...).succeeds()
	})
}

// TestStreamsAndEndingsAcrossHosts has every rank on another host.
func TestStreamsAndEndingsAcrossHosts(t *testing.T) {
	newSandbox(t).run(inBed+`on() { mpirun -H node2,node3 "$@"; }
		head -c 20000000 /dev/urandom >in; on -q -n 1 sh -c 'sleep 0.2; cat' <in | cmp - in && echo exact
		on awk 'BEGIN { for (i = 0; i < 50000; i++) print "one whole line of some length" }' | uniq -c | xargs
		on -q -n 1 --tag-output sh -c 'printf a; sleep 0.3; echo b'
		on yes | head -1; echo closed $?
		on sh -c '[ $MUSTER_RANK = 0 ] || kill -SEGV $$; exec ./nap 999'; echo crashed $?
		on sh -c '[ $MUSTER_RANK = 0 ] || exit 3; exec ./nap 999'; echo failed $?
		on --abort-on-deadlock hang cycle; echo stuck $?
		gone; mpirun -H node2,node3 --grace 1m sh -c 'trap "sleep 0.3; echo saved; exit" TERM; ./nap 999 & wait' &
		naps 2; kill $!; wait $!; echo ended $?; gone`, bed(t, "with-hosts", "3")...).
		prints("exact", "100000 one whole line of some length", "[1,0]<stdout>:ab", "y", "closed 141", "crashed 139", "failed 3", "stuck 124",
			"saved", "saved", "ended 143").
		says(`^muster: rank 1 on node3 .*SIGSEGV.*\nmuster: rank 1 on node3 .*status 3\nmuster: deadlock.*\n.*\n.*\n.*cycle.*\nmuster: .*SIGTERM\n$`)
}

func TestOddHostNamesStayText(t *testing.T) {
	needCommand(t, "ssh", "openssh-client")
	s := newSandbox(t)
	s.write("ssh", "#!/bin/sh\nshift 3; echo \"no route to <$1>\" >&2; exit 255\n")
	for _, name := range []string{"-v", "a b", "$(touch x)"} {
		s.run(`mpirun --ssh ./ssh -H='` + name + `' true`).exits(125).says(`no route to <\Q` + name + `\E>`)
	}
}

func TestStrangersDisturbNothing(t *testing.T) {
	s := newSandbox(t)
	s.write("job", `#!/bin/bash
mpirun -n 4 --map-by node --mca btl tcp,self sh -c 'until [ -e go ]; do sleep 0.05; done; exec heat' & job=$!
while kill -0 $job 2>/dev/null; do
	for port in $(ss -Hltnp | awk '/mpirun|muster|heat/ && !/salloc/ { sub(/.*:/, "", $4); print $4 }'); do
		touch go; head -c 3000 /dev/urandom 2>/dev/null >/dev/tcp/127.0.0.1/$port
	done 2>/dev/null
done
wait $job`)
	s.run("salloc -Q -N2 -n4 ./job", bed(t, "with-slurm", "2")...).succeeds().shows("ok$")
}

func ranksOn(hosts ...string) (lines []string) {
	for _, h := range hosts {
		lines = append(lines, "node"+h)
	}
	return lines
}
