// Package inproc is the launcher of ranks that live in one process.
package inproc

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/muster-mpi/muster/internal/wireup"
)

// Job stands in for the launcher of ranks that live in one process.
type Job struct {
	// Start, if set before the job runs, starts the ranks of a job that one of this launch has spawned.
	Start func(child *Job, commands []wireup.Command) error

	size       int
	names      *directory
	commands   []wireup.Command // with parentPort, only for a spawned job
	parentPort string
	aborted    chan struct{}
	abort      sync.Once

	mu      sync.Mutex
	values  map[name][]byte
	entered int           // ranks in the current fence
	release chan struct{} // closed when that is full
}

type name struct {
	rank int
	key  string
}

// NewJob returns a job of size ranks.
func NewJob(size int) *Job {
	return &Job{
		size:    size,
		aborted: make(chan struct{}), release: make(chan struct{}),
		names:  &directory{ports: map[string]published{}},
		values: map[name][]byte{},
	}
}

// Client returns a rank's connection to the job.
func (j *Job) Client(rank int) wireup.Client { return client{j, rank} }

// Abort closes Aborted, and fails every fence from now on.
func (j *Job) Abort() { j.abort.Do(func() { close(j.aborted) }) }

// Aborted returns a channel that is closed when the job has been aborted.
func (j *Job) Aborted() <-chan struct{} { return j.aborted }

type client struct {
	job  *Job
	rank int
}

func (c client) Rank() int      { return c.rank }
func (c client) Size() int      { return c.job.size }
func (c client) Hosts() []int32 { return nil }
func (c client) Close() error   { return nil }

func (c client) Abort(int, string) error {
	c.job.Abort()
	return nil
}

func (c client) Put(key string, value []byte) error {
	c.job.mu.Lock()
	defer c.job.mu.Unlock()
	c.job.values[name{c.rank, key}] = bytes.Clone(value)
	return nil
}

func (c client) Get(rank int, key string) ([]byte, error) {
	c.job.mu.Lock()
	defer c.job.mu.Unlock()
	value, ok := c.job.values[name{rank, key}]
	if !ok {
		return nil, fmt.Errorf("rank %d has put no %q", rank, key)
	}
	return bytes.Clone(value), nil
}

func (c client) Fence() error {
	j := c.job
	j.mu.Lock()
	release := j.release
	if j.entered++; j.entered == j.size {
		close(release)
		j.entered, j.release = 0, make(chan struct{})
	}
	j.mu.Unlock()
	select {
	case <-release:
		return nil
	case <-j.aborted:
		return errors.New("the job was aborted")
	}
}
