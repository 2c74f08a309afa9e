package test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// heatLine is what heat prints, once, however many ranks it has.
func heatLine(s *sandbox) string {
	s.Helper()
	return strings.TrimSpace(s.run("heat").succeeds().shows("ok$").stdout)
}

// buildAborter makes ./aborter, whose last rank aborts while the others are busy outside MPI.
func buildAborter(s *sandbox) {
	s.Helper()
	s.write("aborter.go", `package main

import (
	"time"

	"github.com/muster-mpi/muster/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		if world.Rank() == world.Size()-1 {
			world.Abort(42)
		}
		time.Sleep(time.Hour)
		return nil
	})
}
`)
	program := filepath.Join(s.dir, "aborter")
	if out, err := exec.Command("go", "build", "-o", program, program+".go").CombinedOutput(); err != nil {
		s.Fatalf("%v\n%s", err, out)
	}
}

func (p peer) isHydra() bool { return strings.HasPrefix(p.name, "mpich") }

// launch starts a command line of the peer's own launcher.
func (p peer) launch() string {
	if p.isHydra() {
		return p.launcher
	}
	return p.launcher + " --oversubscribe --bind-to none"
}

func TestGoUnderForeignLaunchers(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		s.run(p.launch() + " -n 3 heat").exits(0).prints(heatLine(s))
		buildAborter(s)
		s.run(p.launch() + " -n 3 ./aborter").exits(42)
		if p.isHydra() {
			s.run(p.launch() + " -pmi-port -n 1 heat").exits(1).says("cannot join the job: .*leave out mpiexec's -pmi-port")
		}
	})
}

func TestGoUnderForeignLaunchersAcrossHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "2")
	eachPeer(t, func(s *sandbox, p peer) {
		s.run(p.launch()+" -host node1:2,node2:2 -n 4 "+filepath.Join(binDir, "heat"), hosts...).exits(0).prints(heatLine(s))
	})
}

func TestGoUnderSrun(t *testing.T) {
	slurm, s := bed(t, "with-slurm", "2"), newSandbox(t)
	want := heatLine(s)
	for name, nodes := range map[string]string{"one host": "-N1", "two hosts": "-N2"} {
		t.Run(name, func(t *testing.T) {
			newSandbox(t).run("salloc -n4 "+nodes+" sh -ec 'srun --mpi=pmix heat; srun --mpi=pmi2 heat'", slurm...).exits(0).prints(want, want)
		})
	}
	s.run("srun -n2 --mpi=none heat", slurm...).exits(1).prints().says("cannot join the job: .*give srun --mpi=pmix or --mpi=pmi2")

	// An allocation is not a launcher.
	s.write("job", "#!/bin/sh\nexec heat\n")
	s.run("salloc -N2 -n4 heat && srun -n1 --mpi=none heat && sbatch -Q -W -N2 -n4 -o out job >&2 && cat out", slurm...).exits(0).prints(want, want, want)

	buildAborter(s)
	s.run("srun -N1 -n3 --mpi=pmix ./aborter", slurm...).exits(42)
	// Slurm's PMI drops the code, and srun reports the tasks that it killed.
	s.run("! srun -N1 -n3 --mpi=pmi2 ./aborter", slurm...).exits(0)
}

func TestGoWithABrokenEnvironment(t *testing.T) {
	s := newSandbox(t)
	for _, env := range []string{"PMI_FD=99 PMI_RANK=0 PMI_SIZE=2", "PMIX_RANK=0 PMIX_NAMESPACE=gone", "OMPI_COMM_WORLD_SIZE=2"} {
		s.run(env + " heat").exits(1).prints().says("^mpi: .*cannot join the job: .*muster run.*\n$")
	}
	// muster offers PMI-1 and PMIx, and either is enough.
	want := heatLine(s)
	s.run("mpirun -n 3 env PMIX_SERVER_URI3=broken heat").succeeds().prints(want)
	s.run(`mpirun -n 3 bash -c 'exec heat {PMI_FD}>&-'`).succeeds().prints(want)
}
