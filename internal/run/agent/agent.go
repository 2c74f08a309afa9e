// Package agent is muster's process on each host of a job. It reports the
// machine, claims cores, starts the ranks already bound, serves their wire-up,
// relays their input, output and signals, and reaps every descendant. When its
// link drops it ends them all and cleans up.
package agent

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/ledger"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/starter"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

type agent struct {
	link           *link.ToLauncher
	scratch        Scratch
	ledger         *ledger.Ledger
	usable         cpuset.Set
	machine        func() (plan.Machine, error)
	outliveSignals func()
	reaper         *reaper
	relay          *starter.Relay
	streams        map[link.Stream]chan net.Conn
	jobs           map[int]*job
	first          atomic.Pointer[job] // for other goroutines
	dir            string              // with output and asker, made for the first job
	output         *relay
	asker          *stall.Asker
	ending         sync.Mutex // held by whoever cleans up
}

// ErrNoLauncher says that the link ended before the launcher had said anything.
var ErrNoLauncher = errors.New("the launcher said nothing")

// Serve does the launcher's bidding until the link drops. It must be all that
// the process does, since it reaps and in the end kills every child.
func Serve(conn io.ReadWriteCloser, scratch Scratch) error {
	if err := proc.Adopt(); err != nil {
		return fmt.Errorf("cannot become a subreaper: %w", err)
	}
	a := &agent{
		scratch: scratch, ledger: ledger.Open(), reaper: newReaper(), relay: &starter.Relay{},
		machine: sync.OnceValues(Survey), outliveSignals: sync.OnceFunc(outliveSignals), jobs: map[int]*job{},
		streams: map[link.Stream]chan net.Conn{link.Output: make(chan net.Conn, 1), link.Stdin: make(chan net.Conn, 1), link.File: make(chan net.Conn, 1)},
	}
	go func() { _, _ = a.machine() }() // it is sure to be asked for
	var err error
	if a.link, err = link.Answer(conn); err != nil {
		return ErrNoLauncher
	}
	_ = os.WriteFile("/proc/self/comm", []byte("muster-agent"), 0) // else top calls it "exe"
	go a.acceptStreams()
	go a.outliveSignals() // it takes a while, and nothing is at stake yet
	defer a.cleanUp()
	for {
		order, err := a.link.Receive()
		if err != nil {
			return nil
		}
		if err := a.obey(order); err != nil {
			a.link.Send(link.Report{Job: order.Job, Failure: link.AsFailure(err, link.StatusInternal)})
		}
	}
}

// outliveSignals keeps the agent alive when a scheduler signals every process of
// a job: the ranks get the signal too, and what they still print must be relayed.
func outliveSignals() {
	signals := make(chan os.Signal, 1)
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE} {
		if !signal.Ignored(s) { // under nohup, ranks should inherit that
			signal.Notify(signals, s)
		}
	}
}

func (a *agent) acceptStreams() {
	for {
		kind, stream, err := a.link.Accept()
		if err != nil {
			for _, waiting := range a.streams {
				close(waiting)
			}
			return
		}
		if kind == link.Relay {
			go a.relay.Serve(stream)
		} else if kind == link.Ps {
			go a.describeRanks(stream)
		} else if waiting := a.streams[kind]; waiting != nil {
			waiting <- stream
		}
	}
}

func (a *agent) obey(o link.Order) (err error) {
	switch j := a.jobs[o.Job]; {
	case o.Survey != nil:
		go a.link.Watch(o.Survey.Silence, false)
		return a.survey(*o.Survey)
	case o.Claim != nil:
		a.claim(*o.Claim)
	case o.Prepare != nil:
		if a.jobs[o.Job], err = a.prepare(o.Job, o.Prepare); err == nil {
			a.first.CompareAndSwap(nil, a.jobs[o.Job])
			a.link.Send(link.Report{Job: o.Job, Prepared: true})
		}
	case o.Finish != nil:
		go a.finish(a.output, o.Finish.Linger)
	case o.Suspend:
		a.link.Pause(true)
		a.reaper.signal(syscall.SIGSTOP, false)
	case o.Resume:
		a.link.Pause(false)
		a.reaper.signal(syscall.SIGCONT, false)
	case o.Signal != 0:
		a.reaper.signal(o.Signal, false)
	case o.End != 0:
		a.reaper.signal(o.End, true)
	case j == nil: // it could not be prepared
	case o.Start:
		return j.start(j.Ranks)
	case o.Task != nil:
		return j.start([]link.Rank{*o.Task})
	case o.Inspect != nil:
		go func() {
			j.report(link.Report{States: &link.States{Round: o.Inspect.Round, States: j.asker.Survey(o.Inspect.All)}})
		}()
	case o.Wireup != nil:
		j.store.Receive(*o.Wireup)
	case o.Spawned != nil:
		j.spawned(*o.Spawned)
	}
	return err
}

func (a *agent) survey(s link.Survey) error {
	link.WarmUp()
	machine, err := a.machine()
	if err != nil {
		return err
	}
	if s.Devices {
		AddDevices(machine.Topology)
	}
	a.usable = machine.Topology.CPUs()
	report := link.Machine{Quota: machine.Quota, Visible: machine.Visible}
	if report.Topology, err = link.EncodeTopology(machine.Topology); err != nil {
		return err
	}
	if s.Network {
		report.Network = SurveyNetwork()
	}
	if s.Ledger {
		report.Busy = a.ledger.Busy(a.usable)
	}
	a.link.Send(link.Report{Machine: &report})
	return nil
}

func (a *agent) claim(c link.Claim) {
	taken := a.ledger.Claim(c.CPUs)
	answer := link.Claimed{OK: taken.Empty()}
	if !answer.OK || c.CPUs.Empty() {
		answer.Busy = a.ledger.Busy(a.usable).Union(taken)
	}
	if !c.Shared.Empty() {
		answer.Holder = a.ledger.HolderOf(c.Shared, a.usable)
	}
	a.link.Send(link.Report{Claimed: &answer})
}

// finish ends the job in good order: all output is delivered before Done.
func (a *agent) finish(output *relay, linger time.Duration) {
	if output != nil {
		output.linger(linger)
	}
	a.cleanUp()
	if output != nil {
		output.flush()
	}
	a.link.Send(link.Report{Done: true})
}

func (a *agent) cleanUp() {
	a.ending.Lock()
	defer a.ending.Unlock()
	a.reaper.signal(syscall.SIGKILL, true)
	proc.Sweep(a.relay.PIDs())
	a.ledger.Release()
	a.scratch.remove(!a.reaper.allSucceeded())
}
