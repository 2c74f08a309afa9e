// Package proc reads, binds and ends Linux processes.
package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Stat is the part of /proc/PID/stat that muster uses.
type Stat struct {
	Name    string
	State   byte
	Parent  int
	Kernel  bool
	CPUTime time.Duration
	CPU     int // where it last ran
}

// ReadStat reads a process, or with "PID/task/TID" one thread.
func ReadStat(path string) (Stat, error) {
	const kernelThread, tick = 0x200000, 10 * time.Millisecond
	text, err := ReadFile("/proc/" + path + "/stat")
	if err != nil {
		return Stat{}, err
	}
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	fields := strings.Fields(string(text[end+1:]))
	if open < 0 || len(fields) < 37 {
		return Stat{}, fmt.Errorf("/proc/%s/stat is cut short", path)
	}
	number := func(field int) int { // as proc(5) counts them
		n, _ := strconv.Atoi(fields[field-3])
		return n
	}
	return Stat{
		Name: string(text[open+1 : end]), State: fields[0][0], Parent: number(4), Kernel: number(9)&kernelThread != 0,
		CPUTime: time.Duration(number(14)+number(15)) * tick, CPU: number(39),
	}, nil
}

func numbered(dir string) (ids []int) {
	f, err := os.Open(dir)
	if err != nil {
		return nil // the process has ended
	}
	defer f.Close()
	names, _ := f.Readdirnames(0)
	for _, name := range names {
		if name[0] >= '1' && name[0] <= '9' {
			id, _ := strconv.Atoi(name)
			ids = append(ids, id)
		}
	}
	return ids
}

// All lists the processes that can be seen.
func All() []int { return numbered("/proc") }

// Threads lists a process's threads.
func Threads(pid int) []int { return numbered("/proc/" + strconv.Itoa(pid) + "/task") }

// childrenOf lists the children of "PID/task/TID", if the kernel tells.
func childrenOf(thread string) (pids []int) {
	list, _ := ReadFile("/proc/" + thread + "/children")
	for word := range strings.FieldsSeq(string(list)) {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids
}

// Children lists this process's children, ended ones too until they are reaped.
func Children() (children []int) {
	var info unix.Siginfo
	if errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD) {
		return nil
	}
	self := os.Getpid()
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
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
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
