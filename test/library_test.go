package test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestExamplesCheckThemselves(t *testing.T) {
	examples, _ := filepath.Glob("../examples/*/main.go") // those in other languages have tests of their own
	if len(examples) == 0 {
		t.Fatal("no example was found")
	}
	s := newSandbox(t)
	for _, source := range examples {
		for _, launch := range []string{"", "mpirun -n 4 ", "mpirun -n 3 --mca btl tcp,self "} {
			s.run(launch + filepath.Base(filepath.Dir(source))).succeeds().shows(`\A.*ok\n\z`)
		}
	}
}

func TestDeadlocksAreExplained(t *testing.T) {
	t.Parallel()
	const cycle = `rank 0 +Recv from rank 1, tag 7 +main.go:20\n +rank 1 +Recv from rank 0, tag 7 +main.go:20\n +cycle: 0 -> 1 -> 0`
	for name, c := range map[string]struct{ args, report string }{
		"a cycle":          {"-n 2 --abort-on-deadlock hang cycle", cycle},
		"over TCP":         {"-n 2 --abort-on-deadlock --mca btl tcp,self hang cycle", cycle},
		"a missed barrier": {"-n 4 --abort-on-deadlock hang barrier", `rank 0 +Ssend to rank 1, tag 3 +main.go:25\n +ranks 1-3 +Barrier +main.go:22`},
		"at the limit":     {"-n 2 --timeout 5 hang busy", `time limit of 5s\n +rank 0 +not waiting in MPI *\n +rank 1 +Recv from rank 0, any tag`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newSandbox(t).run("mpirun " + c.args).exits(124).says(c.report)
		})
	}
	t.Run("and left running", func(t *testing.T) {
		t.Parallel()
		r := newSandbox(t).start("mpirun -n 2 hang cycle")
		r.eventually("it is reported", func() bool { return strings.Contains(r.stderr.String(), "left running") })
		r.signal(syscall.SIGTERM)
		r.wait().exits(143).says(cycle)
	})
}

func TestASlowRankIsNotAccused(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	slow, helper := s.start("mpirun -n 2 --abort-on-deadlock hang slow"), s.start("mpirun -n 2 --abort-on-deadlock hang helper")
	slow.wait().succeeds()
	helper.wait().succeeds()
}

func TestAPanicIsShownOnce(t *testing.T) {
	r := newSandbox(t).run("mpirun -n 4 hang panic").exits(1).says(`rank 1: panic: on purpose(?s:.*)hang/main.go:28(?s:.*)muster: rank 1 on \S+ aborted`)
	if strings.Count(r.stderr, "goroutine ") != 1 {
		r.fail("want one stack")
	}
}
