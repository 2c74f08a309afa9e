package test

import (
	"strings"
	"testing"
)

func TestStagedTasksTakeFreedCores(t *testing.T) {
	s := newSandbox(t)
	// A task holds a folder named after its CPUs, so two on one core would fail.
	s.write("task", `#!/bin/sh -e
cpus=$(awk '/Cpus_allowed_list/ { print $2 }' /proc/self/status)
mkdir "$cpus"; sleep 0.0$MUSTER_RANK; rmdir "$cpus"; echo $1 $MUSTER_RANK/$MUSTER_SIZE $PMI_FD`)
	s.run("mpirun --staged -n 4 ./task a : -n 3 ./task b").succeeds().prints("a 0/7", "a 1/7", "a 2/7", "a 3/7", "b 4/7", "b 5/7", "b 6/7")
	s.run("mpirun --staged -H localhost -n 9 sh -c 'echo $MUSTER_RANK; exit $((MUSTER_RANK / 2 * 5))'").exits(5).prints("0", "1", "2").
		saysOnly("rank 2 .*; the tasks from 3 on, of 9, never started")
	s.run("mpirun --staged --enable-recovery -H localhost -n 3 sh -c 'echo $MUSTER_RANK; exit $((MUSTER_RANK + 3))'").exits(3).prints("0", "1", "2").
		saysOnly("rank 0 .*; 3 failed in all")
	s.run("mpirun --staged -H a -n 2 true : -H b -n 2 true").exits(2).saysOnly("on the same hosts")
	s.leavesNothing()
}

func TestATasksChildrenEndWithIt(t *testing.T) {
	s := newSandbox(t)
	s.write("task", `#!/bin/sh
if [ $MUSTER_RANK = 0 ]; then sleep 999 & echo $! >child; (sleep 0.1; echo late) & exit; fi
while kill -0 $(cat child) 2>/dev/null; do sleep 0.05; done`)
	s.run("mpirun --staged -H localhost -n 2 ./task").succeeds().prints("late")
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
	s.run(`muster plan --json --topology core:2 -H 'node[1-4].lab' -n 2 | grep -o 'node.' | xargs`).succeeds().prints("node1 node3")
	s.run(`muster plan --topology core:2 -H elm1,elm2`).exits(0).saysOnly("groups names none of the job's hosts")
	s.run(`for i in 1 2; do echo "h$i[1-600000]"; done >huge; muster plan --topology core:2 --mca rmaps_resilient_fault_grp_file huge`).
		exits(2).saysOnly("huge:2: more than the limit")

	hosts := bed(t, "with-hosts", "3")
	s.write("avoid", "#!/bin/sh\n[ $(hostname) != node1 ] && exec \"$@\"\n")
	s.run(`mpirun -q --max-restarts 1 -H node1,node2,node3 -n 1 sh -c 'hostname; [ $(hostname) != node1 ]'`, hosts...).succeeds().prints("node1", "node3")
	// A task keeps to its program's hosts, and a moved rank does not leave an MPI job waiting.
	s.run(`mpirun -q --max-restarts 1 -H node1,node2 -n 1 sh -c 'hostname; false' : -H node3 -n 1 true`, hosts...).exits(1).prints("node1", "node1")
	s.run(`mpirun -q --max-restarts 1 -H node1,node3:2 -n 1 ./avoid sleep 999 : -n 1 sh -c 'sleep 1; exec heat'`, hosts...).
		exits(1).says("rank 0 on node1 .* status 1")
}
