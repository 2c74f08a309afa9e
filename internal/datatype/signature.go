package datatype

import (
	"fmt"
	"iter"
	"math/bits"
	"strings"
)

// Signature stands for a sequence of scalars, which is what the two ends of a transfer must agree on. Scalars of one
// kind and size count as the same, whatever a language calls them. It holds no pointer, so it can travel as it is.
type Signature struct {
	Size    int
	Element Element // the buffer's
	hash    uint64
	power   uint64 // of the hash's base, to the number of scalars
	first   [4]scalarRun
	runs    uint8 // in first, or one more if others follow
	traits  traits
}

type scalarRun struct {
	count int
	basic Basic
}

type traits uint8

const (
	hasBytes  traits = 1 << iota
	hasOpaque        // packed data, or data whose type is not known here
	endsInside
)

// The hash is a polynomial modulo this prime.
const (
	prime    = 1<<61 - 1
	hashBase = 0x1f3d5b79a2c4e68
)

func timesPlus(a, b, c uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return (bits.Rem64(hi, lo, prime) + c) % prime
}

func (s Signature) then(t Signature) Signature {
	if s.Size == 0 {
		return t
	} else if t.Size == 0 {
		return s
	}
	s.Size, s.traits = s.Size+t.Size, s.traits|t.traits
	s.hash, s.power = timesPlus(s.hash, t.power, t.hash), timesPlus(s.power, t.power, 0)
	const kept = uint8(len(s.first))
	for i := uint8(0); i < t.runs && s.runs <= kept; i++ {
		switch {
		case i < kept && s.first[s.runs-1].basic == t.first[i].basic:
			s.first[s.runs-1].count += t.first[i].count
		case i < kept && s.runs < kept:
			s.first[s.runs] = t.first[i]
			s.runs++
		default:
			s.runs = kept + 1
		}
	}
	return s
}

func (s Signature) repeated(n int) (all Signature) {
	for ; n > 0; n >>= 1 {
		if n&1 != 0 {
			all = all.then(s)
		}
		if n > 1 {
			s = s.then(s)
		}
	}
	return all
}

// signatureOf returns that of n bytes of some basic type.
func signatureOf(b Basic, n int) Signature {
	value := b.scalar()
	if b.pair() == WithInt32 && value != Int32 {
		size := scalars[value].size
		rest := n % (size + 4)
		pair := signatureOf(value, size).then(signatureOf(Int32, 4))
		return pair.repeated(n / (size + 4)).then(signatureOf(value, min(rest, size))).then(signatureOf(Int32, max(rest-size, 0)))
	}
	size := scalars[value].size
	count := (n + size - 1) / size
	s := Signature{Size: n, power: 1, first: [4]scalarRun{{count, value}}, runs: 1}
	for hash, power := uint64(value)+1, uint64(hashBase); count > 0; count >>= 1 {
		if count&1 != 0 {
			s.hash, s.power = timesPlus(s.hash, power, hash), timesPlus(s.power, power, 0)
		}
		hash, power = timesPlus(hash, power, hash), timesPlus(power, power, 0)
	}
	switch {
	case n == 0:
		return Signature{}
	case value == Mixed || b.pair() == WithInt:
		s.traits = hasOpaque
	case value == Byte:
		s.traits = hasBytes
	case n%size != 0:
		s.traits = endsInside
	}
	return s
}

// signature returns that of n packed bytes of items of t, after skip, which is where a scalar begins.
func (t *Type) signature(skip, n int) (s Signature) {
	switch {
	case n == 0:
		return s
	case t.basic != Mixed || t.inner == nil && t.blocks == nil:
		return signatureOf(t.basic, n)
	case t.inner != nil:
		return t.inner.signature(skip, n)
	}
	if skip %= t.size; skip > 0 || n < t.size {
		for i := t.blockAt(skip); i < len(t.blocks) && n > 0; i++ {
			b := t.blocks[i]
			part := min(n, b.start+b.count*b.typ.size-skip)
			s, skip, n = s.then(b.typ.signature(skip-b.start, part)), skip+part, n-part
		}
		return s.then(t.signature(0, n))
	}
	for _, b := range t.blocks {
		s = s.then(b.typ.signature(0, b.count*b.typ.size))
	}
	return s.repeated(n / t.size).then(t.signature(0, n%t.size))
}

