package api

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"
)

//go:embed table/*.txt
var functionTables embed.FS

// Form is how a function runs an operation that has several forms.
type Form string

// The forms, under the names that package face gives them.
const (
	Blocking    Form = "Blocking"
	Nonblocking Form = "Nonblocking"
	Persistent  Form = "Persistent"
)

// Function is one C function. The package's comment explains the flags.
type Function struct {
	Name   string // with MPI_ or MPIX_
	Method string
	Result string // a C type
	Params []Param
	Form   Form // empty if it has only one
	ABIs   []ABI

	Converts string // the Go of a kind of handle, if the function turns one into an integer or back

	Large, TellsLarge          bool
	Quick, Local, Tool, Hidden bool
	Partly, Replay             bool
}

// Mode is the way that a parameter goes.
type Mode byte

// The modes.
const (
	In        Mode = 0
	Out       Mode = '>'
	InOut     Mode = '='
	Freed     Mode = '-'
	ByAddress Mode = '*'
)

// Param is a parameter.
type Param struct {
	Name   string
	Kind   Kind // its C is that of this form of the function
	Mode   Mode
	Need   string // "?", "~" or empty
	Array  bool
	Length string
	Unused bool // it is checked, and the method does not take it
	Absent bool // the method takes it, and this form of the function lacks it
}

// Functions returns all functions of all interfaces. The front and the core know each by its index.
func Functions() (all []Function) {
	names, _ := fs.Glob(functionTables, "table/*.txt") // the pattern is well formed
	for _, name := range names {
		text, _ := functionTables.ReadFile(name) // it has just been listed
		for row := range strings.Lines(strings.ReplaceAll(string(text), "\n ", " ")) {
			if row[0] != '#' && row[0] != '\n' {
				all = append(all, parseRow(row)...)
			}
		}
	}
	return append(all, conversions()...)
}

// conversions returns the functions that turn each kind of handle into an integer and back.
func conversions() (all []Function) {
	for _, k := range kinds {
		if !k.Handle {
			continue
		}
		name := strings.ToUpper(k.Name[:1]) + k.Name[1:]
		for _, row := range []string{
			"%s_c2f =ToInt: %[2]s", "%s_toint =ToInt: %[2]s",
			"%s_f2c =FromInt >%[3]s: %[2]s:int", "%s_fromint =FromInt >%[3]s: %[2]s:int",
		} {
			f := parseRow(fmt.Sprintf(row, name, k.Name, k.C))[0]
			f.Converts = k.Go
			all = append(all, f)
		}
	}
	return all
}

func parseRow(row string) []Function {
	head, params, _ := strings.Cut(row, ":")
	flags := strings.Fields(head)
	has := func(flag string) bool { return slices.Contains(flags[1:], flag) }
	f := Function{
		Name: flags[0], Result: "int", Params: parseParams(params), ABIs: ABIs(), TellsLarge: has("large"),
		Quick: has("quick"), Local: has("local"), Tool: has("tool"), Hidden: has("hidden"),
		Partly: has("partly") || has("replay"), Replay: has("replay"),
	}
	for word := range strings.SplitSeq(f.Name, "_") {
		f.Method += strings.ToUpper(word[:1]) + word[1:]
	}
	for _, flag := range flags[1:] {
		switch flag[0] {
		case '=':
			f.Method = flag[1:]
		case '>':
			f.Result = flag[1:]
		case '@':
			f.ABIs = slices.DeleteFunc(f.ABIs, func(a ABI) bool { return !strings.Contains(flag, a.String()) })
		}
	}
	forms := []Function{f}
	if has("i") || has("init") {
		forms[0].Form = Blocking
	}
	if has("i") {
		forms = append(forms, f.started(Nonblocking, "I"+strings.ToLower(f.Name[:1])+f.Name[1:], false))
		forms[1].Quick = has("quicki")
	}
	if has("init") {
		forms = append(forms, f.started(Persistent, f.Name+"_init", has("info")))
	}
	if has("c") {
		for _, form := range forms {
			forms = append(forms, form.large())
		}
	}
	for i := range forms {
		if !strings.HasPrefix(forms[i].Name, "MPIX_") {
			forms[i].Name = "MPI_" + forms[i].Name
		}
		// Open MPI has no large counts. mpi4py looks for them by name, and expects what it finds to fit the version.
		if strings.HasSuffix(forms[i].Name, "_c") {
			forms[i].ABIs = slices.DeleteFunc(slices.Clone(f.ABIs), func(a ABI) bool { return a == OpenMPI })
		}
	}
	return forms
}

// started returns the form of f that gives a request in place of a status.
func (f Function) started(form Form, name string, info bool) Function {
	f.Name, f.Form, f.Params, f.Quick = name, form, slices.Clone(f.Params), false
	for i := range f.Params {
		f.Params[i].Absent = f.Params[i].Kind.Name == "status"
	}
	if info {
		f.Params = append(f.Params, parseParams("info?")...)
		f.Params[len(f.Params)-1].Unused = true
	}
	f.Params = append(f.Params, parseParams(">request")...)
	return f
}

func (f Function) large() Function {
	f.Name, f.Large, f.Params, f.Quick = f.Name+"_c", true, slices.Clone(f.Params), false
	for i := range f.Params {
		k := &f.Params[i].Kind
		k.C = cmp.Or(k.Large, k.C)
	}
	return f
}

// Passed returns the parameters that C passes.
func (f Function) Passed() []Param {
	return slices.DeleteFunc(slices.Clone(f.Params), func(p Param) bool { return p.Absent })
}

// paramSyntax is compiled on first use, since most ranks never read the table.
var paramSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:(\w+):)?([-=>*]?)(\w+|\{[^}]+\})([?~]?)(\[\w*\])?`)
})

func parseParams(text string) (params []Param) {
	for _, m := range paramSyntax().FindAllStringSubmatch(text, -1) {
		p := Param{Name: cmp.Or(m[1], m[3]), Need: m[4], Array: m[5] != "", Length: strings.Trim(m[5], "[]")}
		if m[2] != "" {
			p.Mode = Mode(m[2][0])
		}
		var known bool
		if p.Kind, known = KindNamed(m[3]); m[3][0] == '{' {
			p.Kind.Go = "Address"
			p.Kind.C, p.Kind.Large, _ = strings.Cut(strings.Trim(m[3], "{}"), "|")
		} else if !known {
			panic(fmt.Errorf("the table of functions has the unknown kind %q in %q", m[3], text))
		}
		params = append(params, p)
	}
	return params
}
