package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/starter"
)

// fanOut is how many agents one process starts over ssh. Beyond it, agents start agents.
const fanOut = 32

// arrival is a host's description of itself, or why there is none.
type arrival struct {
	host    *host
	machine *link.Machine
	err     error
}

// origin is where an agent is started from.
type origin struct {
	parent  *link.ToAgent // nil for the launcher
	network func() link.Network
}

// Connect starts all agents, and returns when each has described its host, or with the cause of ctx's end.
func (s *Set) Connect(ctx context.Context) error {
	arrivals := make(chan arrival, 2*len(s.hosts)) // never full: a host may arrive, and then be lost
	children := s.tree()
	here := origin{network: sync.OnceValue(agent.SurveyNetwork)}
	if !s.embed(arrivals) {
		for _, h := range children[nil] {
			go s.attend(h, here, arrivals)
		}
		link.WarmUp()
	}

	topologies := map[string]*topo.Topology{}
	progress := startProgress{Set: s}
	defer progress.erase()
	ticker := time.NewTicker(progressTick)
	defer ticker.Stop()
	for waiting := len(s.hosts); waiting > 0; {
		var a arrival
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			a.err = progress.tick()
		case a = <-arrivals:
		}
		if m := a.machine; m != nil {
			t := cmp.Or(m.Decoded, topologies[string(m.Topology)])
			if t == nil {
				t, a.err = link.DecodeTopology(m.Topology)
				topologies[string(m.Topology)] = t
			}
			a.host.machine = plan.Machine{Topology: t, Quota: m.Quota, Busy: m.Busy, Visible: m.Visible}
			a.host.network, waiting, progress.stalled = m.Network, waiting-1, 0
			for _, child := range children[a.host] {
				go s.attend(child, origin{a.host.link, func() link.Network { return m.Network }}, arrivals)
			}
		}
		if a.err != nil {
			return a.err
		}
	}
	s.starter.AllStarted()
	return nil
}

// mayEmbed reports whether the agent may run in this process, as it may if there is no other host. A scheduler's
// signals need one of its own, and so does a place in the queue, which must lapse while the launcher is stopped.
func (s *Set) mayEmbed() bool {
	return len(s.hosts) == 1 && s.starter.IsDirect(s.hosts[0].Host) && s.options.Batch.Scheduler == alloc.NoScheduler &&
		!s.options.Queues
}

// embed runs the agent in this process, if it can.
func (s *Set) embed(arrivals chan<- arrival) bool {
	if !s.mayEmbed() {
		return false
	}
	h := s.hosts[0]
	e, err := agent.Embed(s.scratch, s.options.Here, s.options.Survey, s.options.Input, s.spare)
	if err != nil {
		return false // an agent as a child needs no guard
	}
	s.mu.Lock()
	h.link, s.embedded = e.Link, e
	s.mu.Unlock()
	go s.listen(h, e.Link, arrivals) //nolint:errcheck // only Close ends this link
	return true
}

// tree says which agent starts which. The launcher's own are under nil.
func (s *Set) tree() map[*host][]*host {
	children := map[*host][]*host{}
	var remote []*host
	for _, h := range s.hosts {
		var parent *host
		if !s.starter.IsDirect(h.Host) {
			if s.starter.CanRelay() && len(remote) >= fanOut {
				// Round the first ones, so that they share the work; then a level deeper.
				level := len(remote) - fanOut
				parent = remote[level/(fanOut*fanOut)*fanOut+level%fanOut]
			}
			remote = append(remote, h)
		}
		children[parent] = append(children[parent], h)
	}
	return children
}

// attend starts a host's agent, and passes on all that it reports until it is lost.
func (s *Set) attend(h *host, from origin, arrivals chan<- arrival) {
	conn, survey, err := s.start(h, from)
	if err != nil {
		arrivals <- arrival{err: fmt.Errorf("cannot start on %s: %w", h.Name, err)}
		return
	}
	defer conn.Close()
	loss := Loss{Since: time.Now()}
	l, err := link.Dial(conn)
	if err == nil {
		defer l.Close()
		defer context.AfterFunc(s.open, l.Close)()
		l.Send(link.Order{Survey: &survey})
		s.mu.Lock()
		h.link = l
		s.mu.Unlock()
		go l.Watch(survey.Silence, conn.Witness)
		if err = s.listen(h, l, arrivals); errors.Is(err, link.ErrSilent) {
			loss.Since = l.LastHeard()
		} else {
			loss.Since = time.Now()
		}
	}
	if s.open.Err() == nil {
		loss.Err = s.explain(h, conn, err)
		s.lose(h, &loss)
		arrivals <- arrival{err: loss.Err}
	}
}

func (s *Set) start(h *host, from origin) (conn *starter.Conn, survey link.Survey, err error) {
	survey = s.options.Survey
	survey.Network, survey.Batch = len(s.hosts) > 1, s.options.Batch.Scheduler != alloc.NoScheduler
	if s.starter.IsDirect(h.Host) {
		conn, err = s.starter.StartLocal(s.scratch.Name, s.options.Input)
	} else if conn, err = s.starter.Start(s.open, h.Host, from.parent); err == nil {
		addresses := slices.Concat(slices.Collect(maps.Values(from.network().Interfaces))...)
		survey.Silence, survey.Adjacent = s.options.Launch.HostTimeout, conn.StartsAt(addresses)
	}
	return conn, survey, err
}

// listen returns the error that has ended a link.
func (s *Set) listen(h *host, l *link.ToAgent, arrivals chan<- arrival) error {
	for {
		switch report, err := l.Receive(); {
		case err != nil:
			return err
		case report.Run > 0:
			s.deliver(h, report)
		case report.Machine != nil:
			arrivals <- arrival{host: h, machine: report.Machine}
		case report.Failure != nil:
			arrivals <- arrival{err: fmt.Errorf("on %s: %w", h.Name, report.Failure)}
		case report.Signalled != 0:
			s.options.Signalled(report.Signalled)
		case report.Lacks != nil:
			go s.sendLibrary(l, *report.Lacks)
		}
	}
}

func (s *Set) explain(h *host, conn *starter.Conn, err error) error {
	if errors.Is(err, link.ErrSilent) {
		return fmt.Errorf("lost %s: no answer for %v; the host has crashed or is cut off "+
			"(--host-timeout sets the limit)", h.Name, s.options.Launch.HostTimeout)
	}
	if said := conn.Words(); said != "" {
		return fmt.Errorf("lost %s: its agent is gone (%s)", h.Name, said)
	}
	return fmt.Errorf("lost %s: its agent is gone", h.Name)
}
