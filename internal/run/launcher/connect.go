package launcher

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/starter"
)

// fanOut is how many agents one process starts over ssh. Beyond it, agents start agents.
const fanOut = 32

// connect starts all agents and returns what they report of their hosts.
func (l *launch) connect() (machines []plan.Machine, err error) {
	if l.starter, err = starter.New(l.Launch, l.Allocation); err != nil {
		return nil, err
	}
	if err := proc.Adopt(); err != nil {
		return nil, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	children := l.tree()
	for _, h := range children[nil] {
		go l.attend(h, nil)
	}
	l.catchSignals()
	link.WarmUp()

	machines = make([]plan.Machine, len(l.hosts))
	topologies := map[string]*topo.Topology{}
	progress := startProgress{launch: l, machines: machines, terminal: term.IsTerminal(int(l.Stderr.Fd())) && !l.Output.Quiet}
	defer progress.erase()
	ticker := time.NewTicker(progressTick)
	defer ticker.Stop()
	for waiting := len(l.hosts); waiting > 0; {
		e, err := l.next(ticker.C)
		switch m := e.report.Machine; {
		case err != nil:
		case e.host == nil:
			err = progress.tick()
		case e.link != nil:
			e.host.link = e.link
			for _, child := range children[e.host] {
				go l.attend(child, e.link)
			}
		case m != nil:
			t := topologies[string(m.Topology)]
			if t == nil {
				t, err = link.DecodeTopology(m.Topology)
				topologies[string(m.Topology)] = t
			}
			machines[e.host.index] = plan.Machine{Topology: t, Quota: m.Quota, Busy: m.Busy, Visible: m.Visible}
			e.host.network, waiting, progress.stalled = m.Network, waiting-1, 0
		}
		if err != nil {
			return nil, err
		}
	}
	l.starter.AllStarted()
	return machines, nil
}

// tree says which agent starts which. The launcher's own are under nil.
func (l *launch) tree() map[*host][]*host {
	children := map[*host][]*host{}
	var remote []*host
	for _, h := range l.hosts {
		var parent *host
		if !l.starter.IsDirect(h.Host) {
			if l.starter.CanRelay() && len(remote) >= fanOut {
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

// attend starts a host's agent and posts all that it reports.
func (l *launch) attend(h *host, parent *link.ToAgent) {
	var conn *starter.Conn
	var err error
	survey := link.Survey{Devices: l.NeedsDevices(), Ledger: l.Busy != cmdline.BusyIgnore, Network: len(l.hosts) > 1}
	if l.starter.IsDirect(h.Host) {
		conn, err = l.starter.StartLocal(l.scratch.Name)
	} else {
		survey.Silence = l.Launch.HostTimeout
		conn, err = l.starter.Start(l.ctx, h.Host, parent)
	}
	if err != nil {
		l.post(event{host: h, err: fmt.Errorf("cannot start on %s: %w", h.Name, err)})
		return
	}
	agent, err := link.Dial(conn)
	if err != nil {
		l.post(event{host: h, err: l.lostHost(h, conn, err)})
		conn.Close()
		return
	}
	agent.Send(link.Order{Survey: &survey})
	go agent.Watch(survey.Silence, true)
	for ok := l.post(event{host: h, link: agent}); ok; {
		report, err := agent.Receive()
		if err != nil {
			if l.ctx.Err() == nil {
				l.post(event{host: h, err: l.lostHost(h, conn, err)})
			}
			break
		}
		ok = l.post(event{host: h, report: report})
	}
	agent.Close()
}

func (l *launch) lostHost(h *host, conn *starter.Conn, err error) error {
	if errors.Is(err, link.ErrSilent) {
		return fmt.Errorf("lost %s: no answer for %v; the host has crashed or is cut off (--host-timeout sets the limit)", h.Name, l.Launch.HostTimeout)
	}
	if said := conn.Words(); said != "" {
		return fmt.Errorf("lost %s: its agent is gone (%s)", h.Name, said)
	}
	return fmt.Errorf("lost %s: its agent is gone", h.Name)
}
