package clib

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// onlyCommands leaves nothing on PATH but some shell scripts, and returns their folder.
func onlyCommands(t *testing.T, scripts map[string]string) string {
	dir := t.TempDir()
	for name, script := range scripts {
		text := "#!/bin/sh\nPATH=/usr/bin:/bin\n" + script + "\n"
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	for _, l := range Languages() {
		for _, name := range l.variables {
			t.Setenv(name, "")
		}
	}
	return dir
}

func answer(l *Language, args string) string {
	call, err := l.Parse(strings.Fields(args))
	var command []string
	if err == nil {
		command, err = call.Words(func() (Tree, error) { return "/p", nil })
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return Quote(command)
}

func TestCommands(t *testing.T) {
	onlyCommands(t, map[string]string{"gcc": "", "clang": "", "mpicc": ""})
	const include = "-I/p/include/muster"
	const link = "-L/p/lib/muster -Wl,-rpath,/p/lib/muster -Wl,--enable-new-dtags -lmpi_abi"
	for args, want := range map[string]string{
		"a.c -o a -lm":           "gcc " + include + " a.c -o a -lm " + link,
		"-c a.c":                 "gcc " + include + " -c a.c",
		"-static -c a.c":         "gcc " + include + " -static -c a.c",
		"-MD a.c":                "gcc " + include + " -MD a.c " + link,
		"-E -":                   "gcc " + include + " -E -",
		"a.o -Xlinker -E":        "gcc " + include + " a.o -Xlinker -E " + link,
		"-oa -lmain":             "gcc " + include + " -oa -lmain " + link,
		"-v":                     "gcc -v",
		"":                       "gcc",
		"-show":                  "gcc " + include + " " + link,
		"-c --showme a.c":        "gcc " + include + " -c a.c",
		"-cc=clang -link_info":   "clang " + include + " " + link,
		"-compile-info":          "gcc " + include,
		"--showme:command":       "gcc",
		"-showme:compile":        include,
		"--showme=link":          link,
		"--showme:incdirs":       "/p/include/muster",
		"--showme:libdirs":       "/p/lib/muster",
		"--showme:libs":          "mpi_abi",
		"--showme:flags":         "error: --showme:flags is unknown; --showme:help lists what can be shown",
		"-static a.c":            "error: -static: muster's library is a shared one only; leave the flag out",
		"-cc=icc a.c":            "error: cannot find the C compiler icc; install it, or name another in MUSTER_CC",
		"-cc=mpicc --showme a.c": "error: mpicc is a wrapper itself; name a C compiler, such as gcc, in MUSTER_CC",
	} {
		if got := answer(&C, args); got != want {
			t.Errorf("%s:\n got %s\nwant %s", args, got, want)
		}
	}
}

func TestChoosingTheCompiler(t *testing.T) {
	onlyCommands(t, map[string]string{"ccache": "", "icpx": ""})
	for _, c := range []struct{ variable, value, want string }{
		{"CXX", "icpx",
			"error: found no C++ compiler (c++, g++, clang++) on PATH; install one, or name it in MUSTER_CXX"},
		{"OMPI_CXX", "icpx", "icpx"},
		{"MUSTER_CXX", " ccache  icpx -qopenmp", "ccache icpx -qopenmp"},
	} {
		t.Setenv(c.variable, c.value)
		if got := answer(&CXX, "--showme:command"); got != c.want {
			t.Errorf("with %s: got %q, want %q", c.variable, got, c.want)
		}
	}
}

func TestQuote(t *testing.T) {
	got := Quote([]string{"cc", "-I/a b/include", "-Wl,-rpath,/a b", "-DS=$x y", "my file.c"})
	if want := `cc -I"/a b/include" -Wl,"-rpath,/a b" '-DS=$x y' "my file.c"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhatIsSource(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, c := range map[string]struct {
		text string
		want *Language
	}{
		"a.c": {"#include <mpi.h>", &C}, "a.cpp": {"", &CXX}, "a.C": {"int x;", &CXX},
		"cg.C": {elfMagic + "\x02", nil}, "script.c": {"#!/bin/sh", nil}, "a.h": {"int x;", nil},
	} {
		if err := os.WriteFile(name, []byte(c.text), 0o755); err != nil {
			t.Fatal(err)
		}
		if got := OfSource(name); got != c.want {
			t.Errorf("%s is taken for %v", name, got)
		}
	}
	if got := OfSource("missing.c"); got != nil {
		t.Errorf("a missing file is taken for %v", got)
	}
}
