package proc

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
)

// Affinity returns the CPUs that a thread may use. 0 is the calling thread.
func Affinity(tid int) (cpuset.Set, error) {
	for words := make([]uint64, 16); ; words = make([]uint64, 2*len(words)) {
		size, _, errno := unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, uintptr(tid), uintptr(8*len(words)), uintptr(unsafe.Pointer(&words[0])))
		if errno == 0 {
			return cpuset.FromWords(words[:(size+7)/8]), nil
		} else if errno != unix.EINVAL || 64*len(words) >= cpuset.Limit {
			return cpuset.Set{}, errno
		}
	}
}

// SetAffinity binds the calling thread, and so the processes that it starts.
func SetAffinity(cpus cpuset.Set) error {
	words := cpus.Words()
	if _, _, errno := unix.Syscall(unix.SYS_SCHED_SETAFFINITY, 0, uintptr(8*len(words)), uintptr(unsafe.Pointer(&words[0]))); errno != 0 {
		return errno
	}
	return nil
}

// SetMemoryPolicy sets where the calling thread, and so the processes that it starts, get memory.
func SetMemoryPolicy(policy place.MemoryPolicy, nodes cpuset.Set) error {
	const preferred, bind, interleave, preferredMany = 1, 2, 3, 5
	set := func(mode uintptr, nodes cpuset.Set) error {
		words := nodes.Words()
		if _, _, errno := unix.Syscall(unix.SYS_SET_MEMPOLICY, mode, uintptr(unsafe.Pointer(&words[0])), uintptr(64*len(words)+1)); errno != 0 {
			return errno
		}
		return nil
	}
	switch policy {
	case place.MemoryLocal:
		return set(bind, nodes)
	case place.MemoryInterleave:
		return set(interleave, nodes)
	}
	if nodes.Len() > 1 {
		if err := set(preferredMany, nodes); !errors.Is(err, unix.EINVAL) { // from Linux 5.15 on
			return err
		}
	}
	return set(preferred, cpuset.Of(nodes.First()))
}
