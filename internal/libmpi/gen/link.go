package gen

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/coll"
	"github.com/muster-mpi/muster/internal/comm/rma"
	"github.com/muster-mpi/muster/internal/comm/transport/shm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/libmpi/api"
	"github.com/muster-mpi/muster/internal/wireup/tally"
)

// Link returns link.h, which declares for a front what it shares with the core, and the functions that are written
// by hand.
func Link(abi api.ABI) string {
	var t text
	t.Line("/* Code generated from muster's table; DO NOT EDIT. */\n#pragma once\n")
	t.Line("#include \"mpi.h\"\n\n#include <stdbool.h>\n\n#pragma GCC visibility push(hidden)\n")
	t.Line("#define MUSTER_ABI_%s 1", strings.ToUpper(abi.String()))
	t.Line("#define MUSTER_LIBRARY_VERSION %q", api.LibraryVersion)
	t.Line("#define MUSTER_FACT_HASH %#xU", uint64(api.FactHash))
	t.Line("#define MUSTER_SCRIPT_MARK %#xU\nenum { MUSTER_NUM_SCRIPTS = %d };", uint64(api.ScriptMark), api.NumScripts)
	t.Line("enum { MUSTER_ABI = %d, MUSTER_STATUS_HIDDEN = %d };", abi, abi.Status().Hidden)
	t.Line("enum { MUSTER_RESUME = %d, MUSTER_EXIT = %d, MUSTER_NUM_FACTS = %d };", api.Resume, api.Exit, api.NumFacts)
	t.Line("#define MUSTER_FILE_MARK %#xU\n#define MUSTER_WIN_MARK %#xU", api.HandleMark("file"), api.HandleMark("win"))
	t.Line("#define MUSTER_INDEX_HASH %#xU", uint64(tally.IndexHash))
	declared := map[reflect.Type]bool{}
	t.constant(map[string]int{
		"Learn": api.Learn, "IndexBits": tally.IndexBits, "NumTracks": tally.NumTracks,
		"Any": comm.Any, "LeastAddress": api.LeastAddress, "PrefetchAhead": shm.PrefetchAhead,
		"PrefetchMost": shm.PrefetchMost,
		"NumSlots":     comm.NumSlots, "NoSlot": comm.NoSlot, "SlotFree": int(comm.SlotFree), "SlotPosted": int(comm.SlotPosted),
		"SlotSent": int(comm.SlotSent), "SlotReceived": int(comm.SlotReceived), "SlotTaken": int(comm.SlotTaken),
		"LaneEager": comm.LaneEager, "LaneKind": int(comm.LaneKind), "LaneMessageCost": comm.LaneMessageCost,
		"LaneMinRoom": comm.LaneMinRoom, "EpochOpen": int(rma.EpochOpen), "EpochLocked": int(rma.EpochLocked),
		"CommFact": int(api.CommFact), "TypeFact": int(api.TypeFact), "WinFact": int(api.WinFact),
		"Signed": int(api.Signed), "Real": int(api.Real), "Barrier": int(comm.Barrier), "Allreduce": int(comm.Allreduce),
		"SlotRunning": int(comm.SlotRunning), "StepSend": int(comm.StepSend), "StepRecv": int(comm.StepRecv),
		"StepCopy": int(comm.StepCopy), "MaxCompared": comm.MaxCompared,
		"NumHabits": comm.NumHabits, "NumStanding": comm.NumStanding,
		"Sum": int(datatype.Sum), "Min": int(datatype.Min), "Max": int(datatype.Max),
	})
	for _, s := range []reflect.Type{
		reflect.TypeFor[comm.Lanes](), reflect.TypeFor[comm.Route](), reflect.TypeFor[shm.Ring](),
		reflect.TypeFor[coll.AreaSlot](), reflect.TypeFor[rma.Access](), reflect.TypeFor[tally.Books](),
		reflect.TypeFor[api.Call](), reflect.TypeFor[api.Setup](), reflect.TypeFor[api.Shared](),
	} {
		t.structure(s, declared)
	}
	t.Line("\nextern const void *const muster_objects[];")
	for _, f := range functionsOf(abi) {
		if f.Quick {
			t.Line("%s;", quickPrototype(f, "bool", "quick_"+short(f)))
		} else if f.Local {
			t.Line("%s;", prototype(f, f.Result, "local_"+short(f)))
		}
	}
	t.Line("\n#pragma GCC visibility pop")
	return t.String()
}

func (t *text) constant(values map[string]int) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		t.Line("enum { MUSTER_%s = %d };", strings.ToUpper(snake(name)), values[name])
	}
}

// structure declares a Go struct in C, after those that it holds.
func (t *text) structure(s reflect.Type, declared map[reflect.Type]bool) {
	if declared[s] {
		return
	}
	declared[s] = true
	var fields text
	for f := range s.Fields() {
		name, element, dimensions := snake(f.Name), f.Type, ""
		if f.Name == "_" {
			name = fmt.Sprint("padding", f.Offset)
		}
		for ; element.Kind() == reflect.Array; element = element.Elem() {
			dimensions += fmt.Sprintf("[%d]", element.Len())
		}
		switch {
		case slices.Contains([]string{"Route", "Script", "Standing"}, s.Name()) && !f.IsExported(): // only Go's
			fields.Line("    uintptr_t %s[%d];", name, f.Type.Size()/8)
		case element.Kind() == reflect.Slice:
			fields.Line("    %s *%s;\n    uintptr_t %[2]s_len, %[2]s_cap;", t.typeOf(element.Elem(), declared), name)
		default:
			fields.Line("    %s %s%s;", t.typeOf(element, declared), name, dimensions)
		}
	}
	t.Line("\nstruct muster_%s {\n%s};", snake(s.Name()), fields.String())
	t.Line("_Static_assert(sizeof(struct muster_%s) == %d, \"as in Go\");", snake(s.Name()), s.Size())
}

// typeOf returns C's name for a Go type, which it declares if need be.
func (t *text) typeOf(g reflect.Type, declared map[reflect.Type]bool) string {
	switch kind := g.Kind(); {
	case g == reflect.TypeFor[atomic.Bool]():
		return "uint32_t"
	case g.PkgPath() == "sync/atomic":
		return strings.ToLower(g.Name()) + "_t"
	case kind == reflect.Struct:
		t.structure(g, declared)
		return "struct muster_" + snake(g.Name())
	case kind == reflect.Pointer:
		return t.typeOf(g.Elem(), declared) + " *"
	case kind == reflect.UnsafePointer:
		return "void *"
	case kind == reflect.Int:
		return "intptr_t"
	case kind == reflect.Bool:
		return "bool"
	default:
		return kind.String() + "_t"
	}
}

func snake(camel string) string {
	var b strings.Builder
	for i, r := range camel {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(camel[i-1])) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}
