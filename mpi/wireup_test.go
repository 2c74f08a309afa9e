package mpi_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/wireup"
	"github.com/muster-mpi/muster/mpi"
)

// countingClient counts a job's requests for addresses.
type countingClient struct {
	wireup.Client
	hosts []int32
	gets  *atomic.Int64
}

func (c countingClient) Hosts() []int32 { return c.hosts }

func (c countingClient) Get(rank int, key string) ([]byte, error) {
	c.gets.Add(1)
	return c.Client.Get(rank, key)
}

func TestWireUpGrowsWithThePeersInUse(t *testing.T) {
	const n, logN = 64, 6
	for _, perHost := range []int{1, 4, n / 2, n} {
		for _, c := range []struct {
			mapped bool
			btl    string
		}{{true, ""}, {false, ""}, {true, "tcp,self"}} {
			var hosts []int32
			for rank := 0; rank < n && c.mapped; rank++ {
				hosts = append(hosts, int32(rank/perHost))
			}
			job, gets := inproc.NewJob(n), new(atomic.Int64)
			var ranks sync.WaitGroup
			for rank := range n {
				ranks.Go(func() {
					env := map[string]string{"MUSTER_OVERSUBSCRIBED": "1", "OMPI_MCA_btl": c.btl}
					world := must(mpi.Init(withEnv(env), comm.OptionFunc(func(c *comm.Config) {
						c.Client, c.Host = countingClient{job.Client(rank), hosts, gets}, fmt.Sprint(rank/perHost)
					})))
					if err := errors.Join(closing(world.SplitShared()), mpi.Finalize(world)); err != nil {
						t.Error(err)
					}
				})
			}
			// A rank needs a few to start, and has a partner in each round of an allgather and of an allreduce.
			if ranks.Wait(); gets.Load() > n*(5+2*logN) {
				t.Errorf("%d ranks a host, %+v: %d requests", perHost, c, gets.Load())
			}
		}
	}
}
