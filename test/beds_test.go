package test

import (
	"os"
	"path/filepath"
	"testing"
)

// bed returns the command of a test bed, to wrap a script in. Beds need root
// and install packages, so they run only on request.
func bed(t *testing.T, name string, args ...string) []string {
	t.Helper()
	if os.Getenv("MUSTER_BEDS") == "" {
		t.Skip("needs a test bed; set MUSTER_BEDS=1 and run as root (see test/beds/README.md)")
	}
	path, err := filepath.Abs(filepath.Join("beds", name))
	if err != nil {
		t.Fatal(err)
	}
	return append([]string{path}, args...)
}
