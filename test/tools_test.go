package test

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// The command lines here are those that other tools generate, so none may be tidied.

// toolSandbox has each named program on its PATH, as a script, and does not oversubscribe unless asked.
func toolSandbox(t *testing.T, script string, programs ...string) *sandbox {
	s := newSandbox(t)
	s.env = slices.DeleteFunc(s.env, func(v string) bool { return strings.HasPrefix(v, "OMPI_MCA_") })
	for _, v := range slices.Backward(s.env) {
		if path, ok := strings.CutPrefix(v, "PATH="); ok {
			s.env = append(s.env, "PATH="+s.dir+":"+path)
			break
		}
	}
	for _, name := range programs {
		s.write(name, "#!/bin/sh\n"+script+"\n")
	}
	return s
}

// perRank formats a line for each rank.
func perRank(ranks int, format string) (lines []string) {
	for rank := range ranks {
		lines = append(lines, fmt.Sprintf(format, rank))
	}
	return lines
}

// secondSSHD listens on another port of node2 and node3. A rank's SSH_CONNECTION ends in the port that was used.
const secondSSHD = `cp /etc/ssh/user key; for host in node2 node3; do testbed on $host /usr/sbin/sshd -p 2222 -o PidFile=none; done
for host in node2 node3; do until ssh -p 2222 $host true 2>/dev/null; do sleep 0.05; done; done
`

func horovod(options string) string {
	return secondSSHD + `mpirun --allow-run-as-root --tag-output -np 8 -H node2:4,node3:4 -bind-to none -map-by slot \
		-mca pml ob1 -mca btl ^openib -mca plm_rsh_args "-p 2222 -i key" -mca btl_tcp_if_include eth0 ` + options + ` \
		-x NCCL_SOCKET_IFNAME=eth0 -x PATH $(compgen -e | sed 's/^/-x /' | grep -v SSH_) python train.py`
}

func TestHorovod(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	s := toolSandbox(t, `echo $(hostname) ${SSH_CONNECTION##* } $NCCL_SOCKET_IFNAME $OMPI_MCA_pml $OMPI_MCA_btl $OMPI_MCA_btl_tcp_if_include "$ODD" $*`, "python")
	s.env = append(s.env, "ODD=a 'b' $c")
	var want []string
	for rank := range 8 {
		want = append(want, fmt.Sprintf("[1,%d]<stdout>:node%d 2222 eth0 ob1 ^openib eth0 a 'b' $c train.py", rank, 2+rank/4))
	}
	s.run(horovod(""), hosts...).succeeds().prints(want...)

	r := s.run(horovod("--timestamp-output -mca plm_rsh_no_tree_spawn true -mca plm_rsh_num_concurrent 2"), hosts...).succeeds()
	for _, line := range want {
		r.shows(`^.*\d\d:\d\d:\d\d.*` + regexp.QuoteMeta(line) + "$")
	}
}

func TestHorovodOutputFiles(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	s := toolSandbox(t, `echo out $OMPI_COMM_WORLD_RANK; echo err $OMPI_COMM_WORLD_RANK >&2`, "python")
	s.run(horovod("--output-filename logs"), hosts...).exits(0)
	for rank := range 8 {
		for _, stream := range []string{"out", "err"} {
			s.run(fmt.Sprintf("cat logs/1/rank.%d/std%s", rank, stream)).succeeds().shows(fmt.Sprintf(`\A.*%s %d\n\z`, stream, rank))
		}
	}
}

func TestDeepSpeed(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	s := appSandbox(t, hosts)
	s.write("F", "node2 slots=8\nnode3 slots=8\n")
	// Not hello: this btl setting lets in Debian's ofi, which aborts in windows under Open MPI's own launcher too.
	s.write("python", "#!/bin/sh\n[ \"$UCX_TLS $*\" = 'tcp -u t.py' ] && exec "+debianMPI.compile(s, "hybrid", "-fopenmp")+"\n")
	s.run(`unset OMPI_MCA_rmaps_base_oversubscribe; export PATH=$PWD:$PATH OMP_NUM_THREADS=1
		mpirun -n 16 -hostfile F --mca btl ^openib --mca btl_tcp_if_include eth0 -x UCX_TLS=tcp python -u t.py | cut -d' ' -f-2`, hosts...).
		succeeds().prints(append(perRank(8, "%d node2"), perRank(16, "%d node3")[8:]...)...)
}

func TestKubeflow(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	for name, c := range map[string]struct{ runtime, ssh string }{
		"release 4": {"OMPI_MCA_orte", "OMPI_MCA_plm_rsh"},
		"release 5": {"PRTE_MCA_prte", "PRTE_MCA_plm_ssh"},
	} {
		t.Run(name, func(t *testing.T) {
			s := toolSandbox(t, "hostname", "app")
			s.write("hostfile", "node2.cluster.test slots=1\nnode3.cluster.test\n")
			s.write("ssh", "#!/bin/sh\necho \"$*\" | grep -o '^-o Conn.* node[23][.a-z]*' >>"+s.dir+"/asked; exec /usr/bin/ssh \"$@\"\n")
			s.env = append(s.env, c.runtime+"_default_hostfile="+s.dir+"/hostfile", c.runtime+"_keep_fqdn_hostnames=true",
				c.runtime+"_set_default_slots=3", c.ssh+"_args=-o ConnectionAttempts=10")
			s.run("mpirun app", hosts...).succeeds().prints(ranksOn("2", "3", "3", "3")...)
			s.run("cat asked").shows("^-o ConnectionAttempts=10 .*node2.cluster.test$").shows("^-o ConnectionAttempts=10 .*node3.cluster.test$")

			// kubectl passes on neither the environment nor the directory.
			s.write("kubectl", "#!/bin/sh\npod=$3; shift 4; echo $pod >>"+s.dir+"/pods; cd /; exec testbed on ${pod%%.*} env -i PATH=/usr/bin:/bin TMPDIR=$TMPDIR \"$@\"\n")
			s.write("kubexec.sh", "#!/bin/sh\npod=$1; shift; kubectl exec -i $pod -- /bin/sh -c \"$*\"\n")
			s.run("unset "+c.ssh+"_args; "+c.ssh+"_agent=$PWD/kubexec.sh mpirun app && cat pods", hosts...).
				succeeds().prints(append(ranksOn("2", "3", "3", "3"), "node2.cluster.test", "node3.cluster.test")...)
		})
	}
}

