package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestSlurmGivesEveryHostsGPUs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.env = append(s.env, "TESTBED_SLURM_CONF=GresTypes=gpu", "TESTBED_NODE=Gres=gpu:2",
		"TESTBED_GRES_CONF=Name=gpu File=/dev/null,/dev/zero")
	s.write("job", "#!/bin/sh\nmpirun --map-by ppr:1:node sh -c 'echo $(hostname)=$CUDA_VISIBLE_DEVICES' | sort | "+
		"xargs\n")
	const both = "node1=0,1 node2=0,1"
	s.run(`try() { id=$(sbatch --parsable -o out -N2 "$@" job); until [ -z "$(squeue -h -j $id)" ]; do sleep 0.1; `+
		`done; cat out; }
		try --gpus-per-task=1 --ntasks-per-node=2; try --gpus=4 --ntasks-per-node=2
		try --gres=gpu:2 --ntasks-per-gpu=1; try --gres=gpu:1
		salloc -Q -N2 --gpus=3 ./job; salloc -Q -N2 -n3 --gpus-per-task=1 ./job`, bed(t, "with-slurm", "2")...).
		succeeds().prints(both, both, both, "node1=0 node2=0", "node1=0,1 node2=0", "node1=0,1 node2=0")
}

func TestSlurmsNetworkSettings(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// As Slingshot's plugin does, this gives variables to a step's tasks and not to the batch script.
	s.write("prolog", "#!/bin/sh\n[ -z \"$SLURM_STEP_ID\" ] || echo export SLINGSHOT_VNIS=$(hostname)\n")
	s.env = append(s.env, "TESTBED_SLURM_CONF=TaskProlog="+s.dir+"/prolog")
	s.write("job", `#!/bin/sh
mpirun --mca ras_base_launch_orted_on_hn 1 printenv SLINGSHOT_VNIS
mpirun --mca oob_tcp_dynamic_ipv4_ports 6817,20000-20009 -H node2 \
	sh -c 'ss -Htn state established dport = :20000 | wc -l'`)
	s.run(`id=$(sbatch --parsable -o out -N2 job); until [ -z "$(squeue -h -j $id)" ]; do sleep 0.1; done; cat out`,
		bed(t, "with-slurm", "2")...).succeeds().prints("node1", "node2", "1")
}

func TestNoHostGetsAnothersGPUList(t *testing.T) {
	s := newSandbox(t)
	// Both pass on the caller's environment. Flux's broker, the agent's parent, has the host's own list.
	flux, _ := filepath.Abs("testdata/standins/flux/flux")
	s.write("flux", "#!/bin/sh\n[ $1 = exec ] || exec "+flux+" \"$@\"\nhost=node$(($4 + 1)) gpus=$4; shift 4\n"+
		`testbed on $host env CUDA_VISIBLE_DEVICES=$gpus sh -c 'env $0 "$@"; true' "$(env | `+
		`grep ^CUDA_ || echo -uCUDA_VISIBLE_DEVICES)" "$@"`)
	s.write("qrsh", "#!/bin/sh\ntestbed on $4 sh -c \"$5\"\n")
	s.write("pe", "node1 1 q UNDEFINED\nnode2 1 q UNDEFINED\n")
	s.run(`export PATH=$PWD:$PATH CUDA_VISIBLE_DEVICES=7; show() { mpirun -N 1 sh -c 'echo `+
		`$(hostname)=$CUDA_VISIBLE_DEVICES' | sort | xargs; }
		FLUX_URI=local:///run/flux show; SGE_ROOT=/absent ARC=x JOB_ID=1 PE_HOSTFILE=pe show`, bed(t, "with-hosts",
		"3")...).
		succeeds().prints("node1=7 node2=1 node3=2", "node1=7 node2=")
}

func TestAMovedLibpmixFindsItsFiles(t *testing.T) {
	newSandbox(t).run(`PMIX_PREFIX=a PMIX_INSTALL_PREFIX=b PMIX_PKGLIBDIR=c PMIX_SERVER_TMPDIR=outer ` +
		`mpirun -n 1 sh -c 'echo $PMIX_PREFIX $PMIX_INSTALL_PREFIX $PMIX_PKGLIBDIR $PMIX_SERVER_TMPDIR'`).succeeds().
		prints("a b c")
}

func pmixClient(s *sandbox) string {
	flags, err := exec.Command("pkg-config", "--cflags", "--libs", "pmix").Output()
	need(s.T, err == nil, "libpmix, from Debian's libpmix-dev and pkgconf")
	return peer{name: "libpmix", compiler: "gcc"}.compile(s, "pmix", strings.Fields(string(flags))...)
}

