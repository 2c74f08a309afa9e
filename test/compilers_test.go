package test

import (
	"slices"
	"testing"
)

const heatInC = "heat: 256x256 points, 500 steps, peak 0.970519695: ok"

func TestSourceFilesAreBuiltOnceAndRun(t *testing.T) {
	s := librarySandbox(t)
	s.write("counting", "#!/bin/sh\necho built >>builds; exec cc \"$@\"\n")
	s.run(`MUSTER_CC=./counting mpirun -n 2 "$ROOT/examples/c/heat.c" : -n 1 "$ROOT/examples/c/heat.c"; cat builds`).
		succeeds().prints(heatInC, "built")
	s.write("wrong.c", "int main(void) { return nothing; }\n")
	s.run("mpirun -n 2 wrong.c").exits(126).says(`(?s)wrong.c:1:.*nothing.*\nmuster: cannot build wrong.c`)
	s.leavesNothing()

	needCommand(t, "c++", "g++")
	s.run(`mpirun -n 3 "$ROOT/examples/cpp/sort.cpp"`).succeeds().prints("sort: 1048576 of 1048576 keys in place: ok")
}

func TestCompilerLinks(t *testing.T) {
	s := librarySandbox(t)
	s.run("muster link plain >/dev/null; muster link --compilers all >/dev/null; echo plain/* all/*").succeeds().
		prints("plain/mpiexec plain/mpirun all/mpic++ all/mpicc all/mpicxx all/mpiexec " +
			"all/mpif77 all/mpif90 all/mpifort all/mpirun")
	s.run("mkdir old; echo theirs >old/mpicc; muster link --compilers old; cat old/*").
		prints("theirs").saysOnly("old/mpicc is there already")
	s.run(`all/mpicc -Wall -Wextra -Werror -c "$ROOT/examples/c/heat.c" && eval "$(all/mpicc -show heat.o -lm)" &&
		./a.out && all/mpirun -n 3 ./a.out`).succeeds().prints(heatInC, heatInC)
	s.run("MUSTER_CC=all/mpicc muster cc heat.o").exits(2).saysOnly("is a wrapper itself")
	s.run("all/mpicc --showme:version; muster c++ --help").succeeds().shows(`^mpicc: MPI 5\.0\.0`).shows("MUSTER_CXX")
	needCommand(t, "c++", "g++")
	s.run("all/mpicxx --showme:command; all/mpic++ --showme:command").succeeds().prints("c++", "c++")
}

func TestOurProgramsRunUnderOtherLaunchers(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		s.run(p.launcher + " -n 2 " + ourMPI(s).compile(s, "whose")).exits(0).prints(onOurs(2)...)
	})
	t.Run("srun", func(t *testing.T) {
		slurm := bed(t, "with-slurm", "2")
		s := newSandbox(t)
		whose := ourMPI(s).compile(s, "whose")
		s.run("for mpi in pmi2 pmix; do srun -N2 -n3 --mpi=$mpi "+whose+" || exit; done", slurm...).
			exits(0).prints(slices.Repeat(onOurs(3), 2)...)
	})
}

func TestTheUniverseIsTheSlotsOnOurLibrary(t *testing.T) {
	s := newSandbox(t)
	whose := ourMPI(s).compile(s, "whose")
	s.run("mpirun -H localhost:5 --bind-to none -n 1 " + whose + " universe").succeeds().prints("0 of 1: muster in 5")
	s.run("mpirun -usize 9 -n 1 " + whose + " universe").succeeds().prints("0 of 1: muster in 9")
}

func TestOurLibraryHoldsNoLinesBack(t *testing.T) {
	s := librarySandbox(t)
	s.write("last.c", `#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(void) { MPI_Init(NULL, NULL); printf("line\nrest"); _exit(3); }`)
	s.run("muster cc last.c && mpirun -n 1 env ./a.out").exits(3).prints("line")
	s.run("mpirun -n 1 --mca ess_base_stream_buffering 0 ./a.out").exits(3).prints("line", "rest")
	s.run("mpirun -n 1 --mca ompi_stream_buffering 2 ./a.out").exits(3).prints()
}

func TestAProgramWhoseLibraryHasGoneGetsTheLaunchers(t *testing.T) {
	s := librarySandbox(t)
	s.run(`cp -r "$MUSTER_CACHE" old && MUSTER_CACHE=old muster cc "$ROOT/test/testdata/c/whose.c" && rm -r old`).
		succeeds()
	s.run("./a.out").exits(127)
	s.run("mpirun -n 2 ./a.out").succeeds().prints(onOurs(2)...)
	s.leavesNothing()
}

func TestMissingToolsAreNamed(t *testing.T) {
	s := newSandbox(t)
	s.write("a.c", "")
	s.env = append(s.env, "MUSTER_CACHE="+s.dir+"/empty")
	s.run("PATH=" + binDir + " mpirun --libmpi muster -n 1 /bin/true").
		exits(125).saysOnly("needs Go .* and a C compiler")
	s.run("PATH=" + binDir + " mpirun -n 1 a.c").exits(127).saysOnly("found no C compiler")
	s.run("PATH=" + binDir + " mpirun --libmpi muster --do-not-launch -n 1 a.c").succeeds()
}
