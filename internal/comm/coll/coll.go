// Package coll holds the algorithms of the collectives, in three layers.
//
// The functions that take a [Team] see other ranks only through messages, so they can
// be run and counted without an engine. Each is correct even if every send waits for
// its receive. A board does the same jobs for the ranks of one host, in shared memory.
// A [Runner] picks among them by length and by where the ranks are.
//
// Each choice depends only on what all ranks agree on, and no order of operands on
// timing, so a reduction gives the same bits on every rank and in every run.
package coll

import "unsafe"

// Team is one rank's view of the ranks in a collective. Messages between two ranks
// arrive in order, and a message must fill its destination exactly.
type Team interface {
	Rank() int
	Size() int
	Send(src []byte, to int) error
	Recv(dst []byte, from int) error
	Exchange(dst []byte, from int, src []byte, to int) error
	// Post starts to send src, and Settle waits for all that has been posted.
	Post(src []byte, to int)
	Settle() error
	// Scratch returns n bytes that last until the collective ends.
	Scratch(n int) []byte
}

// Cuts divides a buffer into one part a rank, in rank order and without gaps.
type Cuts struct {
	Elem    int   // bytes in an element
	Count   int   // elements in all
	Parts   int   // number of parts
	Offsets []int // in elements, of each part and of the end; nil if the parts are as equal as can be
}

// evenly cuts n bytes into parts.
func evenly(n, elem, parts int) Cuts { return Cuts{Elem: elem, Count: n / max(elem, 1), Parts: parts} }

// at returns the offset in bytes of part i.
func (c Cuts) at(i int) int {
	if c.Offsets != nil {
		return c.Offsets[i] * c.Elem
	}
	return i * c.Count / c.Parts * c.Elem
}

func (c Cuts) total() int          { return c.Count * c.Elem }
func (c Cuts) mean() int           { return c.total() / c.Parts }
func (c Cuts) size(lo, hi int) int { return c.at(hi) - c.at(lo) }

// span returns buf's parts from lo up to hi.
func (c Cuts) span(buf []byte, lo, hi int) []byte { return buf[c.at(lo):c.at(hi)] }

// Part returns buf's part i.
func (c Cuts) Part(buf []byte, i int) []byte { return c.span(buf, i, i+1) }

// same reports whether two buffers, which do not overlap otherwise, start together.
func same(a, b []byte) bool { return unsafe.SliceData(a) == unsafe.SliceData(b) }

// bytesOf returns the memory of a value that has no pointers.
func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// clone returns a copy of b in t's scratch memory.
func clone(t Team, b []byte) []byte {
	c := t.Scratch(len(b))
	copy(c, b)
	return c
}

// around returns the ranks that are step before and after this one, on a ring.
func around(t Team, step int) (before, after int) {
	rank, size := t.Rank(), t.Size()
	return (rank - step + size) % size, (rank + step) % size
}

// Barrier returns once all ranks have entered it. It is the dissemination algorithm.
func Barrier(t Team) error {
	for step := 1; step < t.Size(); step *= 2 {
		from, to := around(t, step)
		if err := t.Exchange(nil, from, nil, to); err != nil {
			return err
		}
	}
	return nil
}

// agree has each rank check its neighbour's call. Without it, ranks that each took
// themselves for the root of a broadcast would only send, and none would notice.
func agree(t Team) error {
	if t.Size() == 1 {
		return nil
	}
	from, to := around(t, 1)
	return t.Exchange(nil, from, nil, to)
}
