package fileio

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func TestADetourMovesTheSameBytes(t *testing.T) {
	defer func(detected func() bool) { slowWhenJustAhead = detected }(slowWhenJustAhead)
	slowWhenJustAhead = func() bool { return true }
	f, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	const size, offset = 2*detourSize + 77, 5
	placed := func(lead, n int) []byte {
		b := make([]byte, n+page)
		return b[(lead-ahead(b, offset))&(page-1):][:n]
	}
	d, want, got := &disk{file: f, fd: int(f.Fd())}, placed(-16, size), placed(16, size+9)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	copy(got[size:], "untouched")
	if !d.needsDetour(true, want, offset) || !d.needsDetour(false, got, offset) || d.needsDetour(false, want, offset) {
		t.Fatal("the wrong accesses take the detour")
	}
	if err := d.write(want, offset); err != nil {
		t.Fatal(err)
	}
	if stored, _ := os.ReadFile(f.Name()); !bytes.Equal(stored[offset:], want) {
		t.Error("the file has other bytes than were written")
	}
	if n, err := d.read(got, offset); n != size || err != nil || string(got) != string(want)+"untouched" {
		t.Errorf("read %d bytes and %v, which end in %q", n, err, got[size:])
	}
}
