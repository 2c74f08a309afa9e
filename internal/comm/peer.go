package comm

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// The kinds of packet, with what Header.Ref names and what the payload holds.
const (
	kindEager   uint32 = iota // -; the message
	kindCredit                // -; control{size}
	kindOffer                 // the send; control{size, addr}
	kindAsk                   // the send; control{offset, size, addr, ref of the receive}
	kindWrote                 // the receive; control{size}
	kindData                  // the receive; the next bytes asked for
	kindRelease               // the send; nothing
	kindNudge                 // -; nothing
)

// control is the payload of the packets that steer a transfer.
type control struct {
	offset, size int
	addr         uint64 // 0 if the peer may not copy directly
	ref          uint32
}

const controlSize = 28

func (c control) encode(b *[controlSize]byte) []byte {
	binary.LittleEndian.PutUint64(b[0:], uint64(c.offset))
	binary.LittleEndian.PutUint64(b[8:], uint64(c.size))
	binary.LittleEndian.PutUint64(b[16:], c.addr)
	binary.LittleEndian.PutUint32(b[24:], c.ref)
	return b[:]
}

func decodeControl(b []byte) control {
	return control{
		offset: int(binary.LittleEndian.Uint64(b[0:])),
		size:   int(binary.LittleEndian.Uint64(b[8:])),
		addr:   binary.LittleEndian.Uint64(b[16:]),
		ref:    binary.LittleEndian.Uint32(b[24:]),
	}
}

// peer is another rank, or this one, with which packets have been exchanged.
type peer struct {
	rank   int
	link   transport.Link   // nil until the first packet to it
	copier transport.Copier // nil if direct copies do not work
	credit int              // what we may still send eagerly
	owed   int              // credit to give back

	backlog []outgoing // waiting for room, from head on
	head    int
}

// outgoing is a control packet, or bytes of a send, which may take many packets.
type outgoing struct {
	header  transport.Header
	control control
	send    *op // nil for a control packet
	bytes   []byte
}

func (e *Engine) peer(rank int) *peer {
	if e.peers[rank] == nil {
		e.peers[rank] = &peer{rank: rank, credit: e.window}
	}
	return e.peers[rank]
}

// connect makes sure that p has a link, and reports whether the engine still works.
func (e *Engine) connect(p *peer) bool {
	if p.link == nil && e.err == nil {
		link, err := e.routes.connect(p.rank)
		if err != nil {
			e.fail(fmt.Errorf("reaching rank %d: %w", p.rank, err))
			return false
		}
		p.link = link
		p.copier, _ = link.(transport.Copier)
	}
	return e.err == nil
}

func (e *Engine) sendControl(p *peer, kind, ref uint32, c control) {
	e.transmit(p, outgoing{header: transport.Header{Kind: kind, Ref: ref}, control: c})
}

// transmit sends out now, or as soon as there is room.
func (e *Engine) transmit(p *peer, out outgoing) {
	if !e.connect(p) {
		return
	}
	if out.send != nil {
		out.send.pending++
	}
	if len(p.backlog) == 0 {
		if done, _ := e.push(p, &out); done {
			return
		}
		e.backlogged = append(e.backlogged, p)
	}
	p.backlog = append(p.backlog, out)
}

// emit offers e.header and a payload to p's link.
func (e *Engine) emit(p *peer, payload []byte) bool {
	if !p.link.Send(&e.header, payload) {
		return false
	}
	e.sent++
	return true
}

// push gives p's link as much of out as it takes.
func (e *Engine) push(p *peer, out *outgoing) (done, moved bool) {
	e.header = out.header
	if out.send == nil {
		done = e.emit(p, out.control.encode(&e.scratch))
		return done, done
	}
	for {
		n := min(len(out.bytes), p.link.MaxPayload())
		if !e.emit(p, out.bytes[:n]) {
			return false, moved
		}
		if out.bytes, moved = out.bytes[n:], true; len(out.bytes) == 0 {
			e.settle(out.send, 1)
			return true, true
		}
	}
}

// flush works off the backlogs, and reports whether anything went out.
func (e *Engine) flush() (progress bool) {
	e.backlogged = slices.DeleteFunc(e.backlogged, func(p *peer) bool {
		for p.head < len(p.backlog) {
			done, moved := e.push(p, &p.backlog[p.head])
			progress = progress || moved
			if !done {
				break
			}
			p.head++
		}
		if 2*p.head >= len(p.backlog) {
			p.backlog, p.head = slices.Delete(p.backlog, 0, p.head), 0
		}
		return len(p.backlog) == 0
	})
	return progress
}
