package stacks

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/site"
)

// owner is whose code a frame is.
type owner int

const (
	ofProgram owner = iota
	ofMPI
	ofSystem // the C library, or a language's run time
	ofInterpreter
)

type frame struct {
	Frame
	owner owner
}

// trace is all frames of a thread, the innermost first.
type trace struct {
	native  []frame
	script  []Frame
	running bool
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func isMPILibrary(path string) bool {
	return hasAnyPrefix(filepath.Base(path), "libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx", "libmuster")
}

func ownerOfBinary(path string) owner {
	system := []string{
		"libc.", "libc-", "libm.", "libm-", "libmvec", "libpthread", "librt", "libdl", "ld-linux", "ld-2.",
		"libgcc_s", "libstdc++", "libc++", "libgfortran", "libgomp", "libomp", "libiomp", vdso,
	}
	switch {
	case isMPILibrary(path):
		return ofMPI
	case isPython(path) || strings.Contains(path, "/mpi4py/MPI."):
		return ofInterpreter
	case hasAnyPrefix(filepath.Base(path), system...):
		return ofSystem
	}
	return ofProgram
}

// ownerOfC knows an MPI that is linked statically, and a tool's wrappers, by their names.
func ownerOfC(function string) owner {
	switch {
	case hasAnyPrefix(function, "MPI_", "PMPI_", "MPI::"):
		return ofMPI
	case function == "_start":
		return ofSystem
	}
	return ofProgram
}

func ownerOfGo(function string) owner {
	standard := []string{
		"bufio", "bytes", "container", "context", "crypto", "encoding", "errors", "fmt", "gogo", "internal", "io", "iter", "log",
		"maps", "math", "net", "os", "reflect", "runtime", "slices", "sort", "strconv", "strings", "sync", "syscall", "time", "unicode",
	}
	first, _, _ := strings.Cut(strings.ReplaceAll(function, "/", "."), ".")
	switch {
	case hasAnyPrefix(function, site.Module+"/mpi.", site.Module+"/mpi/") || site.InEngine(function):
		return ofMPI
	case slices.Contains(standard, first) || strings.HasPrefix(function, "golang.org/x/sys/"):
		return ofSystem
	}
	return ofProgram
}

// trim returns the main thread, and those others that run the program and are not a library's helpers.
func trim(traces []trace) (threads []Thread) {
	for i, t := range traces {
		thread := t.trim()
		sharesCode := func(f Frame) bool {
			return slices.ContainsFunc(threads[0].Frames, func(main Frame) bool { return main.Binary == f.Binary })
		}
		if i == 0 && len(t.native)+len(t.script) == 0 {
			return nil
		} else if i == 0 || slices.ContainsFunc(thread.Frames, sharesCode) {
			threads = append(threads, thread)
		}
	}
	return threads
}

// trim keeps the program's frames, and of all that it has called only the name.
func (t trace) trim() (thread Thread) {
	if thread.State = Blocked; t.running {
		thread.State = Computing
	}
	native := t.native
	if t.script != nil {
		// The script's frames stand for all from the interpreter's innermost outwards.
		if i := slices.IndexFunc(native, func(f frame) bool { return f.owner == ofInterpreter }); i >= 0 {
			native = native[:i]
		}
	}
	called := len(native)
	if entry := entryToMPI(native); entry >= 0 {
		thread.State, thread.Call, called = InMPI, nameOfCall(native[:entry+1]), entry+1
	} else {
		if i := slices.IndexFunc(native, func(f frame) bool { return f.owner != ofSystem && f.owner != ofMPI }); i >= 0 && t.script == nil {
			called = i
		}
		if called > 0 {
			outermost := native[called-1]
			thread.Call = cmp.Or(strings.TrimLeft(outermost.Function, "_"), filepath.Base(outermost.Binary))
		}
	}
	for _, f := range native[called:] {
		if f.owner == ofProgram {
			thread.Frames = append(thread.Frames, f.Frame)
		}
	}
	if t.script != nil {
		thread.Frames = slices.DeleteFunc(t.script, func(f Frame) bool { return strings.HasPrefix(f.File, "<frozen ") })
	} else if i := slices.IndexFunc(native[called:], func(f frame) bool { return f.owner == ofInterpreter }); i >= 0 && thread.Frames == nil {
		thread.Frames = []Frame{{Function: "a script, whose lines muster finds in Python 3.11 to 3.14"}}
	}
	return thread
}

// entryToMPI returns the frame by which the program has entered MPI, or -1. What lies further in belongs to MPI
// too, in whichever library, unless MPI has called the program back.
func entryToMPI(frames []frame) (entry int) {
	entry = -1
	var programs []string // the binaries that have called MPI
	for i, f := range slices.Backward(frames) {
		switch {
		case f.owner == ofMPI && entry < 0:
			entry = i
		case f.owner != ofProgram:
		case entry < 0:
			programs = append(programs, f.Binary)
		case slices.Contains(programs, f.Binary) && (f.Binary != frames[entry].Binary || isGoMPI(frames[entry].Function)):
			entry = -1
		}
	}
	return entry
}

func isGoMPI(function string) bool { return strings.HasPrefix(function, site.Module) }

// nameOfCall names a call by its frames inside MPI, in the same way whichever alias or binding they show.
func nameOfCall(inside []frame) string {
	for _, f := range slices.Backward(inside) {
		if name, ok := strings.CutPrefix(f.Function, site.Module+"/mpi."); ok {
			return "mpi." + name[strings.LastIndexByte(name, '.')+1:]
		}
		name := strings.TrimRight(strings.ToLower(f.Function), "_")
		if strings.HasPrefix(name, "ompi_") && strings.HasSuffix(name, "_f") || hasAnyPrefix(name, "pmpi_", "pmpix_") {
			name = name[1:]
		}
		for _, suffix := range []string{"_f08ts", "_f08", "_fts", "_f"} {
			name = strings.TrimSuffix(name, suffix)
		}
		if prefix, rest, _ := strings.Cut(name, "_"); (prefix == "mpi" || prefix == "mpix") && rest != "" && f.owner == ofMPI {
			return strings.ToUpper(prefix+"_"+rest[:1]) + rest[1:]
		}
	}
	return "MPI" // its first function has left by a jump
}
