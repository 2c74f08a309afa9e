package face

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

// stalled is the stall.Program of a rank whose calls come through C.
type stalled struct{ *Library }

func (s stalled) Locate() stall.Wait {
	call := s.currentCall()
	switch {
	case call == nil:
		return stall.Wait{}
	case call.Function == api.Exit:
		return stall.Wait{Call: "exit", Returned: true}
	}
	return stall.Wait{Call: functionTable()[call.Function].Name, Site: s.Site(s.callerOf(call))}
}

func (stalled) HasTimers() bool { return false }

func (s stalled) Idle() bool {
	return stall.GoroutinesAreIdle() && (!s.anyThread.Load() || threadsAreIdle())
}

// threadsAreIdle reports whether each of the program's threads waits for another, or in MPI. They are read one by one,
// so it takes a second reading to show that none has run, and woken one that was read before it.
func threadsAreIdle() bool {
	time.Sleep(2 * briefPark) // a sleeper that has just been asked for its call goes back to sleep
	first, idle := sleepingThreads()
	if !idle {
		return false
	}
	second, idle := sleepingThreads()
	return idle && maps.Equal(first, second)
}

// sleepingThreads returns how long and how often each of the program's threads has run, if all sleep for good.
func sleepingThreads() (ran map[string]string, all bool) {
	threads, err := os.ReadDir("/proc/self/task")
	ran = map[string]string{}
	for _, t := range threads {
		read := func(name string) []byte {
			text, _ := os.ReadFile("/proc/self/task/" + t.Name() + "/" + name) // a thread that tells nothing may be awake
			return text
		}
		if string(read("comm")) == "libmuster\n" {
			continue
		} else if !sleepsForGood(string(read("syscall"))) {
			return nil, false
		}
		_, switches, _ := bytes.Cut(read("status"), []byte("voluntary_ctxt_switches"))
		ran[t.Name()] = string(switches)
	}
	return ran, err == nil
}

// sleepsForGood takes a thread's system call, as /proc shows it. Locks, condition variables, joins and idle OpenMP
// threads all wait on a futex without a time limit, which only another thread can end, unless the memory is shared.
func sleepsForGood(syscall string) bool {
	const wait, waitBitset, private, realtime = 0, 9, 128, 256
	var number int
	var word, op, value, limit uintptr
	if _, err := fmt.Sscanf(syscall, "%d %v %v %v %v", &number, &word, &op, &value, &limit); err != nil {
		return false
	}
	command := uint32(op) &^ (private | realtime)
	return number == unix.SYS_FUTEX && (command == wait || command == waitBitset) && limit == 0 &&
		(op&private != 0 || !strings.HasSuffix(mappingAt(word).permissions, "s"))
}
