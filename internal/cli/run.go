package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan"
	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/run/link"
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
	job, err := readJob(name, args, ctx)
	if job == nil {
		return err
	}
	if status := launcher.Run(job, streams()); status != 0 {
		return &link.Failure{Status: status}
	}
	return nil
}

// readJob reads mpirun's arguments. It returns no job if there is nothing more to do.
func readJob(name, args []string, ctx cmdline.Context) (*plan.Job, error) {
	job, err := plan.Read(name, args, ctx, system())
	switch {
	case err != nil:
		return nil, err
	case job.Show.Version:
		_, err = fmt.Println(versionLine(name[0], job.Placement.Compat))
		return nil, internal(err)
	case job.Show.Help:
		return nil, internal(cmdline.WriteHelp(os.Stdout, strings.Join(name, " "), streams().Terminal.Width))
	}
	return job, nil
}
