// Package launcher runs jobs on a set of connected hosts. It claims their cores, and
// does what package supervise decides: it passes on orders and copies input and output.
package launcher

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/pulse"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/hosts"
	"github.com/muster-mpi/muster/internal/run/joblog"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/output"
	"github.com/muster-mpi/muster/internal/run/profile"
	"github.com/muster-mpi/muster/internal/run/supervise"
)

// Streams is the launcher's standard files.
type Streams struct {
	Stdin, Stdout, Stderr *os.File
	Terminal              render.Terminal // what Stdout is
}

// Launcher is what one command has for all its runs. Signal, Suspend, Resume and
// Resize may be called at any time, from any goroutine.
type Launcher struct {
	job       *plan.Job // the command line
	ensemble  *Ensemble // nil if that is itself the job
	streams   Streams
	log       *joblog.Log
	profile   *profile.Collector     // nil unless one is wanted
	waste     atomic.Pointer[string] // the line on wasted time, once there is one
	console   *output.Console
	notes     *notes
	images    images
	libraries libraries
	hosts     *hosts.Set
	limit     supervise.Limit

	catching sync.WaitGroup  // until the process catches signals
	starting context.Context // it ends when nothing more is to be started
	stop     context.CancelCauseFunc

	mu      sync.Mutex // guards running, and orders it with stop
	running map[*run]bool
}

// New prepares a command's launch, and starts nothing yet. ensemble and log may be nil.
func New(job *plan.Job, ensemble *Ensemble, streams Streams, log *joblog.Log, here agent.Surveyor) (*Launcher, error) {
	pulse.Start()
	l := &Launcher{job: job, ensemble: ensemble, streams: streams, log: log, running: map[*run]bool{}}
	l.limit = limitFromNow(job.Launch.Timeout)
	l.images = images{stderr: streams.Stderr, loaded: map[imageSource]*image{}}
	l.starting, l.stop = context.WithCancelCause(context.Background())
	options := hosts.Options{
		Hosts: job.Allocation.Hosts, Batch: job.Allocation.Batch, Launch: job.Launch, Here: here,
		Survey: link.Survey{Devices: job.NeedsDevices(), Ledger: job.Busy != cmdline.BusyIgnore,
			Executables: sendsImages(job)},
		Signalled: func(s syscall.Signal) { l.signal(supervise.Signalled{Signal: s, Relayed: true}) },
		Library:   l.bundleOf,
		Queues:    ensemble != nil || job.Busy == cmdline.BusyWait,
	}
	if ensemble != nil {
		options.Hosts, options.Survey = ensemble.hosts, ensemble.survey
	} else if job.Launch.Stdin >= 0 && !job.Context.Planning {
		options.Input = shareable(streams.Stdin)
	}
	if term.IsTerminal(int(streams.Stderr.Fd())) && !job.Output.Quiet {
		options.Progress = streams.Stderr
	}
	var err error
	if l.hosts, err = hosts.New(options); err != nil {
		return nil, err
	}
	l.console = output.NewConsole(streams.Stdout, streams.Stderr)
	l.notes = newNotes(l.console, l.catching.Wait)
	return l, nil
}

func limitFromNow(length time.Duration) supervise.Limit {
	if length == 0 {
		return supervise.Limit{}
	}
	return supervise.Limit{Length: length, End: time.Now().Add(length)}
}

// Survey asks each host of a job what it is like, and starts no rank.
func Survey(job *plan.Job, streams Streams) ([]plan.Machine, error) {
	l, err := New(job, nil, streams, nil, agent.SurveyAhead())
	if err != nil {
		return nil, err
	}
	defer l.Close(supervise.Outcome{})
	ctx, cancel := l.startingContext()
	defer cancel()
	// With no rank to pass a signal on to, it only has to end the agents in good order.
	ctx, reset := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer reset()
	if err := l.hosts.Connect(ctx); err != nil {
		return nil, new(supervise.Failed(err).Failure)
	}
	return l.hosts.Machines(), nil
}

