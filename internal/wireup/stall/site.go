package stall

import (
	"runtime"
	"slices"
	"strings"
)

// Locate takes the callers of a goroutine that waits in the library. It finds the outermost
// call into package mpi, who made it, and whether that is running because of a panic.
func Locate(callers []uintptr) (w Wait) {
	panicking := false
	for frames, more := runtime.CallersFrames(callers), len(callers) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		name, inMPI := strings.CutPrefix(f.Function, Module+"/mpi.")
		switch {
		case name == "Main" || strings.HasPrefix(f.Function, Module+"/mpi/mpitest."):
			w.Returned = w.File == ""
			return w
		case inMPI && w.File == "":
			name = strings.ReplaceAll(name, "[...]", "")
			w.Call = name[strings.LastIndexByte(name, '.')+1:]
		case f.Function == "runtime.gopanic":
			panicking = true
		case inMPI, inEngine(f.Function), strings.HasPrefix(f.Function, "runtime."):
		case panicking:
			if w.Panic = where(f.File, f.Line); w.File == "" {
				w.File, w.Line = f.File, f.Line
			}
			return w
		case w.File == "":
			w.File, w.Line = f.File, f.Line
		}
	}
	return w
}

// inEngine reports whether a function is in the library, below package mpi.
func inEngine(function string) bool {
	rest, ok := strings.CutPrefix(function, Module+"/internal/")
	layer, _, _ := strings.Cut(strings.ReplaceAll(rest, "/", "."), ".")
	return ok && slices.Contains([]string{"core", "comm", "datatype", "wireup"}, layer)
}
