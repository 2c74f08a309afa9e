package check

import "math/rand/v2"

// spanSet finds those of many spans that meet another. It is a treap by their starts. The zero value is empty.
type spanSet[T any] struct {
	root  *spanNode[T]
	added int
}

type spanNode[T any] struct {
	span
	value       T
	number      int // orders those with one start
	priority    uint32
	reach       int // the greatest end here and below
	left, right *spanNode[T]
}

func (s *spanSet[T]) add(where span, value T) *spanNode[T] {
	s.added++
	n := &spanNode[T]{span: where, value: value, number: s.added, priority: rand.Uint32(), reach: where.hi}
	before, after := s.root.split(n.lo, n.number)
	s.root = before.join(n).join(after)
	return n
}

func (s *spanSet[T]) remove(n *spanNode[T]) {
	before, rest := s.root.split(n.lo, n.number)
	_, after := rest.split(n.lo, n.number+1)
	s.root = before.join(after)
}

// maxMet bounds the work for a span that very many others meet.
const maxMet = 64

// meeting returns the values of some spans that meet one.
func (s *spanSet[T]) meeting(where span) []T { return s.root.collect(where, nil) }

func (n *spanNode[T]) collect(where span, found []T) []T {
	if n == nil || n.reach <= where.lo || len(found) >= maxMet {
		return found
	}
	if found = n.left.collect(where, found); n.lo >= where.hi {
		return found
	} else if n.meets(where) {
		found = append(found, n.value)
	}
	return n.right.collect(where, found)
}

// split returns the nodes that come before a start and a number, and the others.
func (n *spanNode[T]) split(lo, number int) (before, rest *spanNode[T]) {
	switch {
	case n == nil:
		return nil, nil
	case n.lo < lo || n.lo == lo && n.number < number:
		n.right, rest = n.right.split(lo, number)
		return n.measured(), rest
	}
	before, n.left = n.left.split(lo, number)
	return before, n.measured()
}

func (n *spanNode[T]) join(after *spanNode[T]) *spanNode[T] {
	switch {
	case n == nil:
		return after
	case after == nil:
		return n
	case n.priority > after.priority:
		n.right = n.right.join(after)
		return n.measured()
	}
	after.left = n.join(after.left)
	return after.measured()
}

func (n *spanNode[T]) measured() *spanNode[T] {
	n.reach = n.hi
	for _, child := range [...]*spanNode[T]{n.left, n.right} {
		if child != nil {
			n.reach = max(n.reach, child.reach)
		}
	}
	return n
}
