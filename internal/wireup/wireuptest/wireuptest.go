// Package wireuptest wires Stores and a Hub together in memory, for tests.
package wireuptest

import (
	"fmt"
	"slices"
	"sync"

	"github.com/muster-mpi/muster/internal/wireup"
)

// JobName is the name of every job made here.
const JobName = "test@1"

// Cluster is a job's wire-up, which records its events as lines of text.
type Cluster struct {
	Stores []*wireup.Store // by host
	// Carry, if set, sees each message and returns the one to deliver.
	Carry func(wireup.Message) wireup.Message

	hostOf []int32
	mu     sync.Mutex
	events []string
}

// New returns a job with a rank on each of the hosts given, all of which use dir.
func New(dir string, hostOf ...int32) *Cluster {
	c := &Cluster{hostOf: hostOf}
	job := wireup.Job{Name: JobName, Universe: len(hostOf), HostOf: hostOf, Programs: []int{len(hostOf)}}
	for host := range slices.Max(hostOf) + 1 {
		job.Hosts = append(job.Hosts, fmt.Sprint("n", host))
	}
	hub := wireup.NewHub(job, func(host int, m wireup.Message) { c.Stores[host].Receive(c.carry(m)) })
	for host := range job.Hosts {
		send := func(m wireup.Message) { hub.Receive(host, c.carry(m)) }
		c.Stores = append(c.Stores, wireup.NewStore(job, wireup.Local{Host: host, Dir: dir}, recorder{c}, send))
	}
	return c
}

func (c *Cluster) carry(m wireup.Message) wireup.Message {
	if c.Carry == nil {
		return m
	}
	return c.Carry(m)
}

// Of returns the store of a rank's host.
func (c *Cluster) Of(rank int) *wireup.Store { return c.Stores[c.hostOf[rank]] }

// Events returns what has happened so far, such as "joined 0".
func (c *Cluster) Events() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}

type recorder struct{ *Cluster }

func (r recorder) add(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, fmt.Sprintf(format, args...))
}

func (r recorder) Joined(rank int)                     { r.add("joined %d", rank) }
func (r recorder) Finalized(rank int)                  { r.add("finalized %d", rank) }
func (r recorder) Waiting(rank int)                    { r.add("waiting %d", rank) }
func (r recorder) Aborted(rank, code int, text string) { r.add("aborted %d %d %s", rank, code, text) }
func (r recorder) Log(rank int, text string)           { r.add("log %d %s", rank, text) }
func (r recorder) Cleanup(path string, recursive bool) { r.add("cleanup %s %t", path, recursive) }
func (r recorder) Broke(rank int, _ error)             { r.add("broke %d", rank) }
