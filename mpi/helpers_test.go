package mpi_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

type rankFunc = func(t testing.TB, c *mpi.Comm)

// run runs f on n ranks over every transport.
func run(t *testing.T, n int, f rankFunc) {
	t.Run("inproc", func(t *testing.T) { mpitest.Run(t, n, f) })
	if runtime.GOOS != "linux" {
		return
	}
	t.Run("shm", func(t *testing.T) { overShm(t, n, f, func(int) bool { return true }) })
	t.Run("shm-pipelined", func(t *testing.T) { overShm(t, n, f, func(int) bool { return false }) })
	t.Run("shm-mixed", func(t *testing.T) { overShm(t, n, f, func(rank int) bool { return rank%2 == 0 }) })
}

func overShm(t *testing.T, n int, f rankFunc, singleCopy func(rank int) bool) {
	job := inproc.NewJob(n)
	var ranks sync.WaitGroup
	for rank := range n {
		env := map[string]string{"MUSTER_OVERSUBSCRIBED": "1"}
		if !singleCopy(rank) {
			env["OMPI_MCA_btl_vader_single_copy_mechanism"] = "none"
		}
		ranks.Go(func() {
			defer func() {
				if t.Failed() {
					job.Abort()
				}
			}()
			world, err := mpi.Init(withEnv(env), func(c *comm.Config) { c.Client, c.Aborted = job.Client(rank), job.Aborted() })
			check(t, err)
			f(t, world)
			check(t, mpi.Finalize(world))
		})
	}
	ranks.Wait()
}

func withEnv(env map[string]string) mpi.Option {
	return func(c *comm.Config) { c.Getenv = func(name string) string { return env[name] } }
}

func check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func recv[T any](t testing.TB, c *mpi.Comm, buf []T, from, tag int) mpi.Status {
	s, err := mpi.Recv(c, buf, from, tag)
	check(t, err)
	return s
}

func wantError(t testing.TB, err, kind error) {
	t.Helper()
	if _, ok := errors.AsType[*mpi.Error](err); !ok || !errors.Is(err, kind) {
		t.Errorf("got error %v, want an *mpi.Error for %q", err, kind)
	}
}

func noise(seed, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(b)
	return b
}
