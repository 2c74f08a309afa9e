// Package cli is muster's commands, one in each file.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/run/link"
)

// Main runs a command line and returns the exit status.
func Main(args []string) int {
	var err error
	// Launching skips cobra: every job pays for start-up, and mpirun's arguments are not its kind.
	switch name := filepath.Base(args[0]); {
	case len(args) > 2 && args[1] == "agent" && strings.HasPrefix(args[2], "--"):
		err = serveAgent(args[2:])
	case strings.HasPrefix(name, "mpirun") || strings.HasPrefix(name, "mpiexec") || name == "orterun":
		err = run([]string{name}, args[1:])
	case len(args) > 1 && args[1] == "run":
		err = run([]string{"muster", "run"}, args[2:])
	default:
		root := rootCommand()
		root.SetArgs(args[1:])
		err = root.Execute()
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

// internal marks an error that is not the caller's mistake, unless it has a status already.
func internal(err error) error {
	if err == nil {
		return nil
	}
	return link.AsFailure(err, link.StatusInternal)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "muster",
		Short:         "Place, bind and launch MPI programs, and see where each rank runs and why",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate(versionLine("muster") + "\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; `%s --help` lists the options", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), planCommand(), topoCommand(), psCommand(), infoCommand(), benchCommand(), linkCommand(), manualCommand())
	return root
}

// release is set by the linker for packages.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "(devel)"
}

// versionLine is worded for the tools that search it for "Open MPI" and take its last word for the version.
func versionLine(name string) string {
	compatible := "4.1.4"
	if strings.HasPrefix(os.Getenv("MUSTER_COMPAT"), "5") {
		compatible = "5.0.11"
	}
	return fmt.Sprintf("%s (muster %s), compatible with mpirun (Open MPI) %s", name, strings.Trim(version(), "()"), compatible)
}

func streams() launcher.Streams {
	t := render.Terminal{Width: 100}
	if width, _, err := term.GetSize(1); err == nil {
		t = render.Terminal{Width: cmp.Or(width, 100), Interactive: true, Colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	}
	return launcher.Streams{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Terminal: t}
}

func writeSVG(path string, picture *render.Picture) error {
	f, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("--svg: %w", err)
	}
	return internal(errors.Join(picture.WriteSVG(f), f.Close()))
}
