package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/launcher"
)

func planCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "plan [OPTIONS] [PROGRAM]",
		Short:              "Show where a job's ranks would run, and start none",
		DisableFlagParsing: true,
		ValidArgsFunction:  completeMpirun,
		RunE: func(_ *cobra.Command, args []string) error {
			job, err := readJob([]string{"muster", "plan"}, args, planningContext())
			if job == nil {
				return err
			}
			return showPlan(job)
		},
	}
}

func machinesOf(job *plan.Job) ([]plan.Machine, error) {
	if job.Show.Topology == "" {
		machines, err := launcher.Survey(job, streams())
		return machines, internal(err)
	}
	t, err := topo.Load(job.Show.Topology)
	return slices.Repeat([]plan.Machine{{Topology: t, Visible: agent.VisibleGPUs(os.LookupEnv)}}, len(job.Allocation.Hosts)), err
}

func warn(job *plan.Job, warnings []string) {
	for _, warning := range warnings {
		if !job.Output.Quiet {
			fmt.Fprintln(os.Stderr, "muster: warning:", words.Printable(warning))
		}
	}
}

func showPlan(job *plan.Job) error {
	show, terminal := job.Show, streams().Terminal
	if show.Diff != nil && (show.JSON || show.SVG != "") {
		return errors.New("--diff prints text only; for --json or --svg, plan each release with --compat")
	}
	warn(job, job.Warnings)
	machines, err := machinesOf(job)
	if err != nil {
		return err
	}
	if show.Diff != nil {
		diff, err := job.Compare(machines, show.Diff[0], show.Diff[1])
		if err != nil {
			return err
		}
		return internal(render.WriteDiff(os.Stdout, diff, terminal))
	}
	p, err := job.Place(machines)
	if err != nil {
		return err
	}
	defer warn(job, p.Warnings)
	if show.SVG != "" {
		if err := writeSVG(show.SVG, render.OfPlan(p)); err != nil {
			return err
		}
	}
	if show.JSON { // standard output then holds nothing else
		return internal(errors.Join(render.WritePlanJSON(os.Stdout, p), render.WriteReports(os.Stderr, job, p, render.Terminal{Width: terminal.Width})))
	}
	if err := render.OfPlan(p).WriteText(os.Stdout, terminal); err != nil {
		return internal(err)
	}
	if show.Explain || show.Map || show.DevelMap || show.Allocation || show.Machine {
		fmt.Println()
	}
	return internal(render.WriteReports(os.Stdout, job, p, terminal))
}
