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
			s.run(`./cc -c "$FORTRAN/callbacks.c" && ./fort -o callbacks "$FORTRAN/callbacks.F90" callbacks.o`).succeeds()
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
