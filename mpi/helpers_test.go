package mpi_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/mpi"
	"github.com/muster-mpi/muster/mpi/mpitest"
)

var dedicated = flag.Bool("dedicated", false, "ranks wait as if each had a core of its own")

var provider = flag.String("fabric", "", "run over this provider of libfabric's alone; it needs -tags fabric")

type rankFunc = func(t testing.TB, c *mpi.Comm)

// layout gives a rank the host that it pretends to be on, and its environment.
type layout func(rank int, env map[string]string) (host string)

// run runs f on n ranks over every transport. To pick one: go test -run '/^tcp$'.
func run(t *testing.T, n int, f rankFunc) {
	if *provider != "" {
		t.Run("fabric", func(t *testing.T) { over(t, n, f, threeHostsOnAFabric) })
		return
	}
	t.Run("inproc", func(t *testing.T) { mpitest.Run(t, n, f) })
	t.Run("tcp", func(t *testing.T) { over(t, n, f, forcedTCP) })
	if runtime.GOOS != "linux" {
		return
	}
	t.Run("shm", func(t *testing.T) { over(t, n, f, pipelined(func(int) bool { return false })) })
	t.Run("shm-pipelined", func(t *testing.T) { over(t, n, f, pipelined(func(int) bool { return true })) })
	t.Run("shm-mixed", func(t *testing.T) { over(t, n, f, pipelined(func(rank int) bool { return rank%2 == 1 })) })
	t.Run("hosts", func(t *testing.T) { over(t, n, f, twoHosts) })
}

func forcedTCP(_ int, env map[string]string) string {
	env["OMPI_MCA_btl"] = "tcp,self"
	return ""
}

// twoHosts mixes shared memory with TCP, which stays on loopback.
func twoHosts(rank int, _ map[string]string) string { return []string{"even", "odd"}[rank%2] }

func threeHostsOnAFabric(rank int, env map[string]string) string {
	env[comm.FabricVariable], env[comm.LibfabricVariable] = *provider, os.Getenv(comm.LibfabricVariable)
	return []string{"first", "second", "third"}[rank%3]
}

func pipelined(which func(rank int) bool) layout {
	return func(rank int, env map[string]string) string {
		if which(rank) {
			env["OMPI_MCA_btl_vader_single_copy_mechanism"] = "none"
		}
		return ""
	}
}

// onOwnCore has one rank believe that the ranks do not outnumber the CPUs. If it is the first of its host, then more
// than 16 ranks form a tree in shared memory.
func onOwnCore(which int) layout {
	return func(rank int, env map[string]string) string {
		if rank == which {
			env["OMPI_MCA_mpi_yield_when_idle"] = "0"
		}
		return ""
	}
}

// over runs f on n ranks of this process that talk as separate processes would.
func over(t *testing.T, n int, f rankFunc, place layout, options ...mpi.Option) {
	job := inproc.NewJob(n)
	var ranks sync.WaitGroup
	for rank := range n {
		env := map[string]string{"MUSTER_OVERSUBSCRIBED": "1"}
		if *dedicated {
			env["OMPI_MCA_mpi_yield_when_idle"] = "0"
		}
		host := place(rank, env)
		ranks.Go(func() {
			defer func() {
				if t.Failed() {
					job.Abort()
				}
			}()
			world, err := mpi.Init(append([]mpi.Option{withEnv(env), comm.OptionFunc(func(c *comm.Config) {
				c.Client, c.Aborted, c.Host = job.Client(rank), job.Aborted(), host
			})}, options...)...)
			check(t, err)
			f(t, world)
			check(t, mpi.Finalize(world))
		})
	}
	ranks.Wait()
}

func withEnv(env map[string]string) mpi.Option {
	return comm.OptionFunc(func(c *comm.Config) { c.Getenv = func(name string) string { return env[name] } })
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
