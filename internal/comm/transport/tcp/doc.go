// Package tcp is the transport between hosts, and within one where shared memory
// is missing or switched off.
//
// A rank listens on each address that it may use, and publishes those and a random
// secret through wire-up. The first packet to a peer dials all of its addresses, the
// likeliest first and the others shortly after. Only the handshake says which of them
// really lead to the peer:
//
//	dialer                                     listener
//	magic, both names, nonce, HMAC     ->      says nothing unless this is right
//	                                   <-      nonce, HMAC of both nonces
//	another HMAC of both nonces        ->
//
// The key is the listener's secret. The higher name then says that it is ready, and
// the lower one chooses the first connection of the pair to get this far. So a pair has
// one connection, whoever dialed and however often, and that keeps its packets in
// order. Packets are neither encrypted nor signed.
//
// Either end may hang up. It sends an end mark after its last frame, the other answers with its own,
// and both close. A later packet dials again.
//
// Goroutines do all that. The chosen socket then leaves Go's poller, and the engine's
// caller reads and writes it directly. Nothing is buffered on the way out: a packet
// that has been taken is in the kernel.
//
// Only the peer's kernel is ever given a time limit, never its process, which may be
// busy or stopped for as long as it likes. To tell a stopped peer from a stranger that has
// the same address and port and says nothing, each address has a second port, its witness:
// the peer's kernel accepts a call there too. The end of a stream without a mark is reported as a loss.
package tcp

import (
	"time"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

const (
	// An address gets dialTries connects of dialTime each. They are counted rather
	// than timed together, so that a stop of this process costs at most one.
	dialTries = 3
	dialTime  = 5 * time.Second
	dialPause = 100 * time.Millisecond
	stagger   = 150 * time.Millisecond // the head start of each address over the next

	greetTime = 10 * time.Second // for a caller to prove itself; a rank would call again

	// A host that acknowledges nothing for silenceTime is lost.
	silenceTime = 12 * time.Second
	probeEvery  = 2 * time.Second
	probeCount  = 3
)

// Config describes a rank to Open.
type Config struct {
	Name transport.Name
	// Callers is about how many peers may call at once.
	Callers int
	// Machine is equal for ranks that share a loopback interface for certain.
	Machine [16]byte
	// Spread says that the job has several hosts. Otherwise only loopback is used.
	Spread bool
	// Include and Exclude are lists of interface names and CIDRs, with commas between.
	Include, Exclude string
}
