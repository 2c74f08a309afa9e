package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/ps"
)

// stacksOf starts three ranks of a program that is like stuck.c, and looks at them until their stacks match a
// pattern. Then it lets them go on, which they must do unharmed.
func stacksOf(s *sandbox, program, pattern string) {
	s.Helper()
	needCommand(s.T, "gdb", "gdb")
	s.write("hold", "")
	r := s.start("mpirun -n 3 --bind-to none " + program)
	pid, _ := strconv.Atoi(r.lines(3)[0])
	look := "muster ps --stacks " + proc.Environment(pid)(ps.JobVariable)
	want := regexp.MustCompile(`(?m)^job .*\n(  !.*\n)*` + pattern)
	seen := s.run(look)
	for tries := 0; tries < 10 && !want.MatchString(seen.stdout); tries++ { // they may not have got there yet
		seen = s.run(look)
	}
	seen.succeeds().shows(want.String())
	if err := os.Remove(filepath.Join(s.dir, "hold")); err != nil {
		s.Fatal(err)
	}
	r.wait().succeeds().prints("done", "done", "done")
}

// stuckAt is the pattern for rank 1 and then the others, each with a state and frames such as "main stuck.c:7".
func stuckAt(odd, others []string) string {
	lines := func(l []string) string {
		text := l[0] + `\n`
		for _, frame := range l[1:] {
			text += ` +` + strings.Replace(frame, " ", " +", 1) + `\n`
		}
		return text
	}
	return `  rank 1 on \S+ \(.*\): ` + lines(odd) + `  ranks 0,2 on \S+: ` + lines(others) + `(\z|.*: waiting in)`
}

var stuckInC = stuckAt([]string{"computing", `relax stuck.c:(\d+)`, "converge stuck.c:16", "main stuck.c:34"},
	[]string{"in MPI_Allreduce", "exchange stuck.c:21", "main stuck.c:35"})

func TestStacksOnPeers(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo")
		stacksOf(s, `sh -c '"$0" | cat' `+p.compile(s, "stuck", "-g", "-O2"), stuckInC)
	})
}

func TestStacksOnOurLibrary(t *testing.T) {
	s := librarySandbox(t)
	stacksOf(s, ourMPI(s).compile(s, "stuck", "-g", "-O2"), stuckInC)
}

func TestStacksOfOtherLanguages(t *testing.T) {
	t.Run("C++", func(t *testing.T) {
		needCommand(t, "mpicxx.mpich", "libmpich-dev")
		s := newSandbox(t)
		source, _ := filepath.Abs("testdata/stacks/stuck.cpp")
		s.run("mpicxx.mpich -g -O2 " + source).succeeds()
		stacksOf(s, "./a.out", stuckAt([]string{"blocked in usleep", "grid::Solver::converge stuck.cpp:11", "main stuck.cpp:25"},
			[]string{"in MPI_Barrier", "grid::Solver::exchange stuck.cpp:13", "main stuck.cpp:26"}))
	})
	for name, compiler := range map[string]string{"Fortran": "mpif90.openmpi", "Fortran on our library": "muster fort"} {
		t.Run(name, func(t *testing.T) {
			needCommand(t, "gfortran", "gfortran")
			needCommand(t, "mpif90.openmpi", "libopenmpi-dev")
			s := librarySandbox(t)
			s.skipFabrics()
			s.run(compiler + ` -g "$ROOT/test/testdata/stacks/stuck.f90"`).exits(0)
			stacksOf(s, "./a.out", stuckAt([]string{"blocked in sleep", "solver::converge stuck.f90:11", "MAIN__ stuck.f90:30", `main \S+`},
				[]string{"in MPI_Bcast", "solver::exchange stuck.f90:18", "MAIN__ stuck.f90:31", `main \S+`}))
		})
	}
	t.Run("Go", func(t *testing.T) {
		s := newSandbox(t)
		source, _ := filepath.Abs("testdata/stacks/stuck")
		s.run("CGO_ENABLED=0 go build -C " + source + " -o " + s.dir).succeeds()
		stacksOf(s, `sh -c './stuck; true'`, stuckAt(
			[]string{"blocked in time.Sleep", "main.converge main.go:14", "main.main.func1 main.go:24", "main.main main.go:21"},
			[]string{"in mpi.Bcast", "main.exchange main.go:18", "main.main.func1 main.go:27", "main.main main.go:21"}))
	})
	t.Run("Python", func(t *testing.T) {
		eachPython(t, func(s *sandbox) {
			stacksOf(s, `"$PYTHON" "$ROOT/test/testdata/stacks/stuck.py"`, stuckAt(
				[]string{`blocked in \w+`, "Lösung.converge stuck.py:11", "<module> stuck.py:20"},
				[]string{"in MPI_Barrier", "exchange stuck.py:15", "<module> stuck.py:21"}))
		})
	})
}

func TestStacksLeadOutOfOurLibrarysGoCode(t *testing.T) {
	needCommand(t, "gdb", "gdb")
	s := librarySandbox(t)
	program := ourMPI(s).compile(s, "reducing", "-g", "-O2")
	r := s.start("mpirun -n 1 " + program)
	pid, _ := strconv.Atoi(r.lines(1)[0])
	for range 3 {
		s.run("muster ps --stacks " + proc.Environment(pid)(ps.JobVariable)).succeeds().
			shows(fmt.Sprintf(`pid %d\): in MPI_Reduce_local\n +reduce +reducing.c:10\n +main +reducing.c:18\n`, pid))
	}
	r.signal(syscall.SIGTERM)
	r.wait()
}

func TestStacksAtTheTimeLimit(t *testing.T) {
	needCommand(t, "gdb", "gdb")
	needCommand(t, "mpicc.mpich", "libmpich-dev")
	program := peer{name: "mpich4", compiler: "mpicc.mpich"}.compile(newSandbox(t), "stuck", "-g", "-O2")
	// The limit grows until the ranks have got there, on however slow a machine.
	try := func(t *testing.T, flags string, wrapper ...string) result {
		s := newSandbox(t)
		s.write("hold", "")
		want := regexp.MustCompile(`time limit.*\n` + stuckInC)
		var r result
		for limit := 2; limit <= 18 && !want.MatchString(r.stderr); limit *= 3 {
			r = s.run(fmt.Sprintf("mpirun --timeout %d --get-stack-traces %s %s", limit, flags, program), wrapper...)
		}
		s.leavesNothing()
		return r.exits(124).says(want.String())
	}
	t.Run("one host", func(t *testing.T) { try(t, "-n 3 --bind-to none") })
	t.Run("two hosts", func(t *testing.T) {
		try(t, "-H node1,node2 --map-by node -n 3", bed(t, "with-hosts", "2")...).says(`rank 1 on node2 (?s:.*)ranks 0,2 on node1: `)
	})
	newSandbox(t).run("mpirun -n 1 --get-stack-traces true").exits(0).saysOnly("warning: --get-stack-traces .* give --timeout")
}
