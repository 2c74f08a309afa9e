// Package cli is muster's commands, each in a file of its name.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/clib"
	"github.com/muster-mpi/muster/internal/run/link"
)

// Main runs a command line and returns the exit status.
func Main(args []string) int {
	var err error
	// Launching skips cobra: every job pays for start-up, and mpirun's arguments are not its kind.
	switch name := filepath.Base(args[0]); {
	case len(args) > 2 && args[1] == "agent" && strings.HasPrefix(args[2], "--"):
		err = serveAgent(args[2:])
	case clib.OfWrapper(name) != nil:
		err = compile(clib.OfWrapper(name), args[1:])
	case isMpirun(name) && len(args) > 1 && args[1] == cobra.ShellCompRequestCmd:
		err = execute(slices.Insert(args[1:], 1, "run"))
	case isMpirun(name):
		err = run([]string{name}, args[1:])
	case len(args) > 1 && args[1] == "run":
		err = run([]string{"muster", "run"}, args[2:])
	default:
		err = execute(args[1:])
	}
	if err == nil {
		return 0
	}
	failure := link.AsFailure(err, link.StatusUsage)
	if failure.Message != "" {
		fmt.Fprintln(os.Stderr, "muster:", words.Printable(failure.Message))
	}
	return failure.Status
}

func isMpirun(name string) bool {
	// Distributions add endings, as in mpirun.openmpi.
	return slices.ContainsFunc([]string{"mpirun", "mpiexec", "orterun", "oshrun", "shmemrun", "prterun"},
		func(known string) bool { return strings.HasPrefix(name, known) })
}

// internal marks an error that is not the caller's mistake, unless it has a status already.
func internal(err error) error {
	if err == nil {
		return nil
	}
	return link.AsFailure(err, link.StatusInternal)
}

func execute(args []string) error {
	root := &cobra.Command{
		Use:           "muster",
		Short:         "An MPI launcher and library: build, place and run MPI programs, and see why one is stuck, wrong or slow",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addVersionFlag(root)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; `%s --help` lists the options", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), planCommand(), tuneCommand(), topoCommand(), psCommand(), infoCommand(),
		benchCommand(), linkCommand(), manualCommand(), errandCommand())
	root.AddCommand(compilerCommands()...)
	root.SetArgs(versionAlone(args))
	return root.Execute()
}

func writeSVG(path string, picture *render.Picture) error {
	f, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("--svg: %w", err)
	}
	return internal(errors.Join(picture.WriteSVG(f), f.Close()))
}