func TestWaysToOversubscribe(t *testing.T) {
	s := toolSandbox(t, `echo $OMPI_COMM_WORLD_RANK "$@"`, "test")
	ranks := runtime.NumCPU() + 2
	s.run(fmt.Sprintf("mpiexec -n %d ./test", ranks)).exits(2).prints()
	for _, launch := range []string{
		"mpiexec -n %d --oversubscribe",
		"mpiexec -np %d -oversubscribe",
		"mpiexec -n %d --map-by :OVERSUBSCRIBE",
		"mpiexec -n %d --use-hwthread-cpus --oversubscribe",
		"OMPI_MCA_rmaps_base_oversubscribe=yes mpiexec -n %d",
		"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe mpiexec -n %d",
	} {
		// What follows the program is its own, even if mpiexec has such flags too.
		s.run(fmt.Sprintf(launch, ranks) + " ./test --version -n 1").succeeds().prints(perRank(ranks, "%d --version -n 1")...)
	}
}

func TestSettingsOfCIScripts(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_rmaps_base_oversubscribe=yes", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
			"OMPI_MCA_plm=isolated", "OMPI_MCA_btl_vader_single_copy_mechanism=none")
		s.run("mpiexec --use-hwthread-cpus -n 3 " + p.compile(s, "hello")).succeeds().prints(helloLines(3)...)
	})
}

func TestSolverScripts(t *testing.T) {
	s := toolSandbox(t, `echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE ${0##*/} "$@"`, "pimpleFoam", "orca_scf_mpi", "processor0.sh", "processor1.sh")
	s.env = append(s.env, "OMPI_MCA_orte_set_default_slots=8") // as on a machine with the cores
	s.run("mpirun -np 8 pimpleFoam -parallel").succeeds().prints(perRank(8, "%d/8 pimpleFoam -parallel")...)
	s.write("mpirun.schema", "-np 1 "+s.dir+"/processor0.sh\n-np 1 "+s.dir+"/processor1.sh\n")
	s.run("mpirun -app $PWD/mpirun.schema </dev/null").succeeds().prints(perRank(2, "%d/2 processor%[1]d.sh")...)

	// ORCA starts a job for each of its modules.
	s.run("for module in 1 2 3 4 5; do mpirun -np 8 orca_scf_mpi job.gbw || exit; done").
		succeeds().prints(slices.Repeat(perRank(8, "%d/8 orca_scf_mpi job.gbw"), 5)...)
	s.leavesNothing()
}

func TestPytest(t *testing.T) {
	s := toolSandbox(t, `echo $OMPI_COMM_WORLD_RANK/$PMI_SIZE ${CHILD:-unset} "$@"`, "python")
	s.env = append(s.env, "OMPI_MCA_orte_set_default_slots=4")
	s.run("mpirun -n 2 python -m pytest --with-mpi").succeeds().prints(perRank(2, "%d/2 unset -m pytest --with-mpi")...)
	s.run("mpiexec -n 1 -genv CHILD 1 python -m pytest -x t.py::a : -n 2 python -m pytest -q t.py::a").
		succeeds().prints("0/3 1 -m pytest -x t.py::a", "1/3 1 -m pytest -q t.py::a", "2/3 1 -m pytest -q t.py::a")
}

func TestGPUWrappers(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	s := toolSandbox(t, `echo $(hostname) $OMPI_COMM_WORLD_RANK $OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE`, "wrapper")
	s.run("mpirun -H node1:2,node2:1,node3:2 --map-by node wrapper", hosts...).
		succeeds().prints("node1 0 0/2", "node2 1 0/1", "node3 2 0/2", "node1 3 1/2", "node3 4 1/2")
}

func TestToolsRecogniseTheLauncher(t *testing.T) {
	s := newSandbox(t)
	s.run("for name in orterun mpirun.openmpi mpiexec.hydra launcher; do ln -s $(command -v muster) $name; done").succeeds()
	s.run("mpirun --compat 5 --version").succeeds().shows(` 5\.\d+\.\d+$`)
	s.run("muster -v plan").succeeds().shows(`\Amuster .*Open MPI`)
	for _, name := range []string{"mpirun", "mpiexec", "muster", "muster run", "./orterun", "./mpirun.openmpi", "./mpiexec.hydra", "./launcher"} {
		for compat, release := range map[string]string{"": "4", "MUSTER_COMPAT=5 ": "5"} {
			r := s.run(compat + name + " --version").succeeds().shows(`\A.*muster.*mpirun.*Open MPI.* ` + release + `\.\d+\.\d+$`)
			if regexp.MustCompile("MPICH|HYDRA|Intel").MatchString(r.stdout) {
				r.fail("this would select another launcher's flags")
			}
		}
	}
}
