package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-mpi/muster/internal/run/ps"
)

// liveJob waits until muster ps shows a job with a process.
func liveJob(s *sandbox, pid string, ready func(ps.Job) bool) (job ps.Job) {
	s.Helper()
	s.eventually("ps shows the job", func() bool {
		var report struct{ Jobs []ps.Job }
		if err := json.Unmarshal([]byte(s.run("muster ps --json").succeeds().stdout), &report); err != nil {
			s.Fatal(err)
		}
		return slices.ContainsFunc(report.Jobs, func(j ps.Job) bool {
			job = j
			return slices.ContainsFunc(j.Ranks, func(r ps.Rank) bool { return fmt.Sprint(r.PID) == pid }) && ready(j)
		})
	})
	return job
}

func hasProblem(text string) func(ps.Job) bool {
	return func(j ps.Job) bool {
		return slices.ContainsFunc(j.Ranks, func(r ps.Rank) bool { return strings.Contains(strings.Join(r.Problems, ";"), text) })
	}
}

func TestPsShowsWhatGoRanksWaitIn(t *testing.T) {
	s := newSandbox(t)
	r := s.start(`mpirun -n 2 --cpu-set 0 --bind-to core:overload-allowed sh -c 'echo $$; exec hang cycle'`)
	job := liveJob(s, r.lines(1)[0], func(j ps.Job) bool { return len(j.Ranks) == 2 && j.Ranks[0].Waits != "" })
	if first := job.Ranks[0]; first.Waits != "Recv from rank 1, tag 7 at main.go:20" || first.Command != "hang" || first.CPUs.Empty() {
		t.Errorf("got %+v", first)
	}
	s.run("muster ps " + job.ID).succeeds().shows(`rank 0 on \S+: in Recv from rank 1`).shows(`! ranks 0-1 on \S+: \d+ ranks share 1 core`)
	watch := s.start("muster ps --watch " + job.ID)
	watch.lines(1)
	r.signal(syscall.SIGTERM)
	r.wait()
	watch.wait().exits(0).saysOnly("has ended")
	s.run("muster ps " + job.ID).exits(2).saysOnly("no live job")
}

func TestPsSeesPastAnIdleWrapper(t *testing.T) {
	needCommand(t, "taskset", "util-linux")
	s := newSandbox(t)
	first := strings.TrimSpace(s.run("mpirun -n 1 --bind-to core printenv MUSTER_CPUS").stdout)
	if !strings.Contains(s.run("muster plan --json").stdout, `"rank": 1,`) {
		t.Skip("needs two cores")
	}
	r := s.start(`mpirun -n 1 --bind-to none sh -c 'taskset -c ` + first + ` yes >/dev/null & echo $!; wait'`)
	job := liveJob(s, r.lines(1)[0], func(j ps.Job) bool { return j.Ranks[0].Command == "yes" })
	if rank := job.Ranks[0]; rank.CPUs.String() != first || !strings.Contains(strings.Join(rank.Problems, ";"), "binding has changed") {
		t.Errorf("got %+v", rank)
	}
	r.signal(syscall.SIGTERM)
	r.wait()
}

func TestLookingAtHostsIsNoJobOfTheUsers(t *testing.T) {
	s := newSandbox(t)
	s.env = append(s.env, "OMPI_MCA_orte_output_filename=logs:nocopy", "OMPI_MCA_orte_tag_output=1", "OMPI_MCA_rmaps_base_display_map=1")
	s.run("muster ps --json -H localhost && muster info -H localhost && [ ! -e logs ]").succeeds().shows(`\A{"jobs":\[`).shows("ok +hosts reachable")
	s.run("muster ps -H localhost:x").exits(2)
	s.run("muster info -H localhost:x").exits(2)
}

