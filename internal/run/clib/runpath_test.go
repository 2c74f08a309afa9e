package clib

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestLacked(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs a C compiler")
	}
	dir := t.TempDir()
	program, lib := filepath.Join(dir, "program"), filepath.Join(dir, libDir)
	cc := exec.Command("cc", "-xc", "-", "-o", program, "-Wl,-rpath,/other:"+dir+"/lib/pkgconfig/../muster")
	cc.Stdin = strings.NewReader("int main(void) { return 0; }")
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if got := Lacked(program, ""); got != lib {
		t.Errorf("got %q, want %q", got, lib)
	}
	if err := os.WriteFile(filepath.Join(dir, standard), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{program, "/bin/sh", dir, "/dev/zero", "missing"} {
		if got := Lacked(file, "/none:"+dir); got != "" {
			t.Errorf("%s lacks %q", file, got)
		}
	}
	info, err := os.Stat(program)
	for size := info.Size(); size >= 0 && err == nil; size -= 37 {
		err = os.Truncate(program, size)
		if got := Lacked(program, ""); got != "" && got != lib {
			t.Fatalf("cut to %d bytes, it lacks %q", size, got)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}
