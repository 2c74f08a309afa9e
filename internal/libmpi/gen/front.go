package gen

import (
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Front returns the C source of all that an interface exports. A function only hands its arguments to the core.
func Front(abi api.ABI) string {
	var t text
	t.Line("/* Code generated from muster's table; DO NOT EDIT. */\n#include \"replay.h\"\n#include \"tally.h\"\n")
	t.objects(abi)
	t.timedNames(abi)
	for number, f := range functionsOf(abi) {
		t.function(number, f)
		if abi == api.OpenMPI && f.Form == api.Persistent && !f.Large && f.Params[len(f.Params)-2].Name == "info" {
			t.earlyNames(f)
		}
	}
	return t.String()
}

func (t *text) objects(abi api.ABI) {
	var addresses []string
	defined := map[string]bool{"": true}
	for _, h := range abi.Handles() {
		if k, _ := api.KindNamed(h.Type); !defined[h.Symbol] {
			t.Line("_Alignas(64) char %s[%d];", h.Symbol, k.Object)
		}
		if defined[h.Symbol] = true; h.Symbol != "" {
			addresses = append(addresses, h.Symbol)
		}
	}
	t.Line("const void *const muster_objects[] = {%s};\n", strings.Join(append(addresses, "0"), ", "))
	for _, c := range abi.Constants() {
		switch {
		case c.Variable:
			t.Line("%s const MPI_%s = (%[1]s)%[3]d;", c.Type, c.Name, c.Value)
		case defined[c.Symbol]:
		case strings.HasSuffix(c.Name, "DUP_FN"):
			t.Line("MUSTER_DUP_FN(%s)", c.Symbol)
		case strings.HasSuffix(c.Name, "COPY_FN"):
			t.Line("MUSTER_NULL_COPY_FN(%s)", c.Symbol)
		default:
			t.Line("int %s(void) { return MPI_SUCCESS; }", c.Symbol)
		}
		defined[c.Symbol] = true
	}
}

func (t *text) function(number int, f api.Function) {
	var names, words []string
	for _, p := range f.Passed() {
		if p.Kind.C == "..." {
			continue
		}
		word := "(uintptr_t)" + p.Name
		if p.Kind.Handle && p.Mode == api.In && !p.Array && p.Kind.Name != "file" {
			word = "MUSTER_WORD(" + p.Name + ")"
		}
		names, words = append(names, p.Name), append(words, word)
	}
	if f.Quick && timed(f) {
		t.talliedQuick(number, f, names)
	}
	t.Line("\n%s {", prototype(f, f.Result, "P"+f.Name))
	if f.Local {
		t.Line("    return local_%s(%s);", short(f), strings.Join(names, ", "))
	} else {
		if f.Partly {
			t.Line("    uintptr_t note = 0;")
		}
		t.tryQuick(f, names)
		if f.Partly {
			words = append(words, "note")
		}
		t.Line("    uintptr_t words[] = {%s};", strings.Join(append(words, "0")[:max(len(words), 1)], ", "))
		if f.Replay && f.Form != api.Persistent {
			t.tryReplay(number, f)
		}
		t.Line("    return (%s)muster_call(%d, words, __builtin_return_address(0));", f.Result, number)
	}
	t.Line("}\n%s __attribute__((weak, alias(\"P%s\")));", prototype(f, f.Result, f.Name), f.Name)
}

// tryReplay tells the front which words are which. The note's stands for any that the function lacks.
func (t *text) tryReplay(number int, f api.Function) {
	params := f.Passed()
	place := func(kind string) int {
		if i := slices.IndexFunc(params, func(p api.Param) bool { return p.Kind.Name == kind }); i >= 0 {
			return i
		}
		return len(params)
	}
	t.Line("    if (muster_replay(words, (struct muster_shape){%d, %d, %d, %d, %d}, __builtin_return_address(0)))",
		number, place("data"), place("buf"), place("comm"), len(params))
	t.Line("        return MPI_SUCCESS;")
}

// quickPrototype is that of a function's quick form, under some name.
func quickPrototype(f api.Function, result, name string) string {
	if notes(f) {
		return strings.TrimSuffix(prototype(f, result, name), ")") + ", uintptr_t *note)"
	}
	return prototype(f, result, name)
}

// notes reports whether the quick form may leave a part of its call to the core.
func notes(f api.Function) bool { return f.Partly && !f.Replay }

// earlyNames exports a persistent collective as Open MPI 4.1 had it, before it was in the standard.
func (t *text) earlyNames(f api.Function) {
	for _, prefix := range []string{"MPIX_", "PMPIX_"} {
		t.Line("%s __attribute__((weak, alias(\"P%s\")));", prototype(f, f.Result, prefix+short(f)), f.Name)
	}
}
