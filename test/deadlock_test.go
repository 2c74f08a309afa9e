package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// withStuck returns a sandbox with the C library, and the programs that deadlock in $STUCK.
func withStuck(t *testing.T) *sandbox {
	t.Parallel()
	s := librarySandbox(t)
	s.env = append(s.env, "STUCK="+stuckPrograms(t))
	return s
}

func stuckPrograms(t *testing.T) string {
	dir, err := filepath.Abs("testdata/stuck")
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// atLines replaces each <name> in a pattern with the place of the line that ends in a comment of that name.
func atLines(t *testing.T, file, pattern string) string {
	source, err := os.ReadFile(filepath.Join(stuckPrograms(t), file))
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`<\w+>`).ReplaceAllStringFunc(pattern, func(name string) string {
		at := regexp.MustCompile(`(?m)[*/!#] ` + strings.Trim(name, "<>") + `( \*/)?$`).FindIndex(source)
		if at == nil {
			t.Fatalf("%s has no line %s", file, name)
		}
		return fmt.Sprintf(`%s:%d\b`, file, 1+strings.Count(string(source[:at[0]]), "\n"))
	})
}

const (
	aborting   = "mpirun --abort-on-deadlock "
	buildStuck = `muster cc -g -O2 -fno-optimize-sibling-calls -pthread -o stuck "$STUCK/stuck.c"`
	twoInARing = `rank 0 +MPI_Recv from rank 1, tag 7 on MPI_COMM_WORLD +%[1]s\n +rank 1 +MPI_Recv from rank 0, tag 7 on MPI_COMM_WORLD +%[1]s\n +cycle: 0 -> 1 -> 0`
)

func TestDeadlocksOfCRanks(t *testing.T) {
	s := withStuck(t)
	s.run(buildStuck).succeeds()
	ring := fmt.Sprintf(twoInARing, "<receive>")
	tag := `rank 0 +MPI_Recv from rank 1, tag 7 on "solver" +<receive>\n.*\n` +
		` +rank 1 +has not received a message from rank 0, tag 8 on "solver"\n +cycle`
	collective := `rank 0 +MPI_Ssend to rank 1, tag 3 on MPI_COMM_WORLD +<ssend>\n +ranks 1-2 +MPI_Allreduce on MPI_COMM_WORLD +<allreduce>`
	reports := map[string]string{
		"-n 2 ./stuck ring":                                   ring,
		"-n 2 --mca btl tcp,self ./stuck ring":                ring,
		"-n 2 ./stuck funneled":                               ring,
		"-n 2 ./stuck thread-idle":                            ring,
		"-n 2 ./stuck thread-returned":                        ring,
		"-n 2 ./stuck thread-stuck":                           ring,
		"-n 2 ./stuck tag":                                    tag,
		"-n 2 --mca mpi_yield_when_idle 0 ./stuck tag":        tag,
		"-n 3 ./stuck collective":                             collective,
		"-n 3 --mca mpi_yield_when_idle 0 ./stuck collective": collective,
		"-n 2 ./stuck scan":                                   `rank 1 +MPI_Scan on MPI_COMM_WORLD +<scan>`,
		"-n 2 ./stuck fence":                                  `rank 1 +MPI_Win_fence .*<fence>`,
		"-n 2 ./stuck requests":                               `rank 0 +MPI_Waitall from rank 1, tag 3 on MPI_COMM_WORLD +<waitall>\n.*rank 1 +MPI_Finalize .*<finalize>`,
		"-n 1 --oversubscribe ./stuck spawn-ended":            `rank 0 +MPI_Recv from rank 0, tag 7 on MPI_COMM_WORLD +<receive>\n +cycle: 0 -> 0`,
		"-n 1 --oversubscribe ./stuck spawn": `rank 0 +MPI_Recv from rank 0 of spawned job 2, tag 5 on .* <receive>\n` +
			` +rank 0 of spawned job 2 +MPI_Recv from rank 0 of the first job, tag 5 on .* <receive>\n +cycle: 0 -> 0 of spawned job 2 -> 0`,
	}
	jobs := map[string]*running{}
	for args := range reports {
		jobs[args] = s.start(aborting + args)
	}
	for args, job := range jobs {
		job.wait().exits(124).says(`deadlock: (?s:.*)` + atLines(t, "stuck.c", reports[args]))
	}
	s.leavesNothing()
}

