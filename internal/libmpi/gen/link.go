package gen

import (
	"fmt"
	"reflect"
	"strings"
	"unicode"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Link returns link.h, which declares for a front what it shares with the core, and the functions that are written by hand.
func Link(abi api.ABI) string {
	var t text
	t.line("/* Code generated from muster's table; DO NOT EDIT. */\n#pragma once\n")
	t.line("#include \"mpi.h\"\n\n#include <stdbool.h>\n\n#pragma GCC visibility push(hidden)\n")
	t.line("#define MUSTER_ABI_%s 1", strings.ToUpper(abi.String()))
	t.line("#define MUSTER_LIBRARY_VERSION %q", api.LibraryVersion)
	t.line("#define MUSTER_FACT_HASH %#xU", uint64(api.FactHash))
	t.line("enum { MUSTER_ABI = %d, MUSTER_STATUS_HIDDEN = %d };", abi, abi.Status().Hidden)
	t.line("enum { MUSTER_RESUME = %d, MUSTER_EXIT = %d, MUSTER_NUM_FACTS = %d };", api.Resume, api.Exit, api.NumFacts)
	t.line("enum { MUSTER_COMM_FACT = %d, MUSTER_TYPE_FACT = %d };", api.CommFact, api.TypeFact)
	declared := map[reflect.Type]bool{}
	for _, s := range []reflect.Type{reflect.TypeFor[api.Call](), reflect.TypeFor[api.Setup](), reflect.TypeFor[api.Shared]()} {
		t.structure(s, declared)
	}
	t.line("\nextern const void *const muster_objects[];")
	for _, f := range functionsOf(abi) {
		if f.Quick {
			t.line("%s;", prototype(f, "bool", "quick_"+short(f)))
		} else if f.Local {
			t.line("%s;", prototype(f, f.Result, "local_"+short(f)))
		}
	}
	t.line("\n#pragma GCC visibility pop")
	return t.String()
}

// structure declares a Go struct in C, after those that it holds.
func (t *text) structure(s reflect.Type, declared map[reflect.Type]bool) {
	if declared[s] {
		return
	}
	declared[s] = true
	var fields text
	for f := range s.Fields() {
		element, dimensions := f.Type, ""
		for ; element.Kind() == reflect.Array; element = element.Elem() {
			dimensions += fmt.Sprintf("[%d]", element.Len())
		}
		c := element.Kind().String() + "_t"
		if element.Kind() == reflect.Struct {
			t.structure(element, declared)
			c = "struct muster_" + snake(element.Name())
		}
		fields.line("    %s %s%s;", c, snake(f.Name), dimensions)
	}
	t.line("\nstruct muster_%s {\n%s};", snake(s.Name()), fields.String())
	t.line("_Static_assert(sizeof(struct muster_%s) == %d, \"as in Go\");", snake(s.Name()), s.Size())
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
