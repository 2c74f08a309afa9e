// Package launcher runs a job: it starts an agent on each host, plans on the
// topologies that they report, has them start the ranks, and gathers the
// output and the exit status.
package launcher

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/output"
	"github.com/muster-mpi/muster/internal/run/proc"
	"github.com/muster-mpi/muster/internal/run/starter"
)

// Streams is the launcher's standard files.
type Streams struct {
	Stdin, Stdout, Stderr *os.File
	Terminal              render.Terminal // what Stdout is
}

// launch is one run of the launcher. All its fields belong to the goroutine that called Run.
type launch struct {
	*plan.Job
	Streams
	out     *output.Writer
	notes   chan string // muster's own messages, so that a slow reader cannot stall the launcher
	noted   chan struct{}
	warned  map[string]bool
	starter *starter.Starter
	scratch agent.Scratch
	spare   []int // children that we had before, such as a shell's process substitution

	hosts   []*host
	events  chan event
	signals chan os.Signal
	timeout <-chan time.Time
	ctx     context.Context
	cancel  context.CancelFunc

	plan        *place.Plan
	interrupted bool // by SIGINT
}

// host is one agent, as the launcher sees it.
type host struct {
	alloc.Host
	index   int
	link    *link.ToAgent
	lost    bool
	network link.Network
}

func newLaunch(job *plan.Job, streams Streams) *launch {
	l := &launch{
		Job: job, Streams: streams, out: output.New(streams.Stdout, streams.Stderr, job.Output),
		notes: make(chan string, 256), noted: make(chan struct{}), warned: map[string]bool{}, scratch: agent.NewScratch(),
		events: make(chan event, 64), signals: make(chan os.Signal, 8), spare: proc.Children(),
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	for i, h := range job.Allocation.Hosts {
		l.hosts = append(l.hosts, &host{Host: h, index: i})
	}
	if job.Launch.Timeout > 0 {
		l.timeout = time.After(job.Launch.Timeout)
	}
	go func() {
		for note := range l.notes {
			l.out.Say(note)
		}
		l.out.Flush()
		close(l.noted)
	}()
	return l
}

// Run runs a job and returns its exit status. It has reported any failure.
func Run(job *plan.Job, streams Streams) int {
	l := newLaunch(job, streams)
	for _, warning := range job.Warnings {
		l.warn(warning)
	}
	end := l.run()
	l.close()
	l.out.CloseFiles()
	if end.Message != "" {
		l.say(end.Message)
	}
	l.flushNotes(end.impatient)
	select {
	case err := <-l.out.Failed():
		if lost := lostOutput(err); end.Status == 0 {
			if lost.Message != "" {
				l.out.Say("muster: " + lost.Message)
			}
			return lost.Status
		}
	default:
	}
	if l.interrupted {
		dieOfCtrlC()
	}
	return end.Status
}

func (l *launch) run() outcome {
	if err := l.reportPID(); err != nil {
		return failed(link.AsFailure(err, link.StatusUsage))
	}
	images, err := l.loadImages()
	if err != nil {
		return failed(err)
	}
	machines, err := l.connect()
	if err == nil {
		err = l.placeAndClaim(machines)
	}
	if err == nil {
		for _, warning := range l.plan.Warnings {
			l.warn(warning)
		}
		l.Show.Map = l.Show.Map || l.Show.DryRun && !l.Show.DevelMap
		err = render.WriteReports(l.Stdout, l.Job, l.plan, l.Terminal)
	}
	if err != nil || l.Show.DryRun {
		return failed(err)
	}
	r := &running{launch: l, machines: machines, states: map[*host]*hostState{}}
	if err := r.begin(images); err != nil {
		return failed(err)
	}
	go l.serveLooks()
	return r.supervise()
}

func (l *launch) reportPID() (err error) {
	line := strconv.Itoa(os.Getpid()) + "\n"
	switch where := l.Launch.ReportPID; where {
	case "":
	case "-":
		_, err = l.Stdout.WriteString(line)
	case "+":
		_, err = l.Stderr.WriteString(line)
	default:
		err = os.WriteFile(where, []byte(line), 0o666)
	}
	if err != nil {
		return fmt.Errorf("--report-pid: %w", err)
	}
	return nil
}

// Survey asks each host of a job what it is like, and starts no rank.
func Survey(job *plan.Job, streams Streams) ([]plan.Machine, error) {
	l := newLaunch(job, streams)
	defer l.flushNotes(false)
	defer l.close()
	return l.connect()
}

// close ends all agents. If the one on this host was killed, its orphans are now ours to end.
func (l *launch) close() {
	l.cancel()
	for _, h := range slices.Backward(l.hosts) {
		if h.link != nil {
			h.link.Close()
		}
	}
	if l.starter == nil {
		return
	}
	l.starter.Close()
	if slices.ContainsFunc(l.hosts, func(h *host) bool { return h.lost && l.starter.IsDirect(h.Host) }) {
		proc.Sweep(slices.Concat(l.spare, l.starter.PIDs()))
		l.scratch.Remove()
	}
}
