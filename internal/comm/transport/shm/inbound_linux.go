package shm

import (
	"math/bits"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// inbound is the reader's side of one peer.
type inbound struct {
	ring // the one in use
	from *peer
	to   transport.Peer
	own  ring // an empty view of its short ring
	long int  // the number of the one in use

	listed bool // in Transport.polled

	load                       uint64
	cellsWeighed, bytesWeighed uint32
}

// Poll delivers one packet from each ring, and more while receives wait for them. The
// rest stay where they are, since a receive may yet be posted that saves them a copy.
func (t *Transport) Poll() (bool, error) {
	found := t.dir.has(uint(len(t.inbound)))
	if found {
		if err := t.accept(); err != nil {
			return false, err
		}
	}
	if t.dir.asked.Load() != 0 {
		t.dir.asked.Store(0)
		t.answer()
		found = true // a link that was full may have room
	}
	if len(t.inbound) > LongRings {
		t.tend()
	}
	for i := 0; i < len(t.polled); i++ {
		in := t.polled[i]
		if in.ready() {
			if found = true; in.take(in.to) {
				in.from.wake()
			}
		}
		// Its bit was cleared before this look, so its next packet will list it again.
		if in.pending != nil && !in.ready() && in != t.moving {
			last := len(t.polled) - 1
			t.polled[i], t.polled, in.listed = t.polled[last], t.polled[:last], false
			i--
		}
	}
	return found, nil
}

func (t *Transport) list(in *inbound) {
	if !in.listed {
		t.polled, in.listed = append(t.polled, in), true
	}
}

// listPending lists the peers whose bits are set in one word. A peer that has not been accepted yet is listed then.
func (t *Transport) listPending(word int) {
	if t.dir.pending[word].Load() == 0 {
		return
	}
	for set := t.dir.pending[word].Swap(0); set != 0; set &= set - 1 {
		if slot := 32*word + bits.TrailingZeros32(set); slot < len(t.inbound) {
			t.list(t.inbound[slot])
		}
	}
}

func (t *Transport) accept() (err error) {
	in, slot, fd := &inbound{long: short}, len(t.inbound), int(t.address.segment.FD)
	if in.own, err = t.mapShortRing(fd, t.dir, slot); err != nil {
		return err
	}
	if in.ring = in.own; slot < LongRings {
		mem, err := t.mapRange(fd, longOffset(slot), longRing.size())
		if err != nil {
			return err
		}
		populate(mem)
		in.ring, in.long = newRing(mem, longRing), slot
		t.long[slot], t.holder[slot] = in.ring, in
	}
	t.inbound = append(t.inbound, in)
	w := in.own.shared.writer
	if w.address == (address{}) { // its peer could not map it, so it stays empty and needs no long ring
		if in.long != short {
			t.holder[in.long] = nil
		}
		in.ring, in.long, in.from = in.own, short, nobody()
		return nil
	}
	in.to = t.engine.Peer(w.name)
	if in.from, err = t.peer(w.address); err != nil {
		in.from, err = nobody(), &transport.PeerError{Peer: w.name, Err: err}
	}
	t.list(in)
	return err
}

// nobody returns a peer that is never armed.
func nobody() *peer { return &peer{dir: new(directory)} }

// Senders returns how many peers have a ring here.
func (t *Transport) Senders() int { return len(t.inbound) }

// Sender returns one of those, and this process's end of its ring. The peer is nil if it has failed to connect.
func (t *Transport) Sender(i int) (transport.Peer, transport.End) {
	in := t.inbound[i]
	return in.to, in.from.end(&in.ring)
}
