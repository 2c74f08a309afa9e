package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/joblog"
	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/run/ledger"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/supervise"
)

func runCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "run [OPTIONS] PROGRAM [ARGS] [: ...]",
		Short:              "Launch a job, with mpirun's arguments",
		DisableFlagParsing: true,
		ValidArgsFunction:  completeMpirun,
		RunE:               func(_ *cobra.Command, args []string) error { return run([]string{"muster", "run"}, args) },
	}
}

func run(name, args []string) error { return launch(name, args, callerContext()) }

func launch(name, args []string, ctx cmdline.Context) error {
	here := agent.SurveyAhead() // most jobs stay on this host, and another core can read it meanwhile
	job, err := readJob(name, args, ctx)
	if job == nil {
		return err
	}
	l, log, err := prepareLaunch(job, here)
	if err != nil {
		return err
	}
	if job.Launch.ReportPID != "" { // whoever reads it may send a signal at once
		relaySignals(l)
	} else {
		l.CatchAhead(func() { relaySignals(l) })
	}
	var end supervise.Outcome
	if err := reportPID(job.Launch.ReportPID); err != nil {
		end = supervise.Failed(link.AsFailure(err, link.StatusUsage))
	} else {
		end = l.Launch()
	}
	if err := log.Close(); err != nil && end.Status == 0 {
		end = supervise.Failed(err)
	}
	return exitWith(l.Close(end))
}

// exitWith ends a command whose launcher has been closed, and has said why.
func exitWith(end supervise.Outcome) error {
	if end.CtrlC {
		dieOfCtrlC()
	}
	if end.Status != 0 {
		return &link.Failure{Status: end.Status}
	}
	return nil
}

// prepareLaunch reads and opens the files that a launch needs.
func prepareLaunch(job *plan.Job, here agent.Surveyor) (l *launcher.Launcher, log *joblog.Log, err error) {
	var ensemble *launcher.Ensemble
	many := job.Many
	if many.Resume && many.Joblog == "" {
		return nil, nil, errors.New("--resume needs the record of what has run; add --joblog FILE")
	}
	if many.Ensemble != "" {
		if ensemble, err = launcher.ReadEnsemble(job, resolveHosts); err != nil {
			return nil, nil, err
		}
	}
	if many.Joblog != "" && !job.Show.DryRun {
		if log, err = joblog.Open(many.Joblog, many.Resume); err != nil {
			return nil, nil, fmt.Errorf("--joblog: %w", err)
		}
	}
	if l, err = launcher.New(job, ensemble, streams(), log, here); err != nil {
		return nil, nil, internal(err)
	}
	return l, log, l.Profile()
}

func reportPID(where string) (err error) {
	line := strconv.Itoa(os.Getpid()) + "\n"
	switch where {
	case "":
	case "-":
		_, err = os.Stdout.WriteString(line)
	case "+":
		_, err = os.Stderr.WriteString(line)
	default:
		err = os.WriteFile(where, []byte(line), 0o666)
	}
	if err != nil {
		return fmt.Errorf("--report-pid: %w", err)
	}
	return nil
}

// resolveHosts works out a command's hosts. Inside a rank, one that names none has that rank's host
// and no other, whatever the scheduler's variables or a default hostfile say.
func resolveHosts(wish alloc.Wish) (*alloc.Allocation, error) {
	s := system()
	if ledger.Open().Nested() && !launcher.NamesHosts(wish) {
		s.Getenv, wish.DefaultHostfile, wish.DefaultSlots = func(string) string { return "" }, "", 0
	}
	return s.Resolve(wish)
}

// readJob reads mpirun's arguments. It returns no job if there is nothing more to do.
func readJob(name, args []string, ctx cmdline.Context) (*plan.Job, error) {
	job, err := plan.Read(name, args, ctx, resolveHosts)
	switch {
	case err != nil:
		return nil, err
	case job.Show.Version:
		_, err = fmt.Println(versionLine(name[0], job.Placement.Compat))
		return nil, internal(err)
	case job.Show.Help && ctx.Tuning:
		return nil, internal(cmdline.WriteTuneHelp(os.Stdout, streams().Terminal.Width))
	case job.Show.Help:
		return nil, internal(cmdline.WriteHelp(os.Stdout, strings.Join(name, " "), streams().Terminal.Width))
	}
	return job, nil
}
