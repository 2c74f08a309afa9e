package test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// These tests run Debian's builds of libraries that stand on MPI, unchanged, on their own MPI and on ours.

// packageFlags returns what pkg-config says of a library.
func packageFlags(t *testing.T, name, debianPackage string) []string {
	flags, err := exec.Command("pkg-config", "--cflags", "--libs", name).Output()
	need(t, err == nil, name+", from Debian's "+debianPackage)
	return strings.Fields(string(flags))
}

// sameOnOurs wants a job and the commands that follow it to print on our library what they have on the peer's.
func sameOnOurs(t *testing.T, theirs result, job string) {
	want := theirs.exits(0).shows("^ok$").stdout
	switched(t, func(s *sandbox, flags string, bed []string) {
		if r := s.run("mpirun "+flags+" "+job, bed...).succeeds(); r.stdout != want {
			r.fail("want what the peer has printed:\n%.3000s", want)
		}
		s.leavesNothing()
	})
}

// wantArrays checks that a dump has, so many times, the array that hdf5.c and pnetcdf.c write.
func wantArrays(dump result, times int) {
	var array strings.Builder
	for i := range 60 * 90 {
		fmt.Fprint(&array, ",", i/90*1000+i%90)
	}
	if strings.Count(strings.Join(strings.Fields(dump.stdout), ""), array.String()[1:]) != times {
		dump.fail("want the array %d times", times)
	}
}

func TestParallelHDF5(t *testing.T) {
	needCommand(t, "h5dump", "hdf5-tools")
	for build, p := range map[string]peer{
		"openmpi": debianMPI, "mpich": {name: "mpich4", compiler: "mpicc.mpich", launcher: "mpiexec.hydra"},
	} {
		t.Run(build, func(t *testing.T) {
			flags, s := packageFlags(t, "hdf5-"+build, "libhdf5-"+build+"-dev"), appSandbox(t, nil)
			job := p.compile(s, "hdf5", flags...) + " && h5dump --noindex out.h5"
			theirs := s.run(p.launcher + " -n 2 " + job) // MPICH crawls when ranks share a core
			wantArrays(theirs, 4)
			sameOnOurs(t, theirs, job)
		})
	}
}

func TestPnetCDF(t *testing.T) {
	needCommand(t, "ncdump", "netcdf-bin")
	flags, s := packageFlags(t, "pnetcdf", "libpnetcdf-dev"), appSandbox(t, nil)
	job := debianMPI.compile(s, "pnetcdf", flags...) + " && ncdump out.nc"
	theirs := s.run(debianMPI.launcher + " -n 4 " + job)
	wantArrays(theirs, 3)
	sameOnOurs(t, theirs, job)
}

func TestFFTW(t *testing.T) {
	_, err := os.Stat("/usr/include/fftw3-mpi.h")
	need(t, err == nil, "fftw3-mpi.h, from Debian's libfftw3-mpi-dev and libfftw3-dev")
	s := appSandbox(t, nil)
	job := debianMPI.compile(s, "fftw", "-lfftw3_mpi", "-lfftw3", "-lm")
	sameOnOurs(t, s.run(debianMPI.launcher+" -n 4 "+job).shows(`^checksum \w{16}$`), job)
}
