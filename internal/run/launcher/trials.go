package launcher

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/supervise"
)

// Trials is a launcher that runs variants of one job, one after another on the same agents, and times them.
// Each gets the same input, and what it prints goes to the caller.
type Trials struct {
	*Launcher
	input *replay // nil for none
}

// Trial is one such run.
type Trial struct {
	Job  *plan.Job        // on the hosts of the launcher's own, with the run's time limit
	Hear func(link.Frame) // takes the ranks' output, one call at a time
	Say  func(string)     // takes what muster would have said of the run

	// Run fills in the rest.
	Plan *place.Plan   // nil if it got none
	Wall time.Duration // from the order to start the ranks until the last has ended

	input io.Reader
	fed   []net.Conn // the streams that take it to the hosts
	start time.Time
	mu    sync.Mutex // orders the calls of Hear, and their end
	over  bool
}

// NewTrials starts nothing yet. It never writes to standard output.
func NewTrials(job *plan.Job, streams Streams) (*Trials, error) {
	outer, command := *job, *job.Command
	outer.Command, command.Launch.Timeout, command.Launch.Stdin = &command, 0, cmdline.StdinNone // these are each run's
	l, err := New(&outer, nil, Streams{Stdin: streams.Stdin, Stdout: streams.Stderr, Stderr: streams.Stderr}, nil,
		agent.SurveyAhead())
	if err != nil {
		return nil, err
	}
	return &Trials{Launcher: l, input: newReplay(streams.Stdin)}, nil
}

// Connect builds the job's programs, starts the agents, and returns what their hosts are like.
func (t *Trials) Connect() ([]plan.Machine, error) {
	if err := t.connect(t.starting); err != nil {
		return nil, err
	}
	return t.hosts.Machines(), nil
}

// Provide builds the library that a variant needs, if any, so that no run waits for that.
func (t *Trials) Provide(job *plan.Job) error {
	_, err := t.libraryOf(t.starting, job)
	return err
}

// Run places a trial as a launch of its own would, and runs it. An error means that no further one can be run.
func (t *Trials) Run(trial *Trial) (supervise.Outcome, error) {
	job, command := *trial.Job, *trial.Job.Command
	job.Command, command.Output = &command, cmdline.Output{Quiet: command.Output.Quiet}
	ctx, cancel := context.WithCancel(t.starting)
	defer cancel()
	if t.input == nil {
		command.Launch.Stdin = cmdline.StdinNone
	} else {
		trial.input = t.input.reader(ctx)
	}
	r := &run{launcher: t.Launcher, job: &job, trial: trial}
	if err := r.claimAllHosts(ctx); err != nil {
		return supervise.Outcome{}, err
	}
	defer r.session.Close()
	r.out = t.console.Writer(command.Output, nil)
	defer r.out.Close()
	o := r.supervise(ctx)
	for _, stream := range trial.fed {
		stream.Close() // which frees a writer of input that no rank has read
	}
	trial.mu.Lock()
	trial.Plan, trial.over = r.plan, true
	trial.mu.Unlock()
	for _, err := range t.hosts.Lost() {
		return o, err
	}
	if err := context.Cause(t.starting); err != nil {
		return o, err
	}
	return o, t.input.failure()
}

// Close is the launcher's, and frees the copy of the input.
func (t *Trials) Close(o supervise.Outcome) supervise.Outcome {
	t.input.close()
	return t.Launcher.Close(o)
}

// takes times the run by its orders, and reports whether an action is the trial's to do. A nil Trial takes none.
func (t *Trial) takes(action supervise.Action) bool {
	if t == nil {
		return false
	}
	switch a := action.(type) {
	case supervise.Say:
		t.Say(a.Text)
		return true
	case supervise.Send:
		if a.Start && t.start.IsZero() {
			t.start = time.Now()
		} else if a.Finish != nil && !t.start.IsZero() && t.Wall == 0 {
			t.Wall = time.Since(t.start)
		}
	}
	return false
}

// hear drops what comes after the end: a run that was cut short does not wait for all of its output.
func (t *Trial) hear(frame link.Frame) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.over {
		t.Hear(frame)
	}
}
