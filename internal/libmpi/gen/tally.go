package gen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// This file writes what --profile needs: which calls are timed, and how many bytes each moves.

// timed reports whether a profile has f. It leaves out the questions that the front answers, since two readings of the
// clock would take many times as long as they do.
func timed(f api.Function) bool {
	answers := f.Quick && slices.ContainsFunc(f.Params, func(p api.Param) bool { return p.Mode == api.Out }) &&
		!slices.ContainsFunc(f.Params, func(p api.Param) bool { return p.Kind.Name == "request" })
	return !answers && !f.Local && !f.Tool && f.Converts == ""
}

// timedNames writes them by their numbers. They are no pointers, which the loader would have to fill in.
func (t *text) timedNames(abi api.ABI) {
	t.Line("const char muster_timed[%d][MUSTER_NAME_ROOM] = {", len(api.Functions()))
	for number, f := range functionsOf(abi) {
		if timed(f) {
			// A large-count form is the same call to its user. A name that leaves no room for its end does not compile.
			t.Line("    [%d] = \"%s\\0\",", number, strings.TrimSuffix(f.Name, "_c"))
		}
	}
	t.Line("};")
}

// cargo is the parameters that say what a function moves. Each is an index among those that C passes, or -1.
type cargo struct {
	count, datatype, peer int // one item if there is no count
	status                int // of a blocking receive
	comm                  int // of a collective whose bytes only the core knows
	win                   int
	takes                 bool // from the window
}

func cargoOf(f api.Function) cargo {
	params := f.Passed()
	named := func(names ...string) int {
		for _, name := range names {
			if i := slices.IndexFunc(params, func(p api.Param) bool { return p.Name == name && p.Mode != api.Out }); i >= 0 {
				return i
			}
		}
		return -1
	}
	c := cargo{-1, -1, -1, -1, -1, -1, false}
	switch {
	case strings.Contains(f.Name, "_init"): // it moves nothing yet
	case named("target_rank") >= 0:
		c.count, c.datatype, c.peer = named("target_count"), named("target_datatype", "datatype"), named("target_rank")
		c.win, c.takes = named("win"), params[0].Kind.Name == "buf"
	case named("dest") >= 0:
		c.count, c.datatype, c.peer = named("count", "sendcount"), named("datatype", "sendtype"), named("dest")
	case named("buf") >= 0 && named("source", "message") >= 0 && named("status") >= 0:
		c.status = named("status")
	case named("buf", "buffer", "sendbuf") >= 0 && named("count") >= 0 && named("datatype") >= 0:
		c.count, c.datatype, c.peer = named("count"), named("datatype"), named("source", "root")
	case named("sendbuf") >= 0:
		c.comm = named("comm")
	}
	return c
}

// measure writes the glue that tells the front the bytes of a call.
func (t *text) measure(f api.Function) {
	arg := func(i int, otherwise string) string {
		if i < 0 {
			return otherwise
		}
		return fmt.Sprint("a", i)
	}
	var call string
	switch c := cargoOf(f); {
	case c.win >= 0:
		call = fmt.Sprintf("Accessed(%s, a%d, a%d, a%d, %t)", arg(c.count, "1"), c.datatype, c.peer, c.win, c.takes)
	case c.datatype >= 0:
		call = fmt.Sprintf("Moved(a%d, a%d, %s)", c.count, c.datatype, arg(c.peer, "0"))
	case c.status >= 0:
		call = fmt.Sprintf("Received(a%d)", c.status)
	case c.comm >= 0:
		call = fmt.Sprintf("Gave(a%d)", c.comm)
	default:
		return
	}
	t.Line("\tif f.Tallied() && err == nil {\n\t\tf.%s\n\t}", call)
}

// talliedQuick writes quick_NAME with a timer. If that leaves the call to the core, the timer runs on.
func (t *text) talliedQuick(number int, f api.Function, names []string) {
	c, bytes := cargoOf(f), "0"
	if c.status >= 0 {
		bytes = "muster_received(" + names[c.status] + ")"
	} else if c.datatype >= 0 {
		count := "1"
		if c.count >= 0 {
			count = names[c.count]
		}
		bytes = fmt.Sprintf("muster_bytes(%s, %s)", count, names[c.datatype])
	}
	if c.win >= 0 {
		bytes = fmt.Sprintf("muster_accessed(%s, %s, %s, %t)", bytes, names[c.peer], names[c.win], c.takes)
	}
	if notes(f) {
		names = append(slices.Clone(names), "note")
	}
	head := strings.TrimSuffix(quickPrototype(f, "static __attribute__((noinline)) bool", "tallied_"+short(f)), ")")
	t.Line("\n%s, const void *caller) {", head)
	t.Line("    const bool timed = muster_begin(%d, caller);", number)
	t.Line("    if (!quick_%s(%s))\n        return false;", short(f), strings.Join(names, ", "))
	t.Line("    if (timed)\n        muster_end(%s);\n    return true;\n}", bytes)
}

// tryQuick writes the start of a function that has a quick form, or else is a blocking receive.
func (t *text) tryQuick(f api.Function, names []string) {
	const tallying = "__builtin_expect(muster_shared.books != 0, false)"
	if i := cargoOf(f).status; i >= 0 { // only a status tells how much has come
		t.Line("    MPI_Status own;\n    if (%s && %s == MPI_STATUS_IGNORE)\n        %[2]s = &own;", tallying, names[i])
	}
	if !f.Quick {
		return
	}
	args := strings.Join(names, ", ")
	if notes(f) {
		args += ", &note"
	}
	call := fmt.Sprintf("quick_%s(%s)", short(f), args)
	if timed(f) {
		call = fmt.Sprintf("%s ? tallied_%s(%s, __builtin_return_address(0)) : %s", tallying, short(f), args, call)
	}
	t.Line("    if (%s)\n        return MPI_SUCCESS;", call)
}
