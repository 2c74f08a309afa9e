package test

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// holdCore starts a one-rank job that prints its CPUs and waits for its input to end.
const holdCore = `mpirun -n 1 sh -c 'grep Cpus_allowed_list /proc/self/status; read -r _; true'`

// asNobody starts a command as another user.
const asNobody = "cd /; HOME=/ TMPDIR=/tmp setpriv --reuid 65534 --regid 65534 --clear-groups "

func ledgerSandbox(t *testing.T) *sandbox {
	s := newSandbox(t)
	s.env = append(s.env, "MUSTER_BUSY=share")
	return s
}

func TestJobsOfDifferentUsersTakeDifferentCores(t *testing.T) {
	s := ledgerSandbox(t)
	if runtime.NumCPU() < 2 || !strings.Contains(s.run("muster plan --json").stdout, `"rank": 1,`) {
		t.Skip("needs two cores")
	}
	other := holdCore
	if os.Geteuid() == 0 {
		other = asNobody + holdCore
	}
	first, second := s.start(holdCore), s.start(other)
	a, b := first.lines(1)[0], second.lines(1)[0]
	warnings := first.wait().exits(0).stderr + second.wait().exits(0).stderr
	// A pinned program from outside the test may have left only one core.
	if a == b && !strings.Contains(warnings, "held by") {
		t.Errorf("both jobs have %s, without a word", a)
	}
}

func TestBusyPolicies(t *testing.T) {
	s := ledgerSandbox(t)
	holder := s.start(`mpirun --busy ignore --bind-to core sh -c '[ $MUSTER_RANK != 0 ] || echo up; exec sleep 999'`)
	holder.lines(1)
	const held = `needs CPUs \S+ of \S+, which are held by a job of \S+ \(pid \d+\)`
	s.run("mpirun -n 1 echo ran").exits(0).prints("ran").saysOnly("warning: .*" + held)
	s.run("mpirun -n 1 --busy=fail echo ran").exits(2).prints().saysOnly(held)
	s.run("mpirun -n 1 --busy=ignore echo ran").succeeds().prints("ran")
	s.run("muster plan -n 1").exits(0).shows("held").saysOnly("warning: .* held by another job")

	waiter := s.start("mpirun -n 1 --busy=wait echo ran")
	s.eventually("it says that it waits", func() bool { return strings.Contains(waiter.stderr.String(), "waiting") })
	holder.signal(syscall.SIGKILL)
	holder.wait()
	waiter.wait().exits(0).prints("ran").saysOnly(held)
}

func TestAPinnedForeignProgramHoldsItsCPU(t *testing.T) {
	needCommand(t, "taskset", "util-linux")
	s := ledgerSandbox(t)
	if runtime.NumCPU() < 2 {
		t.Skip("needs two CPUs")
	}
	s.run(`cpu=$(mpirun -n 1 --busy ignore --bind-to hwthread awk '/Cpus_allowed_list/ { print $2 }' /proc/self/status)
		taskset -c $cpu sh -c 'while :; do :; done' & trap "kill $!" EXIT
		while mpirun -n 1 --os-cpu-set $cpu --busy fail true; do sleep 0.05; done`).says(`held by \S+ of \S+ \(pid`)
}
