// Package cpuset is an immutable set of CPU or NUMA node numbers, with the
// kernel's two ways of writing one: a list ("0-3,8") and a mask ("0000010f").
package cpuset

import (
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// Limit bounds the numbers in a set, so that a typo cannot exhaust memory.
// Linux itself stops at 8,192 CPUs.
const Limit = 1 << 16

// Set is a set of numbers below Limit. The zero Set is empty. Sets compare
// with == and can be map keys.
type Set struct {
	bits string // little-endian bitmap without trailing zero bytes
}

func fromBytes(b []byte) Set {
	return Set{strings.TrimRight(string(b), "\x00")}
}

// Of returns the set of the given numbers.
func Of(numbers ...int) Set {
	if len(numbers) == 0 {
		return Set{}
	}
	b := make([]byte, slices.Max(numbers)/8+1)
	for _, n := range numbers {
		b[n/8] |= 1 << (n % 8)
	}
	return Set{string(b)}
}

// Range returns the numbers from first to last, both included.
func Range(first, last int) Set {
	b := make([]byte, max(last, 0)/8+1)
	for n := first; n <= last; n++ {
		b[n/8] |= 1 << (n % 8)
	}
	return fromBytes(b)
}

// Empty reports whether s has no members.
func (s Set) Empty() bool { return s.bits == "" }

// Has reports whether n is in s.
func (s Set) Has(n int) bool {
	return n >= 0 && n/8 < len(s.bits) && s.bits[n/8]&(1<<(n%8)) != 0
}

// Len returns the number of members.
func (s Set) Len() int {
	n := 0
	for i := range len(s.bits) {
		n += bits.OnesCount8(s.bits[i])
	}
	return n
}

// First returns the lowest member, or -1 if there is none.
func (s Set) First() int {
	for n := range s.All() {
		return n
	}
	return -1
}

// Last returns the highest member, or -1 if there is none.
func (s Set) Last() int {
	if s.Empty() {
		return -1
	}
	return (len(s.bits)-1)*8 + bits.Len8(s.bits[len(s.bits)-1]) - 1
}

// All yields the members in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range len(s.bits) {
			for b := s.bits[i]; b != 0; b &= b - 1 {
				if !yield(i*8 + bits.TrailingZeros8(b)) {
					return
				}
			}
		}
	}
}

// Union returns the members of either set.
func (s Set) Union(t Set) Set {
	if len(s.bits) < len(t.bits) {
		s, t = t, s
	}
	if s.Contains(t) {
		return s
	}
	b := []byte(s.bits)
	for i := range len(t.bits) {
		b[i] |= t.bits[i]
	}
	return Set{string(b)}
}

// Intersect returns the members of both sets.
func (s Set) Intersect(t Set) Set {
	b := []byte(s.bits[:min(len(s.bits), len(t.bits))])
	for i := range b {
		b[i] &= t.bits[i]
	}
	return fromBytes(b)
}

// Minus returns the members of s that are not in t.
func (s Set) Minus(t Set) Set {
	b := []byte(s.bits)
	for i := range min(len(s.bits), len(t.bits)) {
		b[i] &^= t.bits[i]
	}
	return fromBytes(b)
}

// Overlaps reports whether the sets share a member.
func (s Set) Overlaps(t Set) bool {
	for i := range min(len(s.bits), len(t.bits)) {
		if s.bits[i]&t.bits[i] != 0 {
			return true
		}
	}
	return false
}

// Contains reports whether every member of t is in s.
func (s Set) Contains(t Set) bool {
	if len(t.bits) > len(s.bits) {
		return false
	}
	for i := range len(t.bits) {
		if t.bits[i]&^s.bits[i] != 0 {
			return false
		}
	}
	return true
}

// Words returns s as the kernel's affinity and memory policy calls take it.
func (s Set) Words() []uint64 {
	words := make([]uint64, len(s.bits)/8+1)
	for i := range len(s.bits) {
		words[i/8] |= uint64(s.bits[i]) << (i % 8 * 8)
	}
	return words
}

// FromWords is the inverse of Words.
func FromWords(words []uint64) Set {
	b := make([]byte, len(words)*8)
	for i := range b {
		b[i] = byte(words[i/8] >> (i % 8 * 8))
	}
	return fromBytes(b)
}
