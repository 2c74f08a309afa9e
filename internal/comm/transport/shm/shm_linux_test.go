package shm

import (
	"testing"

	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/comm/transport/transporttest"
)

func open(name transport.Name, e transport.Engine) (transport.Transport, error) {
	return Open(Config{Name: func() transport.Name { return name }, SingleCopy: true}, e)
}

func TestTransport(t *testing.T) { transporttest.Run(t, open) }
func TestMemory(t *testing.T)    { transporttest.RunMemory(t, Memory{}) }

// A rank that connects may never send, and until its ring exists it hides those of later ranks.
func TestConnectRingsTheBell(t *testing.T) {
	ends := transporttest.Open(t, open, 2)
	ends[0].Arm()
	ends[1].Link(ends[0])
	if ends[0].Transport.(*Transport).dir.armed.Load() != 0 {
		t.Error("the sleeper was not woken")
	}
}
