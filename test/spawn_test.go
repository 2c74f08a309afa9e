package test

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// spawnLines is what each mode of spawn.c prints when it starts with two ranks.
var spawnLines = map[string][]string{
	"one":      {"parent: 2 met 3", "child: 3 met 2"},
	"multiple": {"parent: 2 met 3", "child: 3 met 2"},
	"nested":   {"parent: 2 met 2", "child: 2 met 2", "middle: 2 met 1", "child: 1 met 2"},
	"names": {"parent: 2 met 2", "child: 2 met 2", "parent: 2 met 1", "child: 1 met 2", "server: 2 met 1",
		"client: 1 met 2"},
}

// compileSpawn builds spawn.c for a peer that can spawn.
func (p peer) compileSpawn(s *sandbox) string {
	s.Helper()
	if p.name == "mpich4" {
		s.Skip("Debian's MPICH 4.0, built for UCX, fails in MPI_Comm_spawn under its own launcher too")
	}
	// Over UCX, MPICH 5's address overflows MPI_Open_port's name, under its own launcher too.
	s.env = append(s.env, "MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp")
	return p.compile(s, "spawn")
}

func TestSpawn(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		spawn := p.compileSpawn(s)
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo", "UCX_NET_DEVICES=lo", "FI_TCP_IFACE=lo")
		for _, mode := range []string{"multiple", "nested", "names"} {
			s.run("mpirun -n 2 " + spawn + " " + mode).succeeds().prints(spawnLines[mode]...)
		}
		s.run("mpirun -n 1 " + spawn + " missing").exits(0).prints("refused").says("/no/such/program")
		s.run("mpirun -n 1 " + spawn + " abort").exits(42).says("muster: rank 0 of spawned job 2 .* 42")
		s.run("unset OMPI_MCA_rmaps_base_oversubscribe; SOFT=1:2 mpirun -H localhost:3 --bind-to none -n 1 "+
			spawn+" again").
			succeeds().prints("round 0", "round 1", "round 2")
		s.run("mpirun -n 1 " + spawn + " plain").exits(1).
			says("spawned job 2 .* exited without calling MPI_Init, and MPI_Comm_spawn waits")
		s.leavesNothing()
	})
}

func TestSpawnInfoKeys(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		run := "mpirun -n 1 --bind-to none " + p.compileSpawn(s) + " info "
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo", "FI_TCP_IFACE=lo")
		printed := func(cpus int) []string {
			return []string{"parent: 1 met 2", "child: 2 met 1", fmt.Sprint("CPUs: ", cpus), fmt.Sprint("CPUs: ", cpus)}
		}
		s.run(run + "hostfile /dev/null").exits(0).prints(printed(runtime.NumCPU())...).
			saysOnly("info key hostfile is ignored")
		if p.isOpenMPI() { // the other keys are Open MPI's
			s.run(run + "bind_to hwthread:overload-allowed").succeeds().prints(printed(1)...)
			s.run(run + "map_by cor").says(`muster: .* cannot spawn: map_by=cor: "cor" is unknown; did you mean core`).
				prints()
		}
	})
}

func TestOpenMPISplitsSpawnedRanksByHardwareToo(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		if !p.isOpenMPI() {
			s.Skip("MPICH reads the bindings itself")
		}
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo")
		run, split := "mpirun --cpu-set 0 --bind-to core:overload-allowed ", p.compile(s, "split")
		oneJob := s.run(run + "-n 2 " + split).succeeds().shows("^rank 1:.* 2").stdout
		s.run(run + "-n 1 " + split + " spawn").succeeds().prints(strings.Split(strings.TrimSpace(oneJob), "\n")...)
	})
}

func TestSpawnAcrossHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	eachPeer(t, func(s *sandbox, p peer) {
		run := "mpirun -x MPIR_CVAR_CH4_NETMOD -x FI_PROVIDER -H node1,node2,node3 -n 2 " + p.compileSpawn(s)
		s.run(run+" one node3", hosts...).exits(0).prints(spawnLines["one"]...)
		if p.name != "mpich5" { // which hangs here one time in ten, under its own launcher too
			s.run(run+" names", hosts...).exits(0).prints(spawnLines["names"]...)
		}
	})
}

// futuresSandbox has pool.py, which prints a sum from three spawned workers.
func futuresSandbox(t *testing.T) *sandbox {
	need(t, exec.Command("/usr/bin/python3", "-c", "import mpi4py").Run() == nil,
		"mpi4py, from Debian's python3-mpi4py")
	s := newSandbox(t)
	s.skipFabrics()
	s.write("pool.py", `from mpi4py.futures import MPIPoolExecutor

def square(n):
    return n * n

if __name__ == "__main__":
    with MPIPoolExecutor(3) as pool:
        print(sum(pool.map(square, range(100))))
`)
	return s
}

func TestFutures(t *testing.T) {
	s := futuresSandbox(t)
	s.run("OMPI_MCA_btl_tcp_if_include=lo mpirun -n 1 /usr/bin/python3 pool.py").succeeds().prints("328350")
	s.leavesNothing()
}

func TestJobsSpawnedInTurnTakeFreedNodeRanksAndFiles(t *testing.T) {
	s := futuresSandbox(t)
	s.write("turns.py", `import os, sys, time
from mpi4py import MPI

parent = MPI.Comm.Get_parent()
if parent:
    parent.send((os.getpid(), os.environ["OMPI_COMM_WORLD_NODE_RANK"]), 0)
    parent.Disconnect()
    sys.exit()

def target(link):
    try:
        return os.readlink(link)
    except FileNotFoundError:
        return ""

def sockets():  # of the agent
    fds = f"/proc/{os.getppid()}/fd"
    return sum("socket" in target(f"{fds}/{fd}") for fd in os.listdir(fds))

before = sockets()
for turn in range(3):
    child = MPI.COMM_SELF.Spawn(sys.executable, [sys.argv[0]])
    pid, node_rank = child.recv()
    child.Disconnect()
    print(node_rank)
    while os.path.exists(f"/proc/{pid}") or sockets() > before:
        time.sleep(0.02)
`)
	s.run("OMPI_MCA_btl_tcp_if_include=lo mpirun -n 1 /usr/bin/python3 turns.py").succeeds().prints("1", "1", "1")
}

func TestFuturesAcrossHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	futuresSandbox(t).run("mpirun -H node1:2,node2,node3 -n 1 /usr/bin/python3 pool.py", hosts...).exits(0).
		prints("328350")
}

func TestAParentDoesNotWaitSilently(t *testing.T) {
	t.Parallel()
	s := librarySandbox(t)
	s.skipFabrics()
	parent := "mpirun -n 1 " + ourMPI(s).compile(s, "spawn") + " plain "
	r := s.start(parent + "/bin/sh 'echo $$; exec sleep 999'")
	liveJob(s, r.lines(1)[0], hasProblem("not yet at MPI_Init, for which MPI_Comm_spawn waits"))
	s.eventually("the user is told", func() bool { return strings.Contains(r.stderr.String(), "after 10s") })
	r.signal(syscall.SIGTERM)
	r.wait().says(`warning: /bin/sh \(rank 0 of spawned job 2 on \S+\) has not reached MPI_Init after 10s`)

	// Open MPI's child takes itself for a first job, and would end well.
	eachPeer(t, func(s *sandbox, p peer) {
		s.needLibrary()
		s.run(parent + "/bin/sh '" + p.compile(s, "spawn") + " universe'").exits(125).
			says(`it was spawned, and runs on an MPI that speaks PMIx?, .* but its parent runs on muster's`)
	})
}
