package fortran

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

const generatedC = "/* Code generated from muster's table; DO NOT EDIT. */"

// hasSections reports whether an interface's mpi_f08 passes a descriptor for each buffer.
func hasSections(abi api.ABI) bool { return abi != api.OpenMPI }

// Header returns binding.h, which tells the code in the folder calls about the plans and an interface.
func Header(abi api.ABI) string {
	var t text
	t.Line("%s\n#pragma once\n\n#define MUSTER_ABI_%s 1", generatedC, strings.ToUpper(abi.String()))
	if hasSections(abi) {
		t.Line("#define MUSTER_SECTIONS 1")
	}
	t.Line("enum { MUSTER_MAX_ARGUMENTS = %d };", maxArguments)
	t.Line("enum { MUSTER_INDEX_BITS = %d, MUSTER_FIRST_INT = %d };", api.IndexBits, api.FirstInt)
	t.Line("enum muster_event { MUSTER_STARTING = %d, MUSTER_COMPLETING = %d, MUSTER_FREEING = %d };",
		api.Starting, api.Completing, api.Freeing)
	t.Line("enum muster_passing {")
	for _, p := range passings() {
		t.Line("    MUSTER_%s,", p)
	}
	t.Line("};\n/* A kind of handle is the top of its mark. */\nenum muster_kind {")
	for _, k := range api.HandleKinds() {
		t.Line("    %s = %d,", kindInC(k.Name), api.HandleMark(k.Name)>>api.IndexBits)
	}
	t.Line("    MUSTER_KINDS\n};")
	eachBlock(abi, func(p place) { t.Line("extern char %s[%d];", p.symbol, p.size) })
	for _, s := range specials() {
		old, f08 := s.places(abi)
		t.Line("#define MUSTER_OLD_%s %s\n#define MUSTER_F08_%[1]s %[3]s", s.name, old.address(), f08.address())
	}
	return t.String()
}

// Exports returns the C source of all that an interface's Fortran library exports.
func Exports(abi api.ABI) string {
	var t text
	t.Line("%s\n#include \"procedures.h\"\n", generatedC)
	eachBlock(abi, func(p place) { t.Line("_Alignas(16) char %s[%d];", p.symbol, p.size) })
	if abi == api.OpenMPI {
		t.predefinedObjects()
	}
	all, _ := routines(abi) // a test reports the rows that are left out
	for _, r := range all {
		t.plan(abi, r)
		t.entries(abi, r)
	}
	t.procedures(abi)
	return t.String()
}

// predefinedObjects lists Open MPI's by their values in Fortran.
func (t *text) predefinedObjects() {
	t.Line("const struct muster_objects muster_predefined[MUSTER_KINDS] = {")
	for _, k := range api.HandleKinds() {
		var objects []string
		for _, h := range api.OpenMPI.Handles() {
			if h.Type == k.Name && !h.Absent {
				objects = append(objects, slices.Repeat([]string{"0"}, max(0, int(h.Fortran)+1-len(objects)))...)
				objects[h.Fortran] = h.Symbol
			}
		}
		t.Line("    [%s] = {%d, (const void *const[]){%s}},",
			kindInC(k.Name), len(objects), strings.Join(objects, ", "))
	}
	t.Line("};")
}

func (t *text) plan(abi api.ABI, r routine) {
	// A profiler for C sees the calls of Fortran, as in MPICH. Those for Open MPI wrap both, and would count twice.
	called := r.Name
	if abi == api.OpenMPI {
		called = "P" + called
	}
	var arguments []string
	finishes, texts := false, 0
	for _, a := range r.arguments {
		if a.passing == handlesIn || a.passing == handlesOut || a.passing == handlesBoth || a.passing == peerTypes {
			if abi.HandleSize(strings.ToLower(a.of[len("MPI_"):])) == 4 {
				a.passing = asIs
			}
		}
		if a.typ == character {
			texts++
			a.other = fmt.Sprint(len(r.arguments) + texts)
		}
		finishes = finishes || slices.Index(passings(), a.passing) >= slices.Index(passings(), handlesIn)
		arguments = append(arguments,
			fmt.Sprintf("{MUSTER_%s, %s, %s}", a.passing, cmp.Or(a.detail, "0"), cmp.Or(a.other, "0")))
	}
	t.Line("\nextern muster_function c_%s __asm__(%q);", r.Name, called)
	t.Line("static const struct muster_plan plan_%s = {c_%[1]s, %[1]q, %d, %t, {%s}};",
		r.Name, len(r.arguments), finishes, cmp.Or(strings.Join(arguments, ", "), "{0}"))
}

// entries defines a routine's stubs, each under all its names.
func (t *text) entries(abi api.ABI, r routine) {
	names := map[string][]string{} // by style
	if !r.isLarge() {
		names["OLD"] = twins(r.Name)
		if r.named("baseptr") >= 0 {
			names["OLD"] = append(names["OLD"], twins(r.Name+"_cptr")...)
		}
	}
	style := "OLD"
	if hasSections(abi) && r.takes(choice) {
		style = "DESCRIBED"
	} else if r.named("buffer_addr", "array_of_errcodes") >= 0 {
		style = "F08"
	}
	if !r.Hidden {
		names[style] = append(names[style], f08Names(abi, r.specific(hasSections(abi)))...)
	}
	var parameters, given, lengths []string
	for i, a := range r.arguments {
		if a.passing == omitted {
			given = append(given, "0")
			continue
		}
		given, parameters = append(given, fmt.Sprint("a", i)), append(parameters, fmt.Sprint("a", i))
		if a.typ == character {
			lengths = append(lengths, fmt.Sprint("n", i))
		}
	}
	given, parameters = slices.Concat(given, []string{"e"}, lengths), slices.Concat(parameters, []string{"e"}, lengths)
	for _, style := range []string{"OLD", "F08", "DESCRIBED"} {
		if names[style] != nil {
			stub := style + "_" + r.Name
			t.Line("static void %s(void *%s) { MUSTER_RUN(&plan_%s, MUSTER_%s, (void *[]){%s}); }",
				stub, strings.Join(parameters, ", void *"), r.Name, style, strings.Join(given, ", "))
			t.export(stub, names[style]...)
		}
	}
}

// twins returns the symbols of an external procedure, and of its twin for profilers.
func twins(name string) []string {
	name = strings.ToLower(name) + "_"
	return []string{name, "p" + name}
}

// f08Names returns the symbols of a procedure of mpi_f08.
func f08Names(abi api.ABI, specific string) []string {
	names := twins(specific)
	if abi != api.MPICH {
		return names
	}
	if name, ending, large := strings.Cut(names[0], "_c_f08"); large { // as MPICH 4.0 has it
		names = append(names, name+"_f08"+ending+"large_")
	}
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, "mpi_"); ok {
			names = append(names, "pmpir_"+rest)
		}
	}
	return names
}

func (t *text) export(function string, symbols ...string) {
	for _, symbol := range symbols {
		t.Line("MUSTER_EXPORT(%s, %s);", function, symbol)
	}
}
