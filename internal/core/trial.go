package core

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/datatype"
)

// Trial is how one rank has fared in TryTransfers.
type Trial struct {
	Fabrics  []string // the provider and the domain, if it has reached a rank by those, and "" if one by anything else
	Warnings []string
}

// TrialSize is the length of a trial's messages, which a fabric moves by RDMA.
const TrialSize = 256 << 10

// TryTransfers joins a job in which each rank sends a long message to each other, and checks what it gets.
func TryTransfers(config comm.Config) (t Trial, err error) {
	var warning sync.Mutex
	config.Warn = func(message string) {
		warning.Lock()
		defer warning.Unlock()
		t.Warnings = append(t.Warnings, message)
	}
	i, err := Init(config)
	if err != nil {
		return t, err
	}
	world := i.Engine.World()
	own, size, got := world.Rank(), world.Size(), make([]byte, TrialSize)
	message := func(rank int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%8d", rank), TrialSize/8) }
	for shift := 1; shift < size; shift++ {
		from, to := (own+size-shift)%size, (own+shift)%size
		if _, err := world.Sendrecv(datatype.Raw(got), from, 0, datatype.Raw(message(own)), to, 0); err != nil {
			return t, err
		} else if !bytes.Equal(got, message(from)) {
			return t, fmt.Errorf("rank %d got wrong data from rank %d", own, from)
		}
		if fabric := i.Engine.Fabric(world.Peers()[to]); !slices.Contains(t.Fabrics, fabric) {
			t.Fabrics = append(t.Fabrics, fabric)
		}
	}
	err = i.Finalize()
	return t, err
}
