package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// These tests are of what comes with a program that was built for a peer: its C++ library, its tools, and other ranks.

// peerSandbox readies a sandbox of eachPeer to build $SOURCES for that peer with ./cc, and to run on our library.
func peerSandbox(s *sandbox, p peer) {
	sources, err := filepath.Abs("testdata/c")
	if err != nil {
		s.Fatal(err)
	}
	s.env = append(s.env, "SOURCES="+sources, "TREE="+s.needLibrary(), "MUSTER_LIBMPI=muster",
		"OMPI_CC=gcc", "MPICH_CC=gcc", "MPICH_CXX=g++")
	flags := ` "$@"`
	if p.prefix != "" {
		flags += " -Wl,-rpath," + p.prefix + "/lib"
	}
	dir, name := filepath.Split(p.compiler)
	s.write("cc", "#!/bin/sh\nexec "+p.compiler+flags+"\n")
	s.write("c++", "#!/bin/sh\nexec "+dir+strings.Replace(name, "mpicc", "mpicxx", 1)+flags+"\n")
}

func TestThePeersCxxLibrariesRunOnOurs(t *testing.T) {
	needCommand(t, "g++", "g++")
	eachPeer(t, func(s *sandbox, p peer) {
		if p.name == "openmpi5" {
			s.Skip("it has none")
		}
		peerSandbox(s, p)
		s.run(`./c++ -o program "$SOURCES/bindings.cpp"`).succeeds()
		s.run("mpirun -n 2 "+noteLoads+" ./program").succeeds().prints("-3", "-3")
		s.loadedOnlyOurs(2)
	})
}

func TestProfilersWrapOurLibrary(t *testing.T) {
	const counts = "60 sends, 6 reductions, 3 questions"
	t.Run("linked", func(t *testing.T) {
		librarySandbox(t).run(`muster cc "$ROOT"/test/testdata/c/{mixed,profiler}.c && mpirun -n 3 ./a.out`).
			succeeds().shows("^" + counts + "$")
	})
	eachPeer(t, func(s *sandbox, p peer) {
		peerSandbox(s, p)
		s.run(`./cc -shared -fPIC -o tool.so "$SOURCES/profiler.c"`).succeeds()
		s.run("mpirun -n 3 " + noteLoads + " -x LD_PRELOAD=./tool.so " + p.compile(s, "mixed")).
			succeeds().shows("^" + counts + "$")
		s.loadedOnlyOurs(3)
	})
}

func TestOneJobOfThreeMPIsAndGo(t *testing.T) {
	mpich := peer{name: "mpich4", compiler: "mpicc.mpich"}
	needCommand(t, mpich.compiler, "libmpich-dev")
	inGo := filepath.Join(t.TempDir(), "mixed")
	build := exec.Command("go", "build", "-o", inGo, "./testdata/library/mixed")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	onOneHostAndThree(t, func(s *sandbox, flags string, bed []string) {
		programs := []string{
			debianMPI.compile(s, "mixed"), inGo, mpich.compile(s, "mixed"), ourMPI(s).compile(s, "mixed"),
		}
		if bed == nil {
			flags = ""
		}
		s.run("mpirun --libmpi muster "+flags+" -n 1 "+strings.Join(programs, " : -n 1 "), bed...).succeeds().prints(
			"0: token 80, last 100002, sum 2", "1: token 80, last 100002, sum 4",
			"2: token 80, last 100002, sum 2", "3: token 80, last 100002, sum 4")
		s.leavesNothing()
	})
}
