package test

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// These tests watch a C program from outside. Those that can check themselves are testdata/mpi/guest_*.c.

// withScenes returns a sandbox that holds guest_scenes.c as ./scenes.
func withScenes(t *testing.T, flags string) *sandbox {
	s := onOurLibrary(t, cInterfaces[0])
	s.run(`./cc -g -o scenes "$PROGRAMS/guest_scenes.c" ` + flags).succeeds()
	return s
}

func TestCCrashesLookAsUnderAnyMPI(t *testing.T) {
	s := withScenes(t, "")
	s.run("ulimit -c 0; mpirun -n 1 ./scenes crash").exits(139).saysOnly("SIGSEGV")
	s.run("ulimit -c 0; mpirun -n 1 ./scenes bad_buffer").exits(139).saysOnly("SIGSEGV")
	s.run("ulimit -c 0; mpirun --mca btl tcp,self -n 2 ./scenes bad_long_buffer").says("rank 0 .*SIGSEGV")
	if runtime.GOARCH == "amd64" { // few others can trap
		s.run("ulimit -c 0; mpirun -n 1 ./scenes overflow").exits(136).saysOnly("SIGFPE")
	}
	// These also show that the streams are flushed.
	s.env = append(s.env, "OMPI_MCA_ompi_stream_buffering=2")
	s.run("mpirun -n 1 ./scenes abort_after_fault").exits(11).prints("begun").saysOnly("aborted the job with code 11")
	s.run("mpirun -n 1 ./scenes abort_after_alarm").exits(14).prints("begun").saysOnly("aborted the job with code 14")
	s.run("./scenes wrong_call").exits(6).prints("begun").says(`^mpi: rank 0: MPI_Send\(dest = 1\).*\n$`)
	s.leavesNothing()
}

func TestCProgramsSurroundings(t *testing.T) {
	s := withScenes(t, "-fopenmp -Wl,--no-as-needed -lgomp")
	s.run("mpirun -n 2 ./scenes call_in_child").exits(0).prints("begun", "child: 1", "ok").
		says(`^mpi: process \d+: MPI_Send was called in a child of fork, which is not a rank\n$`)
	s.run("GODEBUG=gctrace=1,inittrace=1,schedtrace=1 GOGC=1 GOMAXPROCS=100000 GOMEMLIMIT=plenty "+
		"./scenes show_variable").succeeds().prints("begun", "GOMEMLIMIT=plenty", "ok")

	s.run("ulimit -v 500000; ./scenes exchange").exits(1).says("^mpi: .* address space, and `ulimit -v 500000` .*\n$")
	s.run("ulimit -d 20000; ./scenes exchange").exits(1).says("^mpi: .* data segment, and `ulimit -d 20000` .*\n$")
	s.run(`mpirun -n 2 bash -c 'ulimit -v 1600000 -d 205000; ulimit -s 999999 2>/dev/null; exec ./scenes exchange'`).
		succeeds().prints("begun", "ok")

	s.needTwoCores()
	s.run("OMP_PROC_BIND=true OMP_PLACES=threads ./scenes count_cpus").succeeds().
		prints("begun", "program: 1, library: more", "ok")
}

func TestDebuggerSeesAWaitingRanksFrames(t *testing.T) {
	needCommand(t, "gdb", "gdb")
	s := withScenes(t, "")
	const gdb = "DEBUGINFOD_URLS= gdb -nx -batch -iex 'set debug-file-directory /nowhere' "
	inBarrier := regexp.MustCompile(`(?s)P?MPI_Barrier .* linger \(\) at \S*guest_scenes.c:\d+.* main \(argc=2,`)
	job := s.start("mpirun -n 2 ./scenes linger")
	waiting := strings.Fields(slices.Max(job.lines(2)))[1]
	s.eventually("gdb shows the program's frames", func() bool { // the rank may still be polling
		return inBarrier.MatchString(s.run(gdb + "-ex bt -p " + waiting).stdout)
	})
	s.write("go", "")
	job.wait().succeeds().prints("ok")

	s.run(gdb + "-ex 'handle SIGALRM stop print' -ex run -ex bt --args ./scenes abort_after_alarm").succeeds().
		shows(`P?MPI_Recv .*\n.* wait_for_ever \(\) at \S*guest_scenes.c:\d+`)
}

func TestMemoryCheckersStayQuiet(t *testing.T) {
	t.Run("valgrind", func(t *testing.T) {
		needCommand(t, "valgrind", "valgrind")
		const valgrind = "valgrind -q --error-exitcode=9 --leak-check=full ./scenes "
		s := withScenes(t, "")
		s.run("mpirun -n 2 "+valgrind+"exchange").succeeds().prints("begun", "ok")
		s.run(valgrind + "leak").exits(9).says(`^==\d+== 4,096 bytes .* definitely lost(.*\n.* (at|by) 0x)+.* leak `)
	})
	t.Run("sanitizers", func(t *testing.T) {
		s := withScenes(t, "-fsanitize=address,undefined")
		s.run("mpirun -n 2 ./scenes exchange").succeeds().prints("begun", "ok")
		s.run("./scenes crash").exits(1).says(`AddressSanitizer: SEGV(?s:.*) in crash \S*guest_scenes.c`)
	})
}

func TestExceptionsFromCallbacksReachTheProgram(t *testing.T) {
	needCommand(t, "g++", "g++")
	s := onOurLibrary(t, cInterfaces[0])
	s.run(`muster c++ -Wall -Wextra -Werror -o program "$PROGRAMS/guest_throw.cpp"`).succeeds()
	s.run("mpirun -n 2 ./program").succeeds().prints("rank", "copy", "deletion", "rank", "copy", "deletion")
}
