package launcher

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/run/hosts"
	"github.com/muster-mpi/muster/internal/run/joblog"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/output"
	"github.com/muster-mpi/muster/internal/run/supervise"
)

// run is one job on its way: it feeds a supervise.Run with events, and does what that asks.
type run struct {
	launcher *Launcher
	job      *plan.Job
	machines []plan.Machine
	plan     *place.Plan
	session  *hosts.Session
	record   joblog.Record     // what is known of it before it ends
	label    string            // starts its messages
	number   func(job int) int // of a job, in tags and file names; may be nil
	backlog  []supervise.Event // those that have not come from the session, or came before the run began
	signals  chan supervise.Signalled
	trial    *Trial // nil unless it is one

	images   []*image
	out      *output.Writer
	streams  map[int]net.Conn // each host's output, until it is being copied
	copiers  sync.WaitGroup
	drained  chan struct{}
	profiles profileStreams
}

// runAlone runs the command line's own job.
func (l *Launcher) runAlone(ctx context.Context) supervise.Outcome {
	r := &run{launcher: l, job: l.job}
	r.record = joblog.Record{Job: 1, Work: workOf(l.job)}
	if l.log.Succeeded(r.record.Work) {
		l.notes.inform(l.job, "the job has succeeded before, so --resume skips it")
		return supervise.Outcome{}
	}
	if err := r.claimAllHosts(ctx); err != nil {
		return supervise.Failed(err)
	}
	return r.execute(ctx)
}

// claimAllHosts opens a session on all hosts, and places the job there. After an error the session is closed.
func (r *run) claimAllHosts(ctx context.Context) error {
	r.machines = r.launcher.hosts.Machines()
	all := make([]int, len(r.machines))
	for i := range all {
		all[i] = i
	}
	r.session = r.launcher.hosts.Open(all)
	err := r.placeAndClaim(ctx)
	if err != nil {
		r.session.Close()
	}
	return err
}

// workOf describes a command line by what it computes. Where it runs may change between two tries, and so may a
// number of tasks.
func workOf(job *plan.Job) (w joblog.Work) {
	export := func(list []cmdline.Export) {
		for _, e := range list {
			if e.Assigned { // a value that the command line does not show may be a secret
				w.With = append(w.With, "-x", e.Name+"="+e.Value)
			}
		}
	}
	export(job.Exports)
	for _, p := range job.Programs {
		w.Command = append(append(w.Command, ":"), p.Args...)
		if export(p.Exports); p.Ranks > 0 && !job.Launch.Staged {
			w.With = append(w.With, "-n", strconv.Itoa(p.Ranks))
		}
		if p.Dir != "" {
			w.With = append(w.With, "--wdir", p.Dir)
		}
	}
	w.Command = w.Command[1:]
	return w
}

// execute runs a job whose cores are claimed, records its end, and closes its session.
func (r *run) execute(ctx context.Context) supervise.Outcome {
	defer r.session.Close()
	l := r.launcher
	l.notes.warn(r.job, r.plan.Warnings...)
	job := *r.job
	if job.Show.DryRun && !job.Show.DevelMap {
		command := *job.Command
		job.Command, command.Show.Map = &command, true
	}
	err := render.WriteReports(output.Blocking{File: l.streams.Stdout}, &job, r.plan, l.streams.Terminal)
	if err != nil || job.Show.DryRun {
		return supervise.Failed(err)
	}
	r.record.Start, r.out = time.Now(), l.console.Writer(job.Output, r.number)
	o := r.supervise(ctx)
	if err := r.out.Close(); err != nil && o.Status == 0 {
		o = supervise.LostOutput(err)
	}
	for _, host := range supervise.HostsOf(r.plan) {
		r.record.Hosts = append(r.record.Hosts, r.plan.Hosts[host].Name)
	}
	if job.Launch.Staged && l.ensemble == nil {
		return o // its tasks are the log's jobs
	}
	return r.recordEnd(o)
}

// recordEnd adds the job to the log. A failure to do so ends the launch, since its work would be forgotten.
func (r *run) recordEnd(o supervise.Outcome) supervise.Outcome {
	r.record.End, r.record.Status, r.record.Message = time.Now(), o.Status, o.Message
	if err := r.launcher.log.Add(r.record); err != nil {
		if r.launcher.stop(err); o.Status == 0 {
			return supervise.Failed(err)
		}
	}
	return o
}

func (r *run) configure(ctx context.Context) (c supervise.Config, err error) {
	l := r.launcher
	c = supervise.Config{
		Job: r.job, Plan: r.plan, Machines: r.machines, Networks: r.session.Networks(),
		Family: "muster-" + strings.ToLower(rand.Text()[:12]), Limit: l.limit, Batch: l.inBatch(), SharedInput: -1,
		Terminal: l.streams.Terminal.Interactive, Window: l.window(), Profile: r.profileWish(),
		Keyboard: term.IsTerminal(int(l.streams.Stdin.Fd())), Trial: r.trial != nil,
		Succeeded: func(task int, command []string) bool { return l.log.Succeeded(r.taskWork(task, command)) },
	}
	own := limitFromNow(r.job.Launch.Timeout)
	if l.ensemble == nil && r.trial == nil {
		c.Last, c.SharedInput = true, l.hosts.InputHost()
	} else if own.Length > 0 && (l.limit.Length == 0 || own.End.Before(l.limit.End)) {
		c.Limit = own
	}
	if c.Dir, err = os.Getwd(); err != nil {
		return c, fmt.Errorf("cannot tell the current directory: %w", err)
	}
	if c.Library, err = l.libraryOf(ctx, r.job); err != nil {
		return c, err
	}
	c.Hostname, _ = os.Hostname() // it only labels a report
	r.images, err = l.images.load(ctx, r.job, func() bool {
		return slices.ContainsFunc(c.Networks, func(n link.Network) bool { return n.RDMA })
	})
	c.Images = make([]*link.Image, len(r.images))
	for i, img := range r.images {
		if img != nil {
			c.Images[i] = &img.Image
		}
	}
	return c, err
}

