package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/tune"
	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/run/supervise"
	"github.com/muster-mpi/muster/internal/run/tuner"
)

func tuneCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "tune [OPTIONS] PROGRAM [ARGS] [: ...]",
		Short:              "Run a job many times under candidate placements, and name the fastest",
		Long:               cmdline.AboutTune,
		DisableFlagParsing: true,
		ValidArgsFunction:  completeMpirun,
		RunE: func(_ *cobra.Command, args []string) error {
			ctx := callerContext()
			ctx.Tuning = true
			job, err := readJob([]string{"muster", "tune"}, args, ctx)
			if job == nil {
				return err
			} else if err := tune.Check(job.Command); err != nil {
				return err
			}
			job.Warnings = append(job.Warnings, tune.Warnings(job.Command)...)
			if job.Show.DryRun || job.Show.Topology != "" {
				return listCandidates(job)
			}
			return raceCandidates(job)
		},
	}
}

func listCandidates(job *plan.Job) error {
	warn(job, job.Warnings)
	machines, err := machinesOf(job)
	if err != nil {
		return err
	}
	candidates, err := tune.Candidates(job, machines, resolveHosts)
	if err != nil {
		return err
	} else if job.Show.JSON {
		return internal(tune.Untried(candidates).WriteJSON(os.Stdout))
	}
	return internal(tune.Untried(candidates).WriteList(os.Stdout))
}

func raceCandidates(job *plan.Job) error {
	if err := reportPID(job.Launch.ReportPID); err != nil {
		return err
	}
	trials, err := launcher.NewTrials(job, streams())
	if err != nil {
		return internal(err)
	}
	relaySignals(trials.Launcher)
	report, err := tuner.Tune(job, trials, resolveHosts, os.Stderr)
	end := supervise.Failed(err)
	if report != nil {
		if err := writeTuning(report, job.Show); err != nil && end.Status == 0 {
			end = supervise.LostOutput(err)
		}
	}
	return exitWith(trials.Close(end))
}

// writeTuning leaves standard output to the JSON, if that is asked for.
func writeTuning(report *tune.Report, show cmdline.Show) error {
	text := os.Stdout
	if show.JSON {
		text = os.Stderr
	}
	if report.Best >= 0 {
		if err := report.WriteText(text); err != nil {
			return err
		}
	}
	if show.JSON {
		return report.WriteJSON(os.Stdout)
	}
	return nil
}
