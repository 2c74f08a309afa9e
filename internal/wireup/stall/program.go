package stall

import (
	"runtime"

	"github.com/muster-mpi/muster/internal/site"
)

// Program is what only a language's face knows of a rank.
type Program interface {
	// Locate names the call that the calling goroutine waits in, and the place of that.
	Locate() Wait
	// Idle reports whether nothing but a message can make the process do more for the job.
	// It is asked only while some call waits.
	Idle() bool
	// HasTimers reports whether the timers of Go's runtime are the program's.
	HasTimers() bool
}

// Go is the Program of a rank that is written in Go.
type Go struct{}

// Locate implements Program.
func (Go) Locate() Wait {
	callers := make([]uintptr, 64)
	call := site.OfGoCall(callers[:runtime.Callers(1, callers)])
	w := Wait{Call: call.Name, Site: call.Site, Returned: call.Returned}
	if call.Panic.File != "" {
		w.Panic = call.Panic.String()
	}
	return w
}

// Idle implements Program.
func (Go) Idle() bool { return GoroutinesAreIdle() }

// HasTimers implements Program.
func (Go) HasTimers() bool { return true }
