package mpi_test

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster-mpi/muster/internal/comm"
	"github.com/muster-mpi/muster/internal/comm/inproc"
	"github.com/muster-mpi/muster/internal/core"
)

// firstHost is the launcher of a large job, of which only the first host's ranks really run.
type firstHost struct{ countingClient }

func (c firstHost) Size() int { return len(c.hosts) }

// footprint is what a rank has used once it has joined its job.
type footprint struct{ requests, files, heap int64 }

func joinFirstHost(t *testing.T, size int) footprint {
	const perHost = 128
	now := func() (f footprint) {
		var m runtime.MemStats
		runtime.GC() // twice, to empty the pools that earlier tests have filled
		runtime.GC()
		runtime.ReadMemStats(&m)
		return footprint{files: int64(len(must(os.ReadDir("/proc/self/fd")))), heap: int64(m.HeapAlloc)}
	}
	job, gets, before := inproc.NewJob(perHost), new(atomic.Int64), now()
	instances := make([]*core.Instance, perHost)
	var ranks sync.WaitGroup
	for rank := range perHost {
		ranks.Go(func() {
			hosts := make([]int32, size)
			for r := range hosts {
				hosts[r] = int32(r / perHost)
			}
			c := comm.ProcessConfig()
			c.Client, c.Host = firstHost{countingClient{job.Client(rank), hosts, gets}}, "first"
			c.Apply(withEnv(map[string]string{"MUSTER_OVERSUBSCRIBED": "1"}))
			instances[rank] = must(core.Init(c))
		})
	}
	ranks.Wait()
	after := now()
	for _, i := range instances {
		i.Engine.Fail(errors.New("the other hosts are only pretended"))
		ranks.Go(func() { _ = i.Finalize() }) // it returns that error
	}
	if ranks.Wait(); now().files > before.files+2 { // Go's poller may be new
		t.Error("the ranks have left files open")
	}
	return footprint{gets.Load() / perHost, (after.files - before.files) / perHost, (after.heap - before.heap) / perHost}
}

func TestARankOfALargeJobUsesWhatOneOfASmallJobDoes(t *testing.T) {
	const small, large, tables = 256, 4096, 20 // bytes for each rank of the job, in the tables that are indexed by rank
	few, many := joinFirstHost(t, small), joinFirstHost(t, large)
	t.Logf("%d ranks: %+v; %d ranks: %+v", small, few, large, many)
	if many.requests != few.requests || many.files != few.files || many.heap > few.heap+tables*(large-small) {
		t.Error("it uses more")
	}
}
