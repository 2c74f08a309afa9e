package test

import (
	"path/filepath"
	"testing"
)

// fortranPeer is an MPI whose mpifort builds programs that must then run on our library.
type fortranPeer struct {
	cInterface
	wrapper string
}

func fortranPeers() []fortranPeer {
	return []fortranPeer{
		{cInterfaces[1], "mpifort.openmpi -DOPENMPI"},
		{cInterfaces[2], "mpifort.mpich"},
	}
}

// withFortran returns a sandbox whose ./cc and ./fort build for an interface, with the sources in $FORTRAN.
func withFortran(t *testing.T, i cInterface, wrapper string) *sandbox {
	needCommand(t, "gfortran", "gfortran")
	s := onOurLibrary(t, i)
	sources, err := filepath.Abs("testdata/fortran")
	if err != nil {
		t.Fatal(err)
	}
	s.env = append(s.env, "FORTRAN="+sources)
	s.write("fort", "#!/bin/sh\nexec "+wrapper+` -ffree-line-length-none -fallow-argument-mismatch -w "$@"`+"\n")
	return s
}

// runsInEachBinding runs the programs that serve all three ways of using MPI from Fortran.
func runsInEachBinding(t *testing.T, i cInterface, wrapper string) {
	for _, binding := range []string{"MPIF_H", "USE_MPI", "USE_MPI_F08"} {
		t.Run(binding, func(t *testing.T) {
			s := withFortran(t, i, wrapper+" -D"+binding)
			s.run(`./fort -o arguments "$FORTRAN/arguments.F90"`).succeeds()
			s.run("mpirun -n 2 ./arguments").succeeds().prints("ok")
			s.run(`./cc -c "$FORTRAN/callbacks.c" && ./fort -o callbacks "$FORTRAN/callbacks.F90" callbacks.o`).
				succeeds()
			s.run("mpirun -n 2 ./callbacks").succeeds().prints("ok")
			s.leavesNothing()
		})
	}
}

func TestFortranBuiltForPeers(t *testing.T) {
	for _, peer := range fortranPeers() {
		t.Run(peer.name, func(t *testing.T) { runsInEachBinding(t, peer.cInterface, peer.wrapper) })
	}
}

func TestFortranBacktraceKeepsTheLine(t *testing.T) {
	peer := fortranPeers()[0]
	s := withFortran(t, peer.cInterface, peer.wrapper)
	s.run(`./fort -g -o fault "$FORTRAN/fault.f90"`).succeeds()
	s.run("mpirun -n 1 ./fault 2>&1 | grep -o 'fault.f90:.*' | head -1").prints("fault.f90:9")
}

func TestFortranBuiltForOurs(t *testing.T) { runsInEachBinding(t, cInterfaces[0], "muster fort") }

func TestFortranArraySections(t *testing.T) {
	for _, with := range []fortranPeer{{cInterfaces[0], "muster fort"}, fortranPeers()[1]} {
		t.Run(with.name, func(t *testing.T) {
			s := withFortran(t, with.cInterface, with.wrapper)
			s.run(`./fort -O1 -o sections "$FORTRAN/sections.F90" && mpirun -n 2 ./sections`).succeeds().prints("ok")
		})
	}
}

func TestFortranSourcesAndWrappers(t *testing.T) {
	needCommand(t, "gfortran", "gfortran")
	s := librarySandbox(t)
	s.run(`mpirun -n 3 "$ROOT/examples/fortran/heat.f90"`).succeeds().prints(heatInC)
	s.write("own.f90", "module own\nend module\nuse own\nprint '(a)', 'own'\nend\n")
	s.run("mpirun -n 1 own.f90; echo own.*").succeeds().prints("own", "own.f90")

	s.write("fixed.f", "      include 'mpif.h'\n      call MPI_INIT(I)\n      call MPI_FINALIZE(I)\n"+
		"      print '(i0)', MPI_VERSION\n      end\n")
	s.run("muster link --compilers bin >/dev/null && bin/mpif77 fixed.f && ./a.out").succeeds().prints("5")
	s.write("wrong.f90", "use mpi\ncall MPI_Barrier(MPI_COMM_WORLD)\nend\n")
	s.run("bin/mpif90 wrong.f90").exits(1).says("ierror")
	s.run("muster fort -w -fdefault-integer-8 -c fixed.f").exits(0).saysOnly("warning: -fdefault-integer-8: .*kind=4")
	s.run("PATH=" + binDir + " muster fort fixed.f").exits(127).saysOnly("found no Fortran compiler")
	s.run("MUSTER_FC=bin/mpifort muster fort fixed.f").exits(2).saysOnly("is a wrapper itself")
}

func TestFortranSpawns(t *testing.T) {
	for _, with := range []fortranPeer{
		{cInterfaces[0], "muster fort -DUSE_MPI"}, {cInterfaces[2], "mpifort.mpich -DUSE_MPI_F08"},
	} {
		t.Run(with.name, func(t *testing.T) {
			s := withFortran(t, with.cInterface, with.wrapper)
			s.run(`./fort -o spawn "$FORTRAN/spawn.F90" && mpirun -H localhost:8 -n 2 ./spawn`).succeeds().prints("ok")
			s.leavesNothing()
		})
	}
}

func TestFortranOnHostsThatLackTheLibrary(t *testing.T) {
	needCommand(t, "gfortran", "gfortran")
	private := t.TempDir()
	hosts := bed(t, "with-hosts", "--local", private, "3")
	s := librarySandbox(t)
	s.run(`cp -r "$MUSTER_CACHE" `+private+`; export MUSTER_CACHE=`+private+`/cache
		mpirun -H node1,node2,node3 --bind-to none "$ROOT/examples/fortran/heat.f90"`, hosts...).
		succeeds().prints(heatInC)
}

func TestCMakeFindsFortran(t *testing.T) {
	needCommand(t, "gfortran", "gfortran")
	needCommand(t, "cmake", "cmake")
	s := librarySandbox(t)
	s.write("CMakeLists.txt", `cmake_minimum_required(VERSION 3.16)
project(heat Fortran)
find_package(MPI 5.0 REQUIRED)
message(STATUS "has ${MPI_Fortran_HAVE_F77_HEADER} ${MPI_Fortran_HAVE_F90_MODULE} ${MPI_Fortran_HAVE_F08_MODULE}")
add_executable(heat $ENV{ROOT}/examples/fortran/heat.f90)
target_link_libraries(heat MPI::MPI_Fortran)
`)
	s.run(`muster link --compilers bin && PATH=$PWD/bin:$PATH cmake -B build && cmake --build build`).
		exits(0).shows("has TRUE TRUE TRUE$")
	s.run("mpirun -n 2 build/heat").succeeds().prints(heatInC)
}
