package proc

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Adopted lists the children of this process's first thread, to which the kernel hands a subreaper's orphans.
func Adopted() []int {
	self := strconv.Itoa(os.Getpid())
	return childrenOf(self + "/task/" + self)
}

// AwaitEnd waits until some child has ended, and leaves it to be reaped. It fails when there is no child.
func AwaitEnd() (pid int, err error) {
	const dumped = 3 // the last of the codes that mean an end
	// siginfo_t's union, which starts with the process id, is aligned as a pointer is.
	type ofChild struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	}
	for {
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT, nil); errors.Is(err, unix.EINTR) {
			continue
		} else if pid = int((*ofChild)(unsafe.Pointer(&info)).pid); err != nil || info.Code <= dumped {
			return pid, err
		}
		// A thread that this process traces has stopped, which is reported whether asked for or not.
		_ = unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WNOHANG, nil)
	}
}

// Family returns a process and its descendants.
func Family(pid int) []int {
	family := []int{pid}
	for i := 0; i < len(family); i++ {
		for _, tid := range Threads(family[i]) {
			family = append(family, childrenOf(strconv.Itoa(family[i])+"/task/"+strconv.Itoa(tid))...)
		}
	}
	return family
}

// Any reports whether one of some processes passes a test.
func Any(pids []int, test func(Stat) bool) bool {
	return slices.ContainsFunc(pids, func(pid int) bool {
		stat, err := ReadStat(strconv.Itoa(pid))
		return err == nil && test(stat)
	})
}

// Stopped reports whether a signal or a debugger has stopped the process.
func (s Stat) Stopped() bool { return s.State == 'T' || s.State == 't' }

// Environment returns a function that looks up the variables that a process started with.
func Environment(pid int) func(name string) string {
	text, _ := ReadFile("/proc/" + strconv.Itoa(pid) + "/environ") // it may have ended
	entries := append([]byte{0}, text...)
	return func(name string) string {
		_, rest, _ := bytes.Cut(entries, []byte("\x00"+name+"="))
		value, _, _ := bytes.Cut(rest, []byte{0})
		return string(value)
	}
}
