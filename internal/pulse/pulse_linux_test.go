package pulse

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// One goroutine keeps entering a wait that only the other can end, just as that stops the world. Without a pulse, about
// one round in 30,000 outlasts the wait.
func TestStoppingTheWorldDoesNotWaitForASystemCall(t *testing.T) {
	const futexWait, futexWake = 128, 129
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	Start()
	var round, awaited atomic.Uint32
	var timedOut, over atomic.Bool
	word := unsafe.Pointer(&round)
	next := func() {
		round.Add(1)
		_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(word), futexWake, 1)
	}
	go func() {
		for n := round.Load(); !over.Load(); n = round.Load() {
			awaited.Store(n)
			limit := unix.Timespec{Sec: 40}
			_, _, err := unix.Syscall6(unix.SYS_FUTEX, uintptr(word), futexWait, uintptr(n), uintptr(unsafe.Pointer(&limit)), 0, 0)
			if err == unix.ETIMEDOUT {
				timedOut.Store(true)
			}
		}
	}()
	defer next()
	defer over.Store(true)
	for start := time.Now(); time.Since(start) < 4*time.Second; next() {
		for looks := 0; awaited.Load() != round.Load() && looks < 10_000; looks++ {
		}
		if runtime.GoroutineProfile(make([]runtime.StackRecord, 1)); timedOut.Load() {
			t.Fatalf("in round %d the world stood still until the system call gave up", round.Load())
		}
	}
}
