package site

import (
	"runtime"
	"slices"
	"strings"
)

// Module is this module's path, by which a Go stack frame is told from the program's.
const Module = "github.com/muster-mpi/muster"

// InEngine reports whether a Go function is in the library, below package mpi.
func InEngine(function string) bool {
	rest, ok := strings.CutPrefix(function, Module+"/internal/")
	layer, _, _ := strings.Cut(strings.ReplaceAll(rest, "/", "."), ".")
	return ok && !slices.Contains([]string{"bench", "cli", "libmpi"}, layer)
}

// GoCall is a call into package mpi.
type GoCall struct {
	Name     string // of the function or method; "" for a goroutine of the library's own
	Site     Site   // zero if a go statement made the call, or if Returned
	Returned bool   // the program's function has ended, and the library has made the call for it
	Panic    Site   // of the panic that the call was deferred for
}

// OfGoCall takes what runtime.Callers has given inside the library. It finds the outermost call into package mpi, who
// made it, and whether that is running because of a panic.
func OfGoCall(callers []uintptr) (c GoCall) {
	panicking := false
	for frames, more := runtime.CallersFrames(callers), len(callers) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		here := Site{File: f.File, Line: f.Line, Function: f.Function}
		name, inMPI := strings.CutPrefix(f.Function, Module+"/mpi.")
		switch {
		case name == "Main" || strings.HasPrefix(f.Function, Module+"/mpi/mpitest."):
			c.Returned = c.Site.File == ""
			return c
		case inMPI && c.Site.File == "":
			name = strings.ReplaceAll(name, "[...]", "")
			c.Name = name[strings.LastIndexByte(name, '.')+1:]
		case f.Function == "runtime.gopanic":
			panicking = true
		case inMPI, InEngine(f.Function), strings.HasPrefix(f.Function, "runtime."):
		case panicking:
			if c.Panic = here; c.Site.File == "" {
				c.Site = here
			}
			return c
		case c.Site.File == "":
			c.Site = here
		}
	}
	return c
}
