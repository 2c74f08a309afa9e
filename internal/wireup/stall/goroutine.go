package stall

import (
	"runtime"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/site"
)

// Frame is a function on a goroutine's stack, and an address in it.
type Frame struct {
	Function string
	PC       uintptr
}

// Harmless reports whether a goroutine can do nothing for the job until another of its process
// does, or a signal comes. It takes the stack, innermost first. A receive from a channel is
// not harmless: the channel could be a timer's.
func Harmless(stack []Frame) bool {
	for i, f := range stack {
		switch f.Function {
		case "sync.(*WaitGroup).Wait", "sync.(*Cond).Wait", "internal/sync.(*Mutex).lockSlow",
			"sync.runtime_SemacquireRWMutex", "sync.runtime_SemacquireRWMutexR",
			"os/signal.loop", "runtime/pprof.profileWriter", "runtime.ReadTrace",
			site.Module + "/internal/comm.(*Engine).sleep":
			return true
		case "net/http.(*Server).Serve", "net/http.(*conn).serve":
			waiting := slices.ContainsFunc(stack[:i], func(f Frame) bool {
				return f.Function == "net.(*TCPListener).Accept" || f.Function == "net/http.(*connReader).Read"
			})
			return waiting && linksAfter(f.PC, "net/http/pprof.")
		}
		if strings.HasPrefix(f.Function, "os/signal.NotifyContext.") {
			return true
		}
	}
	for _, f := range slices.Backward(stack) {
		if !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "sync.") {
			return site.InEngine(f.Function)
		}
	}
	// Go keeps this much for a C thread that has called it and returned. That is judged as a thread.
	return len(stack) == 1 && stack[0].Function == "runtime.goexit"
}

// linksAfter reports whether the program has a package, whose code would come after an address in
// one that it imports. An HTTP server may bring work, unless it is there to serve profiles.
func linksAfter(pc uintptr, prefix string) bool {
	const step, gap = 256, 16 << 10 // much less than the package's code; more than lies between two functions
	for last := pc; pc-last < gap; pc += step {
		if f := runtime.FuncForPC(pc); f != nil {
			if last = pc; strings.HasPrefix(f.Name(), prefix) {
				return true
			}
		}
	}
	return false
}

// GoroutinesAreIdle reports whether all goroutines of this process are Harmless.
func GoroutinesAreIdle() bool {
	records := make([]runtime.StackRecord, runtime.NumGoroutine()+8)
	n, complete := runtime.GoroutineProfile(records)
	return complete && !slices.ContainsFunc(records[:n], func(r runtime.StackRecord) bool {
		var stack []Frame
		for frames, more := runtime.CallersFrames(r.Stack()), true; more; {
			var f runtime.Frame
			f, more = frames.Next()
			stack = append(stack, Frame{f.Function, f.PC})
		}
		if len(r.Stack()) == len(r.Stack0) {
			stack = append(stack, Frame{Function: "cut short"})
		}
		return !Harmless(stack)
	})
}
