package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/run/clib"
	"github.com/muster-mpi/muster/internal/run/link"
)

// compilerCommands returns `muster cc` and its like.
func compilerCommands() (commands []*cobra.Command) {
	for _, l := range clib.Languages() {
		commands = append(commands, &cobra.Command{
			Use:                l.Command + " [ARGS]",
			Short:              fmt.Sprintf("Compile %s for muster's MPI library, as %s does", l.Name, l.Wrappers[0]),
			Long:               l.Help(),
			DisableFlagParsing: true,
			RunE:               func(_ *cobra.Command, args []string) error { return compile(l, args) },
		})
	}
	return commands
}

// compile becomes the compiler, or answers a query.
func compile(l *clib.Language, args []string) error {
	call, err := l.Parse(args)
	if err != nil {
		return err
	}
	switch call.Query {
	case clib.ShowHelp:
		return printLine(l.Help())
	case clib.ShowVersion: // Meson looks for three numbers
		return printLine(fmt.Sprintf("%s: MPI 5.0.0, standard ABI (muster %s)", l.Wrappers[0],
			strings.Trim(version(), "()")))
	}
	command, err := call.Words(ensureLibrary)
	if err != nil {
		return err
	} else if call.Query != clib.NoQuery {
		return printLine(clib.Quote(command))
	}
	if warning := call.Warning(); warning != "" {
		fmt.Fprintln(os.Stderr, "muster: warning:", warning)
	}
	path, err := exec.LookPath(command[0])
	if err == nil {
		err = syscall.Exec(path, command, os.Environ())
	}
	return &link.Failure{Status: link.StatusCannotExecute, Message: fmt.Sprintf("cannot run %s: %v", command[0], err)}
}

func printLine(text string) error {
	_, err := fmt.Println(text)
	return internal(err)
}

// ensureLibrary catches signals only while it builds, so that an interrupted build leaves nothing behind.
func ensureLibrary() (clib.Tree, error) {
	ctx := context.Background()
	if _, err := clib.Find(); err != nil {
		var reset context.CancelFunc
		ctx, reset = signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
		defer reset()
	}
	tree, err := clib.Ensure(ctx, os.Stderr)
	if ctx.Err() != nil {
		err = &link.Failure{Status: 128 + int(syscall.SIGINT), Message: "the build of the C library was interrupted"}
	}
	return tree, err
}
