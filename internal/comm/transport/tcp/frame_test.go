package tcp

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

type packet struct {
	header  transport.Header
	payload string
}

// inbox is a Peer that has a place for every packet but those of kind 0.
type inbox struct{ packets []packet }

func (b *inbox) Deliver(h *transport.Header, payload []byte) (more bool) {
	b.packets = append(b.packets, packet{*h, string(payload)})
	return false
}

func (b *inbox) Place(h *transport.Header, size int) []byte {
	if h.Kind == 0 {
		return nil
	}
	return make([]byte, size)
}

func frame(h transport.Header, payload []byte) []byte {
	b := make([]byte, headerSize)
	putHeader(b, &h, uint32(len(payload)))
	return append(b, payload...)
}

func decode(stream []byte, piece int) ([]packet, error) {
	var b inbox
	d := newDecoder(&b)
	for len(stream) > 0 {
		n := copy(d.room(), stream[:min(piece, len(stream))])
		if err := d.advance(n); err != nil {
			return b.packets, err
		}
		stream = stream[n:]
	}
	return b.packets, nil
}

// However a stream is cut, it gives the same packets, and they are what it held.
func FuzzFrames(f *testing.F) {
	h := transport.Header{Kind: 1, Ref: 2, Key: match.Key{Context: 3, Source: -1, Tag: 5}, Element: datatype.Element{ID: 6, Size: 7}}
	for _, n := range []int{0, 1, shortPayload + 1, maxLoose, maxLoose + 1} {
		f.Add(bytes.Repeat(frame(h, bytes.Repeat([]byte{9}, n)), 3), uint16(n/3))
	}
	f.Add(frame(transport.Header{}, make([]byte, maxLoose)), uint16(999))
	f.Add(frame(transport.Header{}, make([]byte, maxLoose+1)), uint16(7))
	f.Add(bytes.Repeat([]byte{0xff}, 100), uint16(0))
	f.Fuzz(func(t *testing.T, stream []byte, piece uint16) {
		whole, wholeErr := decode(stream, len(stream))
		cut, cutErr := decode(stream, int(piece)+1)
		if !reflect.DeepEqual(whole, cut) || (wholeErr == nil) != (cutErr == nil) {
			t.Fatalf("whole: %d packets, %v; cut: %d packets, %v", len(whole), wholeErr, len(cut), cutErr)
		}
		for _, p := range whole {
			var ok bool
			stream = slices.Clone(stream)
			stream[3] &^= inBurst >> 24
			if stream, ok = bytes.CutPrefix(stream, frame(p.header, []byte(p.payload))); !ok {
				t.Fatalf("the stream did not hold %+v", p.header)
			}
		}
		if wholeErr == nil && len(stream) >= headerSize && uint64(getHeader(stream, new(transport.Header))) <= uint64(len(stream)-headerSize) {
			t.Fatal("a whole packet was left over")
		}
	})
}
