package rma

import (
	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// expose lets the ranks on other hosts reach this one's part over a fabric, if there are any.
func (w *Window) expose(own *offer, p Part) {
	if p.Flavor == Shared || p.Flavor == Dynamic || w.oneHost {
		return
	}
	memory := p.Memory
	if !w.borrowed {
		memory = w.own.region.Bytes()[own.start:][:own.size]
	}
	own.key, w.conceal = w.engine.Expose(memory)
	own.exposed = w.conceal != nil
}

// byRDMA reads or writes a site without its target's help, and reports whether it could. Each piece is an
// operation of the adapter's, so short ones are left to the service. If lazy, b may be in use until the next flush.
func (w *Window) byRDMA(t *target, s site, b datatype.Buffer, write, lazy bool) (started bool, err error) {
	if t.remote == nil || b.Layout != nil || s.layout != nil && s.pieceLength() < longPiece {
		return false, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	rest, inUse, started := b.Bytes(), false, true
	access := func(at, n int) {
		var copied bool
		if started && write {
			started, copied = t.remote.Write(at, rest[:n])
		} else if started {
			started = t.remote.Read(rest[:n], at)
		}
		if started {
			rest, inUse, t.transfers = rest[n:], inUse || !copied, t.transfers+1
		}
	}
	if s.layout == nil {
		access(s.at, s.size)
	} else {
		s.pieces(access)
	}
	if t.transfers > 0 && !t.busy.Load() {
		t.busy.Store(true)
	}
	if inUse && !lazy || t.transfers >= maxPending {
		err = w.awaitRDMA(t)
	}
	return started, err
}

// awaitRDMA waits for what byRDMA has started. The caller holds t.mu.
func (w *Window) awaitRDMA(t *target) error {
	if t.transfers == 0 {
		return nil
	}
	t.transfers = 0
	_, err := w.engine.WaitAll(listOf([]comm.Request{t.remote.Done()}), nil)
	return err
}
