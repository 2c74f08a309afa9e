package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/launcher"
	"github.com/muster-mpi/muster/internal/run/look"
)

type psReport struct {
	Jobs []look.Job `json:"jobs"`
}

func psCommand() *cobra.Command {
	var asJSON, watch bool
	var hosts string
	cmd := &cobra.Command{
		Use:   "ps [ID]",
		Short: "Show your live jobs: each rank's CPUs, threads, CPU use and memory",
		Long: "Show your live jobs: those launched here, on all their hosts, and ranks that any launcher has started here.\n" +
			"ID picks one by its own id or the scheduler's. A Slurm job is found from the login node too.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, ids []string) error {
			for {
				jobs, err := liveJobs(strings.Join(ids, ""), hosts)
				switch {
				case err != nil:
					return err
				case asJSON:
					err = json.NewEncoder(os.Stdout).Encode(psReport{jobs}) // one line, so that several hosts' can share a stream
				default:
					err = showJobs(jobs, watch)
				}
				if err != nil || !watch {
					return internal(err)
				}
				time.Sleep(time.Second)
			}
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&watch, "watch", false, "show them again and again, until Ctrl-C")
	cmd.Flags().StringVarP(&hosts, "host", "H", "", "look on the hosts of `LIST` instead of this one")
	return cmd
}

func liveJobs(id, hosts string) (jobs []look.Job, err error) {
	matching := func(jobs []look.Job) []look.Job {
		return slices.DeleteFunc(look.Merge(jobs), func(j look.Job) bool {
			return id != "" && j.ID != id && j.Batch != id && !strings.HasPrefix(j.Batch, id+".")
		})
	}
	if hosts != "" {
		jobs, err = jobsFrom(onEachHost(hosts, "ps", "--json"))
		return matching(jobs), err
	}
	// Launchers come first, as only they know what Go ranks wait for.
	if jobs = matching(slices.Concat(launcher.Jobs(), look.Host())); len(jobs) > 0 || id == "" {
		return jobs, nil
	}
	if nodes, err := exec.Command("squeue", "--noheader", "--states=R", "--format=%D", "--jobs="+id).Output(); err == nil && len(nodes) > 0 {
		self, _ := os.Executable() // if that fails, so does srun
		n := strings.Fields(string(nodes))[0]
		jobs, err = jobsFrom(exec.Command("srun", "--jobid="+id, "--overlap", "--mpi=none", "--input=none", "--nodes="+n, "--ntasks="+n,
			"--ntasks-per-node=1", "sh", "-c", `unset SLURM_STEP_ID; exec "$0" ps --json`, self))
		return matching(jobs), err
	}
	return nil, fmt.Errorf("no live job of yours has the id %s here; for a batch job, name its first host with -H", id)
}

// onEachHost returns a command that runs muster once on each host of a list.
func onEachHost(hosts string, args ...string) *exec.Cmd {
	flags := []string{"run", "-q", "-H", hosts, "--map-by", "ppr:1:node", "--bind-to", "none", "--busy", "ignore", "--stdin", "none", "--timeout", "60"}
	// The agent is the ranks' parent, and is this very build wherever it runs. Without
	// those variables, ps does not list itself.
	rank := []string{"sh", "-c", `unset MUSTER_JOB OMPI_COMM_WORLD_RANK MPI_LOCALRANKID SLURM_STEP_ID; exec /proc/$PPID/exe "$@"`, "muster"}
	return exec.Command("/proc/self/exe", slices.Concat(flags, rank, args)...)
}

// outputOf runs a command, and makes what it says of a failure the error.
func outputOf(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(exit.Stderr)), "muster: "))
	}
	return out, err
}

// decodeEach reads one JSON value after another.
func decodeEach[T any](text []byte) (values []T, err error) {
	for decoder := json.NewDecoder(strings.NewReader(string(text))); decoder.More(); {
		var value T
		if err := decoder.Decode(&value); err != nil {
			return nil, internal(err)
		}
		values = append(values, value)
	}
	return values, nil
}

func jobsFrom(cmd *exec.Cmd) (jobs []look.Job, err error) {
	out, err := outputOf(cmd)
	if err != nil {
		return nil, internal(err)
	}
	reports, err := decodeEach[psReport](out)
	for _, r := range reports {
		jobs = append(jobs, r.Jobs...)
	}
	return jobs, err
}

func showJobs(jobs []look.Job, watch bool) error {
	var page strings.Builder
	writeJobs(&page, jobs)
	text := words.Printable(page.String())
	if width, height, err := term.GetSize(1); watch && err == nil && height > 2 {
		lines := slices.Collect(strings.Lines(time.Now().Format(time.TimeOnly) + "  muster ps --watch; Ctrl-C ends it\n\n" + text))
		if len(lines) >= height {
			lines = append(lines[:height-2], fmt.Sprintf("and %d more lines\n", len(lines)-height+2))
		}
		text = "\x1b[H" // drawing over the last page does not flicker, as clearing it would
		for _, line := range lines {
			text += fmt.Sprintf("%.*s\x1b[K\n", width-1, strings.TrimSuffix(line, "\n"))
		}
		text += "\x1b[J"
	}
	_, err := io.WriteString(os.Stdout, text)
	return err
}

func writeJobs(w io.Writer, jobs []look.Job) {
	if len(jobs) == 0 {
		fmt.Fprintln(w, "You have no live jobs here.")
	}
	for i, j := range jobs {
		title := fmt.Sprintf("job %s: %s, started by %s", j.ID, words.Count(len(j.Ranks), "rank"), j.Launcher)
		if j.Batch != "" {
			title += ", in batch job " + j.Batch
		}
		fmt.Fprintln(w, strings.Repeat("\n", min(i, 1))+title)
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "  RANK\tHOST\tPID\tMAY USE\tIS ON\tTHREADS\tCPU\tMEMORY BY NUMA NODE\tDOING")
		for _, r := range j.Ranks {
			var memory []string
			for _, node := range slices.Sorted(maps.Keys(r.Memory)) {
				memory = append(memory, strconv.Itoa(node)+": "+render.Bytes(r.Memory[node]))
			}
			fmt.Fprintf(table, "  %d\t%s\t%d\t%v\t%v\t%d\t%d%%\t%s\t%s\n", r.Rank, r.Host, r.PID, r.CPUs, r.On, r.Threads, r.Percent,
				strings.Join(memory, ", "), strings.TrimSuffix(r.Command+": "+r.Waits, ": "))
		}
		_ = table.Flush() // it goes to memory
		for _, r := range j.Ranks {
			for _, problem := range r.Problems {
				fmt.Fprintf(w, "  ! rank %d on %s: %s\n", r.Rank, r.Host, problem)
			}
		}
	}
}
