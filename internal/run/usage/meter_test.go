package usage

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/run/proc"
)

func measure(t *testing.T, command ...string) Usage {
	t.Helper()
	if proc.ReadSchedule(os.Getpid(), os.Getpid()).Ran == 0 {
		t.Skip("the kernel keeps no schedstat")
	}
	cmd := exec.Command(command[0], command[1:]...)
	forked := time.Now()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	m := new(Host).Start(cmd.Process.Pid, forked, 1)
	if pid, err := proc.AwaitEnd(); pid != cmd.Process.Pid || err != nil {
		t.Fatalf("process %d has ended, not %d: %v", pid, cmd.Process.Pid, err)
	}
	m.Stop()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	return m.Usage(cmd.ProcessState.SysUsage().(*syscall.Rusage))
}

func TestThreadsBehindAWrapperAreCounted(t *testing.T) {
	// The rank is in C, since on a busy host Go's runtime has busy threads of its own.
	const workEach, workerMemory = 200 * time.Millisecond, 96 << 20
	rank := filepath.Join(t.TempDir(), "threads")
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("needs a C compiler")
	} else if out, err := exec.Command("cc", "-pthread", "-o", rank, "testdata/threads.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	u := measure(t, "sh", "-c", `"$0"; true`, rank)
	// While one of six threads runs, five wait. Other load only adds to that.
	if work := 5 * workEach; u.CPU < work || u.Wall < work || u.Queued < 2*work || u.Queued > 12*u.Wall {
		t.Errorf("six threads of %v on one CPU: %+v", workEach, u)
	}
	if u.Seen == nil || u.Seen.Threads != 6 || u.Seen.CPUs.Len() != 1 {
		t.Errorf("six threads on one CPU are seen as %+v", u.Seen)
	}
	if u.MaxRSS < workerMemory {
		t.Errorf("%d bytes at the peak, of a rank that has touched %d", u.MaxRSS, workerMemory)
	}
}

func TestASleeperHasNotItsParentsMemory(t *testing.T) {
	ballast := make([]byte, 64<<20)
	for i := range ballast {
		ballast[i] = 1
	}
	u := measure(t, "sleep", "1")
	if u.Wall < time.Second || u.CPU > u.Wall/4 || u.MaxRSS == 0 || u.MaxRSS > 32<<20 || u.Seen != nil {
		t.Errorf("sleep 1: %+v", u)
	}
	runtime.KeepAlive(ballast)
}

func TestASlowLookDoesNotHoldUpTheReaper(t *testing.T) {
	own, err := proc.Affinity(os.Getpid())
	if err != nil || proc.ReadSchedule(os.Getpid(), os.Getpid()).Ran == 0 {
		t.Skip("the kernel keeps no schedstat")
	}
	forked, rank := time.Now(), 0
	for range 2 { // on one CPU, so that a look searches the host for the rank's rival
		cmd := exec.Command("taskset", "-c", strconv.Itoa(own.First()), "sh", "-c", "while :; do :; done")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
		rank = cmd.Process.Pid
	}
	h := new(Host)
	h.mu.Lock() // that search then lasts as long as the test
	defer h.mu.Unlock()
	m := h.Start(rank, forked, 1)
	for stacks := make([]byte, 1<<16); !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte(".rivalsOn(")); {
		if time.Sleep(10 * time.Millisecond); time.Since(forked) > time.Minute {
			t.Fatal("no look has searched for a rival")
		}
	}
	reaped := make(chan Usage, 1)
	go func() {
		m.Stop()
		reaped <- m.Usage(new(syscall.Rusage))
	}()
	select {
	case u := <-reaped:
		if u.CPU == 0 || u.Queued == 0 {
			t.Errorf("the times are lost: %+v", u)
		}
	case <-time.After(10 * time.Second):
		t.Error("the reaper waits for the look")
	}
}

func TestUnseenWorkWaitedLikeTheRest(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ ran, queued, cpu, want time.Duration }{
		{1000 * ms, 500 * ms, 1000 * ms, 500 * ms},
		{800 * ms, 2400 * ms, 1000 * ms, 3000 * ms},
		{1 * ms, 5 * ms, 101 * ms, 15 * ms}, // only the wrapper was seen
		{0, 0, 20 * ms, 0},
	} {
		if got := estimateQueued(proc.Schedule{Ran: c.ran, Queued: c.queued}, c.cpu); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
