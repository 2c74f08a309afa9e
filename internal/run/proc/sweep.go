package proc

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const sweepTime = 5 * time.Second

// Children lists this process's children, ended ones too until they are reaped.
func Children() (children []int) {
	var info unix.Siginfo
	if errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD) {
		return nil
	}
	self := os.Getpid()
	if _, err := os.Stat("/proc/thread-self/children"); err == nil {
		for _, tid := range slices.Backward(Threads(self)) { // the first gets the orphans of those that end meanwhile
			children = append(children, childrenOf("self/task/"+strconv.Itoa(tid))...)
		}
		return children
	}
	for _, pid := range UserProcesses() {
		if stat, err := ReadStat(strconv.Itoa(pid)); err == nil && stat.Parent == self {
			children = append(children, pid)
		}
	}
	return children
}

// Adopt makes orphans among this process's descendants its children, so that Sweep finds them.
func Adopt() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// Sweep kills and reaps all children but some. Their own children then become
// ours, and go the same way. It gives up on any that outlast SIGKILL by 5 s, as
// one stuck in a dead file system does.
func Sweep(spare []int) {
	for deadline := time.Now().Add(sweepTime); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		children := slices.DeleteFunc(Children(), func(pid int) bool { return slices.Contains(spare, pid) })
		if len(children) == 0 {
			return
		}
		for _, pid := range children {
			// It may have gone meanwhile; the next round tells.
			_ = unix.Kill(pid, unix.SIGKILL)
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
		}
	}
}