func (r *run) taskWork(task int, command []string) joblog.Work {
	w := joblog.Work{Command: command, Task: &task, Repeat: r.record.Repeat, With: r.record.With}
	if r.launcher.ensemble != nil {
		w.With = r.record.Command
	}
	return w
}

// enrol has the run get signals from now on, unless one has ended the launch already.
func (r *run) enrol() (leave func(), err error) {
	l := r.launcher
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := context.Cause(l.starting); err != nil {
		return nil, err
	}
	r.signals, l.running[r] = make(chan supervise.Signalled, 64), true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.running, r)
	}, nil
}

func (r *run) supervise(ctx context.Context) supervise.Outcome {
	config, err := r.configure(ctx)
	if err != nil {
		return supervise.Failed(err)
	}
	leave, err := r.enrol()
	if err != nil {
		return supervise.Failed(err)
	}
	defer leave()
	machine, actions, err := supervise.Begin(time.Now(), config)
	if err != nil {
		return supervise.Failed(err)
	}
	r.streams, r.drained = map[int]net.Conn{}, make(chan struct{})
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for failed := r.out.Failed(); !machine.Over(); {
		for _, a := range actions {
			r.do(a)
		}
		if alarm.Stop(); !machine.Wake().IsZero() {
			alarm.Reset(time.Until(machine.Wake()))
		}
		var event supervise.Event
		if len(r.backlog) > 0 {
			event, r.backlog = r.backlog[0], r.backlog[1:]
		} else {
			select {
			case e := <-r.session.Events():
				event = translate(e)
			case event = <-r.signals:
			case <-alarm.C:
				event = supervise.Woken{}
			case <-failed:
				event, failed = supervise.Stopped{Outcome: supervise.LostOutput(r.out.Err())}, nil
			case <-r.drained:
				event = supervise.Drained{}
			}
		}
		actions = machine.Handle(time.Now(), event)
	}
	for _, stream := range r.streams {
		stream.Close()
	}
	r.awaitProfiles()
	r.advise(machine.Waste())
	return machine.Outcome()
}

func translate(e hosts.Event) supervise.Event {
	if e.Loss != nil {
		return supervise.Lost{Host: e.Host, Err: e.Loss.Err, Since: e.Loss.Since}
	}
	return supervise.Reported{Host: e.Host, Report: e.Report}
}

func (r *run) do(action supervise.Action) {
	if r.trial.takes(action) {
		return
	}
	var err error
	switch a := action.(type) {
	case supervise.Send:
		r.session.Send(a.Host, a.Order)
	case supervise.SendImage:
		r.session.SendImage(a.Host, r.images[a.Program].Image, r.images[a.Program].bytes)
	case supervise.OpenOutput:
		if stream, err := r.session.Stream(a.Host, link.Output); err == nil {
			r.streams[a.Host] = stream
		}
		r.openProfile(a.Host)
	case supervise.CopyOutput:
		r.copyOutput(a)
	case supervise.CreateFiles:
		if err = r.out.CreateFiles(a.Job, a.Size, a.Ranks); err != nil {
			err = link.AsFailure(err, link.StatusUsage)
		}
	case supervise.ForwardInput:
		r.forwardInput(a.Hosts)
	case supervise.Say:
		r.launcher.notes.say(r.label + a.Text)
	case supervise.Warn:
		r.launcher.notes.warn(r.job, r.label+a.Text)
	case supervise.RecordTask:
		record := r.record
		record.Work, record.Hosts = r.taskWork(a.Task, a.Command), []string{r.plan.Hosts[a.Host].Name}
		record.Start, record.End, record.Status, record.Message = a.Start, a.End, a.Status, a.Message
		err = r.launcher.log.Add(record)
	case supervise.Drain:
		go func() {
			r.copiers.Wait()
			for _, line := range a.Lines {
				r.launcher.console.Print(line)
			}
			close(r.drained)
		}()
	}
	if err != nil {
		r.backlog = append(r.backlog, supervise.Stopped{Outcome: supervise.Failed(err)})
	}
}

func (r *run) copyOutput(a supervise.CopyOutput) {
	stream := r.streams[a.Host]
	if delete(r.streams, a.Host); stream == nil && a.Lines == nil {
		return
	}
	r.copiers.Go(func() {
		for _, line := range a.Lines {
			r.launcher.console.Say(line)
		}
		if stream == nil {
			return
		}
		defer stream.Close()
		write := r.out.From(a.Host, r.plan.Hosts[a.Host].Name).Write
		if r.trial != nil {
			write = r.trial.hear
		}
		link.ReceiveFrames(stream, write)
	})
}
