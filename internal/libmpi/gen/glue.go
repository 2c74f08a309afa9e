package gen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Glue returns the Go source that reads each function's arguments, calls its method, and stores the results.
// The compiler thus checks the table against the methods.
func Glue() string {
	var t, cases text
	t.Line("// Code generated from muster's table; DO NOT EDIT.\n\npackage main\n")
	t.Line("import \"github.com/muster-mpi/muster/internal/libmpi/face\"")
	for number, f := range api.Functions() {
		if f.Local {
			continue
		}
		cases.Line("\tcase %d:\n\t\tcall%[1]d(l, f)", number)
		t.Line("\n// %s\n//\n//go:noinline\nfunc call%d(l *face.Library, f *face.Frame) {", f.Name, number)
		if f.Converts != "" {
			t.Line("\tf.Return(l.%s.%s(f.Word(0)))", f.Converts, f.Method)
		} else {
			t.glue(f)
		}
		t.Line("}")
	}
	t.Line("\nfunc dispatch(l *face.Library, f *face.Frame, function int64) {\n\tswitch function {\n%s\t}\n}", cases.String())
	return t.String()
}

func (t *text) glue(f api.Function) {
	var args, results, stores []string
	if f.Partly {
		args = append(args, fmt.Sprintf("face.Occasion{Form: face.%s, Note: f.Int(%d)}", cmp.Or(f.Form, api.Blocking), len(f.Passed())))
	} else if f.Form != "" {
		args = append(args, "face."+string(f.Form))
	}
	if f.TellsLarge {
		args = append(args, fmt.Sprint(f.Large))
	}
	if f.Tool {
		t.Line("\tf.ReturnErrors()")
	}
	if strings.HasPrefix(f.Name, "MPI_File_") || strings.HasPrefix(f.Name, "MPI_Register_datarep") {
		t.Line("\tf.OnFiles()")
	}
	i := 0
	for _, p := range f.Params {
		if p.Absent {
			args = append(args, "face.Status{}")
			continue
		}
		a := argument{p, f, i}
		if i++; p.Mode == api.Out && !p.Array || p.Mode == api.Out && p.Kind.Name == "string" {
			t.Line("\tf.Out(%d)", a.index)
		} else if p.Unused {
			t.Line("\t%s", a.read())
		} else if p.Mode != api.Out {
			t.Line("\ta%d := %s", a.index, a.read())
			args = append(args, fmt.Sprint("a", a.index))
		}
		if p.Mode == api.Out || p.Mode == api.InOut && !p.Kind.Handle {
			if stores = append(stores, a.store()); p.Kind.Name != "length" {
				results = append(results, fmt.Sprint("r", a.index))
			}
		}
	}
	if f.Form == api.Blocking {
		results = append(results, "_")
	}
	t.Line("\tif f.Refused() {\n\t\treturn\n\t}")
	t.Line("\t%s := l.%s(%s)", strings.Join(append(results, "err"), ", "), f.Method, strings.Join(args, ", "))
	for _, store := range stores {
		t.Line("\t%s", store)
	}
	t.measure(f)
	t.Line("\tf.Finish(err)")
}

// argument is a parameter, and its place among those that C passes.
type argument struct {
	api.Param
	of    api.Function
	index int
}

// width returns the bytes of an integer.
func (a argument) width() int {
	if a.Kind.C == "int" {
		return 4
	}
	return 8
}

// length returns an expression for the length of an array.
func (a argument) length() string {
	if a.Length == "" {
		return "face.Unlimited"
	}
	return fmt.Sprintf("f.Int(%d)", slices.IndexFunc(a.of.Passed(), func(p api.Param) bool { return p.Name == a.Length }))
}

func (a argument) read() string {
	need := map[string]string{"": "face.Required", "?": "face.Nullable", "~": "face.Unchecked"}[a.Need]
	table := "l." + a.Kind.Go
	switch k := a.Kind; {
	case k.Handle && a.Mode == api.InOut && a.Array:
		return fmt.Sprintf("%s.Slots(f, %d, %s)", table, a.index, a.length())
	case k.Handle && a.Mode == api.InOut:
		return fmt.Sprintf("%s.Slots(f, %d, 1)", table, a.index)
	case k.Handle && a.Mode == api.Freed:
		return fmt.Sprintf("%s.Freed(f, %d)", table, a.index)
	case k.Handle && a.Mode == api.ByAddress:
		return fmt.Sprintf("%s.Pointed(f, %d)", table, a.index)
	case k.Handle && a.Length != "":
		return fmt.Sprintf("%s.List(f, %d, %s, %s)", table, a.index, a.length(), need)
	case k.Handle && a.Array:
		return fmt.Sprintf("%s.View(f, %d)", table, a.index)
	case k.Handle:
		return fmt.Sprintf("%s.Arg(f, %d, %s)", table, a.index, need)
	case a.Name == "array_of_statuses": // whose length is always the first argument
		return fmt.Sprintf("f.Statuses(%d, f.Int(0))", a.index)
	case a.Mode == api.InOut:
		return fmt.Sprintf("f.IntAt(%d, %d)", a.index, a.width())
	case a.Length != "":
		return fmt.Sprintf("f.IntList(%d, %d, %s)", a.index, a.width(), a.length())
	case a.Array:
		return fmt.Sprintf("f.Ints(%d, %d)", a.index, a.width())
	}
	return fmt.Sprintf("f.%s(%d)", a.Kind.Go, a.index)
}

func (a argument) store() string {
	switch k := a.Kind; {
	case k.Handle && a.Array:
		return fmt.Sprintf("l.%s.SetList(f, %d, r%[2]d)", k.Go, a.index)
	case k.Handle:
		return fmt.Sprintf("l.%s.Set(f, %d, r%[2]d)", k.Go, a.index)
	case k.Name == "string":
		return fmt.Sprintf("f.SetString(%d, r%[1]d, %q)", a.index, a.Length)
	case k.Name == "length":
		return fmt.Sprintf("f.SetLength(%d)", a.index)
	case a.Array:
		return fmt.Sprintf("f.SetInts(%d, %d, r%[1]d, %[3]s)", a.index, a.width(), a.length())
	case k.Go == "Flag", k.Go == "Rank", k.Go == "Address":
		return fmt.Sprintf("f.Set%s(%d, r%[2]d)", k.Go, a.index)
	}
	return fmt.Sprintf("f.SetInt(%d, %d, r%[1]d)", a.index, a.width())
}
