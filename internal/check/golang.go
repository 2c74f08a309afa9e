package check

import (
	"runtime"
	"sync"

	"github.com/muster-mpi/muster/internal/site"
)

// LocateInGo returns a Face's Locate for package mpi.
func LocateInGo() func() *Call {
	var known sync.Map
	return func() *Call {
		var callers [16]uintptr
		n := runtime.Callers(2, callers[:])
		c, ok := known.Load(callers)
		if !ok {
			made := site.OfGoCall(callers[:n:n])
			if made.Returned {
				made.Site.Function = "the end of the program"
			}
			c, _ = known.LoadOrStore(callers, NewCall(Call{Name: made.Name, Site: made.Site}))
		}
		return c.(*Call)
	}
}
