package datatype

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// The slices lie in one array, so that they often overlap, and all around them is compared too.
func TestCopyIsTheBuiltIn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	got := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(got)
	want := bytes.Clone(got)
	for range 1000 {
		most := 1 << random.IntN(21)
		to, from, room, n := random.IntN(most), random.IntN(most), random.IntN(most), random.IntN(most)
		if Copy(got[to:][:room], got[from:][:n]) != copy(want[to:][:room], want[from:][:n]) || !bytes.Equal(got, want) {
			t.Fatalf("%d bytes from %d into %d at %d", n, from, room, to)
		}
	}
}
