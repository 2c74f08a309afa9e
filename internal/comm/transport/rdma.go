package transport

import "errors"

// Fabric is a Transport whose links are also RDMA. Its provider works only while it is polled: a link
// opens once both ends have polled, and a packet that has been taken may leave in a later Poll.
type Fabric interface {
	Transport
	// Expose lets peers reach b until the exposure is released.
	// There is none if the memory cannot be registered, or too much is pinned already.
	Expose(b []byte, use Use) (Key, Exposure)
	// Transfers counts the reads and writes that have been started, and are not complete.
	Transfers() int
}

// Use is what memory is exposed for.
type Use uint8

// The uses.
const (
	ForMessage Use = iota // a peer reads it, soon
	ForWindow             // peers read and write it, for long
)

// Key names a byte of exposed memory. Adding to Addr gives the following ones.
type Key struct{ Addr, Secret uint64 }

// At returns the key of a later byte.
func (k Key) At(offset int) Key { return Key{k.Addr + uint64(offset), k.Secret} }

// Exposure is memory that peers can reach.
type Exposure interface{ Release() }

// RDMA is a Link that reaches its peer's exposed memory. A transfer is of at least one byte, never waits, and is
// ordered with nothing else. It is complete in a later Poll, or that returns a [*PeerError].
type RDMA interface {
	// Open reports whether the peer has answered. Only then may transfers start.
	Open() bool
	Read(dst []byte, from Key, done Completion)
	// Write is complete when the bytes are in the peer's memory. It reports whether src may be reused before that.
	Write(to Key, src []byte, done Completion) (copied bool)
}

// Completion learns that a transfer is complete, during Poll. It may send.
type Completion interface{ Transferred(with Peer) }

// ErrUnreached is in the [*PeerError] for a peer that never answered over a Fabric. Its link has taken no packet.
var ErrUnreached = errors.New("no answer")
