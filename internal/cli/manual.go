package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
)

// manualCommand is for packaging.
func manualCommand() *cobra.Command {
	return &cobra.Command{
		Use: "manual DIR", Short: "Write the man pages and shell completions", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return internal(writeManual(cmd.Root(), args[0])) },
	}
}

func writeManual(root *cobra.Command, dir string) error {
	var bash, zsh, fish strings.Builder
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	for path, text := range map[string]string{
		"man/man1/muster.1": commandsPage(root), "man/man1/muster-run.1": optionsPage(),
		"bash-completion/completions/muster": bash.String(), "zsh/vendor-completions/_muster": zsh.String(), "fish/vendor_completions.d/muster.fish": fish.String(),
	} {
		path = filepath.Join(dir, path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666))
	}
	return err
}

// roff keeps text from being read as requests.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "`", "", "\n", "\n\\&").Replace(text)
}

func commandsPage(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH MUSTER 1\n.SH NAME\nmuster \\- %s\n.SH COMMANDS\n", roff(root.Short))
	for _, cmd := range root.Commands() {
		if cmd.IsAvailableCommand() {
			text, table, _ := strings.Cut(cmp.Or(cmd.Long, cmd.Short+"."), ":\n\n") // a table must keep its lines
			if table != "" {
				text += ":"
			}
			fmt.Fprintf(&page, ".TP\n.B %s\n%s\n.nf\n%s\n.fi\n", roff("muster "+cmd.Use), roff(text),
				roff(strings.TrimRight(table+cmd.Flags().FlagUsagesWrapped(70), "\n")))
		}
	}
	return page.String() + ".SH SEE ALSO\n.BR muster\\-run (1)\n"
}

func optionsPage() string {
	var page strings.Builder
	page.WriteString(".TH MUSTER\\-RUN 1\n.SH NAME\nmuster\\-run \\- launch an MPI job, as mpirun and mpiexec do\n.SH SYNOPSIS\n" +
		"muster run [OPTIONS] PROGRAM [ARGS] [: [OPTIONS] PROGRAM [ARGS]]...\n.PP\nEach option takes one dash or two. muster plan takes the same.\n" +
		"A setting can be given with \\-\\-mca, as an OMPI_MCA_ or PRTE_MCA_ variable, or in a parameter file.\n")
	for _, group := range cmdline.Table() {
		fmt.Fprintf(&page, ".SH %s\n", strings.ToUpper(group.Title))
		for _, o := range group.Options {
			fmt.Fprintf(&page, ".TP\n.B %s\n%s\n", roff(o.Usage()), roff(o.Description()))
			if names := strings.Fields(o.Settings + " " + o.Variable); len(names) > 0 {
				fmt.Fprintf(&page, ".br\n%s\n", roff("Also set by "+strings.Join(names, ", ")+"."))
			}
		}
	}
	return page.String() + ".SH EXIT STATUS\nThe first failed rank's, or 128 plus its signal, or the abort code; 2 for a wrong call or a refused placement,\n" +
		"124 at the time limit, 125 for muster's own failure, and 126 and 127 as in a shell.\n.SH SEE ALSO\n.BR muster (1)\n"
}
