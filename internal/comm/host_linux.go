package comm

import (
	"fmt"
	"math/big"
	"math/bits"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const hasSharedMemory = true

func thisPlace() place {
	// What cannot be read counts as empty, as it will for this host's other ranks.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	name, _ := os.Hostname()
	pids, _ := os.Readlink("/proc/self/ns/pid")
	network, _ := os.Readlink("/proc/self/ns/net")
	users, _ := os.Readlink("/proc/self/ns/user")
	return place{Hostname: name, Machine: digest(string(boot), name, pids, network), User: fmt.Sprint(users, os.Geteuid())}
}

// affinity returns the CPUs that this process may use, or none if it cannot tell.
func affinity() *big.Int {
	mask := make([]big.Word, maxCPUs/bits.UintSize)
	// Other threads than the first may have other CPUs.
	main := uintptr(os.Getpid())
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, main, maxCPUs/8, uintptr(unsafe.Pointer(&mask[0]))) // see above
	return new(big.Int).SetBits(mask)
}

// yieldCPU lets another process run on this CPU. The call always succeeds.
func yieldCPU() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// physicalMemory bounds a region: allocating more would summon the OOM killer instead of failing.
func physicalMemory() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 1 << 46
	}
	return uint64(info.Totalram+info.Totalswap) * uint64(info.Unit) //nolint:unconvert // they are narrower on 32-bit machines
}
