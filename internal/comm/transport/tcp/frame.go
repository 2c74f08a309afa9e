package tcp

import (
	"encoding/binary"
	"fmt"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// A frame is the payload's length, the header's seven words, and the payload.
const (
	inBurst    = 1 << 31 // is added to the length; see burstLength
	headerSize = 32
	maxPayload = 4 << 20
	// maxLoose bounds a payload for which the receiver names no place. It is long, since
	// asking for a message takes a round trip, in which the network could carry this much.
	maxLoose = transport.MaxEager
	// A payload up to shortPayload is not worth a read of its own, straight into its place.
	shortPayload = 8 << 10
	bufferSize   = 2 * (headerSize + shortPayload) // until a longer loose payload comes
)

func putHeader(b []byte, h *transport.Header, size uint32) {
	for i, word := range [headerSize / 4]uint32{
		size, h.Kind, h.Ref, h.Key.Context, uint32(h.Key.Source), uint32(h.Key.Tag), h.Element.ID, h.Element.Size,
	} {
		binary.LittleEndian.PutUint32(b[4*i:], word)
	}
}

func getHeader(b []byte, h *transport.Header) (size uint32) {
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(b[4*i:]) }
	h.Kind, h.Ref, h.Element.ID, h.Element.Size = word(1), word(2), word(6), word(7)
	h.Key.Context, h.Key.Source, h.Key.Tag = word(3), int32(word(4)), int32(word(5))
	return word(0)
}

// decoder turns a stream, cut anywhere, into packets.
type decoder struct {
	to      transport.Peer
	header  transport.Header
	place   []byte // if not nil, the receiver's own memory for the payload under way
	filled  int    // bytes in place, or else in buffer
	buffer  []byte
	hadLong bool // see endOfTurn
	hurry   bool // a frame of a burst has come, and has yet to be acknowledged
}

func newDecoder(to transport.Peer) decoder { return decoder{to: to, buffer: make([]byte, bufferSize)} }

// room returns where the stream's next bytes go. It is never empty.
func (d *decoder) room() []byte {
	if d.place != nil {
		return d.place[d.filled:]
	}
	return d.buffer[d.filled:]
}

// advance delivers the packets that n more bytes in room complete.
func (d *decoder) advance(n int) error {
	d.filled += n
	if place := d.place; place != nil {
		if d.filled == len(place) {
			d.place, d.filled = nil, 0
			d.to.Deliver(&d.header, place)
		}
		return nil
	}
	rest := d.buffer[:d.filled]
	for len(rest) >= headerSize {
		size, body := getHeader(rest, &d.header), rest[headerSize:]
		if size == endMark {
			return errEndMark
		}
		if d.hurry, size = d.hurry || size >= inBurst, size&^inBurst; size > maxPayload {
			return fmt.Errorf("a packet of %d bytes is beyond the limit of %d", size, maxPayload)
		}
		if int(size) <= len(body) && size <= maxLoose {
			d.to.Deliver(&d.header, body[:size])
			rest = body[size:]
			continue
		}
		if size <= shortPayload {
			break
		}
		place := d.to.Place(&d.header, int(size))
		if place == nil && size <= maxLoose {
			if headerSize+int(size) > len(d.buffer) {
				d.buffer = make([]byte, headerSize+maxLoose)
			}
			break
		}
		if place == nil {
			return fmt.Errorf("a packet of %d bytes was not asked for", size)
		}
		n := copy(place, body)
		if n < len(place) {
			d.place, d.filled, d.hadLong = place, n, true
			return nil
		}
		d.to.Deliver(&d.header, place)
		rest = body[n:]
	}
	d.filled = copy(d.buffer, rest)
	return nil
}
