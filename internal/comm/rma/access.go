package rma

import (
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

var errNoEpoch = errclass.RMASync.Errorf("an access must follow a fence, or a lock or start that covers its target")

// plainBytes is the element of all that a window sends.
var plainBytes = datatype.Raw(nil).Element

// site is the memory of an access, in a target's part.
type site struct {
	at     int            // in bytes: where the data lies or, with a layout, its first item
	layout *datatype.Type // nil if the data has no gaps
	skip   int            // with a layout, the packed bytes before the data
	size   int            // of the packed data
}

// slice returns n bytes of s, from an offset on.
func (s site) slice(offset, n int) site {
	if s.size = n; s.layout == nil {
		s.at += offset
	} else {
		s.skip += offset
	}
	return s
}

// reach returns offsets between which all of s lies.
func (s site) reach() stretch {
	if s.layout == nil {
		return stretch{s.at, s.at + s.size}
	}
	f, _ := s.layout.Footprint((s.skip+s.size-1)/s.layout.Size() + 1) // the origin has checked that of more items
	return stretch{s.at + f.Lo, s.at + f.Hi}
}

// pieces calls visit for each run of s's bytes, in their order.
func (s site) pieces(visit func(at, n int)) {
	datatype.Buffer{Size: s.skip + s.size, Layout: s.layout}.Pieces(s.skip, s.size, func(displacement, n int) {
		visit(s.at+displacement, n)
	})
}

// has reports whether a rank is one of the window's.
func (w *Window) has(rank int) bool { return uint(rank) < uint(len(w.targets)) }

// nobody is the result of a call whose rank is not one of the window's.
func (w *Window) nobody(rank int) error {
	if rank == comm.ProcNull {
		return nil
	}
	return w.noRank(rank)
}

func (w *Window) noRank(rank int) error {
	return errclass.Rank.Errorf("there is no rank %d, only 0 to %d", rank, len(w.targets)-1)
}

// open reports whether an epoch is open to t.
func (w *Window) open(t *target) bool {
	return (t.epoch.Load() >= started || w.fenced.Load()) && w.engine.Err() == nil
}

// locate checks an access to n bytes at a displacement, which it returns in bytes. There is no target if there is nothing to do.
func (w *Window) locate(rank, displacement, n int) (t *target, at int, err error) {
	if !w.has(rank) {
		return nil, 0, w.nobody(rank)
	}
	if t = &w.targets[rank]; !w.open(t) {
		return nil, 0, cmp.Or(w.usable(), errNoEpoch)
	}
	if uint(displacement) > uint(t.count) || n > t.size-displacement*t.unit {
		return nil, 0, errclass.RMARange.Errorf("%d elements at offset %d, and its part has %d", n/t.unit, displacement, t.count)
	}
	if n == 0 {
		return nil, 0, nil
	}
	return t, displacement * t.unit, nil
}

// Put is the short way to Write bytes without gaps. They are on their way when it returns, and src may be reused.
func (w *Window) Put(src []byte, rank, displacement int) error {
	t, at, err := w.locate(rank, displacement, len(src))
	if t == nil {
		return err
	}
	if t.mapped {
		datatype.Copy(t.plainMemory()[at:], src)
		return nil
	}
	return w.write(t, site{at: at, size: len(src)}, datatype.Raw(src), false)
}

// Get is the short way to Read bytes without gaps.
func (w *Window) Get(dst []byte, rank, displacement int) error {
	t, at, err := w.locate(rank, displacement, len(dst))
	if t == nil {
		return err
	}
	if t.mapped {
		datatype.Copy(dst, t.plainMemory()[at:])
		return nil
	}
	return w.read(t, site{at: at, size: len(dst)}, datatype.Raw(dst))
}

// write stores src in a site of the same size. If lazy, src may be in use until the next flush.
func (w *Window) write(t *target, s site, src datatype.Buffer, lazy bool) error {
	if t.mapped {
		t.plainMemory()
		datatype.Transcribe(t.buffer(s), src)
		return nil
	}
	if c := w.copier(t, s); c != nil {
		if src.Layout == nil {
			if done, err := w.delegate(t, &request{kind: kindPut, site: s}, src.Bytes(), nil); done || err != nil {
				return err
			}
		}
		if w.writeCopied(t, c, s, src) == nil {
			return nil
		}
		t.denied.Store(true)
	}
	if started, err := w.byRDMA(t, s, src, true, lazy); started || err != nil {
		return err
	}
	return w.tell(t, &request{kind: kindPut, site: s, lazy: lazy}, src)
}

// read fills dst from a site of the same size, by the next flush.
func (w *Window) read(t *target, s site, dst datatype.Buffer) error {
	if t.mapped {
		t.plainMemory()
		datatype.Transcribe(dst, t.buffer(s))
		return nil
	}
	if c := w.copier(t, s); c != nil {
		if dst.Layout == nil {
			if done, err := w.delegate(t, &request{kind: kindGet, site: s}, nil, dst.Bytes()); done || err != nil {
				return err
			}
		}
		if w.readCopied(t, c, s, dst) == nil {
			return nil
		}
		t.denied.Store(true)
	}
	if started, err := w.byRDMA(t, s, dst, false, true); started || err != nil {
		return err
	}
	return w.ask(t, &request{kind: kindGet, site: s}, nil, dst)
}
