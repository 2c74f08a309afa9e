// Package local connects ranks that live in one process: a rank with itself, and
// the ranks of a test. It is plain Go, so it runs on any system, and the race
// detector sees the order that messages impose.
package local

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

const (
	maxPayload = 32 << 10
	maxBytes   = 256 << 10 // with maxPackets, what an inbox takes before it refuses
	maxPackets = 1024
)

// Network is a set of ranks that can reach each other. The zero value is empty.
type Network struct {
	ports      sync.Map // world rank to *port
	regions    sync.Map // id to []byte
	lastRegion atomic.Uint64
}

// Join adds a rank. It must come before any other rank connects to it.
func (n *Network) Join(rank int, r transport.Receiver) transport.Transport {
	p := &port{network: n, rank: rank, receiver: r}
	n.ports.Store(rank, p)
	return p
}

type packet struct {
	from       int
	header     transport.Header
	start, end int // of the payload, in batch.bytes
}

type batch struct {
	packets []packet
	bytes   []byte
}

type port struct {
	network  *Network
	rank     int
	receiver transport.Receiver
	spare    batch // swapped with inbox, so that delivery runs outside mu
	armed    atomic.Bool
	filled   atomic.Bool // inbox is not empty

	mu      sync.Mutex
	inbox   batch
	refused map[*port]bool
}

func (p *port) Connect(rank int) (transport.Link, error) {
	to, ok := p.network.ports.Load(rank)
	if !ok {
		return nil, transport.ErrPeerLost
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
		p.receiver.Deliver(k.from, &k.header, b.bytes[k.start:k.end])
	}
	p.spare = batch{b.packets[:0], b.bytes[:0]}
	return true, nil
}

func (p *port) Arm() { p.armed.Store(true) }

func (p *port) Close() {}

func (p *port) ring() {
	if p.armed.Swap(false) {
		p.receiver.Wake()
	}
}

type link struct{ from, to *port }

func (l *link) MaxPayload() int { return maxPayload }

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
	b.packets = append(b.packets, packet{l.from.rank, *h, len(b.bytes), len(b.bytes) + len(payload)})
	b.bytes = append(b.bytes, payload...)
	p.filled.Store(true)
	p.ring()
	return true
}

// NewRegion returns zeroed memory, aligned to a cache line, that other ranks find by id until release is called.
func (n *Network) NewRegion(size int) (mem []byte, id uint64, release func()) {
	const line = 64
	mem = make([]byte, size+2*line)
	mem = mem[line-uintptr(unsafe.Pointer(&mem[0]))%line:][:size]
	id = n.lastRegion.Add(1)
	n.regions.Store(id, mem)
	return mem, id, func() { n.regions.Delete(id) }
}

// Region returns the memory of an id.
func (n *Network) Region(id uint64) ([]byte, error) {
	mem, ok := n.regions.Load(id)
	if !ok {
		return nil, transport.ErrPeerLost
	}
	return mem.([]byte), nil
}
