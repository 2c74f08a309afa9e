package test

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestSlurm(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("batch", `#!/bin/sh
export OMP_NUM_THREADS=1 # the bed's nodes claim more CPUs than they have
mpirun hostname
mpirun -H node2 sh -c 'cat /proc/$(ps -o ppid= $(ps -o ppid= $PPID) | tr -d " ")/comm'
mpirun heat | grep -c 'ok$'
`)
	slurm := bed(t, "with-slurm", "--decoy", "3")
	s.run(inBed+`salloc -Q -n9 mpirun hostname; gone`, slurm...).succeeds().prints(ranksOn("1", "1", "1", "1", "2", "2", "2", "2", "3")...)
	s.run(`sbatch -Q --wait -o out -N3 -n4 -c2 batch; cat out`, slurm...).succeeds().prints(append(ranksOn("1", "1", "2", "3"), "slurmstepd", "1")...)
	s.run(`salloc -Q -w node2,node3 -n3 mpirun hostname; salloc -Q -w node2 -n1 : -w node3 -n2 mpirun hostname`, slurm...).
		succeeds().prints(ranksOn("2", "2", "3", "2", "3", "3")...)
	s.run(inBed+`salloc -Q -N2 -n2 mpirun ./nap 999 2>/dev/null & naps 2; scancel -u root; wait; gone; echo clean`, slurm...).prints("clean")
	eachPeer(t, func(s *sandbox, p peer) {
		p.runAcrossHosts(s, "salloc -Q -N2 -n5 mpirun "+p.compile(s, "hello"), bed(s.T, "with-slurm", "2"), helloLines(4, 1))
	})
}

func TestGridEngine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("job", "#!/bin/sh\nPATH="+binDir+":$PATH\nmpirun hostname | sort | uniq -c | awk '{ print $1 }'; mpirun heat | grep -c 'ok$'; echo status $?\n")
	s.run(`qsub -sync y -cwd -V -j y -o out -pe rr 5 job >/dev/null; cat out`, bed(t, "with-gridengine", "3")...).
		succeeds().prints("2", "2", "1", "1", "status 0")
}

func TestStandIns(t *testing.T) {
	hosts := bed(t, "with-hosts", "--decoy", "3")
	const pbs = "PBS_ENVIRONMENT=PBS_BATCH PBS_JOBID=7.head PBS_NODEFILE=$PWD/nodes HOME=$TMPDIR"
	for _, c := range []struct{ name, standIn, env string }{
		{"pbs_tmrsh", "pbs", pbs},
		{"pbsdsh", "pbs", pbs + " MUSTER_STARTER=pbsdsh"},
		{"Torque", "torque", pbs + " PBS_NUM_NODES=3"},
		{"LSF", "lsf", "LSB_JOBID=7 LSB_MCPU_HOSTS='node1 2 node2 1 node3 1'"},
		{"Flux", "flux", "FLUX_URI=local:///run/flux"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSandbox(t)
			dir, _ := filepath.Abs("testdata/standins/" + c.standIn)
			s.write("nodes", "node1.cluster.test\nnode1.cluster.test\nnode2.cluster.test\nnode3.cluster.test\n")
			s.run(inBed+"export STARTED=$PWD/started PATH="+dir+":$PATH "+c.env+"\nmpirun hostname; sed 's/^/started /' started; gone", hosts...).
				succeeds().prints(slices.Concat(ranksOn("1", "1", "2", "3"), []string{"started node2", "started node3"})...)
		})
	}
	t.Run("the node file as a hostfile", func(t *testing.T) {
		s := newSandbox(t)
		dir, _ := filepath.Abs("testdata/standins/pbs")
		s.write("nodes", "node1\nnode2\n")
		s.run("export STARTED=/dev/null PATH="+dir+":$PATH "+pbs+"\n"+
			`mpirun -n 2 -hostfile $PBS_NODEFILE sh -c 'echo $(hostname) $OMPI_COMM_WORLD_LOCAL_SIZE'`, hosts...).succeeds().prints("node1 1", "node2 1")
	})
}
