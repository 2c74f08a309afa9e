package stall

import (
	"runtime"
	"slices"
	"strings"
)

// Harmless reports whether a goroutine can do nothing until another of its
// process does. It takes the functions on its stack, innermost first. A receive
// from a channel is not harmless: the channel could be a timer's.
func Harmless(stack []string) bool {
	for _, name := range stack {
		switch name {
		case "sync.(*WaitGroup).Wait", "sync.(*Cond).Wait", "internal/sync.(*Mutex).lockSlow", "sync.runtime_SemacquireRWMutex",
			"sync.runtime_SemacquireRWMutexR", "os/signal.loop", Module + "/internal/comm.(*Engine).sleep":
			return true
		}
	}
	for _, name := range slices.Backward(stack) {
		if !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(name, "sync.") {
			return strings.HasPrefix(name, Module+"/internal/comm") || strings.HasPrefix(name, Module+"/internal/wireup")
		}
	}
	return false
}

// ProcessIsIdle reports whether all goroutines of this process are Harmless.
func ProcessIsIdle() bool {
	records := make([]runtime.StackRecord, runtime.NumGoroutine()+8)
	n, complete := runtime.GoroutineProfile(records)
	return complete && !slices.ContainsFunc(records[:n], func(r runtime.StackRecord) bool {
		var stack []string
		for frames, more := runtime.CallersFrames(r.Stack()), true; more; {
			var f runtime.Frame
			f, more = frames.Next()
			stack = append(stack, f.Function)
		}
		if len(r.Stack()) == len(r.Stack0) {
			stack = append(stack, "cut short")
		}
		return !Harmless(stack)
	})
}
