package datatype

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/muster-mpi/muster/internal/errclass"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// model is a type map as the standard defines it: every scalar, and the markers that Resized leaves.
type model struct {
	scalars  []modelScalar
	lbs, ubs []int
	padding  int
}

type modelScalar struct {
	basic Basic
	at    int
}

func (m model) data() (lo, hi int) {
	for i, s := range m.scalars {
		if i == 0 {
			lo, hi = s.at, s.at
		}
		lo, hi = min(lo, s.at), max(hi, s.at+scalars[s.basic].size)
	}
	return lo, hi
}

func (m model) bounds() (lb, extent int) {
	lo, hi := m.data()
	if len(m.lbs) > 0 {
		return slices.Min(m.lbs), slices.Max(m.ubs) - slices.Min(m.lbs)
	}
	return lo, hi - lo + m.padding
}

// put adds count items of old at a displacement.
func (m *model) put(old model, count, displacement int) {
	_, extent := old.bounds()
	for i := range count {
		at := displacement + i*extent
		for _, s := range old.scalars {
			m.scalars = append(m.scalars, modelScalar{s.basic, s.at + at})
		}
		for j := range old.lbs {
			m.lbs, m.ubs = append(m.lbs, old.lbs[j]+at), append(m.ubs, old.ubs[j]+at)
		}
	}
}

func (m model) resized(lb, extent int) model {
	return model{scalars: m.scalars, lbs: []int{lb}, ubs: []int{lb + extent}}
}

// array returns the items of an array whose coordinates are kept, in the order of memory.
func array(old model, sizes []int, order Order, keep func(dim, index int) bool) model {
	var m model
	total := 1
	for _, n := range sizes {
		total *= n
	}
	_, extent := old.bounds()
	for item := range total {
		kept := true
		for i, rest := 0, item; i < len(sizes); i++ {
			d := order.dimension(i, len(sizes))
			kept, rest = kept && keep(d, rest%sizes[d]), rest/sizes[d]
		}
		if kept {
			m.put(old, 1, item*extent)
		}
	}
	return m.resized(0, total*extent)
}

type generator struct{ *rand.Rand }

func (g generator) ints(n, least, most int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = least + g.IntN(most-least+1)
	}
	return s
}

// random returns a type from any constructor, and its map.
func (g generator) random(depth int) (*Type, model) {
	if depth == 0 {
		b := []Basic{Byte, Int16, Float32, Float64, Complex128}[g.IntN(5)]
		return Scalar(b), model{scalars: []modelScalar{{b, 0}}}
	}
	old, oldMap := g.random(g.IntN(depth))
	_, extent := oldMap.bounds()
	n, length, stride := g.IntN(5), g.IntN(4), g.IntN(12)-4
	lengths, places := g.ints(n, 0, 3), g.ints(n, -6, 12)
	blocks := func(length func(i int) int, place func(i int) int) (m model) {
		for i := range n {
			m.put(oldMap, length(i), place(i))
		}
		return m
	}
	same, own := func(int) int { return length }, func(i int) int { return lengths[i] }
	inExtents, inBytes := func(i int) int { return places[i] * extent }, func(i int) int { return places[i] }
	order := Order(g.IntN(2))
	switch g.IntN(11) {
	case 0:
		return must(Contiguous(n, old)), blocks(func(int) int { return 1 }, func(i int) int { return i * extent })
	case 1:
		return must(Vector(n, length, stride, old)), blocks(same, func(i int) int { return i * stride * extent })
	case 2:
		return must(Hvector(n, length, 8*stride, old)), blocks(same, func(i int) int { return i * 8 * stride })
	case 3:
		return must(Indexed(lengths, places, old)), blocks(own, inExtents)
	case 4:
		return must(Hindexed(lengths, places, old)), blocks(own, inBytes)
	case 5:
		return must(IndexedBlock(length, places, old)), blocks(same, inExtents)
	case 6:
		return must(HindexedBlock(length, places, old)), blocks(same, inBytes)
	case 7:
		return must(Resized(old, stride, 4*n)), oldMap.resized(stride, 4*n)
	case 8:
		sizes := g.ints(1+g.IntN(3), 1, 4)
		starts, subsizes := make([]int, len(sizes)), make([]int, len(sizes))
		for d, size := range sizes {
			starts[d] = g.IntN(size)
			subsizes[d] = g.IntN(size - starts[d] + 1)
		}
		return must(Subarray(sizes, subsizes, starts, order, old)),
			array(oldMap, sizes, order, func(d, i int) bool { return starts[d] <= i && i < starts[d]+subsizes[d] })
	case 9:
		return g.darray(old, oldMap, order)
	}
	var m model
	types, align := make([]*Type, n), 1
	for i := range types {
		typ, member := g.random(g.IntN(depth))
		// A struct's padding is no marker, so the model keeps it only at the top.
		lb, extent := member.bounds()
		if types[i] = typ; len(member.lbs) == 0 && g.IntN(4) == 0 {
			types[i], member = must(Resized(typ, lb, extent)), member.resized(lb, extent)
		}
		m.put(member, lengths[i], places[i])
	}
	for _, s := range m.scalars {
		align = max(align, scalars[s.basic].align)
	}
	typ := must(Struct(lengths, places, types))
	if _, extent := m.bounds(); len(m.lbs) == 0 && extent%align != 0 {
		m.padding = align - extent%align
		lb, padded := typ.Extent()
		wantLB, want := m.bounds()
		return must(Resized(typ, lb, padded)), m.resized(wantLB, want)
	}
	return typ, m
}

