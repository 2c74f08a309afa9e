package ps

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/stacks"
)

// Report is all that `muster ps` shows.
type Report struct {
	Jobs   []Job      `json:"jobs"`
	Others cpuset.Set `json:"other_users_cpus"`    // on the host that was asked
	Silent []string   `json:"no_answer,omitempty"` // hosts and launchers, whose ranks are missing
}

// Add joins another report's jobs, and what it lacks, to this one.
func (r *Report) Add(other Report) {
	r.Jobs, r.Silent = Merge(slices.Concat(r.Jobs, other.Jobs)), append(r.Silent, other.Silent...)
}

// String returns the report as tables, with users' control characters spelled out.
func (r Report) String() string {
	var page strings.Builder
	if r.Silent != nil {
		fmt.Fprintf(&page, "! No answer from %s; ranks there are missing.\n", words.List(r.Silent))
	}
	if len(r.Jobs) == 0 {
		page.WriteString("You have no live jobs here.\n")
	}
	for i, j := range r.Jobs {
		if i > 0 {
			page.WriteString("\n")
		}
		writeJob(&page, j)
	}
	if !r.Others.Empty() {
		fmt.Fprintf(&page, "\nOther users hold CPUs %v of this host.\n", r.Others)
	}
	return words.Printable(page.String())
}

// writeJob puts the trouble first, where a screen that is too short still shows it.
func writeJob(w io.Writer, j Job) {
	ranks := words.Count(len(j.Ranks), "rank")
	if len(j.Ranks) < j.Size {
		ranks = fmt.Sprintf("%d of %d ranks seen", len(j.Ranks), j.Size)
	}
	fmt.Fprintf(w, "job %s: %s, started by %s", j.ID, ranks, j.Launcher)
	if j.Batch != "" {
		fmt.Fprintf(w, ", in batch job %s", j.Batch)
	}
	fmt.Fprintln(w)
	writeFolded(w, "  ! ", j, func(r Rank) []string { return r.Problems })
	in := "in "
	if j.hasStacks() {
		in = "waiting in " // so that it does not read as one more stack
		fmt.Fprint(w, stacks.Report(j.stacks()))
	} else {
		writeTable(w, j)
	}
	writeFolded(w, "  ", j, func(r Rank) []string {
		if r.Waits == "" {
			return nil
		}
		return []string{in + r.Waits}
	})
}

func writeTable(w io.Writer, j Job) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  RANK\tHOST\tPID\tMAY USE\tIS ON\tTHREADS\tCPU\tMEMORY BY NODE\tCOMMAND")
	for _, r := range j.Ranks {
		var memory []string
		for _, node := range slices.Sorted(maps.Keys(r.Memory)) {
			memory = append(memory, strconv.Itoa(node)+": "+render.Bytes(r.Memory[node]))
		}
		fmt.Fprintf(table, "  %d\t%s\t%d\t%v\t%v\t%d\t%d%%\t%s\t%s\n", r.Rank, r.Host, r.PID, r.CPUs, r.On, r.Threads,
			r.Percent, strings.Join(memory, ", "), r.Command)
	}
	_ = table.Flush() // it goes to memory
}

// writeFolded writes each remark once, with all the ranks that it is about.
func writeFolded(w io.Writer, lead string, j Job, remarks func(Rank) []string) {
	const most = 8
	var all []render.Remark
	for _, r := range j.Ranks {
		for _, text := range remarks(r) {
			all = append(all, render.Remark{Rank: r.Rank, Host: r.Host, Text: text})
		}
	}
	for _, line := range render.Remarks(all, most) {
		fmt.Fprintln(w, lead+line)
	}
}
