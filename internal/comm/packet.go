package comm

import (
	"encoding/binary"
	"slices"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// The kinds of packet, with what Header.Ref names and what the payload holds. In a
// collective, the payload of an eager packet or an RTS starts with the call's signature.
const (
	kindEager     uint32 = iota // -; the message
	kindCredit                  // -; control{size}
	kindRTS                     // the send; control{size, addr, flags}, and then any note or enclosed message
	kindCTS                     // the send; control{offset, size, addr, ref of the receive, flags}
	kindWrote                   // the receive; control{size}
	kindData                    // the receive; the next bytes that a CTS asked for
	kindFIN                     // the send; control{flags}
	kindCancel                  // the send; nothing
	kindNudge                   // -; nothing
	kindGoodbye                 // -; nothing
	kindRevoke                  // the context; nothing
	kindWhisper                 // -; for an Overseer
	kindUnreached               // a rank that has not answered the sender over the fabric; nothing
)

// control is the payload of the packets that steer a transfer.
type control struct {
	offset, size int    // in an RTS that is keyed, the offset is the key's secret
	addr         uint64 // 0 if the peer may not copy directly
	ref          uint32
	flags        flags
}

type flags uint32

const (
	alsoFIN  flags = 1 << iota // no other CTS and no FIN will follow
	inPieces                   // the receiver unpacks, so packets must be no longer than Limits.Piece
	dropped                    // no receive took the message, and none ever can
	canceled                   // the sender has asked for that
	revoked                    // its context has been
	keyed                      // the address is for the fabric
	enclosed                   // the message follows
)

const controlSize = 32

func (c control) append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(c.offset))
	b = binary.LittleEndian.AppendUint64(b, uint64(c.size))
	b = binary.LittleEndian.AppendUint64(b, c.addr)
	b = binary.LittleEndian.AppendUint32(b, c.ref)
	return binary.LittleEndian.AppendUint32(b, uint32(c.flags))
}

func decodeControl(b []byte) control {
	b = b[:controlSize]
	return control{
		offset: int(binary.LittleEndian.Uint64(b[0:])),
		size:   int(binary.LittleEndian.Uint64(b[8:])),
		addr:   binary.LittleEndian.Uint64(b[16:]),
		ref:    binary.LittleEndian.Uint32(b[24:]),
		flags:  flags(binary.LittleEndian.Uint32(b[28:])),
	}
}

// outgoing is a packet that found no room, or the answer to a CTS, which may take many packets.
type outgoing struct {
	header  transport.Header
	payload []byte    // of the next packet, if loaded
	loaded  bool      // a link that has refused a packet must get the same one again
	held    *message  // the payload's memory, unless that is the send's buffer
	send    *op       // is told when all has gone; may be nil
	step    *Schedule // or this is, whose signature goes before the payload

	from, end int // what is still to load of the send's buffer
	piece     int // the most for one packet
}

func (e *Engine) sendControl(p *endpoint, kind, ref uint32, c control) {
	if e.connect(p) {
		e.header = transport.Header{Kind: kind, Ref: ref}
		e.transmit(p, c.append(e.assembly[:0]))
	}
}

// transmit sends e.header and a payload, or adds a copy of them to p's backlog.
func (e *Engine) transmit(p *endpoint, payload []byte) {
	if !e.emit(p, payload) {
		e.postpone(p, e.holding(payload, nil))
	}
}

// emit offers e.header and a payload to p's link, unless other packets are ahead.
func (e *Engine) emit(p *endpoint, payload []byte) bool {
	if len(p.backlog) > 0 || !p.link.Send(&e.header, payload) {
		return false
	}
	p.sent++
	return true
}

// holding returns a packet of e.header and a copy of a payload.
func (e *Engine) holding(payload []byte, send *op) outgoing {
	m := e.pool.get(len(payload))
	copy(m.payload, payload)
	return outgoing{header: e.header, payload: m.payload, loaded: true, held: m, send: send}
}

// postpone adds out to p's backlog.
func (e *Engine) postpone(p *endpoint, out outgoing) {
	if len(p.backlog) == 0 {
		e.backlogged = append(e.backlogged, p)
	}
	p.backlog = append(p.backlog, out)
}

// push gives p's link as much of out as it takes.
func (e *Engine) push(p *endpoint, out *outgoing) (done, moved bool) {
	e.header = out.header
	for out.loaded || e.load(out) {
		payload := out.payload
		if out.step != nil {
			payload = append(append(e.assembly[:0], out.step.signature[:]...), payload...)
		}
		if !p.link.Send(&e.header, payload) {
			return false, moved
		}
		p.sent++
		out.loaded, moved = false, true
	}
	if out.held != nil {
		e.pool.put(out.held)
	}
	if out.send != nil && e.err == nil { // after a failure the op is complete already, and may be another's
		e.settle(out.send, 1)
	} else if out.step != nil {
		e.stepDone(out.step, nil)
	}
	return true, true
}

// load makes the next piece of a send the payload, and reports whether there is one.
func (e *Engine) load(out *outgoing) bool {
	n := min(out.end-out.from, out.piece)
	if n == 0 || e.err != nil {
		return false
	}
	if b := out.send.buf; b.Layout == nil {
		out.payload = b.Bytes()[out.from:][:n]
	} else {
		if out.held == nil {
			out.held = e.pool.get(n)
		}
		out.payload = out.held.payload[:n]
		b.Pack(out.payload, out.from)
	}
	out.from, out.loaded = out.from+n, true
	return true
}

// abandonSteps tells the schedules whose sends are in a backlog that the engine has failed.
func (e *Engine) abandonSteps() {
	for _, p := range e.backlogged {
		for i := p.head; i < len(p.backlog); i++ {
			// The packet stays, for a peer that is still in its last barrier.
			if out := &p.backlog[i]; out.step != nil {
				s := out.step
				out.payload, out.step = slices.Concat(s.signature[:], out.payload), nil
				e.stepDone(s, e.err)
			}
		}
	}
}

// flush works off the backlogs, and reports whether anything went out.
func (e *Engine) flush() (progress bool) {
	e.backlogged = slices.DeleteFunc(e.backlogged, func(p *endpoint) bool {
		for p.head < len(p.backlog) {
			done, moved := e.push(p, &p.backlog[p.head])
			progress = progress || moved
			if !done {
				break
			}
			p.head++
		}
		if p.head == len(p.backlog) && cap(p.backlog) > 256 {
			p.backlog, p.head = nil, 0 // a burst's worth goes back to the collector
		} else if 2*p.head >= len(p.backlog) {
			p.backlog, p.head = slices.Delete(p.backlog, 0, p.head), 0
		}
		return len(p.backlog) == 0
	})
	return progress
}
