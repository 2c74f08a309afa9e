// Package transport is what the engine asks of a way to reach other ranks:
// reliable packets, in order for each pair of ranks, and a wake-up.
//
// The engine calls a transport under its own lock, so a transport needs no lock
// against the engine, and must never wait for a peer.
package transport

import (
	"errors"

	"github.com/muster-mpi/muster/internal/comm/match"
)

// MinPayload is the payload that every link can carry in one packet.
const MinPayload = 8 << 10

// The kinds of failure that a transport reports.
var (
	ErrPeerLost = errors.New("peer lost")
	ErrResource = errors.New("out of resources")
)

// Header is the fixed part of a packet. Only the engine gives it meaning.
type Header struct {
	Kind     uint32
	Ref      uint32
	Key      match.Key
	TypeID   uint32
	TypeSize uint32
}

// Receiver is the engine, as its transports see it.
type Receiver interface {
	// Deliver hands over a packet during Poll. Both h and payload are only lent.
	// It may send. It reports whether receives are waiting for more.
	Deliver(from int, h *Header, payload []byte) (more bool)
	// Place returns the memory where a payload longer than MinPayload belongs, or nil
	// if none was asked for. A transport may fill it, and then Deliver it.
	Place(h *Header, size int) []byte
	// Wake asks for a Poll soon. It never blocks, and any goroutine may call it.
	Wake()
}

// Transport reaches some of the job's ranks, which it names by world rank.
type Transport interface {
	// Connect is called once for a peer, before the first packet to it.
	Connect(rank int) (Link, error)
	// Poll delivers a bounded number of packets, and reports whether there were any.
	Poll() (bool, error)
	// Arm asks for one Wake when a packet arrives or a link that refused a packet
	// has room. What happened before Arm need not wake, so the caller polls after it.
	Arm()
	Close()
}

// Link carries packets to one peer.
type Link interface {
	// Send copies a packet out, or reports false if there is no room now. Part of it
	// may have gone even so: the next Send must be of the same packet.
	Send(h *Header, payload []byte) bool
	// MaxPayload is at least MinPayload.
	MaxPayload() int
}

// Copier is a Link that may be able to reach into its peer's memory. After an
// error the engine sends those bytes, and all later ones, in packets.
type Copier interface {
	Read(dst []byte, addr uint64) error
	Write(addr uint64, src []byte) error
}
