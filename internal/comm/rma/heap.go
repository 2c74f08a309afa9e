package rma

import (
	"slices"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// This file maps what neighbours have in their heaps.

// mapHead finds a neighbour's control block.
func (w *Window) mapHead(t *target, o offer) (err error) {
	if o.region == (transport.Handle{}) && w.heap != nil {
		t.head, err = w.heap.Map(o.head)
		return err
	}
	// A rank that has no heap maps the neighbour's for this window alone.
	handle, offset := o.region, 0
	if handle == (transport.Handle{}) {
		handle, offset = o.head.Region()
	}
	if t.region, err = w.engine.OpenRegion(handle); err == nil {
		t.head = t.region.Bytes()[offset:]
	}
	return err
}

func allMappable(offers []offer) bool {
	return !slices.ContainsFunc(offers, func(o offer) bool { return !o.mappable })
}

// mapHeaps returns the neighbours' parts, or nil unless every rank has its part in a heap and this one can map theirs.
func (w *Window) mapHeaps(p Part, offers []offer) (parts [][]byte) {
	if !allMappable(offers) {
		return nil
	}
	for _, t := range w.neighbours {
		part, err := p.Memory, error(nil)
		if t != w.own {
			part, err = p.Heap.Map(offers[t.rank].place)
		}
		if err != nil { // the other ways need no address space
			return nil
		}
		parts = append(parts, part)
	}
	return parts
}

// share makes a window over the program's memory work as one over the library's.
func (w *Window) share(parts [][]byte) {
	w.borrowed = false
	for i, t := range w.neighbours {
		t.memory, t.mapped = parts[i], true
	}
}
