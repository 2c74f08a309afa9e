// Package agent is muster's process on each host of a launch. It reports the
// machine and, for each run, claims cores, starts the ranks already bound, serves
// their wire-up, relays their input, output and signals, and reaps every descendant.
// When its link drops it ends them all and cleans up.
package agent

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/run/ledger"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/starter"
)

type agent struct {
	link         *link.ToLauncher
	witness      func() link.Evidence
	scratch      Scratch
	ledger       *ledger.Ledger
	machine      Surveyor
	catchSignals func() <-chan os.Signal
	reaper       *reaper
	relay        *starter.Relay
	streams      mailbox[link.Header, net.Conn]
	images       mailbox[link.Image, stored]
	libraries    libraries
	askers       askers
	widePipes    atomic.Int32
	policyThread func() chan<- func()
	input        *os.File // the launcher's own standard input, or nil
	inherited    []int    // the caller's further descriptors
	embedded     bool     // its process is the launcher's
	guard        *Guard   // nil if a process above it cleans up after it
	spare        []int    // the children of its process that are not its to end

	// The first order sets these.
	surveyed link.Survey
	usable   cpuset.Set

	mu   sync.Mutex // guards runs
	runs map[int]*run

	ending sync.Mutex // held by whoever cleans up; guards dir and ended
	dir    string
	ended  bool
}

// ErrNoLauncher says that the link ended before the launcher had said anything.
var ErrNoLauncher = errors.New("the launcher said nothing")

// Serve does the launcher's bidding until the link drops. It must be all that the process does,
// since it reaps and in the end kills every child. input is the launcher's standard input.
// That and guard may be nil.
func Serve(conn *starter.Conn, scratch Scratch, input *os.File, guard *Guard) error {
	if err := proc.Adopt(); err != nil {
		return fmt.Errorf("cannot become a subreaper: %w", err)
	}
	a := newAgent(scratch, SurveyAhead(), input)
	a.guard, a.witness, a.inherited = guard, conn.Witness, proc.KeepInheritedFiles()
	// A scheduler may signal every process of a job, and what the ranks then print must still be relayed.
	a.catchSignals = sync.OnceValue(func() <-chan os.Signal { return link.CatchSignals() })
	var err error
	if a.link, err = link.Answer(conn); err != nil {
		return ErrNoLauncher
	}
	_ = os.WriteFile("/proc/self/comm", []byte("muster-agent"), 0) // else top calls it "exe"
	go a.catchSignals()                                            // it takes a while, and nothing is at stake yet
	a.serve()
	return nil
}

func newAgent(scratch Scratch, survey Surveyor, input *os.File) *agent {
	return &agent{
		scratch: scratch, input: input, ledger: ledger.Open(), reaper: newReaper(), relay: &starter.Relay{},
		machine: survey, policyThread: sync.OnceValue(lockedThread), runs: map[int]*run{},
	}
}

func (a *agent) serve() {
	go a.acceptStreams()
	defer a.cleanUp()
	for {
		order, err := a.link.Receive()
		if err != nil {
			return
		}
		a.attend(order)
	}
}

// attend obeys an order, or reports why it cannot.
func (a *agent) attend(o link.Order) {
	if err := a.obey(o); err != nil {
		a.link.Send(link.Report{Run: o.Run, Job: o.Job, Failure: link.AsFailure(err, link.StatusInternal)})
	}
}

func (a *agent) acceptStreams() {
	for {
		header, stream, err := a.link.Accept()
		if err != nil {
			return
		}
		switch header.Kind {
		case link.Relay:
			go a.relay.Serve(stream)
		case link.Ps:
			go a.describeRanks(stream)
		case link.File:
			go a.receiveImage(stream)
		default:
			a.streams.put(header, stream)
		}
	}
}

func (a *agent) obey(o link.Order) error {
	switch {
	case o.Survey != nil:
		return a.survey(*o.Survey)
	case o.Suspend:
		a.link.Pause(true)
		a.eachRun(func(r *run) { r.ranks.signal(syscall.SIGSTOP) })
	case o.Resume:
		a.link.Pause(false)
		a.eachRun(func(r *run) { r.ranks.signal(syscall.SIGCONT) })
	case o.Resize != nil:
		a.eachRun(func(r *run) { r.resize(*o.Resize) })
	case o.Run > 0:
		if r := a.run(o.Run, o.Claim != nil || o.Prepare != nil); r != nil {
			return r.obey(o)
		} else if o.Finish != nil {
			a.link.Send(link.Report{Run: o.Run, Done: true})
		}
	}
	return nil
}

// run returns the run of a number, or nil if there is none and none is to be made.
func (a *agent) run(number int, create bool) *run {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.runs[number] == nil && create {
		a.runs[number] = newRun(a, number)
	}
	return a.runs[number]
}

func (a *agent) eachRun(visit func(*run)) {
	a.mu.Lock()
	runs := slices.Collect(maps.Values(a.runs))
	a.mu.Unlock()
	for _, r := range runs {
		visit(r)
	}
}

func (a *agent) survey(s link.Survey) error {
	a.ending.Lock() // an image may be on its way already
	a.surveyed = s
	a.ending.Unlock()
	go a.link.Watch(s.Silence, a.evidence)
	if s.Batch {
		a.reportSignals()
	}
	machine, err := a.machine()
	if err != nil {
		return err
	}
	if s.Devices {
		AddDevices(machine.Topology)
	}
	a.usable = machine.Topology.CPUs()
	report := link.Machine{Quota: machine.Quota, Visible: machine.Visible, Busy: a.busy(ledger.Newcomer)}
	if a.embedded {
		report.Decoded = machine.Topology
	} else if report.Topology, err = link.EncodeTopology(machine.Topology); err != nil {
		return err
	}
	if s.Network {
		report.Network = SurveyNetwork()
	}
	a.link.Send(link.Report{Machine: &report})
	return nil
}

// evidence tells whether the launcher's host is still there. That a jump host answers proves nothing.
func (a *agent) evidence() link.Evidence {
	if e := a.witness(); e != link.Acknowledges || a.surveyed.Adjacent {
		return e
	}
	return link.Unknown
}

// home returns the agent's directory, which is made when it is first needed.
func (a *agent) home() (dir string, err error) {
	a.catchSignals() // from here on, SIGPIPE from a dead launcher would leave files behind
	a.ending.Lock()
	defer a.ending.Unlock()
	if a.ended {
		return "", net.ErrClosed
	} else if a.dir == "" {
		a.dir, err = a.scratch.create(a.surveyed.Executables)
	}
	return a.dir, err
}

// cleanUp ends all runs at once, and whatever else has been left.
func (a *agent) cleanUp() {
	a.ending.Lock()
	defer a.ending.Unlock()
	if a.ended {
		return
	}
	a.ended = true
	failed := false
	a.eachRun(func(r *run) {
		failed = failed || !r.ranks.allSucceeded()
		r.ranks.kill()
	})
	proc.Sweep(slices.Concat(a.spare, a.guard.pids(), a.relay.PIDs()))
	a.eachRun((*run).release)
	a.scratch.remove(failed)
	a.guard.dismiss()
}
