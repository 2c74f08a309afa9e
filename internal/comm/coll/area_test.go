package coll

import (
	"errors"
	"sync"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/comm/transport"
	"github.com/muster-mpi/muster/internal/datatype"
)

// heap is a region that all ranks of a test have.
type heap struct {
	transport.Region
	bytes []byte
}

func (h heap) Bytes() []byte { return h.bytes }
func (h heap) Close() error  { return nil }

// Nobody waits for the ranks below one that has retired, so the others must leave the last step as it is.
func TestARetirementSparesARankThatLags(t *testing.T) {
	const ranks, retiring, slow = 18, 10, 11 // the first gathers all above it
	e, err := comm.Start(comm.Config{Getenv: func(string) string { return "" }, Client: inproc.NewJob(1).Client(0)})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close(nil)
	region, peers := heap{bytes: datatype.Aligned(shape{ranks: ranks}.size())}, make([]int32, ranks) // one engine wakes them all
	waiting, resume := make(chan struct{}), make(chan struct{})
	run := func(rank int) {
		b := newArea(e.World(), region, team{ranks: &peers, rank: rank, size: ranks}, shape{ranks: ranks}, comm.Signature{})
		if rank == slow {
			lag := sync.OnceFunc(func() {
				close(waiting)
				<-resume
			})
			b.ready = func() bool {
				lag()
				return b.arrived()
			}
		}
		x := []byte{1}
		if err := b.reduce(x, x, 1, datatype.Sum.Kernel(datatype.Uint8)); err != nil || x[0] != ranks {
			t.Errorf("rank %d got %d and %v", rank, x[0], err)
		} else if rank != retiring {
			if err := b.post(nil); !errors.Is(err, errRetired) {
				t.Errorf("rank %d's next step gave %v", rank, err)
			}
		}
		if err := b.retire(); err != nil {
			t.Error(err)
		}
	}
	var laggard, others sync.WaitGroup
	laggard.Go(func() { run(slow) })
	<-waiting
	for rank := range ranks {
		if rank != slow {
			others.Go(func() { run(rank) })
		}
	}
	others.Wait()
	close(resume)
	laggard.Wait()
}