func TestPsSaysWhatItCannotSee(t *testing.T) {
	t.Parallel()
	newSandbox(t).run(inBed+`testbed on node2 mpirun --report-pid pid --host-timeout 0 -H node2,node3 ./nap 999 2>/dev/null & naps 2
		look() { testbed on node2 muster ps | grep -oE "No answer from [a-z0-9 ]*[a-z0-9]|1 of 2 ranks"; }
		testbed cut node3; look
		testbed on node2 kill -STOP $(cat pid); look`, bed(t, "with-hosts", "3")...).
		prints("No answer from node3", "1 of 2 ranks", "No answer from the hosts of a suspended launcher", "1 of 2 ranks")
}

// In the test bed, node1 sees the processes of all hosts.
func TestPsTakesEachRankFromItsOwnHost(t *testing.T) {
	t.Parallel()
	newSandbox(t).run(inBed+`mpirun -H node1,node2,node3 ./nap 999 2>/dev/null & naps 3
		muster ps | awk '$NF == "nap" { print $1, $2 }'`, bed(t, "with-hosts", "3")...).
		prints("0 node1", "1 node2", "2 node3")
}

func TestPsShowsOtherLaunchersRanks(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		s.env = append(s.env, "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe")
		r := s.start(p.launcher + ` -n 2 sh -c 'echo $$; exec sleep 999'`)
		job := liveJob(s, r.lines(2)[0], func(j ps.Job) bool { return len(j.Ranks) == 2 })
		if want := map[bool]string{true: "Hydra", false: "Open MPI"}[strings.HasPrefix(p.name, "mpich")]; job.Launcher != want {
			s.Errorf("got %+v", job)
		}
		r.signal(syscall.SIGTERM)
		r.wait()
	})
}

func TestPsShowsOnlyTheCoresOfOtherUsers(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to be another user")
	}
	s := newSandbox(t)
	other := s.start(asNobody + `mpirun -n 1 --bind-to core sh -c 'echo $MUSTER_JOB; echo $MUSTER_CPUS; read -r _; true'`)
	said := other.lines(2)
	if r := s.run("muster ps --json").succeeds().shows(`"other_users_cpus":"` + said[1] + `\b`); strings.Contains(r.stdout, said[0]) {
		r.fail("another user's job is shown")
	}
	other.wait().succeeds()
}

// hostsInPs lists the ranks' hosts, from the JSON of ps.
const hostsInPs = `grep -o '"host":"node."' | sort | cut -d'"' -f4 | xargs`

// fromLoginNode runs a command that cannot see the other hosts' processes, as node1 of a bed otherwise does.
const fromLoginNode = "unshare --pid --fork --mount-proc "

func TestPsFindsBatchJobs(t *testing.T) {
	t.Parallel()
	t.Run("Slurm", func(t *testing.T) {
		newSandbox(t).run(inBed+`id=$(sbatch --parsable -o /dev/null -w node2,node3 -n2 --wrap 'mpirun ./nap 999'); naps 2
			`+fromLoginNode+`muster ps --json $id | `+hostsInPs+`
			id=$(sbatch --parsable -o /dev/null -N2 -w node2,node3 -n2 --array 1 --wrap 'srun ./nap 999'); naps 4
			`+fromLoginNode+`muster ps --json ${id}_1 | `+hostsInPs+`
			testbed on node3 muster ps --json $id | `+hostsInPs, bed(t, "with-slurm", "3")...).succeeds().prints("node2 node3", "node2 node3", "node2 node3")
	})
	t.Run("Grid Engine", func(t *testing.T) {
		s := newSandbox(t)
		s.write("job", "#!/bin/sh\n"+binDir+"/mpirun ./nap 999\n")
		s.run(inBed+`id=$(qsub -terse -cwd -V -q '*@node2,*@node3' -pe rr 2 job); naps 2
			`+fromLoginNode+`muster ps --json $id | `+hostsInPs, bed(t, "with-gridengine", "3")...).succeeds().prints("node2 node3")
	})
	for standIn, variable := range map[string]string{"pbs": "PBS_JOBID=7.head", "lsf": "LSB_JOBID=7"} {
		t.Run(standIn, func(t *testing.T) {
			dir, _ := filepath.Abs("testdata/standins/" + standIn)
			newSandbox(t).run(inBed+`testbed on node2 mpirun -x `+variable+` -H node2,node3 ./nap 999 2>/dev/null & naps 2
				PATH=`+dir+`:$PATH `+fromLoginNode+`muster ps --json 7 | `+hostsInPs, bed(t, "with-hosts", "3")...).succeeds().prints("node2 node3")
		})
	}
}

