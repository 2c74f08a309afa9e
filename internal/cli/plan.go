package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/agent"
	"github.com/muster-mpi/muster/internal/run/fit"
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
	each := plan.Machine{Topology: t, Visible: agent.VisibleGPUs(os.LookupEnv)}
	return slices.Repeat([]plan.Machine{each}, len(job.Allocation.Hosts)), err
}

func warn(job *plan.Job, warnings []string) {
	for _, warning := range warnings {
		if !job.Output.Quiet {
			fmt.Fprintln(os.Stderr, "muster: warning:", words.Printable(warning))
		}
	}
}

// sharingWarning says what a launch would do about cores that other jobs hold.
func sharingWarning(job *plan.Job, p *place.Plan, machines []plan.Machine) []string {
	outcome := map[cmdline.BusyPolicy]string{
		cmdline.BusyShare: "both would run slower; --busy=wait waits for them",
		cmdline.BusyWait:  "it would wait for them",
		cmdline.BusyFail:  "it would be refused",
	}[job.Busy]
	for i, h := range p.Hosts {
		if shared := fit.Shared(p, machines, i); !shared.Empty() && outcome != "" {
			return []string{fmt.Sprintf("the job needs CPUs %v of %s, which are held by another job, so %s",
				shared, h.Name, outcome)}
		}
	}
	return nil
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
	p, err := fit.Place(job, machines)
	if err != nil {
		return err
	}
	defer warn(job, slices.Concat(p.Warnings, sharingWarning(job, p, machines)))
	if show.SVG != "" {
		if err := writeSVG(show.SVG, render.OfPlan(p)); err != nil {
			return err
		}
	}
	if show.JSON { // standard output then holds nothing else
		return internal(errors.Join(render.WritePlanJSON(os.Stdout, p),
			render.WriteReports(os.Stderr, job, p, render.Terminal{Width: terminal.Width})))
	}
	if err := render.OfPlan(p).WriteText(os.Stdout, terminal); err != nil {
		return internal(err)
	}
	if show.Explain || show.Map || show.DevelMap || show.Allocation || show.Machine {
		fmt.Println()
	}
	return internal(render.WriteReports(os.Stdout, job, p, terminal))
}
