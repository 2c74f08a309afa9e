package datatype

import (
	"math/rand/v2"
	"testing"
)

func TestLayoutsTravel(t *testing.T) {
	for seed := range uint64(5000) {
		g := generator{rand.New(rand.NewPCG(seed, 2))}
		typ, one := g.random(3)
		var all model
		count := g.IntN(4)
		all.put(one, count, 0)
		if !g.movesAsMapped(DecodeLayout(typ.AppendLayout(nil)), count, all) {
			t.Fatalf("seed %d: the decoded layout does not follow the map", seed)
		}
		f := must(typ.Footprint(count))
		if lo, hi := all.data(); f.Size != count*typ.Size() || f.Size > 0 && (f.Lo != lo || f.Hi != hi) {
			t.Fatalf("seed %d: the footprint is %+v, and the map reaches from %d to %d", seed, f, lo, hi)
		}
	}
}

func TestSharedNodesTravelOnce(t *testing.T) {
	typ := must(Vector(2, 1, 2, Scalar(Byte)))
	for range 30 {
		_, extent := typ.Extent()
		typ = must(Struct([]int{1, 1}, []int{0, extent}, []*Type{typ, must(Resized(typ, 0, extent))}))
	}
	if n := len(typ.AppendLayout(nil)); n > 4000 {
		t.Errorf("a type of 60 constructors takes %d bytes", n)
	}
}