// Signature returns that of n bytes of the packed form, from an offset on. A buffer of several kinds of scalar knows
// them only if its type is Itemized.
func (b Buffer) Signature(offset, n int) (s Signature) {
	if b.Layout != nil && !b.Element.strict() {
		s = b.Layout.signature(offset, n)
	} else {
		s = signatureOf(b.Element.Basic(), n)
	}
	s.Element = b.Element
	return s
}

// PlacedScalar is one of a buffer's.
type PlacedScalar struct {
	Basic
	Displacement, Size int
}

// Scalars lists those of a buffer in their packed order, up to the first that is a pair or is not known.
func (b Buffer) Scalars() iter.Seq[PlacedScalar] {
	return func(yield func(PlacedScalar) bool) {
		for offset := 0; offset < b.Size; {
			s := PlacedScalar{Basic: b.Element.Basic()}
			if b.Layout != nil {
				s.Basic = b.Layout.basicAt(offset)
			}
			if s.Basic == Mixed || s.pair() != 0 {
				return
			}
			s.Size = scalars[s.Basic].size
			b.Pieces(offset, 1, func(displacement, _ int) { s.Displacement = displacement })
			if offset += s.Size; !yield(s) {
				return
			}
		}
	}
}

// basicAt returns the type of a byte in the packed form of items of t.
func (t *Type) basicAt(offset int) Basic {
	switch {
	case t.basic != Mixed || t.inner == nil && t.blocks == nil:
		return t.basic
	case t.inner != nil:
		return t.inner.basicAt(offset)
	}
	b := t.blocks[t.blockAt(offset%t.size)]
	return b.typ.basicAt(offset%t.size - b.start)
}

// Itemized returns t such that its buffers, and those of types that are built on it, always have a Layout.
// t must come from Struct.
func (t *Type) Itemized() *Type {
	itemized := *t
	itemized.dense = t.size == 0
	return &itemized
}

// Likeness is how far two signatures agree.
type Likeness uint8

// The likenesses, from the best to the worst.
const (
	Alike      Likeness = iota
	AsBytes             // they have one size, and one has plain bytes where the other has types
	OtherTypes          // they have one size
	Refused             // they have one size, and a Go buffer does not take the other's elements
	OtherSize
	OtherSizeAndTypes
)

// Compare returns how far s agrees with t.
func (s Signature) Compare(t Signature) Likeness {
	switch both := s.traits | t.traits; {
	case s.Size != t.Size && min(s.first[0].basic, t.first[0].basic) > Byte && s.first[0].basic != t.first[0].basic:
		return OtherSizeAndTypes
	case s.Size != t.Size:
		return OtherSize
	case s.Size == 0:
		return Alike
	case !s.Element.Matches(t.Element):
		return Refused
	case s.Element.strict() || t.Element.strict() || both&hasOpaque != 0 || s.hash == t.hash && both&endsInside == 0:
		return Alike
	case both&hasBytes != 0:
		return AsBytes
	}
	return OtherTypes
}

// Uniform returns the number of scalars if all are of one kind, and otherwise 0.
func (s Signature) Uniform() int {
	if s.runs != 1 {
		return 0
	}
	return s.first[0].count
}

// String names the first few runs of scalars.
func (s Signature) String() string {
	if s.Size == 0 {
		return "nothing"
	} else if s.Element.strict() {
		return fmt.Sprintf("%d × %v", s.Element.Count(s.Size), s.Element)
	}
	var runs []string
	for _, r := range s.first[:min(int(s.runs), len(s.first))] {
		name := r.basic.String()
		if r.basic <= Byte {
			name = "byte"
		}
		runs = append(runs, fmt.Sprintf("%d × %s", r.count, name))
	}
	if int(s.runs) > len(s.first) {
		runs = append(runs, fmt.Sprintf("... (%d bytes)", s.Size))
	}
	return strings.Join(runs, ", ")
}
