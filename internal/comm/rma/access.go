package rma

import (
	"fmt"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/transport"
)

// pieceSize bounds how long an update holds a latch, and the scratch memory it needs.
const pieceSize = 128 << 10

var errNoEpoch = fmt.Errorf("%w: an access must follow Fence, or a Lock, RLock, LockAll or Start that covers its target", ErrEpoch)

// reach returns a target to which an epoch is open.
func (w *Window) reach(rank int) (*target, error) {
	t := &w.targets[rank]
	switch {
	case t.epoch.Load() >= started || w.fenced.Load():
		return t, nil
	case w.closed.Load():
		return nil, errClosed
	}
	return nil, errNoEpoch
}

// locate checks an access to n elements.
func (w *Window) locate(rank, offset, n int) (*target, error) {
	t, err := w.reach(rank)
	if err == nil && (offset < 0 || offset > t.count-n) {
		err = fmt.Errorf("%w: %d elements at offset %d, and its part has %d", ErrRange, n, offset, t.count)
	}
	return t, err
}

// copier returns nil unless t's memory can be copied directly. Once that has failed
// it is not tried again, for a copy could overtake the messages sent in its place.
func (w *Window) copier(t *target) transport.Copier {
	if t.control == nil || t.denied.Load() {
		return nil
	}
	c := w.group.Copier(t.rank)
	if c == nil {
		t.denied.Store(true)
	}
	return c
}

// Put writes src, of n elements, which may be reused at once.
func (w *Window) Put(src []byte, n, rank, offset int) error {
	t, err := w.locate(rank, offset, n)
	if err != nil || n == 0 {
		return err
	}
	at := offset * w.size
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

// Get fills dst, of n elements, by the next flush.
func (w *Window) Get(dst []byte, n, rank, offset int) error {
	t, err := w.locate(rank, offset, n)
	if err != nil || n == 0 {
		return err
	}
	at := offset * w.size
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

// update is an atomic access, in bytes.
type update struct {
	code         Code
	offset, size int
	src          []byte
	old          []byte // gets the earlier contents, unless nil
}

// Update combines src into n elements. Unless old is nil, it holds their earlier values on return.
func (w *Window) Update(old, src []byte, n, rank, offset int, code Code) error {
	t, err := w.locate(rank, offset, n)
	if err != nil || n == 0 {
		return err
	}
	if code == CodeSwap && w.ops.padded {
		return fmt.Errorf("%w: the elements have padding, so their bits cannot be compared", comm.ErrType)
	}
	u := update{code, offset * w.size, n * w.size, src, old}
	for u.size > w.piece {
		first := update{code, u.offset, w.piece, u.src[:w.piece], nil}
		if u.old != nil {
			first.old, u.old = u.old[:w.piece], u.old[w.piece:]
		}
		if err := w.updatePiece(t, &first); err != nil {
			return err
		}
		u.offset, u.size, u.src = u.offset+w.piece, u.size-w.piece, u.src[w.piece:]
	}
	return w.updatePiece(t, &u)
}

func (w *Window) updatePiece(t *target, u *update) error {
	if t.mapped {
		if u.size == w.size && t.registered.Load() {
			w.updateWords(t, u)
			return nil
		}
		return w.updateMapped(t, u, u.size == w.size && w.words && t.epoch.Load() >= shared)
	}
	if c := w.copier(t); c != nil {
		if done, err := w.updateCopied(t, c, u); done || err != nil {
			return err
		}
		t.denied.Store(true)
	}
	h := header{kind: kindUpdate, code: u.code, offset: u.offset, size: u.size}
	if u.old == nil {
		return w.tell(t, h, u.src)
	}
	h.kind = kindFetch
	return w.call(t, h, u.src, u.old)
}

// updateMapped applies u under the latch, and may register this rank to do without it.
func (w *Window) updateMapped(t *target, u *update, register bool) error {
	if err := w.latch(t); err != nil {
		return err
	}
	if register && !t.registered.Load() {
		t.control.lockFree.Add(1)
		t.registered.Store(true)
	}
	if t.control.lockFree.Load() != 0 {
		w.updateWords(t, u)
	} else {
		memory := t.memory[u.offset:][:u.size]
		copy(u.old, memory)
		w.ops.kernels[u.code].Combine(memory, u.src)
	}
	w.unlatch(t)
	return nil
}

// updateCopied reads, combines and writes back. It reports false if it was not allowed to.
func (w *Window) updateCopied(t *target, c transport.Copier, u *update) (bool, error) {
	if err := w.latch(t); err != nil {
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
	w.ops.kernels[u.code].Combine(*b, u.src)
	return u.code == codeKeep || c.Write(address, *b) == nil, nil
}
