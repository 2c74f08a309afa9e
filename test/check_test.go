package test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/wireup/finding"
)

var wrongEvery = flag.Int("wrong", 4, "of the erroneous C programs of each kind, run one in so many; see `make check`")

// wrongProgram is a file in testdata/wrong. wrong.h says how those state what --check must find.
type wrongProgram struct {
	path, ranks, verdict, problem string
	places                        []string // patterns, for a line of the report
}

func readWrong(t *testing.T, name string) wrongProgram {
	path, _ := filepath.Abs(filepath.Join("testdata/wrong", name)) // reading it will fail too
	source, err := os.ReadFile(path)
	head := regexp.MustCompile(`(?m)Ranks: (\d+)\. (Correct|Error|Warning|Deadlock):? ?(.*)\.( \*/)?$`).FindStringSubmatch(string(source))
	if err != nil || head == nil {
		t.Fatalf("%s does not say what is wrong with it: %v", name, err)
	}
	p := wrongProgram{path: path, ranks: head[1], verdict: head[2], problem: head[3]}
	mark, lines := regexp.MustCompile(`(?:/\*|//|!|#) here(?:, on rank (\d+))?`), strings.Split(string(source), "\n")
	for i, line := range lines {
		if m := mark.FindStringSubmatch(line); m != nil {
			for strings.HasSuffix(lines[i-1], ",") {
				i--
			}
			p.places = append(p.places, fmt.Sprintf(`(?m)(^ +|a message from )(ranks? %s|this process)\b.*\b%s:%d\b`,
				cmp.Or(m[1], `\d+`), filepath.Base(path), i+1))
		}
	}
	if (p.verdict == "Correct") != (p.places == nil) {
		t.Fatalf("%s must mark a line if and only if it is wrong", name)
	}
	return p
}

// wrongIn returns the names of the programs of one kind.
func wrongIn(t *testing.T, kind string) (names []string) {
	files, err := os.ReadDir(filepath.Join("testdata/wrong", kind))
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range files {
		names = append(names, filepath.Join(kind, f.Name()))
	}
	return names
}

// build returns the command that runs the program.
func (p wrongProgram) build(s *sandbox) string {
	compiler := map[string]string{".c": "cc", ".cpp": "c++", ".f90": "fort"}[filepath.Ext(p.path)]
	switch {
	case compiler != "":
		s.run("muster " + compiler + " -g -w -pthread -o wrong " + p.path).succeeds()
	case filepath.Ext(p.path) == ".py":
		return `"$PYTHON" ` + p.path
	default:
		s.run(`go build -C "$ROOT" -o "$PWD/wrong" ` + p.path).succeeds()
	}
	return "./wrong"
}

// judge wants the finding once, with its lines and its fix, and no other error.
func (p wrongProgram) judge(r result) {
	r.Helper()
	if p.verdict == "Correct" {
		r.succeeds()
		return
	}
	heading := map[string]string{"Error": "check: error: ", "Warning": "check: warning: ", "Deadlock": "deadlock: "}[p.verdict]
	reports := regexp.MustCompile(regexp.QuoteMeta(heading+p.problem)+`.*(\n  .*)*\n  Fix: \S.*`).FindAllString(r.stderr, -1)
	if len(reports) != 1 {
		r.fail("want one report of %q", heading+p.problem)
		return
	}
	for _, place := range p.places {
		if !regexp.MustCompile(place).MatchString(reports[0]) {
			r.fail("want %q in the report", place)
		}
	}
	switch errors := strings.Count(r.stderr, "check: error: "); {
	case errors > strings.Count(heading, "error"):
		r.fail("want no other error")
	case p.verdict == "Deadlock":
		r.exits(124)
	case p.verdict == "Warning":
		r.exits(0)
	case r.status == 0:
		r.fail("want a status that tells of the error")
	}
}

const checking = "mpirun --check --bind-to none --mca mpi_check_poll_limit 1 "

func (p wrongProgram) try(s *sandbox) {
	p.judge(s.run(checking + "-n " + p.ranks + " " + p.build(s)))
	s.leavesNothing()
}

func TestCheckNamesEachMistake(t *testing.T) {
	t.Parallel()
	compilers := map[string]string{"cxx": "g++", "fortran": "gfortran", "go": ""}
	for kind := range strings.FieldsSeq(`argument buffer collective correct deadlock handle leak lifecycle memory request
		signature thread variable window cxx fortran go`) {
		compiler, otherLanguage := compilers[kind]
		for i, name := range wrongIn(t, kind) {
			if !otherLanguage && kind != "correct" && i%*wrongEvery != 0 {
				continue
			}
			t.Run(name, func(t *testing.T) {
				if t.Parallel(); compiler != "" {
					needCommand(t, compiler, compiler)
				}
				readWrong(t, name).try(librarySandbox(t))
			})
		}
	}
}

func TestCheckOfPythonRanks(t *testing.T) {
	t.Parallel()
	eachPython(t, func(s *sandbox) {
		for _, name := range wrongIn(s.T, "python") {
			readWrong(s.T, name).try(s)
		}
	})
}

// acrossRanks are mistakes that take two ranks to make, and so depend on the way between them.
var acrossRanks = []string{
	"signature/int_as_float.c", "collective/sum_and_max.c", "deadlock/both_send_first.c", "deadlock/wrong_tag.c",
	"request/send_not_received.c", "window/put_and_get.c", "correct/exclusive_locks_and_sums.c",
}

