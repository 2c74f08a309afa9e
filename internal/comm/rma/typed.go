package rma

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// These are the accesses as the standard has them: with any type on either side, and
// with the origin's buffers in use until a flush, the end of the epoch or a Request says otherwise.

// Place is the target's side of an access: Count items of Type, at a displacement in a rank's part.
type Place struct {
	Rank, Displacement int
	Count              int
	Type               *datatype.Type
}

// find checks a place, and waits for its target's Post if that is due. There is no target for ProcNull.
func (w *Window) find(p *Place) (t *target, s site, err error) {
	f, err := p.Type.Footprint(p.Count)
	if err != nil {
		return nil, s, err
	} else if !w.has(p.Rank) {
		return nil, s, w.nobody(p.Rank)
	}
	if t = &w.targets[p.Rank]; !w.open(t) {
		if err := w.awaitPost(t); err != nil {
			return nil, s, err
		} else if !w.open(t) {
			return nil, s, cmp.Or(w.usable(), errNoEpoch)
		}
	}
	if s = (site{at: p.Displacement * t.unit, layout: f.Layout, size: f.Size}); f.Layout == nil {
		s.at += f.Lo
	}
	switch at := p.Displacement * t.unit; {
	case f.Size == 0:
	case w.flavor == Dynamic:
		s, err = w.findAttached(t, s)
	case p.Displacement < 0:
		err = errclass.Disp.Errorf("the displacement %d is negative", p.Displacement)
	case p.Displacement > t.count && p.Displacement > maxSize/t.unit || f.Lo < -at || f.Hi > t.size-at:
		err = errclass.RMARange.Errorf("the access reaches from byte %d to byte %d after displacement %d, "+
			"and rank %d's part has %d bytes in units of %d", f.Lo, f.Hi, p.Displacement, t.rank, t.size, t.unit)
	}
	if err != nil {
		return nil, s, err
	}
	return t, s, nil
}

func errTooLong(what string, size int, where string, room int) error {
	return errclass.Truncate.Errorf("the %s has %d bytes, and the %s holds %d", what, size, where, room)
}

// Write stores src in a place, which may be longer, as a receive's buffer may.
func (w *Window) Write(src datatype.Buffer, p Place) error {
	t, s, err := w.find(&p)
	switch {
	case t == nil || src.Size == 0:
		return err
	case src.Size > s.size:
		return errTooLong("origin", src.Size, "target", s.size)
	}
	s.size = src.Size
	return w.write(t, s, src, true)
}

// Read copies a place into dst, which may be longer.
func (w *Window) Read(dst datatype.Buffer, p Place) error {
	t, s, err := w.find(&p)
	switch {
	case t == nil || s.size == 0:
		return err
	case s.size > dst.Size:
		return errTooLong("target", s.size, "origin", dst.Size)
	}
	dst.Size = s.size
	return w.read(t, s, dst)
}

// Accumulate combines src into a place, atomically for each element.
func (w *Window) Accumulate(src datatype.Buffer, p Place, op datatype.Op) error {
	t, s, err := w.find(&p)
	if t == nil {
		return err
	}
	o := Operation{op, p.Type.Element()}
	if err := o.checkOperand(src, s); err != nil || src.Size == 0 {
		return err
	}
	return w.combine(t, s.slice(0, src.Size), 0, o, &src, nil)
}

// Fetch is Accumulate that also copies the earlier contents of the place into result. NoOp ignores src.
func (w *Window) Fetch(result, src datatype.Buffer, p Place, op datatype.Op) error {
	t, s, err := w.find(&p)
	if t == nil || s.size == 0 && src.Size == 0 {
		return err
	}
	if op == datatype.NoOp {
		src = datatype.Buffer{}
	}
	o := Operation{op, p.Type.Element()}
	if err := o.checkOperand(src, s); err != nil {
		return err
	} else if s.size > result.Size {
		return errTooLong("target", s.size, "result", result.Size)
	}
	if err := w.combine(t, s.slice(0, src.Size), 0, o, &src, &result); err != nil || src.Size == s.size {
		return err
	}
	o.Op = datatype.NoOp // for the elements that have no operand
	return w.combine(t, s, src.Size, o, nil, &result)
}

// checkOperand fails unless o can combine src into a site.
func (o Operation) checkOperand(src datatype.Buffer, s site) error {
	switch {
	case src.Size == 0 && o.Op.Predefined():
		return nil
	case src.Size > s.size:
		return errTooLong("origin", src.Size, "target", s.size)
	case src.Element != o.Element && (o.Op != datatype.Replace || src.Size%int(o.Element.Size) != 0):
		return errclass.Type.Errorf("the origin holds %v, and the target %v", src.Element, o.Element)
	}
	return o.check()
}

// CompareAndSwap stores src in a place of one element if that equals expected, and copies
// its earlier contents into result. All three have the element's size.
func (w *Window) CompareAndSwap(result, src, expected []byte, p Place) error {
	t, s, err := w.find(&p)
	if t == nil {
		return err
	}
	b := w.spares.scratch.get(2 * s.size)
	defer w.spares.scratch.put(b)
	copy((*b)[copy(*b, src):], expected)
	return w.updatePiece(t, &update{Operation{Swap, p.Type.Element()}, s, *b, result, true})
}

// Request returns a request that is complete once the accesses to a rank so far have no more use for their buffers.
func (w *Window) Request(rank int) (comm.Request, error) {
	if !w.has(rank) || !w.targets[rank].busy.Load() {
		w.pause() // the program may be polling a word with such accesses
		return w.engine.Finished(comm.Status{}, nil), nil
	}
	return w.mark(&w.targets[rank])
}
