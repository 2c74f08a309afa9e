package stacks

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/run/proc"
)

const (
	// stopTime is how long a thread may take to stop, for which it needs a CPU. stuckTime is that for one
	// which the kernel does not let be interrupted, as in a dead file system.
	stopTime, stuckTime = 3 * time.Second, 200 * time.Millisecond
	// tracerTime is how long another muster may keep a rank for its own sample.
	tracerTime = 500 * time.Millisecond
)

// tracee is a thread that has been told to stop.
type tracee struct {
	pid, tid int
	running  bool        // before that
	stopped  bool        // by now
	signal   unix.Signal // that it was about to get, and must still get
}

// whileHeld stops the threads of a process, calls visit, and lets them go on as they were. It uses no signal,
// so the process cannot tell, one that was stopped stays so, and the kernel lets go if this process dies.
func whileHeld(pid int, visit func([]*tracee)) error {
	result := make(chan error)
	go func() {
		// All requests must come from one thread. That must not end, or ranks that it has forked would too.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		held, err := seize(pid)
		if err == nil {
			awaitStops(held)
			visit(held)
		}
		held = slices.DeleteFunc(held, (*tracee).release)
		result <- err
		for pause := time.Millisecond; len(held) > 0; pause = min(2*pause, 100*time.Millisecond) {
			time.Sleep(pause) // only a thread that has stopped can be let go
			held = slices.DeleteFunc(held, (*tracee).release)
		}
	}()
	return <-result
}

func ptrace(request, tid int, address uintptr, data unsafe.Pointer) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (t *tracee) stat() (proc.Stat, error) {
	return proc.ReadStat(fmt.Sprintf("%d/task/%d", t.pid, t.tid))
}

// seize returns the threads that it has told to stop, also with an error.
func seize(pid int) (held []*tracee, err error) {
	// The states come first: a thread may go to sleep because another has been stopped.
	var all []*tracee
	for _, tid := range proc.Threads(pid) {
		t := &tracee{pid: pid, tid: tid}
		if stat, err := t.stat(); err == nil && stat.State != 'Z' {
			t.running, all = stat.State == 'R', append(all, t)
		}
	}
	deadline := time.Now().Add(tracerTime)
	for _, t := range all {
		err := unix.PtraceSeize(t.tid)
		for ; errors.Is(err, unix.EPERM) && !t.hasEnded() && time.Now().Before(deadline); err = unix.PtraceSeize(t.tid) {
			time.Sleep(5 * time.Millisecond)
		}
		if err == nil {
			_ = unix.PtraceInterrupt(t.tid) // it fails only if the thread has ended
			held = append(held, t)
		} else if !t.hasEnded() {
			return held, denied(pid)
		}
	}
	if held == nil {
		return nil, errEnded
	}
	return held, nil
}

func awaitStops(held []*tracee) {
	start := time.Now()
	for _, t := range held {
		for !t.hasStopped() && !t.hasEnded() && time.Since(start) < stopTime {
			if stat, _ := t.stat(); stat.State == 'D' && time.Since(start) > stuckTime {
				break
			}
			time.Sleep(100 * time.Microsecond)
		}
	}
}

// hasStopped asks the thread, and does not wait(2) for it: in an agent that is the reaper's.
func (t *tracee) hasStopped() bool {
	var info unix.Siginfo
	if !t.stopped && ptrace(unix.PTRACE_GETSIGINFO, t.tid, 0, unsafe.Pointer(&info)) == nil {
		if t.stopped = true; info.Code>>8 != unix.PTRACE_EVENT_STOP {
			t.signal = unix.Signal(info.Signo)
		}
	}
	return t.stopped
}

func (t *tracee) hasEnded() bool {
	stat, err := t.stat()
	return err != nil || stat.State == 'Z' || stat.State == 'X'
}

// release reports whether the thread has been let go.
func (t *tracee) release() bool {
	if t.hasStopped() {
		if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(t.tid), 0, uintptr(t.signal), 0, 0); errno == 0 {
			return true
		}
		t.stopped = false // it is being killed
	}
	if !t.hasEnded() {
		return false
	}
	// Its parent hears of its end only after its tracer has, unless they are the same.
	if stat, err := t.stat(); err == nil && (t.tid != t.pid || stat.Parent != os.Getpid()) {
		reaped, err := unix.Wait4(t.tid, nil, unix.WNOHANG|unix.WALL, nil)
		return reaped != 0 || err != nil
	}
	return true
}

// registers reads a set of a stopped thread's registers.
func (t *tracee) registers(set uintptr, count int) []uint64 {
	words := make([]uint64, count)
	buffer := unix.Iovec{Base: (*byte)(unsafe.Pointer(&words[0]))}
	buffer.SetLen(8 * count)
	_ = ptrace(unix.PTRACE_GETREGSET, t.tid, set, unsafe.Pointer(&buffer)) // zeros give no frames
	return words
}

// inKernel returns the two registers that /proc shows of a thread which sleeps.
func (t *tracee) inKernel() (sp, pc uint64) {
	text, _ := proc.ReadFile(fmt.Sprintf("/proc/%d/task/%d/syscall", t.pid, t.tid))
	if fields := strings.Fields(string(text)); len(fields) >= 3 {
		sp, _ = strconv.ParseUint(fields[len(fields)-2], 0, 64)
		pc, _ = strconv.ParseUint(fields[len(fields)-1], 0, 64)
	}
	return sp, pc
}

// denied says why a process cannot be traced, and what to do.
func denied(pid int) error {
	status, _ := proc.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := bytes.Cut(status, []byte("\nTracerPid:"))
	var tracer, scope int
	_, _ = fmt.Sscan(string(rest), &tracer)
	setting, _ := proc.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // a kernel without Yama has none
	_, _ = fmt.Sscan(string(setting), &scope)
	switch stat, _ := proc.ReadStat(strconv.Itoa(tracer)); {
	case tracer != 0:
		return fmt.Errorf("%s is attached to it; ask that for the stack", stat.Name)
	case scope == 1 && os.Geteuid() != 0:
		return errors.New("kernel.yama.ptrace_scope is 1, so only muster's own launcher may look; " +
			"ask on that one's host, or have root set it to 0")
	case scope == 2 && os.Geteuid() != 0:
		return errors.New("kernel.yama.ptrace_scope is 2, so only root may look; have root set it to 1")
	case scope == 3:
		return errors.New("kernel.yama.ptrace_scope is 3, so nobody may look; have root set it to 1 from the next boot on")
	}
	return errors.New("ptrace is denied: the program is set-uid or unreadable, or a container needs the capability SYS_PTRACE")
}
