// Package probe finds out what a host supports by trying it.
package probe

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/ledger"
	"github.com/muster-mpi/muster/internal/run/proc"
)

// Check is one thing that was tried.
type Check struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"` // what to do if it failed
}

// Failed returns a check that failed.
func Failed(name string, err error, fix string) Check { return Check{name, false, err.Error(), fix} }

func result(name, detail string, err error, fix string) Check {
	if err != nil {
		return Failed(name, err, fix)
	}
	return Check{name, true, detail, ""}
}

// Host makes all checks. The first describes the machine.
func Host(s alloc.System) []Check {
	machine, err := agent.Survey()
	if err != nil {
		return []Check{Failed("machine", err, "allow sched_getaffinity in the container's seccomp profile")}
	}
	t := machine.Topology
	shape := fmt.Sprintf("%s, %s, %s, CPUs %v", words.Count(len(t.WithCPUs(topo.Package)), "package"),
		words.Count(len(t.Levels[topo.NUMA]), "NUMA node"), words.Count(len(t.Levels[topo.Core]), "core"), t.CPUs())
	_, sysfs := topo.Root{FS: proc.Root()}.Topology()
	batch, batchErr := s.DetectBatch()
	scheduler := "none seen"
	if batch.Scheduler != alloc.NoScheduler {
		scheduler = fmt.Sprintf("%s job %s: %s, from %s", batch.Scheduler, batch.ID,
			words.Count(len(batch.Hosts), "host"), batch.Source)
	}
	return []Check{
		result("machine", shape, sysfs, "mount /sys; until then each CPU counts as a core of its own"),
		result("CPU binding", "a thread was bound, and the kernel confirmed it",
			onSpareThread(func() error { return bind(t.CPUs()) }),
			"allow sched_setaffinity in the container's seccomp profile, or run with --bind-to none"),
		result("memory binding", "to NUMA nodes "+t.Nodes().String(),
			onSpareThread(func() error { return proc.SetMemoryPolicy(place.MemoryLocal, t.Nodes()) }),
			"it needs a kernel with NUMA, and in a container --cap-add SYS_NICE; only --mem-bind uses it"),
		cpusetCheck(t), quota(machine.Quota, t),
		result("cross-process copy", "allowed", crossCopy(),
			"in a container add --cap-add SYS_PTRACE, or set kernel.yama.ptrace_scope to 1; "+
				"long messages still arrive, more slowly"),
		interfaces(), held(t),
		result("scheduler", scheduler, batchErr,
			"run inside a complete allocation, or unset the scheduler's variables"),
	}
}

// onSpareThread runs f on a thread that ends with it, so that what f changes does no harm.
func onSpareThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // the main thread never ends, and stands for the process
			defer runtime.UnlockOSThread()
			done <- onSpareThread(f)
			return
		}
		done <- f()
	}()
	return <-done
}

func bind(usable cpuset.Set) error {
	want := cpuset.Of(usable.Last())
	if err := proc.SetAffinity(want); err != nil {
		return fmt.Errorf("sched_setaffinity: %w", err)
	}
	got, err := proc.Affinity(0)
	if err == nil && got != want {
		err = fmt.Errorf("asked for CPU %v, and got %v", want, got)
	}
	return err
}

func cpusetCheck(t *topo.Topology) Check {
	text, _ := proc.ReadFile("/sys/devices/system/cpu/online") // the machine's check reports a missing /sys
	if online, err := cpuset.Parse(string(text)); err == nil && !t.CPUs().Contains(online) {
		return Check{"cpuset", true, fmt.Sprintf(
			"a cgroup or an affinity mask leaves CPUs %v of %v; ranks stay inside them", t.CPUs(), online), ""}
	}
	return Check{"cpuset", true, "all online CPUs may be used", ""}
}

func quota(cpus float64, t *topo.Topology) Check {
	if cpus > 0 && cpus < float64(t.CPUs().Len()) {
		return Failed("CPU quota", fmt.Errorf(
			"only %.3g CPUs' worth of time on %d CPUs, so ranks are unbound by default", cpus, t.CPUs().Len()),
			"for steady timings, give the container whole CPUs: --cpuset-cpus, or Kubernetes' static CPU policy")
	}
	return Check{"CPU quota", true, "none that limits the usable CPUs", ""}
}

// crossCopy tries the call on this process, which shows a seccomp filter, and reads what Yama allows between two.
func crossCopy() error {
	from, to := []byte(os.Args[0]+"."), []byte{0}
	var pinned runtime.Pinner // which also keeps it off the stack, where it could move
	pinned.Pin(&from[0])
	defer pinned.Unpin()
	local := unix.Iovec{Base: &to[0]}
	local.SetLen(1)
	_, err := unix.ProcessVMReadv(os.Getpid(), []unix.Iovec{local},
		[]unix.RemoteIovec{{Base: uintptr(unsafe.Pointer(&from[0])), Len: 1}}, 0)
	if err != nil {
		return fmt.Errorf("process_vm_readv: %w", err)
	}
	text, _ := proc.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	if scope := strings.TrimSpace(string(text)); scope == "3" || scope == "2" && os.Geteuid() != 0 {
		return errors.New("kernel.yama.ptrace_scope is " + scope)
	}
	return nil
}

func interfaces() Check {
	n := agent.SurveyNetwork()
	var list []string
	for _, name := range slices.Sorted(maps.Keys(n.Interfaces)) {
		list = append(list, name+" "+strings.Join(n.Interfaces[name], " "))
	}
	if list == nil {
		return Failed("interfaces", errors.New("only loopback is up"),
			"jobs on this host alone work; for more, bring up a network")
	}
	if n.RDMA {
		list = append(list, "an RDMA adapter")
	}
	return Check{"interfaces", true, strings.Join(list, ", "), ""}
}

func held(t *topo.Topology) Check {
	l := ledger.Open()
	if busy := l.Busy(t.CPUs(), ledger.Newcomer); !busy.Empty() {
		holder := l.HolderOf(busy, t.CPUs(), ledger.Newcomer)
		return Check{"held cores", true, fmt.Sprintf("CPUs %v, among others by %s", busy, holder), ""}
	}
	return Check{"held cores", true, "none", ""}
}