func (g generator) darray(old *Type, oldMap model, order Order) (*Type, model) {
	sizes := g.ints(1+g.IntN(2), 1, 7)
	dims, lengths, ranks := make([]Dimension, len(sizes)), make([]int, len(sizes)), 1
	for d, size := range sizes {
		p := 1 + g.IntN(3)
		even := (size + p - 1) / p
		i := g.IntN(5)
		dims[d] = []Dimension{
			{size, DistributeNone, DefaultBlock, 1}, {size, DistributeBlock, DefaultBlock, p}, {size, DistributeBlock, even + 1, p},
			{size, DistributeCyclic, DefaultBlock, p}, {size, DistributeCyclic, 2, p},
		}[i]
		lengths[d], ranks = []int{size, even, even + 1, 1, 2}[i], ranks*dims[d].Processes
	}
	rank := g.IntN(ranks)
	coords := []int{rank}
	if len(dims) == 2 {
		coords = []int{rank / dims[1].Processes, rank % dims[1].Processes}
	}
	return must(Darray(ranks, rank, dims, order, old)),
		array(oldMap, sizes, order, func(d, i int) bool { return i/lengths[d]%dims[d].Processes == coords[d] })
}

func TestTypesAgainstTheirMaps(t *testing.T) {
	for seed := range uint64(20_000) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		typ, one := g.random(3)
		lo, hi := one.data()
		wantLB, wantExtent := one.bounds()
		lb, extent := typ.Extent()
		if trueLB, reach := typ.TrueExtent(); lb != wantLB || extent != wantExtent || trueLB != lo || reach != hi-lo {
			t.Fatalf("seed %d: bounds %d+%d and %d+%d, want %d+%d and %d+%d", seed, lb, extent, trueLB, reach, wantLB, wantExtent, lo, hi-lo)
		}
		var all model
		count := g.IntN(4)
		all.put(one, count, 0)
		if !g.movesAsMapped(typ, count, all) {
			t.Fatalf("seed %d: the cursor does not follow the map", seed)
		}
		size := 0
		for i, s := range all.scalars {
			_, whole := typ.Elements(size + 1)
			size += scalars[s.basic].size
			if n, ok := typ.Elements(size); n != i+1 || !ok || whole != (s.basic == Byte) {
				t.Fatalf("seed %d: %d bytes hold %d elements, want %d", seed, size, n, i+1)
			}
		}
	}
}

// movesAsMapped packs, unpacks and lists a random stretch.
func (g generator) movesAsMapped(typ *Type, count int, m model) bool {
	var places []int // of each packed byte
	for _, s := range m.scalars {
		for i := range scalars[s.basic].size {
			places = append(places, s.at+i)
		}
	}
	lo, hi := m.data()
	origin := -min(lo, 0)
	memory := make([]byte, origin+max(hi, 0)+1)
	for i := range memory {
		memory[i] = byte(g.Uint32())
	}
	b := must(Items(unsafe.Pointer(&memory[origin]), count, typ))
	from := g.IntN(len(places) + 1)
	stretch := places[from:][:g.IntN(len(places)-from+1)]
	got, want := make([]byte, len(stretch)), make([]byte, len(stretch))
	after := bytes.Clone(memory)
	for i, at := range stretch {
		want[i], after[origin+at] = memory[origin+at], byte(i)
	}
	b.Pack(got, from)
	packed := bytes.Equal(got, want)
	for i := range got {
		got[i] = byte(i)
	}
	b.Unpack(got, from)
	var listed []int
	joined, shift := true, int(uintptr(b.Base)-uintptr(unsafe.Pointer(&memory[origin])))
	b.Pieces(from, len(stretch), func(at, n int) {
		joined = joined && (len(listed) == 0 || listed[len(listed)-1] != shift+at-1)
		for i := range n {
			listed = append(listed, shift+at+i)
		}
	})
	return b.Size == len(places) && packed && bytes.Equal(memory, after) && joined && slices.Equal(listed, stretch)
}

func TestBadTypes(t *testing.T) {
	word, one := Scalar(Int64), []int{1}
	class := func(_ *Type, err error) errclass.Class { return errclass.Of(err) }
	for i, c := range [][2]errclass.Class{
		{class(Contiguous(-1, word)), errclass.Count},
		{class(Contiguous(math.MaxInt/4, word)), errclass.Count},
		{class(Vector(2, -1, 1, word)), errclass.Count},
		{class(Hvector(3, 1, math.MaxInt, word)), errclass.Count},
		{class(Indexed([]int{-1}, one, word)), errclass.Count},
		{class(Hindexed([]int{1, 1}, []int{math.MinInt + 1, 9}, word)), errclass.Count},
		{class(Indexed(one, nil, word)), errclass.Arg},
		{class(Struct(one, one, nil)), errclass.Arg},
		{class(Subarray(one, one, one, OrderC, word)), errclass.Arg},
		{class(Subarray(nil, nil, nil, OrderC, word)), errclass.Arg},
		{class(Darray(2, 0, []Dimension{{9, DistributeBlock, 4, 2}}, OrderC, word)), errclass.Arg},
		{class(Darray(2, 0, []Dimension{{9, DistributeCyclic, 0, 2}}, OrderC, word)), errclass.Arg},
		{class(Darray(3, 0, []Dimension{{9, DistributeCyclic, 1, 2}}, OrderC, word)), errclass.Arg},
		{class(Darray(2, 2, []Dimension{{9, DistributeCyclic, 1, 2}}, OrderC, word)), errclass.Rank},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d gave %v, want %v", i, c[0], c[1])
		}
	}
}
