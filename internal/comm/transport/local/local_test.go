package local

import (
	"testing"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/transporttest"
)

func TestTransport(t *testing.T) {
	var n Network
	transporttest.Run(t, func(name transport.Name, e transport.Engine) (transport.Transport, error) {
		return n.Join(name, e), nil
	})
}

func TestMemory(t *testing.T) { transporttest.RunMemory(t, new(Network)) }
