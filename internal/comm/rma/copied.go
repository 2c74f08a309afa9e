package rma

import (
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// The kernel pins the pages of each piece by itself, which takes as long as copying longPiece bytes. Beyond
// fewPieces shorter ones it is quicker to wake the target's service, which unpacks at the speed of memory.
const (
	longPiece = 1 << 10
	fewPieces = 128
)

// copier returns nil unless a site is best copied directly. Once that has failed it is not tried again.
func (w *Window) copier(t *target, s site) transport.Copier {
	if t.control == nil || t.denied.Load() || s.layout != nil && s.fragmented() {
		return nil
	}
	c := w.context.Copier(t.rank)
	if c == nil {
		t.denied.Store(true)
	}
	return c
}

// pieceLength returns the mean length of s's pieces, going by its start.
func (s site) pieceLength() int {
	sample, pieces := min(s.size, 4*longPiece), 0
	s.slice(0, sample).pieces(func(_, _ int) { pieces++ })
	return sample / pieces
}

// fragmented reports whether s has many short pieces.
func (s site) fragmented() bool {
	n := s.pieceLength()
	return n < longPiece && s.size/n > fewPieces
}

// copySite copies between flat and a site of its size.
func (w *Window) copySite(t *target, c transport.Copier, s site, flat []byte, write bool) error {
	if s.layout == nil && write {
		return c.Write(t.address+uint64(s.at), flat)
	} else if s.layout == nil {
		return c.Read(flat, t.address+uint64(s.at))
	}
	list, _ := w.lists.Get().(*[]transport.Piece)
	if list == nil {
		list = new([]transport.Piece)
	}
	defer w.lists.Put(list)
	*list = (*list)[:0]
	s.pieces(func(at, n int) {
		*list = append(*list, transport.Piece{Addr: uintptr(t.address) + uintptr(at), Length: n})
	})
	if write {
		return c.Scatter(*list, flat)
	}
	return c.Gather(flat, *list)
}

// copyInSteps copies between a buffer and a site, of which one has gaps.
func (w *Window) copyInSteps(t *target, c transport.Copier, s site, b datatype.Buffer, write bool) (err error) {
	var packed *[]byte
	if b.Layout != nil {
		packed = w.spares.scratch.get(min(pieceSize, s.size))
		defer w.spares.scratch.put(packed)
	}
	for done := 0; done < s.size && err == nil; done += pieceSize {
		switch part := s.slice(done, min(pieceSize, s.size-done)); {
		case packed == nil:
			err = w.copySite(t, c, part, b.Bytes()[done:][:part.size], write)
		case write:
			b.Pack((*packed)[:part.size], done)
			err = w.copySite(t, c, part, (*packed)[:part.size], true)
		default:
			if err = w.copySite(t, c, part, (*packed)[:part.size], false); err == nil {
				b.Unpack((*packed)[:part.size], done)
			}
		}
	}
	return err
}

func (w *Window) writeCopied(t *target, c transport.Copier, s site, src datatype.Buffer) error {
	if s.layout == nil && src.Layout == nil {
		return w.copySite(t, c, s, src.Bytes(), true)
	}
	return w.copyInSteps(t, c, s, src, true)
}

func (w *Window) readCopied(t *target, c transport.Copier, s site, dst datatype.Buffer) error {
	if s.layout == nil && dst.Layout == nil {
		return w.copySite(t, c, s, dst.Bytes(), false)
	}
	return w.copyInSteps(t, c, s, dst, false)
}

// updateCopied reads, combines and writes back. It reports false if it was not allowed to.
func (w *Window) updateCopied(t *target, c transport.Copier, u *update) (bool, error) {
	if err := w.latch(w.context, t); err != nil {
		return false, err
	}
	defer w.unlatch(w.context, t)
	if u.Op == datatype.Replace && u.old == nil {
		return w.copySite(t, c, u.site, u.src, true) == nil, nil
	}
	b := w.spares.scratch.get(u.size)
	defer w.spares.scratch.put(b)
	if w.copySite(t, c, u.site, *b, false) != nil {
		return false, nil
	}
	u.apply(*b)
	return u.Op == datatype.NoOp || w.copySite(t, c, u.site, *b, true) == nil, nil
}
