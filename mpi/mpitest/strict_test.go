package mpitest_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

func TestRunStrictFailsWhatRunLetsPass(t *testing.T) {
	t.Setenv("MUSTER_CHECK", "0")
	const here = `strict_test.go:\d+`
	for want, program := range map[string]func(*mpi.Comm){
		`works only because a send is buffered.*Send to rank 1, tag 3 +` + here + `.*Fix: `: func(c *mpi.Comm) {
			_ = mpi.Send(c, []int{1}, 1-c.Rank(), 3)
			_, _ = mpi.Recv(c, []int{0}, 1-c.Rank(), 3)
		},
		`a buffer is changed while.*Isend +` + here + `.*Wait +` + here + `.*The same on rank 1.*Fix: `: func(c *mpi.Comm) {
			out := []int{1}
			r := mpi.Isend(c, out, 1-c.Rank(), 0)
			_, _ = mpi.Recv(c, []int{0}, 1-c.Rank(), 0)
			out[0]++
			_, _ = r.Wait()
		},
		`a rank is invalid.*Send +` + here: func(c *mpi.Comm) { _ = mpi.Send(c, []int{1}, 2, 0) },
	} {
		mpitest.Run(t, 2, func(_ testing.TB, c *mpi.Comm) { program(c) })
		r := &recorder{TB: t}
		mpitest.RunStrict(r, 2, func(_ testing.TB, c *mpi.Comm) { program(c) })
		if !r.failed || len(r.log) != 1 || !regexp.MustCompile("(?s)"+want).MatchString(r.log[0]) {
			t.Errorf("got %q and failed=%t, want %s", r.log, r.failed, want)
		}
	}
}

func TestRunStrictOnlyLogsALeak(t *testing.T) {
	r := &recorder{TB: t}
	mpitest.RunStrict(r, 3, func(t testing.TB, c *mpi.Comm) {
		if _, err := c.Dup(); err != nil {
			t.Fatal(err)
		}
	})
	if r.failed || len(r.log) != 1 || !strings.Contains(r.log[0], "warning: an object is never freed") {
		t.Errorf("got %q and failed=%t", r.log, r.failed)
	}
}
