// Package transporttest is the suite of tests that every transport must pass.
package transporttest

import (
	"bytes"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// Opener opens one process's end of the transport under test.
type Opener func(transport.Name, transport.Engine) (transport.Transport, error)

// Packet is one that has arrived.
type Packet struct {
	From    transport.Name
	Header  transport.Header
	Payload []byte
}

// KindPlaced marks the packets for which an End has a place.
const KindPlaced = 1

// End is a transport with a stand-in for its engine. One goroutine at a time may use it.
type End struct {
	transport.Transport
	Name    transport.Name
	Packets []Packet
	// Echo, if set, is called within each delivery.
	Echo func(Packet)

	t     *testing.T
	woken chan struct{}
	once  sync.Once
}

// Open opens n ends until the test is over. Every other one belongs to another job, with the same ranks.
func Open(t *testing.T, open Opener, n int) []*End {
	ends := make([]*End, n)
	for i := range ends {
		e := &End{Name: transport.Name{Job: 1<<40 + uint64(i%2), Rank: int32(i / 2)}, t: t, woken: make(chan struct{}, 1)}
		var err error
		if e.Transport, err = open(e.Name, e); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(e.Leave)
		ends[i] = e
	}
	return ends
}

// Leave closes the transport, if that is still to do.
func (e *End) Leave() {
	e.once.Do(func() {
		if err := e.Close(); err != nil {
			e.t.Error(err)
		}
	})
}

// Link connects to another end.
func (e *End) Link(to *End) transport.Link {
	l, err := e.Connect(to.Name, to.Address())
	if err != nil {
		e.t.Fatal(err)
	}
	return l
}

// Until polls as the engine does, and sleeps whenever nothing happens, so that a lost wake-up is a failure.
func (e *End) Until(done func() bool) error {
	for !done() {
		e.Arm()
		found, err := e.Poll()
		if err != nil || done() {
			return err
		}
		if found {
			continue
		}
		select {
		case <-e.woken:
		case <-time.After(time.Minute):
			panic("transporttest: no wake-up came")
		}
	}
	return nil
}

// Serve polls a transport.Fabric until stop is called, as the engine does while its program computes. Any other
// transport must do without.
func (e *End) Serve() (stop func()) {
	var stopped atomic.Bool
	var server sync.WaitGroup
	if _, needs := e.Transport.(transport.Fabric); needs {
		server.Go(func() { check(e.t, e.Until(stopped.Load)) })
	}
	return func() {
		stopped.Store(true)
		e.Wake()
		server.Wait()
	}
}

// Wake implements transport.Engine.
func (e *End) Wake() {
	select {
	case e.woken <- struct{}{}:
	default:
	}
}

// Peer implements transport.Engine.
func (e *End) Peer(name transport.Name) transport.Peer { return peer{e, name} }

type peer struct {
	end  *End
	name transport.Name
}

func (p peer) Deliver(h *transport.Header, payload []byte) bool {
	packet := Packet{p.name, *h, bytes.Clone(payload)}
	if p.end.Packets = append(p.end.Packets, packet); p.end.Echo != nil {
		p.end.Echo(packet)
	}
	return len(p.end.Packets)%3 != 0
}

func (p peer) Place(h *transport.Header, size int) []byte {
	if h.Kind != KindPlaced {
		return nil
	}
	return make([]byte, size)
}