// startingContext ends, with an outcome for its cause, at a signal or at the time limit.
func (l *Launcher) startingContext() (context.Context, context.CancelFunc) {
	if l.limit.End.IsZero() {
		return context.WithCancel(l.starting)
	}
	return context.WithDeadlineCause(l.starting, l.limit.End, l.limit.Reached())
}

// CatchAhead runs catch, which has this process catch signals, while Launch starts the agents: Go takes a millisecond
// over that. No message is printed, and no rank is started, before it has returned.
func (l *Launcher) CatchAhead(catch func()) { l.catching.Go(catch) }

// Launch connects the hosts, and runs the job or the ensemble.
func (l *Launcher) Launch() supervise.Outcome {
	ctx, cancel := l.startingContext()
	defer cancel()
	if err := l.connect(ctx); err != nil {
		return supervise.Failed(err)
	} else if l.ensemble != nil {
		return l.runEnsemble(ctx)
	}
	return l.runAlone(ctx)
}

// connect builds what the command line's job needs, and starts the agents.
func (l *Launcher) connect(ctx context.Context) error {
	l.notes.warn(l.job, l.job.Warnings...)
	if l.log != nil && l.log.Unreadable != nil {
		lines := render.Numbers(l.log.Unreadable)
		l.notes.warn(l.job, fmt.Sprintf("%s:%.200s: no record can be read there, so that work may run again",
			l.job.Many.Joblog, lines))
	}
	var err error
	if l.ensemble == nil {
		// A program that does not build is no reason to log in anywhere. The other hosts are most likely like this one.
		_, err = l.images.load(ctx, l.job, agent.HasRDMA)
	}
	if err == nil && l.ensemble == nil {
		_, err = l.libraryOf(ctx, l.job)
	}
	if err == nil {
		err = l.hosts.Connect(ctx)
	}
	if l.catching.Wait(); err == nil {
		go l.hosts.ServePs()
		go l.hosts.HearSlurm()
	}
	return err
}

// Signal passes a signal on to all ranks. One that ends a job also keeps further ones from starting.
func (l *Launcher) Signal(s syscall.Signal) { l.signal(supervise.Signalled{Signal: s}) }

func (l *Launcher) signal(s supervise.Signalled) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if link.Ends(s.Signal) {
		l.stop(supervise.Interrupted(s.Signal))
	}
	for r := range l.running {
		select {
		case r.signals <- s:
		default: // so many are pending that it is one of them
		}
	}
}

// Suspend stops all ranks, and returns when the caller may stop itself.
func (l *Launcher) Suspend() { l.hosts.Suspend() }

// Resume lets them go on.
func (l *Launcher) Resume() { l.hosts.Resume() }

// Resize gives the ranks' terminals the size that the launcher's has now.
func (l *Launcher) Resize() {
	if l.streams.Terminal.Interactive {
		l.hosts.Resize(l.window())
	}
}

func (l *Launcher) window() link.Window {
	columns, rows, _ := term.GetSize(int(l.streams.Stdout.Fd())) // what is no terminal has no size
	return link.Window{Rows: uint16(rows), Columns: uint16(columns)}
}

func (l *Launcher) inBatch() bool { return l.job.Allocation.Batch.Scheduler != alloc.NoScheduler }

// Close ends the agents, and reports an outcome. It returns that, unless it was success and output has been lost since.
func (l *Launcher) Close(o supervise.Outcome) supervise.Outcome {
	l.hosts.Close()
	if o = l.finishProfile(o); o.Message != "" {
		l.notes.say(o.Message)
	}
	// A reader that has stopped must not keep the launcher from obeying a signal, old or new.
	l.mu.Lock()
	closing := &run{signals: make(chan supervise.Signalled, 1)}
	l.running[closing] = true
	l.mu.Unlock()
	l.notes.flush(o.Impatient, closing.signals)
	if err := l.console.Err(); err != nil && o.Status == 0 {
		if o = supervise.LostOutput(err); o.Message != "" {
			l.console.Say("muster: " + o.Message)
		}
	}
	return o
}
