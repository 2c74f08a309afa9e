// Package proc reads, binds and ends Linux processes.
package proc

import (
	"bytes"
	"fmt"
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

// Schedule is how long a thread has run, and how long it has been ready to and had no CPU.
type Schedule struct{ Ran, Queued time.Duration }

// ReadSchedule reads a thread. It returns zeros if the thread has gone, or the kernel does not tell.
func ReadSchedule(pid, tid int) (s Schedule) {
	text, _ := ReadFile(fmt.Sprintf("/proc/%d/task/%d/schedstat", pid, tid))
	_, _ = fmt.Sscan(string(text), &s.Ran, &s.Queued)
	return s
}

// PeakRSS returns the most bytes that a process has had resident since its last exec, or 0 if it has ended.
func PeakRSS(pid int) int64 {
	var kib int64
	text, _ := ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := bytes.Cut(text, []byte("\nVmHWM:"))
	_, _ = fmt.Sscan(string(rest), &kib)
	return kib << 10
}

// numbered lists the numbers in a directory. As ReadFile does, it keeps clear of the poller.
func numbered(dir string) (ids []int) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // the process has ended
	}
	defer unix.Close(fd)
	var buffer [2048]byte
	var names []string
	for n, _ := unix.ReadDirent(fd, buffer[:]); n > 0; n, _ = unix.ReadDirent(fd, buffer[:]) {
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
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

// UserProcesses lists the processes without most of the kernel's threads, of which a large host has thousands.
func UserProcesses() []int {
	const kthreadd = "2"
	all := All()
	if stat, err := ReadStat(kthreadd); err != nil || !stat.Kernel {
		return all // in a container
	}
	kernel := childrenOf(kthreadd + "/task/" + kthreadd)
	slices.Sort(kernel)
	return slices.DeleteFunc(all, func(pid int) bool {
		_, found := slices.BinarySearch(kernel, pid)
		return found
	})
}
