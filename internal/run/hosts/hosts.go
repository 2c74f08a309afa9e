// Package hosts keeps an agent connected on each of a set of hosts. Any number of
// runs may use them, each through a Session. What the runs do is not its business.
package hosts

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/starter"
)

// Options says which hosts to connect, and how.
type Options struct {
	Hosts  []alloc.Host
	Batch  alloc.Batch
	Launch cmdline.Launch
	Survey link.Survey    // the set fills in what concerns the connection
	Here   agent.Surveyor // for an agent that is embedded
	Queues bool           // a run may wait in the queue for cores

	Input     *os.File             // for this host's agent to hand to a rank; may be nil
	Progress  *os.File             // a terminal on which to show a slow start; may be nil
	Signalled func(syscall.Signal) // hears of the signals that the scheduler sends to other processes than ours

	Library func(lacked link.Library) []byte // returns an encoded link.Bundle
}

// Set is some hosts and their agents. It is safe for concurrent use.
type Set struct {
	options Options
	hosts   []*host
	starter *starter.Starter
	scratch agent.Scratch
	spare   []int // children that we had before, such as a shell's process substitution
	open    context.Context
	close   context.CancelFunc

	mu       sync.Mutex // guards the sessions, and the hosts' link, loss and images
	sessions map[int]*Session
	opened   int
	embedded *agent.Embedded // set by Connect, if at all
}

// host is one agent, as the launcher sees it.
type host struct {
	alloc.Host
	machine plan.Machine
	network link.Network

	link   *link.ToAgent
	loss   *Loss
	images map[link.Image]bool // those that have been sent
}

// Loss is why a host will report no more.
type Loss struct {
	Err   error
	Since time.Time // when it was last known to be there
}

// New chooses how to reach the hosts, and starts nothing yet.
func New(options Options) (*Set, error) {
	if err := proc.CheckThreads(); err != nil {
		return nil, err
	}
	s := &Set{options: options, scratch: agent.NewScratch(), spare: proc.Children(), sessions: map[int]*Session{}}
	for _, h := range options.Hosts {
		s.hosts = append(s.hosts, &host{Host: h, images: map[link.Image]bool{}})
	}
	var err error
	if s.starter, err = starter.New(options.Launch, options.Batch, options.Hosts); err != nil {
		return nil, err
	}
	if err := proc.Adopt(); err != nil {
		return nil, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	s.open, s.close = context.WithCancel(context.Background())
	return s, nil
}

// Machines returns what the hosts reported when they were connected.
func (s *Set) Machines() (machines []plan.Machine) {
	for _, h := range s.hosts {
		machines = append(machines, h.machine)
	}
	return machines
}

// InputHost returns the host whose agent has Options.Input, or -1.
func (s *Set) InputHost() int {
	return slices.IndexFunc(s.hosts, func(h *host) bool { return s.options.Input != nil && s.starter.IsDirect(h.Host) })
}

// Lost lists the hosts that have been lost.
func (s *Set) Lost() map[int]error {
	s.mu.Lock()
	defer s.mu.Unlock()
	lost := map[int]error{}
	for i, h := range s.hosts {
		if h.loss != nil {
			lost[i] = h.loss.Err
		}
	}
	return lost
}

// links returns those that have been made so far.
func (s *Set) links() (links []*link.ToAgent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.hosts {
		if h.link != nil {
			links = append(links, h.link)
		}
	}
	return links
}

// Resize gives all ranks' terminals a new size.
func (s *Set) Resize(w link.Window) { s.broadcast(link.Order{Resize: &w}) }

// Resume lets all ranks go on.
func (s *Set) Resume() { s.broadcast(link.Order{Resume: true}) }

func (s *Set) broadcast(o link.Order) {
	for _, l := range s.links() {
		l.Send(o)
	}
}

// Suspend stops all ranks. It returns when the order is on its way, so that the caller may stop too.
func (s *Set) Suspend() {
	s.broadcast(link.Order{Suspend: true})
	s.broadcast(link.Order{}) // an embedded agent stops with us, and has obeyed by the time that it takes this
	sent := make(chan struct{})
	go func() {
		for _, l := range s.links() {
			l.Flush()
		}
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(time.Second):
	}
	time.Sleep(20 * time.Millisecond) // for orders that pass through other agents
}

// Close ends all agents. If the one on this host was killed, its orphans are now ours to end.
func (s *Set) Close() {
	s.close()
	for _, l := range slices.Backward(s.links()) {
		l.Close()
	}
	if s.starter.Close(); s.embedded != nil {
		s.embedded.Close()
	}
	for i := range s.Lost() {
		if s.starter.IsDirect(s.hosts[i].Host) {
			proc.Sweep(slices.Concat(s.spare, s.starter.PIDs()))
			s.scratch.Remove()
		}
	}
}
