// Package tuner runs the trials of `muster tune`. Package tune says which, and what they show.
package tuner

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/tune"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/supervise"
)

type tuner struct {
	job        *plan.Job
	trials     *launcher.Trials
	progress   *progress
	candidates []tune.Candidate
	race       *tune.Race
	resumed    chan os.Signal

	succeeded bool  // some run has
	status    int   // of the first failure
	shown     []int // the statuses of those that were shown with their output
	repeating bool  // the last run was not counted
	displaced bool  // other jobs have moved a run
}

// Tune races a job's candidates. It returns a report if the race has begun, also one that was stopped.
func Tune(job *plan.Job, trials *launcher.Trials, resolve tune.Resolver, stderr *os.File) (*tune.Report, error) {
	t := &tuner{job: job, trials: trials, progress: newProgress(stderr, job.Output.Quiet)}
	budget := tune.Length(cmp.Or(job.Tune.Budget, tune.DefaultBudget))
	t.progress.say(fmt.Sprintf("tune will run %s many times, for up to %s, and hide its output. "+
		"Each run writes the program's files again.", words.Shell(job.Programs[0].Args[0]), budget))
	if err := t.prepare(resolve); err != nil {
		return nil, err
	}
	t.resumed = make(chan os.Signal, 1)
	signal.Notify(t.resumed, syscall.SIGCONT)
	defer signal.Stop(t.resumed)
	t.race = tune.NewRace(len(t.candidates), job.Tune, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())))
	err := t.runAll()
	t.progress.erase()
	report := &tune.Report{Candidates: t.candidates, Options: job.Tune, Verdict: t.race.Verdict(), Stopped: err != nil}
	switch {
	case err != nil || report.Best >= 0:
	case slices.ContainsFunc(report.Standings, func(s tune.Standing) bool { return s.Failure == "" }):
		err = &link.Failure{Status: link.StatusTimeout, Message: "the budget of " + budget + " is too short for this " +
			"job, which must run several times for each candidate; give the program less to do, or raise --budget"}
	default:
		err = &link.Failure{Status: t.status, Message: "every candidate has failed"}
	}
	return report, err
}

func (t *tuner) prepare(resolve tune.Resolver) error {
	machines, err := t.trials.Connect()
	if err != nil {
		return err
	}
	if t.candidates, err = tune.Candidates(t.job, machines, resolve); err != nil {
		return link.AsFailure(err, link.StatusUsage)
	}
	for _, warning := range t.candidates[0].Plan.Warnings {
		t.progress.inform("warning: " + warning)
	}
	for _, c := range t.candidates {
		if err := t.trials.Provide(c.Job); err != nil {
			return err
		}
	}
	t.progress.inform("comparing " + words.Count(len(t.candidates), "candidate") + "; Ctrl-C shows the results so far")
	return nil
}

func (t *tuner) runAll() error {
	for warned := false; ; {
		run, due := t.race.Next()
		if !due {
			return nil
		}
		t.progress.show(fmt.Sprintf("round %d, %d of %d in the race, %s left: %s", run.Round, t.race.Running(),
			len(t.candidates), tune.Length(t.race.Left()), t.candidates[run.Candidate].Name))
		if err := t.try(run); err != nil {
			return err
		}
		if needs := t.race.Needs(); needs > 0 && !warned {
			warned = true
			t.progress.inform("warning: runs this long may leave too few rounds to name a winner; " +
				"give the program less to do, or use --budget " + tune.Length(needs))
		}
	}
}

// try does one run and records it. An error ends the race.
func (t *tuner) try(run tune.Run) error {
	c, options := t.candidates[run.Candidate], t.job.Tune
	job, command := *c.Job, *c.Job.Command
	own := command.Launch.Timeout > 0 && command.Launch.Timeout < run.Limit
	if job.Command = &command; !own {
		command.Launch.Timeout = run.Limit
	}
	var said []string
	printed := tune.NewOutput(options.Figure, options.Maximize)
	trial := &launcher.Trial{Job: &job, Say: func(text string) { said = append(said, text) },
		Hear: func(f link.Frame) { printed.Write(tune.Stream{Job: f.Job, Rank: f.Rank, Stderr: f.Stderr}, f.Data) }}
	end, err := t.trials.Run(trial)
	if err != nil || t.wasSuspended() {
		return err
	}
	if !t.displaced && !c.Places(trial.Plan) {
		t.displaced = true
		t.progress.inform("warning: other jobs hold cores, so some runs are not placed as on an idle machine")
	}
	printed.Close()
	result := tune.Result{Wall: trial.Wall}
	var found bool
	result.Figure, found = printed.Figure()
	switch {
	case end.CannotRun() && !t.succeeded: // no placement cures that
		return &end.Failure
	case end.Status == link.StatusTimeout && end.Impatient && !own:
		result.Cut, result.Failure = true, "it did not end within "+tune.Length(run.Limit)
	case end.Status != 0 || end.Message != "": // an abort with code 0 has not done the work either
		result.Failure = strings.Join(append(said, end.Message), "\n")
	case options.Figure != nil && !found:
		end = supervise.Outcome{Failure: link.Failure{Status: link.StatusUsage}}
		result.Failure = "no line of its output has a number for the pattern " + words.Shell(options.Figure.String())
		if !t.succeeded { // it is likely a typo, which the other candidates would only confirm
			return &link.Failure{Status: end.Status, Message: "the program has run, but " + result.Failure + quoted(printed)}
		}
	default:
		t.succeeded = true
	}
	if t.race.Record(result) {
		t.reportFailure(c, result.Failure, end.Status, printed)
	}
	return nil
}

// wasSuspended reports whether Ctrl-Z has spoilt the last run. The race then asks for the same again. The second try
// counts in any case, as a scheduler may suspend every run.
func (t *tuner) wasSuspended() bool {
	select {
	case <-t.resumed:
		t.repeating = !t.repeating
	default:
		t.repeating = false
	}
	return t.repeating
}

// reportFailure shows the output with the first failure of each status only, as all candidates may fail alike.
func (t *tuner) reportFailure(c tune.Candidate, failure string, status int, printed *tune.Output) {
	if t.status = cmp.Or(t.status, status, 1); !slices.Contains(t.shown, status) {
		t.shown, failure = append(t.shown, status), failure+quoted(printed)
	}
	t.progress.say(fmt.Sprintf("%q is out: %s", c.Name, failure))
}

func quoted(printed *tune.Output) (text string) {
	for _, line := range printed.Tail() {
		text += "\n  | " + line
	}
	return text
}
