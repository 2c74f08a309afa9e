package mpitest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

// recorder is a test whose failure is only noted.
type recorder struct {
	testing.TB
	log             []string
	failed, stopped bool
}

func (r *recorder) Log(args ...any) { r.log = append(r.log, fmt.Sprintln(args...)) }
func (r *recorder) Fail()           { r.failed = true }
func (r *recorder) Failed() bool    { return r.failed }
func (r *recorder) FailNow()        { r.stopped = true }

func TestOneFailureEndsAllRanks(t *testing.T) {
	for want, fail := range map[string]func(testing.TB, *mpi.Comm){
		"rank 1: wrong":       func(t testing.TB, _ *mpi.Comm) { t.Fatal("wrong") },
		"rank 1: panic: boom": func(testing.TB, *mpi.Comm) { panic("boom") },
		"rank 1: Abort(3)":    func(_ testing.TB, c *mpi.Comm) { c.Abort(3) },
	} {
		r := &recorder{TB: t}
		mpitest.Run(r, 3, func(t testing.TB, c *mpi.Comm) {
			if c.Rank() == 1 {
				fail(t, c)
			}
			if _, err := mpi.Recv(c, []int{0}, 1, 0); err != nil {
				t.Fatal(err)
			}
		})
		if !r.stopped || len(r.log) != 1 || !strings.HasPrefix(r.log[0], want) {
			t.Errorf("got %q and stopped=%t, want only %q", r.log, r.stopped, want)
		}
	}
}
