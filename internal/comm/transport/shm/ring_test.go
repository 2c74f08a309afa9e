//go:build linux

package shm

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

type expectation struct {
	transport.Peer
	t     *testing.T
	queue [][]byte
	taken uint32
}

func (e *expectation) Deliver(h *transport.Header, payload []byte) bool {
	if h.Ref != e.taken || !bytes.Equal(payload, e.queue[0]) {
		e.t.Fatalf("packet %d arrived as %d, with %d bytes for %d", e.taken, h.Ref, len(payload), len(e.queue[0]))
	}
	e.queue, e.taken = e.queue[1:], e.taken+1
	return false
}

// The counters start near their end, and the packets outnumber a flag's 16 bits.
func TestRingAgainstAQueue(t *testing.T) {
	// The last has as little room beside a batch as a ring may have.
	for _, g := range []geometry{shortRing, longRing, {cells: 256, bytes: 4 * maxPayload, batch: 2 * maxPayload}} {
		compareWithAQueue(t, g)
	}
}

func compareWithAQueue(t *testing.T, g geometry) {
	writer := newRing(make([]byte, g.size()), g)
	const start = math.MaxUint32 - 1<<20 + 1
	writer.bytePos, writer.byteSeen = start, start
	writer.shared.done.Store(start << 32)
	reader, r, want := writer, rand.New(rand.NewPCG(1, 2)), &expectation{t: t}
	data := make([]byte, 2*maxPayload)
	for i := range data {
		data[i] = byte(r.Uint32())
	}
	refused := false
	for sent := uint32(0); sent < 200_000; {
		for range r.IntN(40) {
			payload := data[r.IntN(100):][:r.IntN(1<<r.IntN(14)+1)]
			if writer.put(&transport.Header{Ref: sent}, payload) {
				want.queue, sent = append(want.queue, payload), sent+1
			} else if refused = true; len(want.queue) == 0 {
				t.Fatalf("an empty ring refused %d bytes", len(payload))
			}
		}
		for n := r.IntN(40); n > 0 && len(want.queue) > 0; n-- {
			if !reader.ready() {
				t.Fatal("a packet is missing")
			}
			if reader.take(want) {
				refused = false
			}
		}
		if len(want.queue) == 0 && (reader.ready() || refused) {
			t.Fatalf("an empty ring is ready (%t), or its refused writer was not woken (%t)", reader.ready(), refused)
		}
	}
}
