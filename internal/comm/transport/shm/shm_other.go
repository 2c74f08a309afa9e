//go:build !linux

package shm

import (
	"errors"
	"fmt"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

// Transport exists only on Linux.
type Transport struct{ transport.Transport }

// Open fails.
func Open(Config, transport.Receiver) (*Transport, error) {
	return nil, fmt.Errorf("%w: shared memory needs Linux", errors.ErrUnsupported)
}

// Address returns the zero Address.
func (*Transport) Address() Address { return Address{} }

// NewRegion fails.
func NewRegion(int) (mem []byte, a Address, release func(), err error) {
	return nil, a, nil, errors.ErrUnsupported
}

// OpenRegion fails.
func OpenRegion(Address, int) (mem []byte, release func(), err error) {
	return nil, nil, errors.ErrUnsupported
}
