package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/run/look"
)

type psOptions struct {
	json, watch bool
	id, hosts   string
}

func psCommand() *cobra.Command {
	var o psOptions
	cmd := &cobra.Command{
		Use:   "ps [ID]",
		Short: "Show your live jobs: each rank's CPUs, threads, CPU use and memory",
		Long: "Show your live jobs: those launched here, on all their hosts, and ranks that any launcher has started here.\n" +
			"ID picks one by its own id or the scheduler's. A batch job is found from the login node too.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, ids []string) error {
			o.id = strings.Join(ids, "")
			return o.show()
		},
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&o.watch, "watch", false, "show them again and again, until Ctrl-C or the end of job ID")
	cmd.Flags().StringVarP(&o.hosts, "host", "H", "", "look on the hosts of `LIST` instead of this one")
	return cmd
}

func (o psOptions) show() error {
	for seen := false; ; seen = true {
		report, err := o.gather()
		switch missing := o.id != "" && len(report.Jobs) == 0; {
		case err != nil:
			return err
		case missing && seen:
			fmt.Fprintf(os.Stderr, "muster: job %s has ended\n", o.id)
			return nil
		case missing:
			return fmt.Errorf("no live job of yours has the id %s; `muster ps` lists those here, and -H looks on other hosts", o.id)
		case o.json:
			err = json.NewEncoder(os.Stdout).Encode(report) // one line, so that several hosts' can share a stream
		case o.watch:
			_, err = io.WriteString(os.Stdout, fullScreen(report.String()))
		default:
			_, err = io.WriteString(os.Stdout, report.String())
		}
		if err != nil || !o.watch {
			return internal(err)
		}
		time.Sleep(time.Second)
	}
}

func (o psOptions) gather() (look.Report, error) {
	if o.hosts != "" {
		return o.ask(onEachHost(o.hosts, "ps", "--json"))
	}
	// Launchers come first, as only they know what Go ranks wait for.
	here := look.Report{Jobs: o.matching(slices.Concat(launcher.Jobs(), look.Host()))}
	if o.id == "" {
		here.Others = look.HeldByOthers()
	}
	if len(here.Jobs) > 0 || o.id == "" {
		return here, nil
	}
	if nodes := look.SlurmNodes(o.id); nodes > 0 {
		self, _ := os.Executable() // if that fails, so does srun
		n := strconv.Itoa(nodes)
		return o.ask(exec.Command("srun", "--jobid="+o.id, "--overlap", "--mpi=none", "--input=none", "--nodes="+n, "--ntasks="+n,
			"--ntasks-per-node=1", "sh", "-c", asBystander(`"$0" ps --json`), self))
	}
	if host := look.FirstHost(o.id); host != "" {
		return o.ask(onEachHost(host, "ps", "--json"))
	}
	return here, nil
}

// ask joins what a command's copies of `muster ps --json` print.
func (o psOptions) ask(cmd *exec.Cmd) (look.Report, error) {
	reports, err := reportsOf[look.Report](cmd)
	var jobs []look.Job
	for _, r := range reports {
		jobs = append(jobs, r.Jobs...)
	}
	return look.Report{Jobs: o.matching(jobs)}, err
}

func (o psOptions) matching(jobs []look.Job) []look.Job {
	return slices.DeleteFunc(look.Merge(jobs), func(j look.Job) bool {
		return o.id != "" && j.ID != o.id && j.Batch != o.id && !strings.HasPrefix(j.Batch, o.id+".")
	})
}

// fullScreen fits a page to the terminal, to be drawn over the last. That does not flicker, as clearing would.
func fullScreen(page string) string {
	width, height, err := term.GetSize(1)
	if err != nil || height <= 2 {
		return page
	}
	lines := slices.Collect(strings.Lines(time.Now().Format(time.TimeOnly) + "  muster ps --watch; Ctrl-C ends it\n\n" + page))
	if len(lines) >= height {
		lines = append(lines[:height-2], fmt.Sprintf("and %d more lines\n", len(lines)-height+2))
	}
	var screen strings.Builder
	screen.WriteString("\x1b[H")
	for _, line := range lines {
		fmt.Fprintf(&screen, "%.*s\x1b[K\n", width-1, strings.TrimSuffix(line, "\n"))
	}
	return screen.String() + "\x1b[J"
}
