//go:build !linux

package shm

import (
	"errors"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// Transport exists only on Linux.
type Transport struct{ transport.Transport }

// Memory exists only on Linux.
type Memory struct{ transport.Memory }

// Link exists only on Linux.
type Link struct{ transport.Link }

// Claim is never called.
func (*Link) Claim() (*transport.Header, *[InlineSize]byte) { return nil, nil }

// Commit is never called.
func (*Link) Commit(int) {}

// Open fails.
func Open(Config, transport.Engine) (*Transport, error) { return nil, errors.ErrUnsupported }

// Senders returns none.
func (*Transport) Senders() int { return 0 }

// Sender is never called.
func (*Transport) Sender(int) (transport.Peer, transport.End) { return nil, transport.End{} }

// Publish is never called.
func (*Transport) Publish(transport.Region) {}

// Probe fails.
func Probe([]byte) error { return errors.ErrUnsupported }
