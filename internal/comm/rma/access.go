package rma

import (
	"bytes"
	"cmp"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
	"github.com/muster-mpi/muster/internal/errclass"
)

// pieceSize bounds how long an update holds a latch, and the scratch memory it needs.
const pieceSize = 128 << 10

var errNoEpoch = errclass.RMASync.Errorf("an access must follow Fence, or a Lock, RLock, LockAll or Start that covers its target")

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
	if uint(displacement) > uint(t.count) || n > (t.count-displacement)*t.unit {
		return nil, 0, errclass.RMARange.Errorf("%d elements at offset %d, and its part has %d", n/t.unit, displacement, t.count)
	}
	if n == 0 {
		return nil, 0, nil
	}
	return t, displacement * t.unit, nil
}

// copier returns nil unless t's memory can be copied directly. Once that has failed
// it is not tried again, for a copy could overtake the messages sent in its place.
func (w *Window) copier(t *target) transport.Copier {
	if t.control == nil || t.denied.Load() {
		return nil
	}
	c := w.context.Copier(t.rank)
	if c == nil {
		t.denied.Store(true)
	}
	return c
}

// Put writes src, which may be reused at once.
func (w *Window) Put(src []byte, rank, displacement int) error {
	t, at, err := w.locate(rank, displacement, len(src))
	if t == nil {
		return err
	}
	if t.mapped {
		copy(t.plainMemory()[at:], src)
		return nil
	}
	if c := w.copier(t); c != nil {
		if c.Write(t.address+uint64(at), src) == nil {
			return nil
		}
		t.denied.Store(true)
	}
	return w.tell(t, header{kind: kindPut, offset: at, size: len(src)}, src)
}

// Get fills dst by the next flush.
func (w *Window) Get(dst []byte, rank, displacement int) error {
	t, at, err := w.locate(rank, displacement, len(dst))
	if t == nil {
		return err
	}
	if t.mapped {
		copy(dst, t.plainMemory()[at:])
		return nil
	}
	if c := w.copier(t); c != nil {
		if c.Read(dst, t.address+uint64(at)) == nil {
			return nil
		}
		t.denied.Store(true)
	}
	return w.ask(t, header{kind: kindGet, offset: at, size: len(dst)}, nil, dst)
}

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

// update is an atomic access, in bytes.
type update struct {
	Operation
	offset, size int
	src          []byte
	old          []byte // gets the earlier contents, unless nil
}

// Update combines src into a rank's part. Unless old is nil, it holds the earlier contents on return.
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
	u := update{o, at, n, src, old}
	for u.size > max(pieceSize, unit) {
		piece := max(1, pieceSize/unit) * unit
		first := update{o, u.offset, piece, u.src[:piece], nil}
		if u.old != nil {
			first.old, u.old = u.old[:piece], u.old[piece:]
		}
		if err := w.updatePiece(t, &first); err != nil {
			return err
		}
		u.offset, u.size, u.src = u.offset+piece, u.size-piece, u.src[piece:]
	}
	return w.updatePiece(t, &u)
}

func (w *Window) updatePiece(t *target, u *update) error {
	if t.mapped {
		oneWord := u.size == int(u.Element.Size) && w.inWords(u.Element, u.offset)
		if oneWord && t.registered.Load() {
			w.updateWords(t, u)
			return nil
		}
		return w.updateMapped(w.context, t, u, oneWord && t.epoch.Load() >= shared)
	}
	if c := w.copier(t); c != nil {
		if done, err := w.updateCopied(t, c, u); done || err != nil {
			return err
		}
		t.denied.Store(true)
	}
	h := header{kind: kindUpdate, operation: u.Operation, offset: u.offset, size: u.size}
	if u.old == nil {
		return w.tell(t, h, u.src)
	}
	h.kind = kindFetch
	return w.call(t, h, u.src, u.old)
}

// updateMapped applies u under the latch, and may register this rank to do without it.
func (w *Window) updateMapped(waiter *comm.Context, t *target, u *update, register bool) error {
	if err := w.latch(waiter, t); err != nil {
		return err
	}
	if register && !t.registered.Load() {
		t.control.lockFree.Add(1)
		t.registered.Store(true)
	}
	if t.control.lockFree.Load() != 0 && w.inWords(u.Element, u.offset) {
		w.updateWords(t, u)
	} else {
		memory := t.memory[u.offset:][:u.size]
		copy(u.old, memory)
		u.kernel()(memory, u.src)
	}
	w.unlatch(t)
	return nil
}

// updateCopied reads, combines and writes back. It reports false if it was not allowed to.
func (w *Window) updateCopied(t *target, c transport.Copier, u *update) (bool, error) {
	if err := w.latch(w.context, t); err != nil {
		return false, err
	}
	defer w.unlatch(t)
	b := w.scratch(u.size)
	defer w.pool.Put(b)
	address := t.address + uint64(u.offset)
	if c.Read(*b, address) != nil {
		return false, nil
	}
	copy(u.old, *b)
	u.kernel()(*b, u.src)
	return u.Op == datatype.NoOp || c.Write(address, *b) == nil, nil
}
