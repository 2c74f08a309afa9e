package proc

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Limits is soft resource limits, by the kernel's numbers for them. As a flag.Value it reads "3=8388608,4=0".
type Limits map[int]uint64

// AllLockedMemory asks for as much locked memory as a host allows.
func AllLockedMemory() Limits { return Limits{unix.RLIMIT_MEMLOCK: unix.RLIM_INFINITY} }

// CallersLimits returns the limits that this process was started with, and that its children get.
func CallersLimits() Limits {
	limits := Limits{}
	for _, resource := range []int{
		unix.RLIMIT_CPU, unix.RLIMIT_FSIZE, unix.RLIMIT_DATA, unix.RLIMIT_STACK, unix.RLIMIT_CORE,
		unix.RLIMIT_RSS, unix.RLIMIT_NPROC, unix.RLIMIT_MEMLOCK, unix.RLIMIT_AS,
	} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			limits[resource] = limit.Cur
		}
	}
	// Go raises its own limit on files before main, and gives the caller's only to a child.
	text, _ := exec.Command("/bin/sh", "-c", "ulimit -Sn").Output() // without it, each host keeps its own
	if files, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
		limits[unix.RLIMIT_NOFILE] = files
	}
	return limits
}

// Apply sets this process's soft limits, as far as its hard ones allow. That on locked memory
// is only ever raised: login hosts keep it low, and a fabric cannot work without it.
func (l Limits) Apply() error {
	for resource, want := range l {
		var limit syscall.Rlimit
		if err := syscall.Getrlimit(resource, &limit); err != nil {
			return err
		}
		if resource == unix.RLIMIT_MEMLOCK {
			want = max(want, limit.Cur)
		}
		limit.Cur = min(want, limit.Max)
		if err := syscall.Setrlimit(resource, &limit); err != nil {
			return fmt.Errorf("cannot set resource limit %d: %w", resource, err)
		}
	}
	return nil
}

func (l Limits) String() string {
	var items []string
	for _, resource := range slices.Sorted(maps.Keys(l)) {
		items = append(items, fmt.Sprintf("%d=%d", resource, l[resource]))
	}
	return strings.Join(items, ",")
}

// Set adds the limits that String wrote.
func (l Limits) Set(text string) error {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		var resource int
		var value uint64
		if _, err := fmt.Sscanf(item, "%d=%d", &resource, &value); err != nil {
			return err
		}
		l[resource] = value
	}
	return nil
}

// CheckThreads fails if `ulimit -u` leaves fewer threads than muster's processes on a host need between
// them. Go's runtime answers a refused thread with a dump of all stacks, which names no cure.
func CheckThreads() error {
	const needed, ample = 18, 1024
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil || limit.Cur > ample || os.Getuid() == 0 {
		return nil
	}
	free := int(limit.Cur)
	for _, pid := range UserProcesses() {
		var tasks unix.Stat_t
		if pid != os.Getpid() && unix.Stat("/proc/"+strconv.Itoa(pid)+"/task", &tasks) == nil &&
			int(tasks.Uid) == os.Getuid() {
			free -= int(tasks.Nlink) - 2 // a link for each thread
		}
	}
	if free < needed {
		return fmt.Errorf("muster needs %d threads besides the ranks', and `ulimit -u` leaves %d; raise it", needed,
			max(free, 0))
	}
	return nil
}
