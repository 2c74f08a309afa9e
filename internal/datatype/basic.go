package datatype

import (
	"fmt"
	"math/bits"
	"reflect"
)

// Basic is a predefined type, as far as a reduction cares: by kind and size, not by a
// language's name for it. It is one of the scalars, or a [Pair] of one.
type Basic uint8

// The scalars.
const (
	Mixed Basic = iota // several types, or one that the library knows nothing about
	Byte
	Bool
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float32
	Float64
	Complex64
	Complex128

	// Go has no type for these.
	Char // text, which C adds up as its own char
	Int128
	Float16
	BFloat16 // the upper half of a Float32
	Float80  // x87's, in 16 bytes
	Float128
	Complex32
	Complex160
	Complex256

	numScalars = 32
	numBasics  = 4 * numScalars
)

// Pair says how an index follows a value, for MinLoc and MaxLoc.
type Pair uint8

// The pairs. C's are packed here, since a reduction works on the packed form.
const (
	WithInt   Pair = (iota + 1) * numScalars // a Go struct with an int, and its padding
	WithInt32                                // as MPI_DOUBLE_INT
	WithSame                                 // as MPI_2DOUBLE_PRECISION
)

// Paired returns the pair whose value is b.
func (b Basic) Paired(p Pair) Basic { return b + Basic(p) }

func (b Basic) scalar() Basic { return b % numScalars }
func (b Basic) pair() Pair    { return Pair(b - b.scalar()) }

// IsInteger reports whether b is an integer of either sign.
func (b Basic) IsInteger() bool { return Int8 <= b && b <= Uint64 }

var scalars = [numScalars]struct {
	name        string
	size, align int
}{
	Mixed: {"mixed types", 1, 1}, Byte: {"bytes", 1, 1}, Bool: {"bool", 1, 1},
	Int8: {"int8", 1, 1}, Int16: {"int16", 2, 2}, Int32: {"int32", 4, 4}, Int64: {"int64", 8, 8},
	Uint8: {"uint8", 1, 1}, Uint16: {"uint16", 2, 2}, Uint32: {"uint32", 4, 4}, Uint64: {"uint64", 8, 8},
	Float32: {"float32", 4, 4}, Float64: {"float64", 8, 8},
	Complex64: {"complex64", 8, 4}, Complex128: {"complex128", 16, 8},
	Char: {"char", 1, 1}, Int128: {"int128", 16, 16}, BFloat16: {"bfloat16", 2, 2},
	Float16: {"float16", 2, 2}, Float80: {"float80", 16, 16}, Float128: {"float128", 16, 16},
	Complex32: {"complex32", 4, 2}, Complex160: {"complex160", 32, 16}, Complex256: {"complex256", 32, 16},
}

func (b Basic) String() string {
	if b.pair() != 0 {
		return scalars[b.scalar()].name + " with an index"
	}
	return scalars[b].name
}

// Element is what travels with a message about its type: what it is made of, and the
// bytes in the unit that counts it. Go's elements also carry the identity of their layout.
type Element struct {
	ID   uint32 // a Basic, under a reflect.Kind if it is Go's; or a hash with the composite bit
	Size uint32
}

const (
	kindShift = 8
	encoded   = 1 << 16
	composite = 1 << 31
)

// Encoded is the element of a Go value that has been through encoding/gob.
func Encoded() Element { return Element{encoded, 1} }

// GoElement is the element of a Go scalar of some kind, or of a pair with one as its value.
func GoElement(b Basic, kind reflect.Kind, size uintptr) Element {
	return Element{uint32(kind)<<kindShift | uint32(b), uint32(size)}
}

// Composite is the element of a Go struct or array, given a hash of its layout.
func Composite(hash, size uint32) Element { return Element{hash | composite, size} }

// Basic returns what a predefined op would work on.
func (e Element) Basic() Basic {
	if e.ID&composite != 0 {
		return Mixed
	}
	return Basic(e.ID)
}

func (e Element) strict() bool { return e.ID>>kindShift != 0 }

// Matches reports whether data of one element may be received as the other. Two of Go's must
// be equal. Two of C's always match, since MPI leaves that to the program, which may meet
// four ints with one contiguous type or with MPI_PACKED. Between the languages, kind and size count.
func (e Element) Matches(other Element) bool {
	switch a, b := e.Basic(), other.Basic(); {
	case e.strict() && other.strict():
		return e == other
	case !e.strict() && !other.strict():
		return true
	default:
		return a == b || a <= Byte || b <= Byte || max(a, b) == Char && e.Size == other.Size
	}
}

// Count returns how many elements fill n bytes.
func (e Element) Count(n int) int {
	if e.Size&(e.Size-1) == 0 {
		return n >> bits.TrailingZeros32(e.Size) // a division is a tenth of a short message's work
	}
	return n / int(e.Size)
}

// String names the element as far as its identity allows.
func (e Element) String() string {
	switch {
	case e.ID&composite != 0:
		return fmt.Sprintf("a %d-byte struct or array (layout %08x)", e.Size, e.ID)
	case e.ID == encoded:
		return "an encoded value"
	case !e.strict():
		return e.Basic().String()
	case e.Basic().pair() != 0:
		return fmt.Sprintf("Loc[%v]", reflect.Kind(e.ID>>kindShift))
	}
	return reflect.Kind(e.ID >> kindShift).String()
}
