package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// libraryCache is every sandbox's MUSTER_CACHE, so that all tests share one build of the C library.
func libraryCache() string { return filepath.Join(binDir, "cache") }

// buildLibrary returns the library's prefix. It is built as for a user, and with no time limit: Go's cache may be cold.
var buildLibrary = sync.OnceValues(func() (string, error) {
	var progress strings.Builder
	cmd := exec.Command(filepath.Join(binDir, "muster"), "cc", "--showme:libdirs")
	cmd.Env, cmd.Stderr = append(os.Environ(), "MUSTER_CACHE="+libraryCache(), "MUSTER_WERROR=1"), &progress
	lib, err := cmd.Output()
	prefix := strings.TrimSuffix(string(lib), "/lib/muster\n")
	if want := "muster: building the C library, once, in " + prefix + "\n"; err != nil || progress.String() != want {
		return "", fmt.Errorf("want only %q from the first use of the library; got %w\n%s", want, err, &progress)
	}
	return prefix, nil
})

// needLibrary builds the C library unless that has been done, and returns its prefix.
func (s *sandbox) needLibrary() string {
	s.Helper()
	needCommand(s.T, "cc", "gcc")
	prefix, err := buildLibrary()
	if err != nil {
		s.Fatal(err)
	}
	return prefix
}

// librarySandbox has the C library, and the module's root in $ROOT.
func librarySandbox(t *testing.T) *sandbox {
	s := newSandbox(t)
	s.needLibrary()
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	s.env = append(s.env, "ROOT="+root)
	return s
}

// ourMPI is muster's own library, for programs that `muster cc` builds. Their paths come from compile.
func ourMPI(s *sandbox) peer {
	s.Helper()
	s.needLibrary()
	wrapper := filepath.Join(binDir, "mpicc.muster")
	if err := os.Symlink("muster", wrapper); err != nil && !os.IsExist(err) {
		s.Fatal(err)
	}
	return peer{name: "muster", compiler: wrapper, launcher: "mpirun"}
}

// onOurs is what whose.c prints when so many ranks have our library and nothing of another.
func onOurs(ranks int) []string { return perRank(ranks, fmt.Sprintf("%%d of %d: muster", ranks)) }
