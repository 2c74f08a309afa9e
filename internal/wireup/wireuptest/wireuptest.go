// Package wireuptest wires Stores and a Hub together in memory, for tests.
package wireuptest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-mpi/muster/internal/wireup"
)

// JobName is the name of the first job of a launch.
const JobName = "test@1"

// Cluster is a job's wire-up, which records its events as lines of text.
type Cluster struct {
	Stores []*wireup.Store // by host
	// Carry, if set, sees each message and returns the one to deliver.
	Carry func(wireup.Message) wireup.Message

	launch *launch
	hostOf []int32
	mu     sync.Mutex
	events []string
}

// New returns a job with a rank on each of the hosts given, all of which use dir.
func New(dir string, hostOf ...int32) *Cluster {
	l := &launch{dir: dir}
	l.hub = wireup.NewHub(func(job string, host int, m wireup.Message) {
		c := l.find(job)
		c.Stores[host].Receive(c.carry(m))
	})
	return l.add(nil, hostOf)
}

// launch is the jobs that share a Hub.
type launch struct {
	dir   string
	hub   *wireup.Hub
	count atomic.Int32
	jobs  sync.Map // of *Cluster, by name
}

func (l *launch) find(name string) *Cluster {
	c, _ := l.jobs.Load(name)
	return c.(*Cluster)
}

func (l *launch) add(parent *wireup.Parent, hostOf []int32) *Cluster {
	c := &Cluster{launch: l, hostOf: hostOf}
	job := wireup.Job{
		Name: fmt.Sprint("test@", l.count.Add(1)), Parent: parent,
		Universe: len(hostOf), HostOf: hostOf, Programs: []int{len(hostOf)},
	}
	for host := range slices.Max(hostOf) + 1 {
		job.Hosts = append(job.Hosts, fmt.Sprint("n", host))
	}
	l.hub.Add(job)
	for host := range job.Hosts {
		send := func(m wireup.Message) { l.hub.Receive(job.Name, host, c.carry(m)) }
		local := wireup.Local{Host: host, Dir: l.dir, Binding: ownCPU}
		c.Stores = append(c.Stores, wireup.NewStore(job, local, recorder{c}, send))
	}
	l.jobs.Store(job.Name, c)
	return c
}

// ownCPU binds each rank to the CPU of its own number.
func ownCPU(rank int) (wireup.Binding, bool) {
	return wireup.Binding{CPUs: fmt.Sprint(rank), Locality: fmt.Sprint("HT", rank)}, true
}

// Add returns another job of the same launch.
func (c *Cluster) Add(hostOf ...int32) *Cluster { return c.launch.add(nil, hostOf) }

// Job returns the job of the same launch that has a name.
func (c *Cluster) Job(name string) *Cluster { return c.launch.find(name) }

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

// Spawn adds a job of one rank, whatever was asked for, unless the command is "missing".
func (r recorder) Spawn(request wireup.Spawn, done func(string, error)) {
	for _, p := range request.Programs {
		r.add("rank %d spawns %d of %q with %v in %q on %q", request.Parent.Rank, p.Ranks, p.Args, p.Env, p.Dir, p.Hosts)
	}
	if request.Programs[0].Args[0] == "missing" {
		done("", errors.New("no such\nprogram"))
		return
	}
	done(r.launch.add(&request.Parent, []int32{0}).Stores[0].Job().Name, nil)
}
