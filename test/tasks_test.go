package test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
)

func TestStagedTasksTakeFreedCores(t *testing.T) {
	s := newSandbox(t)
	// A task holds a folder named after its CPUs, so two on one core would fail.
	s.write("task", `#!/bin/sh -e
cpus=$(awk '/Cpus_allowed_list/ { print $2 }' /proc/self/status)
mkdir "$cpus"; sleep 0.0$MUSTER_RANK; rmdir "$cpus"; echo $1 $MUSTER_RANK/$MUSTER_SIZE $PMI_FD`)
	s.run("mpirun --staged -n 4 ./task a : -n 3 ./task b").succeeds().prints("a 0/7", "a 1/7", "a 2/7", "a 3/7", "b 4/7", "b 5/7", "b 6/7")
	s.run("mpirun --staged -H localhost -n 9 sh -c 'echo $MUSTER_RANK; exit $((MUSTER_RANK / 2 * 5))'").exits(5).prints("0", "1", "2").saysOnly("rank 2 ")
	s.run("mpirun --staged --enable-recovery -H localhost -n 3 sh -c 'echo $MUSTER_RANK; exit $((MUSTER_RANK + 3))'").exits(3).prints("0", "1", "2")
	s.leavesNothing()
}

func TestRestarts(t *testing.T) {
	s := newSandbox(t)
	s.write("flaky", "#!/bin/sh\necho >>tries$MUSTER_RANK; [ $(wc -l <tries$MUSTER_RANK) -gt $MUSTER_RANK ] && echo done $MUSTER_RANK\n")
	s.run("mpirun --max-restarts 2 -n 3 ./flaky").exits(0).prints("done 0", "done 1", "done 2").says("rank 2 .* status 1; restart 2 of 2")
	s.run("rm tries*; mpirun --runtime-options max-restarts=1 -n 3 ./flaky").exits(1).says(`muster: rank 2 .* status 1\n$`)
	if r := s.run("mpirun --max-restarts 2 -n 2 hang panic").exits(1); strings.Contains(r.stderr, "restart") {
		r.fail("a rank of an MPI job was restarted")
	}
	s.leavesNothing()
}

func TestFaultGroups(t *testing.T) {
	s := newSandbox(t)
	s.write("groups", "node1, node2\r\nnode3,node4,elsewhere\r\n")
	s.env = append(s.env, "OMPI_MCA_rmaps_resilient_fault_grp_file=groups")
	s.run(`muster plan --json --topology core:2 -H 'node[1-4]:2' -n 5 | grep -o 'node.' | xargs`).succeeds().prints("node1 node3 node2 node4 node1")
	s.run(`mpirun -q --max-restarts 1 -H node1,node2,node3 -n 1 sh -c 'hostname; [ $(hostname) != node1 ]'`, bed(t, "with-hosts", "3")...).
		succeeds().prints("node1", "node3")
}

func TestOutputFiles(t *testing.T) {
	s := newSandbox(t)
	const job = ` -n 11 sh -c 'echo out $MUSTER_RANK; echo err >&2'`
	s.run(`mpirun --output-filename 'a,b:nocopy'`+job+` && cat a,b/1/rank.07/std*`).succeeds().prints("out 7", "err")
	s.run(`mpirun --output tag,merge-stderr-to-stdout,file=log`+job+` | grep -c '^\[1,.*]<stdout>:' && cat log.1.10.out`).succeeds().prints("22", "out 10", "err")
	s.run(`mpirun --output-filename /dev/null/x touch started; echo $?; ls started`).prints("2").says("cannot make the output files")
	s.run(`mpirun --report-pid pid -n 1 true & wait; echo $! | cmp - pid`).succeeds()
	s.run(`mpirun -n 1 --output-proctable --report-state-on-timeout --timeout 2 sleep 999`).exits(124).
		says(`\(i, host, exe, pid\) = \(0, \S+, sleep, \d+\)(?s:.*)rank 0 on \S+ \(pid \d+\) is still running`)
	s.run(`mpirun --xterm 0 true`).exits(2).saysOnly("xterm -e")
}

// TestEveryFlagOfOpenMPIIsKnown takes the flags, and how many values each has, from the real help.
func TestEveryFlagOfOpenMPIIsKnown(t *testing.T) {
	needCommand(t, "mpirun.openmpi", "openmpi-bin")
	values := map[string]int{}
	for _, group := range cmdline.Table() {
		for _, o := range group.Options {
			if o.Help == "" {
				t.Errorf("%s has no help, or no reason", o.Usage())
			}
			for _, name := range o.Names() {
				if _, twice := values[strings.TrimLeft(name, "-")]; twice {
					t.Errorf("%s is in the table twice", name)
				}
				values[strings.TrimLeft(name, "-")] = len(strings.Fields(o.Value))
			}
		}
	}
	flags := regexp.MustCompile(`(?m)^ {0,3}(-[-\w|]+)((?: <arg\d>)*)`).FindAllStringSubmatch(newSandbox(t).run("mpirun.openmpi --help all").stdout, -1)
	for _, flag := range flags {
		for name := range strings.SplitSeq(flag[1], "|") {
			name = strings.TrimLeft(name, "-")
			if n, known := values[name]; !known || n != strings.Count(flag[2], "<") && name != "h" && name != "help" {
				t.Errorf("%s%s: known %v, with %d values", name, flag[2], known, n)
			}
		}
	}
	if len(flags) < 80 {
		t.Errorf("found only %d flags", len(flags))
	}
}