func TestAPMIxClient(t *testing.T) {
	s := newSandbox(t)
	client := pmixClient(s)
	s.run("mpirun -n 2 "+client+" put 1000").succeeds().prints("1000", "1000")
	s.run("mpirun -n 2 " + client + " put 35000000").exits(125).says("too much wire-up data: a rank may commit 64 MiB")
	s.run("mpirun -H node1:2,node2 "+client+" map | uniq", bed(t, "with-hosts", "2")...).succeeds().
		prints("(vector,(0,1,2),(1,1,1))")
}

func TestAnAbortsMessageIsShown(t *testing.T) {
	s := newSandbox(t)
	s.write("pmi", `#!/bin/bash
echo "cmd=init pmi_version=1 pmi_subversion=1" >&$PMI_FD; read -r _ <&$PMI_FD
echo "cmd=abort exitcode=42 message=$1" >&$PMI_FD; exec sleep 60
`)
	const cause = `\Amuster: rank 0 on \S+ aborted the job with code 42`
	pmix := "mpirun -n 1 " + pmixClient(s) + " abort "
	for _, abort := range []string{"mpirun -n 1 ./pmi ", pmix} {
		for message, want := range map[string]string{
			`'the mesh has a hole'`:       `: the mesh has a hole`,
			`"$(printf 'a \033[2J\007')"`: `: a \\x1b\[2J\\a`,
			`$(printf %05000d 0)`:         `: 0{1000}0{24}\.\.\.`,
			`' '`:                         ``,
			`abort`:                       ``,
			`N/A`:                         ``,
		} {
			s.run(abort + message).exits(42).says(cause + want + `\n\z`)
		}
	}
	s.run(pmix + "'two\n  lines\n'").exits(42).says(cause + `: two lines\n\z`)
}

func TestAGroupsMembersLearnEachOthersInfo(t *testing.T) {
	library := filepath.Join(os.Getenv("MUSTER_PEERS"), "pmix6", "lib")
	if _, err := os.Stat(library); err != nil {
		t.Skip("needs conda-forge's libpmix 6 under $MUSTER_PEERS; see .ci/install")
	}
	s := newSandbox(t)
	client := "-x LD_LIBRARY_PATH=" + library + " " + pmixClient(s)
	s.run("mpirun -n 2 "+client+" group").succeeds().prints("0 got 101", "1 got 100")
	s.run("mpirun -H node1,node2 "+client+" group", bed(t, "with-hosts", "2")...).succeeds().
		prints("0 got 101", "1 got 100")
}

// JAX itself is too large to install for a test, so this reads the variable as its OmpiCluster does.
func TestRanksCanMeetAsJAXsDo(t *testing.T) {
	needCommand(t, "python3", "python3")
	s := newSandbox(t)
	s.write("meet.py", `import os, socket, time
job, address = os.environ["OMPI_MCA_orte_hnp_uri"].split(".0;tcp://")
place = address.split(":")[0], 61440 + int(job) // 4096 % 4096
if os.environ["OMPI_COMM_WORLD_RANK"] == "0":
    print(socket.create_server(("", place[1])).accept()[0].recv(9).decode())
else:
    while (s := socket.socket()).connect_ex(place):
        time.sleep(0.05)
    s.send(b"met")
`)
	s.run("mpirun -H node3,node2 python3 meet.py && mpirun -n 2 python3 meet.py",
		bed(t, "with-hosts", "--decoy", "3")...).succeeds().prints("met", "met")
}

func TestOtherLaunchersNames(t *testing.T) {
	newSandbox(t).run("for name in oshrun shmemrun prterun orterun.openmpi; do ln -s $(command -v muster) $name; "+
		"./$name -n 1 echo $name; done").
		succeeds().prints("oshrun", "shmemrun", "prterun", "orterun.openmpi")
}

func TestTheUniverseIsAsUnderHydra(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		if p.isOpenMPI() {
			s.run("mpirun -H localhost:5 -n 1 " + p.compile(s, "spawn") + " universe").succeeds().prints("5")
			return
		}
		for _, start := range []string{"%", "% -usize 7", "% -usize SYSTEM", "% -usize INFINITE"} {
			line := start + " -hosts localhost:5 -n 1 " + p.compile(s, "spawn") + " universe"
			want := s.run(strings.Replace(line, "%", p.launcher, 1)).succeeds().stdout
			s.run(strings.Replace(line, "%", "mpiexec", 1)).succeeds().prints(strings.TrimSpace(want))
		}
	})
}

func TestAProgramsMissingInterpreterIsNotBlamedOnItsAbsence(t *testing.T) {
	s := newSandbox(t)
	s.write("script", "#!/absent\n")
	s.run("mpirun -H node2 ./script", bed(t, "with-hosts", "2")...).exits(127).
		says("its interpreter is missing, or its first line ends in a carriage return\n$")
}
