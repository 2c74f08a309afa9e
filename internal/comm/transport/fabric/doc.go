// Package fabric is the transport over libfabric, for hosts with InfiniBand, RoCE, EFA, Slingshot or Omni-Path.
//
// A rank has one reliable endpoint for all peers, and a fixed set of registered slots to receive into and send from.
// Its address is the endpoint's and a random secret, which each packet to it must carry; libfabric admits anyone.
// The first packet to a peer waits for a greeting, which also shows that the fabric leads there:
//
//	greeting(name, address, number for the link)    ->
//	                                                <-     the same, as an answer
//	packet(the peer's number, sequence, header)     ->
//
// A packet is injected if the provider takes one so short, and is otherwise copied to a slot. Providers may complete
// receives out of order, so each packet is numbered, and one that comes early is held. A gap that stays is a loss.
// An injected packet fails in silence, so the last of a burst is followed, a second or two later, by an empty one
// that does not.
//
// Reads and writes go straight to and from the caller's memory. If that is short, or cannot be registered, they go
// through slots. registry_linux.go says when a registration may be kept.
//
// libfabric does not tell of a peer that has died. That is left to the launcher.
package fabric

import (
	"time"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// Config describes a rank to Open.
type Config struct {
	Name  transport.Name
	Peers int // how many there may be

	Library    string              // libfabric's path; empty for the loader's search
	Getenv     func(string) string // for what the user has told libfabric
	Providers  []string            // those to try, in order
	Insist     bool                // they hold even against FI_PROVIDER
	CheckReach bool                // one that reaches no other host is refused
	// Order places an adapter or a network interface: the least is used, and none that is negative.
	Order func(domain string) int

	PinLimit int           // the bytes that messages may pin; windows may pin as many again
	NoCache  bool          // no registration outlasts its use
	Patience time.Duration // for a greeting's answer, and for a packet that is missing

	Allocations *transport.Allocations // nil if there are none
}
