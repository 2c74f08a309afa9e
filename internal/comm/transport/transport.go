// Package transport is what the engine asks of a way to reach other processes: reliable
// packets, in order from each sender, and a wake-up. Package transporttest holds a
// transport to these promises.
//
// The engine calls a transport under its own lock, so a transport needs no lock
// against the engine, and must never wait for a peer.
package transport

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/muster-mpi/muster/internal/comm/match"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Name identifies a process among those of all jobs.
type Name struct {
	Job  uint64 // chosen at random
	Rank int32
}

// Compare orders names, so that two processes can agree on which goes first.
func (n Name) Compare(m Name) int {
	switch {
	case n.Job < m.Job:
		return -1
	case n.Job > m.Job:
		return 1
	}
	return int(n.Rank) - int(m.Rank)
}

// Header is the fixed part of a packet. Only the engine gives it meaning.
type Header struct {
	Kind    uint32
	Ref     uint32
	Key     match.Key
	Element datatype.Element
}

// Engine is what a transport sees of the engine.
type Engine interface {
	// Peer returns the receiver of a process's packets. A transport asks once, during Poll or Connect.
	Peer(Name) Peer
	// Wake asks for a Poll soon. It never blocks, and any goroutine may call it.
	Wake()
}

// Peer receives the packets of one process, during Poll.
type Peer interface {
	// Deliver hands over a packet. Both h and payload are only lent. It may send.
	// It reports whether receives are waiting for more.
	Deliver(h *Header, payload []byte) (more bool)
	// Place returns the memory where a payload belongs, or nil if it has none yet. A transport
	// may fill it and then Deliver it, to save a copy. Beyond Limits.Eager there is always a place.
	Place(h *Header, size int) []byte
}

// Transport reaches some processes.
type Transport interface {
	// Address returns what a peer needs to connect to this process.
	Address() []byte
	// Connect is called once for a peer, before the first packet to it.
	Connect(peer Name, address []byte) (Link, error)
	// Poll delivers a bounded number of packets, and reports whether anything happened.
	// After a [*PeerError] the transport still serves the other peers.
	Poll() (bool, error)
	// Arm asks for one Wake when a packet arrives or a link that refused a packet
	// has room. What happened before Arm need not wake, so the caller polls after it.
	Arm()
	// Close frees everything. No link may be used after it.
	Close() error
}

// Link carries packets to one peer.
type Link interface {
	// Send copies a packet out, or reports false if there is no room now. Part of it
	// may have gone even so: the next Send must be of the same packet.
	Send(h *Header, payload []byte) bool
	Limits() Limits
	// Copier returns direct access to the peer's memory, or nil if the link has none.
	Copier() Copier
}

// MinEager is the payload that every link can carry unasked.
const MinEager = 8 << 10

// MaxOffer is the Offer of a ring in shared memory. It has room for a collective's signature beside a round length.
const MaxOffer = 32<<10 + 64

// MaxEager bounds Limits.Eager.
const MaxEager = 64 << 10

// Limits are the lengths of payload that suit a link.
type Limits struct {
	Eager   int // the longest that may be sent before the receiver has a place for it
	Offer   int // if more than Eager, the longest that it may take at once; it need never have room for such a packet
	Piece   int // the best for pipelining data that is packed on its way; at most Eager
	Payload int // the longest of all
}

// Copier reaches into a peer's memory. After an error the engine sends those bytes,
// and all later ones, in packets.
type Copier interface {
	Read(dst []byte, addr uint64) error
	Write(addr uint64, src []byte) error
	// Gather and Scatter are Read and Write for pieces whose lengths add up to that of the slice.
	Gather(dst []byte, pieces []Piece) error
	Scatter(pieces []Piece, src []byte) error
}

// Piece is some bytes of a peer's memory. It is laid out as the kernel's iovec is.
type Piece struct {
	Addr   uintptr
	Length int
}

// End is one end of a queue of packets in shared memory, for code outside Go that knows the queue's layout.
type End struct {
	Ring  unsafe.Pointer // nil if there is none
	Armed *atomic.Uint32 // if that is not 0 once there is news for the other end, it must be cleared and the bell rung
	Bell  int            // a descriptor that takes a byte
}

// Lender is a Link that has an End.
type Lender interface{ End() End }

// PeerError is the loss of one peer.
type PeerError struct {
	Peer Name
	Err  error
}

func (e *PeerError) Error() string { return fmt.Sprintf("rank %d: %v", e.Peer.Rank, e.Err) }

// Unwrap returns e.Err.
func (e *PeerError) Unwrap() error { return e.Err }
