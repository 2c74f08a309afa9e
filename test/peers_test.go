package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// peer is an MPI that programs are built against.
type peer struct {
	name, compiler, launcher string
	prefix                   string // of one from conda-forge
}

func (p peer) isOpenMPI() bool { return strings.HasPrefix(p.name, "openmpi") }

// skipFabrics spares Open MPI the search for fabrics, which is most of a short job's time.
func (s *sandbox) skipFabrics() {
	s.env = append(s.env, "OMPI_MCA_pml=ob1", "OMPI_MCA_osc=^ucx", "OMPI_MCA_btl=^ofi,openib,uct")
}

// eachPeer runs a test for every installed MPI. MUSTER_PEERS names the folder that .ci/install fills.
func eachPeer(t *testing.T, test func(*sandbox, peer)) {
	peers := []peer{{"openmpi4", "mpicc.openmpi", "mpirun.openmpi", ""}, {"mpich4", "mpicc.mpich", "mpiexec.hydra", ""}}
	for _, name := range []string{"openmpi5", "mpich5"} {
		prefix := filepath.Join(os.Getenv("MUSTER_PEERS"), name)
		peers = append(peers, peer{name, prefix + "/bin/mpicc", prefix + "/bin/mpiexec", prefix})
	}
	for _, p := range peers {
		t.Run(p.name, func(t *testing.T) {
			if _, err := exec.LookPath(p.compiler); err != nil && p.prefix != "" {
				t.Skipf("needs conda-forge's %s under $MUSTER_PEERS; see .ci/install", p.name)
			}
			needCommand(t, p.compiler, "libopenmpi-dev or libmpich-dev")
			s := newSandbox(t)
			s.skipFabrics()
			test(s, p)
		})
	}
}

var compiling sync.Mutex

// compile builds a program of testdata/c, once, and returns its path.
func (p peer) compile(s *sandbox, name string, flags ...string) string {
	s.Helper()
	compiling.Lock()
	defer compiling.Unlock()
	path := filepath.Join(binDir, name+"."+p.name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if p.prefix != "" {
		flags = append(flags, "-Wl,-rpath,"+p.prefix+"/lib")
	}
	cmd := exec.Command(p.compiler, slices.Concat([]string{"-o", path, "testdata/c/" + name + ".c"}, flags)...)
	cmd.Env = append(os.Environ(), "OMPI_CC=gcc", "MPICH_CC=gcc", "MUSTER_CACHE="+libraryCache())
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("%v\n%s", err, out)
	}
	return path
}

// helloLines is what hello.c prints with so many ranks on each host.
func helloLines(perHost ...int) (lines []string) {
	size := 0
	for _, n := range perHost {
		size += n
	}
	for _, n := range perHost {
		for range n {
			lines = append(lines, fmt.Sprintf("rank %d of %d, %d local ok", len(lines), size, n))
		}
	}
	return lines
}

func TestCPrograms(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		hello := p.compile(s, "hello")
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo")
		s.run("mpirun -n 2 " + hello).succeeds().prints(helloLines(2)...)
		s.run("mpirun -n 1 " + hello + " : -n 3 " + hello).succeeds().prints(helloLines(4)...)
		s.run("mpirun -n 2 " + hello + " publish").succeeds()
		s.run("mpirun -n 2 " + hello + " abort").exits(42).says(`muster: rank 1 on \S+ aborted the job with code 42\n$`)
		s.run("mpirun -n 2 " + hello + " leave").exits(1).says(`muster: rank 1 .* exited without calling MPI_Finalize\n$`)
		s.leavesNothing()
	})
}

func TestLinesAreNotHeldBackBehindAWrapper(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		r := s.start("mpirun -n 2 --merge-stderr-to-stdout env " + p.compile(s, "idle"))
		r.lines(2)
		r.signal(syscall.SIGTERM)
		r.wait().exits(143)
	})
	t.Run("python", func(t *testing.T) {
		needCommand(t, "python3", "python3")
		newSandbox(t).run(`unset PYTHONUNBUFFERED; mpirun -n 1 python3 -c 'import os; print("last words"); os.abort()'`).exits(134).prints("last words")
	})
}

func TestARankMayBeAllowedToLeave(t *testing.T) {
	s := newSandbox(t)
	s.run("mpirun -n 1 hang leave").exits(1)
	s.run("mpirun -n 1 --mca orte_allowed_exit_without_sync 1 hang leave").succeeds()
}

func TestOpenMPISplitsByHardwareAsUnderItsOwnLauncher(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		if !p.isOpenMPI() {
			s.Skip("MPICH reads the bindings itself")
		}
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo")
		for _, level := range []string{"hwthread", "none"} {
			args := " -n 2 --oversubscribe --map-by core --bind-to " + level + ":overload-allowed " + p.compile(s, "split")
			want := s.run(p.launcher + args).exits(0).shows("^rank 1:").stdout
			s.run("mpirun" + args).succeeds().prints(strings.Split(strings.TrimSpace(want), "\n")...)
		}
	})
}

func TestAKilledCProgramLeavesNoSharedMemory(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		r := s.start("mpirun -n 2 " + p.compile(s, "idle"))
		var segments []string
		for _, pid := range r.lines(2) { // unflushed, under Open MPI
			maps, _ := os.ReadFile("/proc/" + pid + "/maps")
			segments = append(segments, slices.DeleteFunc(strings.Fields(string(maps)), func(f string) bool { return !strings.HasPrefix(f, "/dev/shm/") })...)
		}
		r.signal(syscall.SIGKILL)
		r.wait()
		s.leavesNothing()
		for _, path := range segments {
			if _, err := os.Stat(path); err == nil {
				s.Errorf("%s is left", path)
			}
		}
	})
}
