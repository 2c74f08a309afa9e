package shm

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/transporttest"
)

// crowd is a host's ranks, all of which have sent to the last. That checks the order and the bytes of what it gets.
type crowd struct {
	t      *testing.T
	reader *transporttest.End
	peers  []*transporttest.End
	links  []transport.Link
	sent   []uint32 // by peer
	got    int
}

func payloadOf(number uint32) []byte {
	return bytes.Repeat([]byte{byte(number)}, []int{0, 8, 100, 3000, maxPayload}[number%5])
}

func newCrowd(t *testing.T, ranks int) *crowd {
	ends := transporttest.Open(t, open, ranks)
	c := &crowd{t: t, reader: ends[ranks-1], peers: ends[:ranks-1], sent: make([]uint32, ranks-1)}
	next := map[transport.Name]uint32{}
	c.reader.Echo = func(p transporttest.Packet) {
		if p.Header.Ref != next[p.From] || !bytes.Equal(p.Payload, payloadOf(p.Header.Ref)) {
			t.Fatalf("packet %d of %v arrived as %d, with %d bytes", next[p.From], p.From, p.Header.Ref, len(p.Payload))
		}
		next[p.From]++
		c.got, c.reader.Packets = c.got+1, nil
	}
	var all []int
	for i, e := range c.peers {
		c.links, all = append(c.links, e.Link(c.reader)), append(all, i)
	}
	c.stream(all, 3)
	return c
}

// stream has some peers send at once, and all answer the reader meanwhile. Everybody sleeps whenever it can.
func (c *crowd) stream(from []int, packets int) {
	var over atomic.Bool
	var peers sync.WaitGroup
	for i, e := range c.peers {
		peers.Go(func() {
			left := 0
			if slices.Contains(from, i) {
				left = packets
			}
			err := e.Until(func() bool {
				for left > 0 && c.links[i].Send(&transport.Header{Ref: c.sent[i]}, payloadOf(c.sent[i])) {
					left, c.sent[i] = left-1, c.sent[i]+1
				}
				return over.Load()
			})
			if err != nil {
				c.t.Error(err)
			}
		})
	}
	want := c.got + len(from)*packets
	if err := c.reader.Until(func() bool { return c.got == want }); err != nil {
		c.t.Error(err)
	}
	over.Store(true)
	for _, e := range c.peers {
		e.Wake()
	}
	peers.Wait()
}

func (c *crowd) holders() (slots []int) {
	for slot, in := range c.reader.Transport.(*Transport).inbound {
		if in.long != short {
			slots = append(slots, slot)
		}
	}
	return slots
}

func TestLongRingsGoToTheBusiestPeers(t *testing.T) {
	c := newCrowd(t, 128)
	for _, busy := range [][]int{{9, 20, 31, 32, 64, 100, 125, 126}, {0, 1, 10, 20, 40, 41, 42, 126}} {
		for round := 0; !slices.Equal(c.holders(), busy); round++ {
			if round == 400 {
				t.Fatalf("%v are busy, and %v have the long rings", busy, c.holders())
			}
			c.stream(busy, 500)
		}
	}
	if got := c.reader.Transport.(*Transport).polled; len(got) > directSlots+2*LongRings {
		t.Errorf("%d rings are still polled", len(got))
	}
}

func TestAPollLooksAtFewRings(t *testing.T) {
	c := newCrowd(t, 128)
	reader := c.reader.Transport.(*Transport)
	if _, err := reader.Poll(); err != nil || len(reader.polled) != directSlots {
		t.Errorf("of 127 idle rings, %d are polled: %v", len(reader.polled), err)
	}
	c.stream([]int{126}, 1)
}

func TestEqualPeersKeepTheirRings(t *testing.T) {
	c := newCrowd(t, 20)
	before := c.holders()
	var all []int
	for i := range c.peers {
		all = append(all, i)
	}
	for range 200 {
		c.stream(all, 10)
	}
	if after := c.holders(); !slices.Equal(before, after) {
		t.Errorf("the long rings have gone from %v to %v", before, after)
	}
}