func TestAbortOnDeadlockSaysWhereItHasNoEffect(t *testing.T) {
	eachPeer(t, func(s *sandbox, p peer) {
		s.env = append(s.env, "OMPI_MCA_btl_tcp_if_include=lo")
		r := s.start("exec " + aborting + "-n 2 " + p.compile(s, "idle") + " 2>err")
		s.eventually("the warning", func() bool { return s.run("grep -q warning err").status == 0 })
		r.signal(syscall.SIGTERM)
		r.wait()
		s.run("cat err >&2").
			says(`\Amuster: warning: --abort-on-deadlock .*only on muster's library; add --libmpi muster\nmuster: the job was ended`)
	})
}

func TestACRankThatMayStillSendIsNotAccused(t *testing.T) {
	s := withStuck(t)
	s.run(buildStuck).succeeds()
	var jobs []*running
	for _, args := range []string{"-n 2 ./stuck thread-late", "-n 2 ./stuck thread-told", "-n 1 --oversubscribe ./stuck spawn-slow",
		"-n 2 ./stuck again-server", "-n 2 ./stuck again-client"} {
		jobs = append(jobs, s.start(aborting+args))
	}
	for _, job := range jobs {
		job.wait().succeeds()
	}
}

func TestADeadlockIsPlacedAsWellAsTheBinaryAllows(t *testing.T) {
	s := withStuck(t)
	needCommand(t, "g++", "g++")
	s.run(`muster c++ -g -O2 -o lines "$STUCK/stuck.cpp" && strip -g -o names lines && strip -o bare lines`).succeeds()
	lines, names, bare := s.start(aborting+"-n 2 ./lines"), s.start(aborting+"-n 2 ./names"), s.start(aborting+"-n 2 ./bare")
	place := atLines(t, "stuck.cpp", "<receive>")
	lines.wait().exits(124).says(fmt.Sprintf(twoInARing, place))
	names.wait().exits(124).says(fmt.Sprintf(twoInARing, "mesh::Halo::exchange"))
	report := bare.wait().exits(124).says(fmt.Sprintf(twoInARing, `bare\+0x\w+`)).stderr
	s.run("addr2line -e lines " + regexp.MustCompile(`0x\w+`).FindString(report)).shows(place)
}

func TestDeadlocksOfProgramsBuiltForPeers(t *testing.T) {
	for _, peer := range fortranPeers() {
		t.Run(peer.name, func(t *testing.T) {
			s := withStuck(t)
			needCommand(t, "gfortran", "gfortran")
			needCommand(t, peer.needs, "libopenmpi-dev or libmpich-dev")
			s.run(peer.wrapper + ` -g -O2 -o stuck "$STUCK/stuck.f90"`).succeeds()
			s.run(aborting + "--libmpi muster -n 2 ./stuck").exits(124).
				says(atLines(t, "stuck.f90", fmt.Sprintf(twoInARing, "<receive>")))
		})
	}
}

func TestDeadlocksOfPythonRanks(t *testing.T) {
	t.Parallel()
	eachPython(t, func(s *sandbox) {
		command := aborting + `-n 2 --bind-to none "$PYTHON" ` + filepath.Join(stuckPrograms(t), "stuck.py")
		stuck, late := s.start(command), s.start(command+" late")
		stuck.wait().exits(124).says(atLines(s.T, "stuck.py",
			`rank 0 +MPI_Mprobe from rank 1, tag 7 on MPI_COMM_WORLD +<plain>\n +rank 1 +MPI_M?[Pp]robe from rank 0, tag 7 on MPI_COMM_WORLD +<wrapped>\n +cycle`))
		late.wait().succeeds()
	})
}

func TestADeadlockOfCRanksOnThreeHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	s := withStuck(t)
	s.run(buildStuck).succeeds()
	s.run(aborting+"-H node1,node2,node3 --bind-to none ./stuck ring", hosts...).exits(124).
		says(atLines(t, "stuck.c", `rank 2 +MPI_Recv from rank 0, tag 7 on MPI_COMM_WORLD +<receive>\n +cycle: 0 -> 1 -> 2 -> 0`))
}
