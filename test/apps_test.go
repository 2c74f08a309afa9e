package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
)

// debianMPI is the MPI that Debian's applications are linked with.
var debianMPI = peer{name: "openmpi4", compiler: "mpicc.openmpi", launcher: "mpirun.openmpi"}

// appSandbox is for programs linked with debianMPI.
func appSandbox(t *testing.T, bed []string) *sandbox {
	needCommand(t, debianMPI.compiler, "libopenmpi-dev")
	s := newSandbox(t)
	// The hosts of a bed share CPUs without knowing it, so a waiting rank must not spin.
	s.env = append(s.env, "OMPI_MCA_pml=ob1", "OMPI_MCA_mpi_yield_when_idle=1", "OPENBLAS_NUM_THREADS=1")
	if bed == nil {
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo")
	}
	return s
}

// onOneHostAndThree runs a test twice, with the flags for four ranks.
func onOneHostAndThree(t *testing.T, test func(s *sandbox, flags string, bed []string)) {
	t.Run("one host", func(t *testing.T) { test(appSandbox(t, nil), "-n 4", nil) })
	t.Run("three hosts", func(t *testing.T) {
		hosts := bed(t, "with-hosts", "3")
		test(appSandbox(t, hosts), "-H node1:2,node2:1,node3:1 --bind-to none", hosts)
	})
}

// hpccInput asks for a matrix of order 200, which sizes the other problems too, on 2 x 2 ranks.
// hpcc reads the first word of each line, by position.
var hpccInput = strings.Join(strings.Fields(`title title HPL.out 8  1 200  1 20  0  1 2 2  16.0
	1 2  1 4  1 2  1 1  1 1  1 1  2 64  0 0 1 8  PTRANS 0 0 0 0`), "\n") + "\n"

func TestHPCChallenge(t *testing.T) {
	needCommand(t, "hpcc", "hpcc")
	onBothLibraries(t, func(s *sandbox, flags string, bed []string) {
		s.write("hpccinf.txt", hpccInput)
		s.run("mpirun "+flags+" hpcc", bed...).succeeds()
		s.hpccPassed()
		s.leavesNothing()
	})
}

func (s *sandbox) hpccPassed() {
	s.Helper()
	s.run(`grep -E '^(Success|CommWorldProcs|HPL_N|MPIRandomAccess(_LCG)?_Errors)=|FAILED|Failed' hpccoutf.txt`).
		prints("Success=1", "CommWorldProcs=4", "HPL_N=200", "MPIRandomAccess_Errors=0", "MPIRandomAccess_LCG_Errors=0")
	s.run("cat hpccoutf.txt").shows(`^\|\|Ax-b\|\|.* PASSED$`).shows(`^WALL .* PASSED `).shows(`^Solution Validates`)
}

func TestLAMMPS(t *testing.T) {
	const input = "/usr/share/lammps/examples/melt/in.melt"
	needCommand(t, "lmp", "lammps")
	_, err := os.Stat(input)
	need(t, err == nil, input+", from Debian's lammps-examples")

	const melt = " lmp -log none -in " + input
	energies := regexp.MustCompile(`(?m)^ +\d+( +-?[\d.]+){5} *$`).FindAllString
	reference := appSandbox(t, nil).run(debianMPI.launcher + " -n 4" + melt).exits(0)
	want := energies(reference.stdout, -1)
	if len(want) != 6 {
		reference.fail("want energies at six steps")
	}
	onBothLibraries(t, func(s *sandbox, flags string, bed []string) {
		r := s.run("mpirun "+flags+melt, bed...).succeeds().shows("^Loop time .* on 4 procs ")
		if !slices.Equal(energies(r.stdout, -1), want) {
			r.fail("want the energies\n%s", strings.Join(want, "\n"))
		}
		s.leavesNothing()
	})
}

