// Package local connects ranks that live in one process: a rank with itself, and
// the ranks of a test. It is plain Go, so it runs on any system, and the race
// detector sees the order that messages impose.
package local

import (
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/errclass"
)

const (
	maxPayload = 32 << 10
	maxBytes   = 256 << 10 // with maxPackets, what an inbox takes before it refuses
	maxPackets = 1024
)

// Network is a set of ranks that can reach each other. The zero value is empty.
type Network struct {
	ports      sync.Map // transport.Name to *port
	regions    sync.Map // id to []byte, until it is withdrawn
	lastRegion atomic.Uint64
	job        atomic.Uint64
}

// Job returns the id of the job that the network serves, which is the first that any rank has proposed.
func (n *Network) Job(proposed uint64) uint64 {
	n.job.CompareAndSwap(0, proposed)
	return n.job.Load()
}

// Join adds a rank. It must come before any other rank connects to it.
func (n *Network) Join(name transport.Name, e transport.Engine) transport.Transport {
	p := &port{network: n, name: name, engine: e}
	n.ports.Store(name, p)
	return p
}

type packet struct {
	from       *link
	header     transport.Header
	start, end int // of the payload, in batch.bytes
}

type batch struct {
	packets []packet
	bytes   []byte
}

type port struct {
	network *Network
	name    transport.Name
	engine  transport.Engine
	spare   batch // swapped with inbox, so that delivery runs outside mu
	armed   atomic.Bool
	filled  atomic.Bool // inbox is not empty

	mu      sync.Mutex
	inbox   batch
	refused map[*port]bool
}

// Address is empty, since a name is enough.
func (p *port) Address() []byte { return nil }

func (p *port) Connect(peer transport.Name, _ []byte) (transport.Link, error) {
	to, ok := p.network.ports.Load(peer)
	if !ok {
		return nil, errclass.ProcAborted.Errorf("it has left the job")
	}
	return &link{from: p, to: to.(*port)}, nil
}

func (p *port) Poll() (bool, error) {
	if !p.filled.Load() {
		return false, nil
	}
	p.mu.Lock()
	b := p.inbox
	p.inbox = p.spare
	p.filled.Store(false)
	for sender := range p.refused {
		sender.ring()
	}
	clear(p.refused)
	p.mu.Unlock()

	for i := range b.packets {
		k := &b.packets[i]
		if k.from.peer == nil {
			k.from.peer = p.engine.Peer(k.from.from.name)
		}
		k.from.peer.Deliver(&k.header, b.bytes[k.start:k.end])
	}
	p.spare = batch{b.packets[:0], b.bytes[:0]}
	return true, nil
}

func (p *port) Arm() { p.armed.Store(true) }

func (p *port) Close() error {
	p.network.ports.Delete(p.name)
	return nil
}

func (p *port) ring() {
	if p.armed.Swap(false) {
		p.engine.Wake()
	}
}

type link struct {
	from, to *port
	peer     transport.Peer // the sender, as the receiving engine knows it; only that one's Poll uses it
}

func (l *link) Limits() transport.Limits {
	return transport.Limits{Eager: transport.MinEager, Piece: transport.MinEager, Payload: maxPayload}
}

func (l *link) Copier() transport.Copier { return nil }

func (l *link) Send(h *transport.Header, payload []byte) bool {
	p := l.to
	p.mu.Lock()
	defer p.mu.Unlock()
	b := &p.inbox
	if len(b.bytes) >= maxBytes || len(b.packets) >= maxPackets {
		if p.refused == nil {
			p.refused = map[*port]bool{}
		}
		p.refused[l.from] = true
		return false
	}
	b.packets = append(b.packets, packet{l, *h, len(b.bytes), len(b.bytes) + len(payload)})
	b.bytes = append(b.bytes, payload...)
	p.filled.Store(true)
	p.ring()
	return true
}
