package rma

import (
	"bytes"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// pieceSize bounds how long an update holds a latch, and the scratch memory it needs.
const pieceSize = 128 << 10

// Operation is an op on elements of some type. A target applies it from the same table as the origin.
type Operation struct {
	Op      datatype.Op
	Element datatype.Element
}

// Swap is the Op for compare-and-swap. Its operand is the new element, then the expected one.
const Swap = ^datatype.Op(0)

func (o Operation) kernel() datatype.Kernel {
	if o.Op == Swap {
		return swap
	}
	return o.Op.Kernel(o.Element.Basic())
}

func swap(dst, src []byte) {
	if bytes.Equal(dst, src[len(dst):]) {
		copy(dst, src)
	}
}

func (o Operation) check() error {
	switch {
	case o.Op == 0:
		return errclass.Op.Errorf("op is nil")
	case !o.Op.Predefined():
		return errclass.Op.Errorf("a window takes only built-in ops, since the target may have to apply them")
	case o.kernel() == nil:
		return errclass.Op.Errorf("%v is not defined on %v", o.Op, o.Element)
	}
	return nil
}

// update is an atomic access, on packed elements.
type update struct {
	Operation
	site
	src  []byte // may be empty for NoOp
	old  []byte // gets the earlier contents, unless nil
	lazy bool   // old need not be filled, nor the request be sent, until the next flush
}

// operand returns the bytes of u.src between two offsets, as far as there are any.
func (u *update) operand(from, to int) []byte {
	return u.src[min(from, len(u.src)):min(to, len(u.src))]
}

// slice returns the update of n bytes from an offset on.
func (u *update) slice(offset, n int) update {
	part := update{u.Operation, u.site.slice(offset, n), u.operand(offset, offset+n), nil, u.lazy}
	if u.old != nil {
		part.old = u.old[offset:][:n]
	}
	return part
}

// apply combines u into a copy of its site's packed bytes, or into those themselves.
func (u *update) apply(memory []byte) {
	copy(u.old, memory)
	u.kernel()(memory, u.src)
}

// Update is the short way to Accumulate or Fetch bytes without gaps. They are on their way when it
// returns, src may be reused, and old, unless it is nil, holds the earlier contents.
func (w *Window) Update(old, src []byte, rank, displacement int, o Operation) error {
	if err := o.check(); err != nil && w.has(rank) {
		return err
	}
	n, unit := len(src), int(o.Element.Size)
	if o.Op == Swap {
		n = unit
	}
	t, at, err := w.locate(rank, displacement, n)
	if t == nil {
		return err
	}
	u := update{o, site{at: at, size: n}, src, old, false}
	if n <= max(pieceSize, unit) {
		return w.updatePiece(t, &u)
	}
	for done, step := 0, max(1, pieceSize/unit)*unit; done < n && err == nil; done += step {
		piece := u.slice(done, min(step, n-done))
		err = w.updatePiece(t, &piece)
	}
	return err
}

// combine is a lazy update whose operand and result may have gaps. Either may be nil.
// It leaves out the bytes before the offset done.
func (w *Window) combine(t *target, s site, done int, o Operation, src, result *datatype.Buffer) (err error) {
	step := s.size
	if step > transport.MaxEager { // which is less than pieceSize, and lets the pieces stream to another host
		step = transport.MaxEager - transport.MaxEager%int(o.Element.Size)
	}
	var packed, fetched *[]byte
	if src != nil && (src.Layout != nil || result != nil && src.Overlaps(*result)) { // programs fetch into the operand
		packed = w.spares.scratch.get(step)
		defer w.spares.scratch.put(packed)
	}
	if result != nil && result.Layout != nil {
		fetched = w.spares.scratch.get(step)
		defer w.spares.scratch.put(fetched)
	}
	for ; done < s.size && err == nil; done += step {
		n := min(step, s.size-done)
		u := update{Operation: o, site: s.slice(done, n), lazy: fetched == nil}
		if packed != nil {
			u.src = (*packed)[:n]
			src.Pack(u.src, done)
		} else if src != nil {
			u.src = src.Bytes()[done:][:n]
		}
		if fetched != nil {
			u.old = (*fetched)[:n]
		} else if result != nil {
			u.old = result.Bytes()[done:][:n]
		}
		if err = w.updatePiece(t, &u); err == nil && fetched != nil {
			result.Unpack(u.old, done)
		}
	}
	return err
}

func (w *Window) updatePiece(t *target, u *update) error {
	if t.mapped {
		oneWord := u.size == int(u.Element.Size) && u.layout == nil && w.inWords(t, u.Element, u.at)
		if oneWord && t.lockFree(u.at) {
			w.updateWords(t, u)
			return nil
		}
		return w.updateMapped(t, u, oneWord && t.epoch.Load() >= shared)
	}
	r := request{kind: kindUpdate, operation: u.Operation, site: u.site, lazy: u.lazy}
	if u.old != nil {
		r.kind = kindFetch
	}
	// A copy could overtake an update that is still on its way to the service.
	if c := w.copier(t, u.site); c != nil && !t.busy.Load() {
		if done, err := w.delegate(t, &r, u.src, u.old); done || err != nil {
			return err
		}
		if done, err := w.updateCopied(t, c, u); done || err != nil {
			return err
		}
		t.denied.Store(true)
	}
	if u.old == nil {
		return w.tell(t, &r, datatype.Raw(u.src))
	}
	if u.lazy {
		return w.ask(t, &r, u.src, datatype.Raw(u.old))
	}
	return w.call(t, &r, u.src, u.old)
}

// updateMapped applies u under the latch, and may register this rank to do without it.
func (w *Window) updateMapped(t *target, u *update, register bool) error {
	if err := w.latch(w.context, t); err != nil {
		return err
	}
	if register {
		t.register(u.at)
	}
	w.updateLatched(t, u)
	w.unlatch(w.context, t)
	return nil
}

func (w *Window) updateLatched(t *target, u *update) {
	switch atomically := w.isWord(u.Element) && t.contested(u.site); {
	case u.layout != nil:
		w.updateScattered(t, u, atomically)
	case atomically && w.inWords(t, u.Element, u.at):
		w.updateWords(t, u)
	default:
		u.apply(t.buffer(u.site).Bytes())
	}
}

// updateScattered applies an update that has a layout, under the latch.
func (w *Window) updateScattered(t *target, u *update, atomically bool) {
	memory := t.buffer(u.site)
	switch {
	case atomically:
		done, kernel := 0, u.kernel()
		u.pieces(func(at, n int) {
			if s := (site{at: at, size: n}); t.contested(s) && w.inWords(t, u.Element, at) {
				piece := u.slice(done, n)
				piece.site = s
				w.updateWords(t, &piece)
			} else {
				if u.old != nil {
					copy(u.old[done:], t.memory[at:][:n])
				}
				kernel(t.memory[at:][:n], u.operand(done, done+n))
			}
			done += n
		})
	case u.Op == datatype.NoOp:
		memory.Pack(u.old, u.skip)
	case u.Op == datatype.Replace:
		memory.Pack(u.old, u.skip)
		memory.Unpack(u.src, u.skip)
	default:
		b := w.spares.scratch.get(u.size)
		memory.Pack(*b, u.skip)
		u.apply(*b)
		memory.Unpack(*b, u.skip)
		w.spares.scratch.put(b)
	}
}
