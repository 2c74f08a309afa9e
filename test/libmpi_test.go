package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// cInterface is a way to build a C program that then runs on our library.
type cInterface struct{ name, compile, needs string }

// cInterfaces are the three. The peers' own headers and libraries stand for theirs.
var cInterfaces = []cInterface{
	{"standard", `gcc -I"$TREE/include/muster" "$@" -L"$TREE/lib/muster" -lmpi_abi`, "gcc"},
	{"openmpi", `mpicc.openmpi "$@"`, "mpicc.openmpi"},
	{"mpich", `mpicc.mpich "$@"`, "mpicc.mpich"},
}

// onOurLibrary returns a sandbox whose programs find our library first, and whose ./cc builds for an interface.
func onOurLibrary(t *testing.T, i cInterface) *sandbox {
	needCommand(t, i.needs, "gcc, libopenmpi-dev or libmpich-dev")
	programs, err := filepath.Abs("testdata/mpi")
	if err != nil {
		t.Fatal(err)
	}
	s := newSandbox(t)
	tree := s.needLibrary()
	s.env = append(s.env, "TREE="+tree, "PROGRAMS="+programs, "LD_LIBRARY_PATH="+tree+"/lib/muster")
	s.write("cc", "#!/bin/sh\nexec "+i.compile+" -Wall -Wextra -Werror -pthread -lm\n")
	return s
}

// TestCInterface runs each program in testdata/mpi that names its ranks.
// A program leaves out what a peer's header is too old for.
func TestCInterface(t *testing.T) {
	paths, _ := filepath.Glob("testdata/mpi/*.c")
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		sizes := regexp.MustCompile(`Ranks: ([\d ]+)\.`).FindSubmatch(source)
		if sizes == nil {
			continue
		}
		for _, i := range cInterfaces {
			t.Run(filepath.Base(path)+"/"+i.name, func(t *testing.T) {
				s := onOurLibrary(t, i)
				s.run(`./cc -o program "$PROGRAMS/` + filepath.Base(path) + `"`).succeeds()
				counts := strings.Fields(string(sizes[1]))
				for _, n := range counts {
					s.run("mpirun -n " + n + " ./program").succeeds().prints("ok")
				}
				if i.name == "standard" {
					// The last is as if each rank had a core, which much of the fast path needs.
					for _, way := range []string{"--mca btl tcp,self", "-x MUSTER_FAST_PATH=0", "--mca mpi_yield_when_idle 0"} {
						s.run("mpirun " + way + " -n " + counts[len(counts)-1] + " ./program").succeeds().prints("ok")
					}
				}
				s.leavesNothing()
			})
		}
	}
}

func TestTheDefaultHandlerSaysWhatIsWrong(t *testing.T) {
	s := onOurLibrary(t, cInterfaces[0])
	s.run(`./cc -o program "$PROGRAMS/objects.c"`).succeeds()
	s.run("./program wrong").exits(6).prints("buffered").
		says(`^mpi: rank 0: MPI_Send\(dest = 5\): there is no rank 5, only 0 to 0 \(MPI_ERR_RANK\)\n$`)
	s.run("./program early").exits(16).
		says(`^mpi: MPI_Barrier\(comm = MPI_COMM_WORLD\): MPI_Init has not been called \(MPI_ERR_OTHER\)\n$`)
	s.run(readWrong(t, "lifecycle/init_twice.c").build(s)).exits(16).says(`^mpi: rank 0: MPI_Init\(\): MPI_Init has been called already`)
}
