package cli

import (
	"cmp"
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

	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/hosts"
	"github.com/muster-mpi/muster/internal/run/ps"
)

type psOptions struct {
	json, watch, stacks bool
	id, hosts, stacksOf string
}

func (o psOptions) query() ps.Query { return ps.Query{Stacks: o.stacks, ID: cmp.Or(o.id, o.stacksOf)} }

// elsewhere returns the arguments that ask another host. It must not fail if it lacks the job, nor stop other jobs' ranks.
func (o psOptions) elsewhere(id string) []string {
	if o.stacks {
		return []string{"ps", "--json", "--stacks", "--stacks-of=" + id}
	}
	return []string{"ps", "--json"}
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
	cmd.Flags().BoolVar(&o.stacks, "stacks", false, "show where the ranks are in their programs, through eu-stack or gdb")
	cmd.Flags().StringVar(&o.stacksOf, "stacks-of", "", "take only the stacks of job `ID`")
	cmd.Flags().Lookup("stacks-of").Hidden = true
	return cmd
}

func (o psOptions) show() error {
	for seen := false; ; seen = true {
		report, pause, err := o.gather()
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
		time.Sleep(pause)
	}
}

// How long --watch waits: each look at other hosts costs logins, or requests to the scheduler.
const (
	localPause  = time.Second
	remotePause = 10 * time.Second
)

func (o psOptions) gather() (report ps.Report, pause time.Duration, err error) {
	if o.hosts != "" {
		report, err = askHosts(onEachHost(o.hosts, o.elsewhere(o.id)...), o.id)
		return report, remotePause, err
	}
	report = hosts.Jobs(o.query()) // first, as only launchers know what the ranks on our library wait for
	launchedHere := map[string]bool{}
	for _, j := range report.Jobs {
		launchedHere[j.ID] = true
	}
	here := ps.Host()
	report.Add(here)
	report.Answer(o.query())
	if o.id == "" {
		report.Others = here.Others
		return report, localPause, nil
	}
	report.Jobs = matching(report.Jobs, o.id)
	partial := func(j ps.Job) bool { return len(j.Ranks) < j.Size && !launchedHere[j.ID] }
	if len(report.Jobs) > 0 && !slices.ContainsFunc(report.Jobs, partial) {
		return report, localPause, nil
	}
	remote, err := o.askScheduler()
	report.Add(remote)
	return report, remotePause, err
}

// askScheduler looks on the hosts of a batch job.
func (o psOptions) askScheduler() (report ps.Report, err error) {
	slurmJobs := ps.SlurmJobs(o.id)
	for _, j := range slurmJobs {
		self, _ := os.Executable() // if that fails, so does srun
		n := strconv.Itoa(j.Nodes)
		part, err := askHosts(exec.Command("srun", "--jobid="+j.ID, "--overlap", "--mpi=none", "--input=none", "--nodes="+n, "--ntasks="+n,
			"--ntasks-per-node=1", "sh", "-c", asBystander(words.Shell(append([]string{self}, o.elsewhere(j.ID)...)...))), j.ID)
		if err != nil {
			return report, err
		}
		report.Add(part)
	}
	if slurmJobs != nil {
		return report, nil
	}
	if host := ps.FirstHost(o.id); host != "" {
		return askHosts(onEachHost(host, o.elsewhere(o.id)...), o.id)
	}
	return report, nil
}

// askHosts joins what a command's copies of `muster ps --json` print.
func askHosts(cmd *exec.Cmd, id string) (all ps.Report, err error) {
	reports, err := reportsOf[ps.Report](cmd)
	for _, r := range reports {
		all.Add(r)
	}
	if len(reports) == 1 && id == "" {
		all.Others = reports[0].Others
	}
	all.Jobs = matching(all.Jobs, id)
	return all, err
}

func matching(jobs []ps.Job, id string) []ps.Job {
	return slices.DeleteFunc(jobs, func(j ps.Job) bool { return !j.Is(id) })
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
