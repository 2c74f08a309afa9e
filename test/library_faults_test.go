package test

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// buildFaults adds the programs of testdata/library to those that the tests can run.
var buildFaults = sync.OnceValues(func() ([]byte, error) {
	build := exec.Command("go", "build", "-o", binDir, "./testdata/library/faults", "./testdata/library/profiled")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	return build.CombinedOutput()
})

func newFaultsSandbox(t *testing.T) *sandbox {
	if out, err := buildFaults(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return newSandbox(t)
}

func TestOnlyOneInitGetsARanksIdentity(t *testing.T) {
	s := newFaultsSandbox(t)
	for _, wrapper := range []string{"", "env -u PMI_FD "} { // by PMI, and by PMIx
		s.run("mpirun -n 2 " + wrapper + "faults second-init").succeeds().prints("sums 2 2")
		s.run("mpirun -n 2 " + wrapper + "faults parent").succeeds().shows(`Init: cannot join.*joined already.*\nexit status 1\nsums 2 2`)
	}
	if _, err := exec.LookPath("mpiexec.hydra"); err == nil {
		s.run("mpiexec.hydra -n 2 faults second-init").succeeds().prints("sums 2 2")
		s.run("mpiexec.hydra -n 2 faults parent").succeeds().shows(`Init: cannot join.*\nexit status 1\nsums 2 2`)
	}
}

// Go's monitor thread would sleep on for a minute, which is beyond the job's time limit.
func TestARankIsPreemptedAfterAWait(t *testing.T) {
	s := newFaultsSandbox(t)
	for _, btl := range []string{"tcp,self", "vader,self"} {
		for _, name := range []string{"busy-goroutine", "computing-target"} {
			s.run("GOMAXPROCS=1 mpirun --timeout 30 -n 2 --mca btl " + btl + " faults " + name).succeeds()
		}
	}
}

func TestRanksThatCannotShareMemoryUseTCP(t *testing.T) {
	s := newFaultsSandbox(t)
	const once = `^mpi: ranks on \S+ cannot share memory, and use TCP, which is slower: `
	// Shared memory is a file, and so is beyond a limit of 0.
	s.run(`mpirun -n 3 sh -c 'trap "" XFSZ; ulimit -f 0; exec faults sum'`).exits(0).prints("sums 3 3").says(once + `rank 0: .*ulimit -f.*\n$`)
	s.run(`mpirun -n 4 sh -c 'trap "" XFSZ; [ $MUSTER_RANK = 2 ] && ulimit -f 0; exec faults sum'`).exits(0).prints("sums 4 4").says(once + `rank 2: .*\n$`)
	s.run(`mpirun -n 2 faults sum : -n 1 env OMPI_MCA_btl=tcp,self faults sum`).succeeds().prints("sums 3 3")
	need(t, exec.Command("unshare", "-Ur", "true").Run() == nil, "user namespaces")
	s.run("mpirun -n 3 unshare -Ur faults sum").exits(0).prints("sums 3 3").says(once + `ranks 0 and 1 are in different containers or user namespaces\n$`)
	s.run("mpirun -n 2 faults sum : -n 2 unshare -Urpf --mount-proc faults sum").exits(0).prints("sums 4 4").says(once + `ranks 0 and 2 .*\n$`)
}

func TestDeadlocksShowTheirCause(t *testing.T) {
	t.Parallel()
	const abort = "--abort-on-deadlock "
	for name, c := range map[string]struct {
		args   string
		status int
		says   string
	}{
		"a deferred Close": {"-n 2 faults deferred-error", 1, `(?s)rank 1 +Close +main.go:\d+\n.*gives up.*rank 1: cannot read input`},
		"a deferred call in a panic": {
			"-n 2 faults deferred-panic", 1, `(?s)rank 1 +Barrier +main.go:\d+, deferred, during the panic at main.go:\d+\n.*rank 1: panic: my bug`,
		},
		"the same, and aborted": {"-n 2 " + abort + "faults deferred-panic", 124, `rank 1: panic: my bug`},
		"details": {"-n 3 " + abort + "faults details", 124, `rank 0 +Wait for Iallreduce on "solver" +main.go:\d+\n` +
			` +rank 1 +Recv from rank 0, tag 7 +main.go:\d+\n +rank 2 +Finalize +after its function returned\n` +
			` +rank 1 +has not received a message from rank 0, tag 8\n`},
		"beside profilers":       {"-n 2 " + abort + "profiled", 124, `cycle: 0 -> 1 -> 0`},
		"beside a stopped timer": {"-n 2 --bind-to none " + abort + "faults stopped-timer", 124, `ranks 0-1 +Recv from any rank`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newFaultsSandbox(t).run("mpirun " + c.args).exits(c.status).says(c.says)
		})
	}
}

func TestWhatMayEndAWaitIsNoDeadlock(t *testing.T) {
	t.Parallel()
	s := newFaultsSandbox(t)
	start := func(name string) *running { return s.start("mpirun -n 2 --abort-on-deadlock faults " + name) }
	cancel, send, far, server := start("cancel"), start("send"), start("far-timer"), start("server")
	address := server.lines(1)[0]
	cancel.wait().succeeds()
	send.wait().succeeds()
	far.eventually("it is reported", func() bool { return strings.Contains(far.stderr.String(), "left running") })
	far.signal(syscall.SIGTERM)
	far.wait().exits(143).says(`ranks 0-1 +has a timer that is due in (1h|59m)`)
	if reply, err := (&http.Client{Timeout: time.Minute}).Get("http://" + address); err == nil { // the job may end before it answers
		reply.Body.Close()
	}
	server.wait().succeeds()
}