func TestPsAndInfoAcrossHosts(t *testing.T) {
	s := newSandbox(t)
	s.run(inBed+`mpirun -H node1,node2,node3 ./nap 999 2>/dev/null & naps 3
		testbed on node3 muster ps --json | `+hostsInPs+`
		testbed on node2 mpirun -H node3,node3 ./nap 999 2>/dev/null & naps 5
		testbed on node2 muster ps --json | `+hostsInPs+`
		muster info -H node2,node3 | grep -c 'ok  *hosts'
		muster info -H node2,nowhere,absent | grep -c -e '-> make' -e 'only node2$'`, bed(t, "with-hosts", "--decoy", "3")...).
		prints("node3", "node2 node3 node3", "3", "3")
}

func TestInfo(t *testing.T) {
	newSandbox(t).run("OMPI_MCA_rmaps_base_mapping_policy=socket muster info").succeeds().
		shows(`ok +CPU binding`).shows(`rmaps_base_mapping_policy = socket  \(from OMPI_MCA_rmaps_base_mapping_policy\)`).
		shows(`MUSTER_GRACE = 3s  \(from the defaults\)`).shows(`MUSTER_BUSY = ignore  \(from the environment\)`)
	newSandbox(t).run("SLURM_JOB_ID=1 SLURM_JOB_NODELIST='n[' muster info").shows(`NO +scheduler .*Slurm.*\n +-> `)
}

func TestPairs(t *testing.T) {
	newSandbox(t).run("mpirun -n 3 muster bench pairs --iterations 5").succeeds().shows(`^1 +\S+ +\d+\.\d\d +- +\d+\.\d\d$`)
}

func TestLinkOverwritesNothing(t *testing.T) {
	s := newSandbox(t)
	s.run("muster link new/bin >/dev/null && muster link new/bin >/dev/null && new/bin/mpiexec -n 1 echo ran").succeeds().prints("ran")
	s.run("mkdir old; echo theirs >old/mpiexec; muster link old; echo $?; cat old/*").prints("2", "theirs").saysOnly("there already")
	s.run("mkdir stale; ln -s gone stale/mpirun; muster link stale").exits(2).saysOnly("stale/mpirun is a link that leads nowhere; delete it")
}

func TestLinkWarnsUnderGoRun(t *testing.T) {
	s := librarySandbox(t)
	// Go runs a binary from its temporary folder when it has just built it, and otherwise from its cache.
	for _, dir := range []string{"first", "second"} {
		s.run(`here=$PWD; cd "$ROOT" && CGO_ENABLED=0 go run ./cmd/muster link "$here/` + dir + `"`).exits(0).
			saysOnly("warning: .*`go run`.*will break.*`make install`")
	}
}

func TestCompletionAndManPages(t *testing.T) {
	s := newSandbox(t)
	s.run("muster __complete run -n 2 --bind-to l 2>/dev/null").prints("l3cache", "l2cache", "l1cache", ":4")
	s.run("mpirun __complete --busy w 2>/dev/null").prints("wait", ":4")
	s.run("muster __complete plan --map- 2>/dev/null").shows(`^--map-by\t`)
	s.run(`muster manual share && grep -c 'report\\-bindings' share/man/man1/muster-run.1 && bash -n share/bash-completion/completions/muster`).succeeds().prints("1")
}
