package clib

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster-mpi/muster/internal"
)

func TestTheEmbeddedModuleFilesAreCurrent(t *testing.T) {
	for name, part := range map[string]string{"go.mod": internal.LibraryGoMod, "go.sum": internal.LibraryGoSum} {
		whole, err := os.ReadFile("../../../" + name)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(part) {
			if !strings.Contains(string(whole), strings.TrimPrefix(line, "require ")) {
				t.Errorf("%s no longer has %q; update internal/sources.go", name, line)
			}
		}
	}
}

func TestTheEmbeddedSourcesAreWhole(t *testing.T) {
	dir := t.TempDir()
	if err := writeSources(dir); err != nil {
		t.Fatal(err)
	}
	list := exec.Command("go", "list", "-deps", "./internal/libmpi/...")
	list.Dir, list.Env = dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off", "GOFLAGS=-buildvcs=false")
	if out, err := list.CombinedOutput(); err != nil || !strings.Contains(string(out), "/internal/core\n") {
		t.Errorf("add what the library imports to internal/sources.go: %v\n%.2000s", err, out)
	}
}
