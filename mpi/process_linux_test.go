package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/wireup/pmi"
	"github.com/muster-mpi/muster/internal/wireup/wireuptest"
	"github.com/muster-mpi/muster/mpi"
)

// launch runs the calling test again in n processes, where it calls f as their main.
// Like a launcher, it ends them all when one fails. It returns the output of those that failed,
// and the wire-up events.
func launch(t *testing.T, n int, f func(*mpi.Comm) error) (output string, events []string) {
	if os.Getenv("MPI_TEST_RANK") != "" {
		mpi.Main(f)
		t.SkipNow()
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cluster := wireuptest.New(t.TempDir(), make([]int32, n)...)
	outputs := make([][]byte, n)
	var all sync.WaitGroup
	for rank := range n {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		check(t, err)
		ours, theirs := os.NewFile(uintptr(fds[0]), "server"), os.NewFile(uintptr(fds[1]), "client")
		cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(append(os.Environ(), "MPI_TEST_RANK=1", "GORACE=atexit_sleep_ms=0"), pmi.Env(cluster.Of(rank), rank, 3)...)
		cmd.ExtraFiles = []*os.File{theirs}
		all.Go(func() {
			defer ours.Close()
			pmi.Serve(ours, cluster.Of(rank), rank)
		})
		all.Go(func() {
			defer theirs.Close()
			out, err := cmd.CombinedOutput()
			if err != nil {
				outputs[rank] = fmt.Appendf(out, "%v\n", err)
				cancel()
			}
		})
	}
	all.Wait()
	return string(bytes.Join(outputs, nil)), cluster.Events()
}

// wantSuccess judges the output of launch.
func wantSuccess(t *testing.T, out string) {
	t.Helper()
	if strings.Contains(out, "no seccomp") {
		t.Skip(out)
	}
	if out != "" {
		t.Error(out)
	}
}

func traffic(t *testing.T, c *mpi.Comm) error {
	ring(t, c)
	collectives(t, c)
	return nil
}

func TestProcesses(t *testing.T) {
	for _, n := range []int{2, 5} {
		if out, _ := launch(t, n, func(c *mpi.Comm) error { return traffic(t, c) }); out != "" {
			t.Errorf("%d ranks:\n%s", n, out)
		}
	}
}

// denyCopies makes the cross-process copies fail, as a container's filter does.
func denyCopies() error {
	return errors.Join(deny(unix.SYS_PROCESS_VM_READV), deny(unix.SYS_PROCESS_VM_WRITEV))
}

func deny(call uint32) error {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: call, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

func TestCopiesDenied(t *testing.T) {
	out, _ := launch(t, 3, func(c *mpi.Comm) error {
		if c.Rank() > 0 {
			if err := denyCopies(); err != nil {
				return fmt.Errorf("no seccomp: %w", err)
			}
		}
		// The first transfer is a split one, so that the denial is found halfway.
		next, prev, got := (c.Rank()+1)%3, (c.Rank()+2)%3, make([]byte, 1<<20)
		if _, err := mpi.Sendrecv(c, got, prev, 0, noise(c.Rank(), len(got)), next, 0); err != nil {
			return err
		}
		if !bytes.Equal(got, noise(prev, len(got))) {
			return errors.New("wrong data")
		}
		return traffic(t, c)
	})
	wantSuccess(t, out)
}

func TestCopiesDeniedAfterSetUp(t *testing.T) {
	const ranks, part = 3, 100_000
	input := func(rank int) []int {
		x := make([]int, ranks*part)
		for i := range x {
			x[i] = i<<8 + 1<<rank
		}
		return x
	}
	sum := func(_, i int) int { return ranks*i<<8 + 1<<ranks - 1 }
	calls := []struct {
		name string
		run  func(c *mpi.Comm, x []int) ([]int, error)
		want func(rank, i int) int
	}{
		{"Allreduce in place", func(c *mpi.Comm, x []int) ([]int, error) { return x, mpi.Allreduce(c, x, x, mpi.Sum) }, sum},
		{"Allreduce", func(c *mpi.Comm, x []int) ([]int, error) {
			y := ints(len(x))
			return y, mpi.Allreduce(c, y, x, mpi.Sum)
		}, sum},
		{"Reduce in place", func(c *mpi.Comm, x []int) (y []int, err error) {
			if c.Rank() == 0 {
				y = x
			}
			return y, mpi.Reduce(c, y, x, mpi.Sum, 0)
		}, sum},
		{"Alltoall in place", func(c *mpi.Comm, x []int) ([]int, error) { return x, mpi.Alltoall(c, x, x) },
			func(rank, i int) int { return (rank*part+i%part)<<8 + 1<<(i/part) }},
		{"Allgather in place", func(c *mpi.Comm, x []int) ([]int, error) { return x, mpi.Allgather(c, x, x[c.Rank()*part:][:part]) },
			func(_, i int) int { return i<<8 + 1<<(i/part) }},
	}
	for name, call := range map[string]uint32{"read": unix.SYS_PROCESS_VM_READV, "write": unix.SYS_PROCESS_VM_WRITEV} {
		t.Run(name, func(t *testing.T) {
			out, _ := launch(t, ranks, func(world *mpi.Comm) error {
				comms := make([]*mpi.Comm, len(calls)) // each finds out for itself
				for i := range comms {
					comms[i] = must(world.Dup())
					must(mpi.AllreduceValue(comms[i], 1, mpi.Sum))
				}
				if world.Rank() == 1 {
					if err := deny(call); err != nil {
						return fmt.Errorf("no seccomp: %w", err)
					}
				}
				for i, c := range slices.Concat(comms, comms) {
					k := calls[i%len(calls)]
					got, err := k.run(c, input(c.Rank()))
					if err != nil {
						return err
					}
					for j, v := range got {
						if want := k.want(c.Rank(), j); v != want {
							return fmt.Errorf("%s: element %d is %d, not %d", k.name, j, v, want)
						}
					}
				}
				return nil
			})
			wantSuccess(t, out)
		})
	}
}

func TestMemoryShortage(t *testing.T) {
	out, _ := launch(t, 2, func(c *mpi.Comm) error {
		if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 100_000, Max: 100_000}); err != nil {
			return err
		}
		return c.Barrier()
	})
	if !strings.Contains(out, "bytes of shared memory are needed, and ulimit -f allows 100000") {
		t.Errorf("got:\n%s", out)
	}
}

func TestPanicEndsTheJob(t *testing.T) {
	out, events := launch(t, 3, func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			panic("boom")
		}
		return c.Barrier()
	})
	if strings.Count(out, "mpi: rank 1: panic: boom") != 1 || !strings.Contains(out, "process_linux_test.go") {
		t.Errorf("want the panic once, with its stack; got:\n%s", out)
	}
	if !slices.ContainsFunc(events, func(e string) bool { return strings.HasPrefix(e, "aborted 1 1") }) {
		t.Errorf("no abort among %q", events)
	}
}