// Each host has a copy of its own of a program that the launcher builds, so only that host can read its lines.
func TestCheckOnThreeHosts(t *testing.T) {
	hosts := bed(t, "with-hosts", "3")
	t.Parallel()
	for _, name := range acrossRanks {
		s, p := librarySandbox(t), readWrong(t, name)
		p.judge(s.run(checking+"-H node1,node2,node3 -n "+p.ranks+" --preload-binary "+p.build(s), hosts...))
		s.leavesNothing()
	}
}

func TestCheckOfProgramsBuiltForPeers(t *testing.T) {
	t.Parallel()
	for _, compiler := range []string{"mpicc.openmpi", "mpicc.mpich"} {
		needCommand(t, compiler, "libopenmpi-dev or libmpich-dev")
		for _, name := range []string{"signature/int_as_float.c", "handle/freed_communicator.c"} {
			s, p := librarySandbox(t), readWrong(t, name)
			s.run(compiler + " -g -w -o wrong " + p.path).succeeds()
			p.judge(s.run("MUSTER_CHECK=1 mpirun -n " + p.ranks + " ./wrong"))
		}
	}
}

func TestCheckUnderAnotherLauncher(t *testing.T) {
	t.Parallel()
	needCommand(t, "mpiexec.hydra", "mpich")
	for _, name := range []string{"signature/int_as_float.c", "deadlock/both_send_first.c", "deadlock/wrong_tag.c", "correct/canceled.c"} {
		s, p := librarySandbox(t), readWrong(t, name)
		p.judge(s.run("MUSTER_CHECK=1 mpiexec.hydra -n " + p.ranks + " " + p.build(s)))
	}
}

func TestCheckNamesOpsAsTheProgramDoes(t *testing.T) {
	t.Parallel()
	s := librarySandbox(t)
	s.run(checking + "-n 2 " + readWrong(t, "collective/sum_and_max.c").build(s)).
		says(`rank 0 .* reduces with MPI_SUM\n`).says(`rank 1 .* reduces with MPI_MAX\n`)
}

func TestCheckNamesHandlesAsTheProgramKnowsThem(t *testing.T) {
	t.Parallel()
	s := librarySandbox(t)
	s.run(checking + "-n 2 " + readWrong(t, "collective/barrier_and_bcast.c").build(s)).says(`next collective on MPI_COMM_WORLD\n`)
	program := readWrong(t, "handle/uncommitted_type.c").build(s)
	s.run(checking + "-n 1 " + program).says(`MPI_Bcast .* datatype = a type from MPI_Type_contiguous: `)
	s.run("mpirun -n 1 " + program).says(`MPI_Bcast\(datatype = a type from MPI_Type_contiguous\): `)
}

func TestAJobThatAnErrorEndsIsNotSaidToAbort(t *testing.T) {
	t.Parallel()
	s := librarySandbox(t)
	for name, ranks := range map[string]string{"collective/barrier_and_bcast.c": "-n 2 ", "handle/uncommitted_type.c": "-n 1 "} {
		s.run(checking + ranks + readWrong(t, name).build(s)).
			says(`muster: check: 1 error; after an error, rank \d on \S+ ended the job with code \d+\n\z`)
	}
}

func TestTheLauncherAndTheRanksReadTheSwitchesAlike(t *testing.T) {
	t.Parallel()
	s := librarySandbox(t)
	program := readWrong(t, "correct/spare_room.c").build(s)
	s.run("MUSTER_CHECK=foo mpirun -n 2 " + program).exits(2).saysOnly(`MUSTER_CHECK=foo .*needs 1 or 0`)
	s.run("mpirun -x MUSTER_CHECK=foo -n 2 " + program).exits(2).saysOnly(`MUSTER_CHECK=foo: needs 1 or 0`)
	s.run(checking + "--mca mpi_check_buffered_sends foo -n 2 " + program).exits(2).
		saysOnly(`mpi_check_buffered_sends=foo .*needs 1 or 0`)
	for _, alone := range []string{program, "heat"} {
		s.run("! MUSTER_CHECK=foo " + alone).exits(0).says(`MUSTER_CHECK="foo": needs 1 or 0`)
		s.run("! MUSTER_CHECK=1 OMPI_MCA_mpi_check_buffered_sends=foo " + alone).exits(0).
			says(`mpi_check_buffered_sends="foo": needs 1 or 0`)
	}
	for value := range strings.SplitSeq("|0|00|-0|1|2|-1|+1| 1|0.0|foo|none|t|TRUE|y|Yes|on|enabled|f|false|n|no|OFF|disabled", "|") {
		ranks, refused := finding.Truth(finding.Switch, value)
		command, err := cmdline.Parse([]string{"-x", finding.Switch + "=" + value, "app"}, cmdline.Context{})
		if (err == nil) != (refused == nil) || err == nil && command.Launch.Check != ranks {
			t.Errorf("%q is %v for the ranks (%v), and not for the launcher (%v)", value, ranks, refused, err)
		}
	}
}

func TestCheckCanLetSendsBeBuffered(t *testing.T) {
	t.Parallel()
	s := librarySandbox(t)
	program := readWrong(t, "deadlock/both_send_first.c").build(s)
	s.run(checking + "--mca mpi_check_buffered_sends 1 -n 2 " + program).succeeds()
	s.run("mpirun -x MUSTER_CHECK=1 -n 2 " + program).exits(124).says("works only because a send is buffered")
}

func TestGoRanksAreCheckedWithoutTheCLibrary(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.env = append(slices.Clone(s.env), "MUSTER_CACHE="+filepath.Join(s.dir, "cache"))
	s.run("mpirun --check -n 3 heat && ! test -e cache").succeeds()
}