func TestMPI4Py(t *testing.T) {
	const python = "/usr/bin/python3" // another on PATH would not see Debian's modules
	need(t, exec.Command(python, "-c", "import mpi4py").Run() == nil, "mpi4py, from Debian's python3-mpi4py")
	onOneHostAndThree(t, func(s *sandbox, flags string, bed []string) {
		s.write("ring.py", `import sys
from mpi4py import MPI
world = MPI.COMM_WORLD
rank, size = world.rank, world.size
if sys.argv[1:] == ["raise"] and rank == size - 1:
    raise ValueError("on purpose")
got = world.sendrecv(bytes([rank]) * 1000000, (rank + 1) % size)
assert got == bytes([(rank - 1) % size]) * 1000000
assert world.allgather(rank) == list(range(size))
print(f"rank {rank} of {size}, {world.Split_type(MPI.COMM_TYPE_SHARED).size} local ok")
`)
		want := helloLines(4)
		if bed != nil {
			want = helloLines(2, 1, 1)
		}
		s.run("mpirun "+flags+" "+python+" ring.py", bed...).succeeds().prints(want...)
		s.run("mpirun "+flags+" "+python+" -m mpi4py ring.py raise", bed...).exits(1).
			says("ValueError: on purpose").says("muster: rank 3 .* aborted the job with code 1")
		s.leavesNothing()
	})
}

func TestOpenMPThreadsAreOnThePlannedCores(t *testing.T) {
	onOneHostAndThree(t, func(s *sandbox, _ string, bed []string) {
		if runtime.NumCPU() < 2 || !strings.Contains(s.run("muster plan --json").stdout, `"rank": 1,`) {
			s.Skip("needs two cores")
		}
		hybrid := debianMPI.compile(s, "hybrid", "-fopenmp")
		s.env = append(s.env, "OMP_NUM_THREADS=2", "OMP_PLACES=cores", "OMP_PROC_BIND=close")
		// Two cores a rank are the whole of a small machine, so only one core a rank shows confinement there.
		for cores, flags := range map[int]string{2: "--map-by ppr:1:node:pe=2", 1: "--map-by ppr:2:node:pe=1"} {
			if bed != nil {
				flags += " -H node1:2,node2:2,node3:2"
			}
			var plan struct{ Ranks []struct{ Host, CPUs string } }
			planned := s.run("muster plan --json "+flags, bed...).exits(0)
			if err := json.Unmarshal([]byte(planned.stdout), &plan); err != nil || len(plan.Ranks) == 0 {
				s.Fatal(err, planned.stdout)
			}
			r := s.run("mpirun "+flags+" "+hybrid, bed...).exits(0) // threads that share a CPU earn a warning
			for rank, want := range plan.Ranks {
				var lists []string
				for _, thread := range regexp.MustCompile(fmt.Sprintf(`(?m)^%d \Q%s\E \d (\S+)$`, rank, want.Host)).FindAllStringSubmatch(r.stdout, -1) {
					lists = append(lists, thread[1])
				}
				var used []int
				for number := range strings.SplitSeq(strings.Join(lists, ","), ",") {
					cpu, _ := strconv.Atoi(number)
					used = append(used, cpu)
				}
				if len(lists) != 2 || len(slices.Compact(lists)) != cores || cpuset.Of(used...).String() != want.CPUs {
					r.fail("want rank %d to have two threads on %d cores of %s, with CPUs %s", rank, cores, want.Host, want.CPUs)
				}
			}
		}
	})
}

func TestCMakeAndCTest(t *testing.T) {
	needCommand(t, "cmake", "cmake")
	source, err := filepath.Abs("testdata/cmake")
	if err != nil {
		t.Fatal(err)
	}
	s := appSandbox(t, nil)
	// FindMPI is told nothing: it finds mpiexec on PATH, with no compiler beside it.
	s.run("cmake -S " + source + " -B . -DMPIEXEC_PREFLAGS=--oversubscribe && cmake --build .").exits(0).shows("Found MPI: TRUE")
	s.run("unset OMPI_MCA_rmaps_base_oversubscribe; ctest --verbose").exits(0).
		shows(`Test command: \Q` + binDir + `\E/mpiexec "-n" "4" "--oversubscribe" `).
		shows("rank 3 of 4, 4 local ok").shows("aborted the job with code 42").shows("^100% tests passed, 0 tests failed out of 2")
	s.leavesNothing()
}
