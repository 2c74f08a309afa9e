package datatype

import "github.com/muster-mpi/muster/internal/errclass"

// Footprint is where some items lie, from the address of the first. It can describe another process's memory.
type Footprint struct {
	Lo, Hi int   // the displacements of the first byte, and of the one after the last
	Size   int   // of the packed form
	Layout *Type // nil if the packed form lies from Lo on as it is
}

// Footprint returns that of count items.
func (t *Type) Footprint(count int) (Footprint, error) {
	if uint(count)|uint(t.size) < 1<<15 && t.adjoins(count) { // the usual case, which cannot overflow
		return Footprint{Lo: t.data.lo, Hi: t.data.lo + count*t.size, Size: count * t.size}, nil
	}
	if count < 0 {
		return Footprint{}, errclass.Count.Errorf("the count %d is negative", count)
	} else if count == 0 || t.size == 0 {
		return Footprint{}, nil
	}
	var m maker
	reach := m.sweep(t.data, 0, m.mul(count-1, t.extent()))
	f := Footprint{Lo: reach.lo, Hi: reach.hi, Size: m.mul(count, t.size)}
	if !t.adjoins(count) {
		f.Layout = t
	}
	return f, m.err
}
