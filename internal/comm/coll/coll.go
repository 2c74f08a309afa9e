// Package coll holds the algorithms of the collectives, in three layers.
//
// The functions that take a team record a schedule of messages, so one text serves the blocking,
// nonblocking and persistent forms, and can be counted without an engine. Each is correct even
// if every send waits for its receive. An area of shared memory does the same jobs for the ranks of
// one host. A [Runner] combines the two along the hierarchy of hosts. Which algorithm runs
// is decided by the tables in table.go, from what all ranks agree on.
//
// Every way to reduce brackets its operands alike (see half), first within each host and then among the
// hosts. So a reduction gives the same bits on every rank and in every run, whichever way it goes.
package coll

import (
	"math/bits"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// team is some of a communicator's ranks, numbered from 0, with the schedule that this rank records for them.
// At four words, Go keeps one in registers.
type team struct {
	*comm.Schedule
	ranks      *[]int32 // in the communicator; nil if they are the same numbers
	rank, size int
}

func (t *team) peer(rank int) int {
	if t.ranks == nil {
		return rank
	}
	return int((*t.ranks)[rank])
}

// post starts to send, and expect to receive. Neither waits.
func (t *team) post(src []byte, to int)     { t.Send(src, t.peer(to)) }
func (t *team) expect(dst []byte, from int) { t.Recv(dst, t.peer(from)) }

func (t *team) send(src []byte, to int) {
	t.post(src, to)
	t.Wait()
}

func (t *team) recv(dst []byte, from int) {
	t.expect(dst, from)
	t.Wait()
}

func (t *team) exchange(dst []byte, from int, src []byte, to int) {
	t.post(src, to)
	t.recv(dst, from)
}

// clone returns a copy of b in scratch memory.
func (t *team) clone(b []byte) []byte {
	c := t.Scratch(len(b))
	t.Copy(c, b)
	return c
}

// offsets returns room for a layout's offsets. The first is 0.
func (t *team) offsets(parts int) []int {
	offsets := datatype.SliceOf[int](t.Scratch((parts + 1) * int(unsafe.Sizeof(parts))))
	offsets[0] = 0
	return offsets
}

// around returns the ranks that are step before and after this one, on a ring.
func (t *team) around(step int) (before, after int) {
	return (t.rank - step + t.size) % t.size, (t.rank + step) % t.size
}

// layout divides a buffer into one part for each rank, in rank order and without gaps.
type layout struct {
	unit    int   // bytes that stay together
	count   int   // units in all
	parts   int   // number of parts
	offsets []int // in bytes, of each part and of the end; nil if the parts are as equal as can be
}

// evenly divides n bytes into parts.
func evenly(n, unit, parts int) layout {
	return layout{unit: unit, count: n / max(unit, 1), parts: parts}
}

// equalParts is a layout of parts of n bytes each.
func equalParts(n, parts int) layout { return layout{unit: n, count: parts, parts: parts} }

func atOffsets(offsets []int) layout {
	parts := len(offsets) - 1
	return layout{1, offsets[parts], parts, offsets}
}

// at returns the offset in bytes of part i.
func (l *layout) at(i int) int {
	switch {
	case l.offsets != nil:
		return l.offsets[i]
	case l.count == l.parts:
		return i * l.unit
	}
	return i * l.count / l.parts * l.unit
}

func (l *layout) total() int          { return l.count * l.unit }
func (l *layout) size(lo, hi int) int { return l.at(hi) - l.at(lo) }

// span returns buf's parts from lo up to hi.
func (l *layout) span(buf []byte, lo, hi int) []byte { return buf[l.at(lo):l.at(hi)] }

func (l *layout) part(buf []byte, i int) []byte { return l.span(buf, i, i+1) }

// same reports whether two buffers, which do not overlap otherwise, start together.
func same(a, b []byte) bool { return unsafe.SliceData(a) == unsafe.SliceData(b) }

// half says how n operands, at least 2, are bracketed: the first half(n) together, then the others,
// and each of the two runs likewise. This is the order of recursive doubling, in which the first
// ranks pair up until a power of two is left. Floating-point sums differ with any other.
func half(n int) int {
	power := floorPower(n)
	return min(n-power/2, power)
}

func floorPower(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

// cube is a power of two of some ranks. The first ranks pair up, and the odd one
// of each pair sits out. Pairing neighbours keeps the operands in order.
type cube struct {
	place, size int
	pairs       int  // the first places each stand for two ranks
	paired      bool // this rank is one of those
}

func newCube(rank, ranks int) cube {
	c := cube{size: floorPower(ranks)}
	c.pairs = ranks - c.size
	c.place, c.paired = rank-min((rank+1)/2, c.pairs), rank < 2*c.pairs
	return c
}

// rankAt returns the first rank of a place.
func (c cube) rankAt(place int) int { return place + min(place, c.pairs) }

// across returns the rank whose place differs from this one's in bit.
func (c cube) across(bit int) int { return c.rankAt(c.place ^ bit) }
