package shm

import (
	"testing"

	"github.com/muster-mpi/muster/internal/comm/transport"
)

type deaf struct{ transport.Receiver }

func (deaf) Wake() {}

// A rank that connects may never send, and until its ring exists it hides those of later ranks.
func TestConnectRingsTheBell(t *testing.T) {
	ranks := make([]*Transport, 2)
	lookup := func(rank int) (Address, error) { return ranks[rank].Address(), nil }
	for rank := range ranks {
		var err error
		if ranks[rank], err = Open(Config{Rank: rank, Size: len(ranks), Lookup: lookup}, deaf{}); err != nil {
			t.Fatal(err)
		}
		defer ranks[rank].Close()
	}
	ranks[0].Arm()
	if _, err := ranks[1].Connect(0); err != nil {
		t.Fatal(err)
	}
	if ranks[0].dir.armed.Load() != 0 {
		t.Error("the sleeper was not woken")
	}
}
