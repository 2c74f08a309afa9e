package face

import (
	"math"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/core"
	"github.com/muster-mpi/muster/internal/errclass"
	"github.com/muster-mpi/muster/internal/libmpi/api"
)

// Status is an MPI_Status of the program's, or the first of an array. The zero value is ignored.
type Status struct{ at Address }

// The public fields, in their order.
const (
	sourceField = iota
	tagField
	errorField
)

func (l *Library) field(s Status, field int) Address { return s.at + Address(l.status.Source+4*field) }

func (l *Library) setField(s Status, field, value int) {
	if s.at != 0 {
		store(l.field(s, field), int32(value))
	}
}

func (l *Library) hidden(s Status) (bytes int, canceled bool) {
	word := load[uint](s.at + Address(l.status.Hidden))
	return int(word >> 1), word&1 != 0
}

func (l *Library) setHidden(s Status, bytes int, canceled bool) {
	if s.at != 0 {
		store(s.at+Address(l.status.Hidden), bytes<<1|truth(canceled))
	}
}

// nth returns an element of an array of statuses.
func (l *Library) nth(s Status, i int) Status {
	if s.at == 0 {
		return s
	}
	return Status{s.at + Address(i*l.status.Size)}
}

// fill describes a message, of which at most room bytes have been kept. It leaves the error field alone.
func (l *Library) fill(s Status, of comm.Status, room int) {
	if s.at == 0 {
		return
	}
	if of.Tag < 0 {
		of.Tag = l.anyTag
	}
	store(l.field(s, sourceField), [2]int32{int32(l.programRank(of.Source)), int32(of.Tag)})
	l.setHidden(s, min(of.Size, room), false)
}

// noMessage is the status of what receives nothing.
func noMessage() comm.Status { return comm.Status{Source: core.Any, Tag: core.Any} }

// fillEmpty is fill for a request that is null or not active.
func (l *Library) fillEmpty(s Status) {
	l.fill(s, noMessage(), 0)
	l.setField(s, errorField, 0)
}

// GetCount is MPI_Get_count.
func (l *Library) GetCount(s Status, t *Type) (int, error) {
	switch bytes, _ := l.hidden(s); {
	case bytes == 0:
		return 0, nil
	case t.Size() == 0 || bytes%t.Size() != 0:
		return l.undefined, nil
	default:
		return bytes / t.Size(), nil
	}
}

// GetElements is MPI_Get_elements.
func (l *Library) GetElements(s Status, t *Type) (int, error) {
	bytes, _ := l.hidden(s)
	if n, whole := t.Elements(bytes); whole {
		return n, nil
	}
	return l.undefined, nil
}

// StatusSetElements is MPI_Status_set_elements.
func (l *Library) StatusSetElements(s Status, t *Type, count int) error {
	if count < 0 {
		return errclass.Count.Errorf("it is negative")
	}
	items, rest := count, 0 // MPICH counts items here, against the standard
	if each, _ := t.Elements(t.Size()); each > 0 && l.setup.ABI != api.MPICH {
		items, rest = count/each, t.ElementsSize(count%each)
	}
	if t.Size() > 0 && items > (math.MaxInt-rest)/t.Size() {
		return errclass.Count.Errorf("so many elements have more bytes than a status can count")
	}
	_, canceled := l.hidden(s)
	l.setHidden(s, items*t.Size()+rest, canceled)
	return nil
}

// TestCancelled is MPI_Test_cancelled.
func (l *Library) TestCancelled(s Status) (bool, error) {
	_, canceled := l.hidden(s)
	return canceled, nil
}

// StatusSetCancelled is MPI_Status_set_cancelled.
func (l *Library) StatusSetCancelled(s Status, canceled bool) error {
	bytes, _ := l.hidden(s)
	l.setHidden(s, bytes, canceled)
	return nil
}

// StatusGetSource is MPI_Status_get_source.
func (l *Library) StatusGetSource(s Status) (int, error) {
	return loadInt(l.field(s, sourceField), 4), nil
}

// StatusGetTag is MPI_Status_get_tag.
func (l *Library) StatusGetTag(s Status) (int, error) { return loadInt(l.field(s, tagField), 4), nil }

// StatusGetError is MPI_Status_get_error.
func (l *Library) StatusGetError(s Status) (int, error) {
	return loadInt(l.field(s, errorField), 4), nil
}

// StatusSetSource is MPI_Status_set_source.
func (l *Library) StatusSetSource(s Status, source int) error {
	l.setField(s, sourceField, source)
	return nil
}

// StatusSetTag is MPI_Status_set_tag.
func (l *Library) StatusSetTag(s Status, tag int) error {
	l.setField(s, tagField, tag)
	return nil
}

// StatusSetError is MPI_Status_set_error.
func (l *Library) StatusSetError(s Status, code int) error {
	l.setField(s, errorField, code)
	return nil
}

// CopyStatus turns a status into one of Fortran's, which have the same bytes.
func (l *Library) CopyStatus(from Status, to Address) error { return l.CopyRawStatus(from.at, to) }

// CopyRawStatus is CopyStatus from one of Fortran's.
func (l *Library) CopyRawStatus(from, to Address) error {
	if !from.real() || !to.real() {
		return errclass.Arg.Errorf("a status that is ignored cannot be converted")
	}
	copy(slice[byte](to, l.status.Size), slice[byte](from, l.status.Size))
	return nil
}
