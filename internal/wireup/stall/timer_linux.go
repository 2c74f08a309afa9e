package stall

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// nextTimer returns how soon a timer of this idle process fires, such as that of a
// time.AfterFunc or of a context's deadline, or 0 if it has none or that cannot be told.
//
// Go has no way to list timers. But when all its goroutines wait, one thread sleeps in
// epoll until the next timer is due, and the kernel shows that call's time limit.
func nextTimer() time.Duration {
	for range 4 {
		// While this goroutine is in the kernel the process is idle, and such a thread appears.
		// If a signal cuts the sleep short, there is another try.
		_ = unix.Nanosleep(&unix.Timespec{Nsec: int64(15 * time.Millisecond)}, nil)
		threads, _ := filepath.Glob("/proc/self/task/*/syscall") // the pattern is well formed
		for _, path := range threads {
			text, err := os.ReadFile(path)
			if err != nil {
				continue // the thread has ended, or this process may not look
			}
			var call int
			var set, events, count, limit uint64
			_, err = fmt.Sscanf(string(text), "%d %v %v %v %v", &call, &set, &events, &count, &limit)
			if err == nil && call == unix.SYS_EPOLL_PWAIT {
				return time.Duration(max(int32(limit), 0)) * time.Millisecond
			}
		}
	}
	return 0
}
