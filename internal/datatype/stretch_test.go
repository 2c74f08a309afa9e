package datatype

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// tangle returns a small type with gaps, whose blocks may overlap or go backwards.
func tangle(r *rand.Rand, depth int) (t *Type) {
	if depth == 0 {
		return Scalar([]Basic{Byte, Int16, Float64}[r.IntN(3)])
	}
	switch old := tangle(r, depth-1); r.IntN(3) {
	case 0:
		t, _ = Vector(1+r.IntN(3), 1+r.IntN(2), r.IntN(5), old)
	case 1:
		t, _ = Struct([]int{1 + r.IntN(2), r.IntN(3)}, []int{r.IntN(9), r.IntN(200)}, []*Type{old, tangle(r, depth-1)})
	default:
		t, _ = Resized(old, 0, old.extent()+r.IntN(6)-1)
	}
	return t
}

// places lists where each packed byte of some items lies, and counts their runs.
func places(t *Type, count int) (all []int, runs int) {
	Buffer{Size: count * t.size, Layout: t}.Pieces(0, count*t.size, func(at, n int) {
		for i := range n {
			all = append(all, at+i)
		}
		runs++
	})
	return all, runs
}

func TestStretchHasTheSamePlaces(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		typ := tangle(r, r.IntN(4))
		all, _ := places(typ, 3)
		from := r.IntN(len(all))
		n := 1 + r.IntN(len(all)-from)
		if got, _ := places(typ.Stretch(0, from, n), 1); !slices.Equal(got, all[from:][:n]) {
			t.Fatalf("%d bytes from %d of %v are %v", n, from, all, got)
		}
	}
}

func TestSurveyKnowsWhatAscends(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 3000 {
		typ := tangle(r, r.IntN(4))
		all, runs := places(typ, 2)
		ascends := slices.IsSorted(all) && len(slices.Compact(slices.Clone(all))) == len(all)
		s := typ.Survey().Repeated(2, typ.extent())
		if ascends != (s.Sequence == Ascending) || ascends && s.Runs != runs {
			t.Fatalf("%v has %d runs, and the survey %+v", all, runs, s)
		}
	}
}

func TestSurveyTellsOverlapFromDisorder(t *testing.T) {
	for want, displacements := range map[Sequence][]int{Ascending: {1, 4}, Overlapping: {1, 2}, Unordered: {1, 0}} {
		typ, _ := Indexed([]int{3, 1}, displacements, Scalar(Int32))
		if got := typ.Survey().Sequence; got != want {
			t.Errorf("blocks at %v give %d, want %d", displacements, got, want)
		}
	}
}
