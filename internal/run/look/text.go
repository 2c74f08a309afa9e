package look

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
)

// Report is all that `muster ps` shows.
type Report struct {
	Jobs   []Job      `json:"jobs"`
	Others cpuset.Set `json:"other_users_cpus"` // on the host that was asked
}

// String returns the report as tables, with users' control characters spelled out.
func (r Report) String() string {
	var page strings.Builder
	if len(r.Jobs) == 0 {
		page.WriteString("You have no live jobs here.\n")
	}
	for i, j := range r.Jobs {
		if i > 0 {
			page.WriteString("\n")
		}
		writeJob(&page, j)
		writeProblems(&page, j)
	}
	if !r.Others.Empty() {
		fmt.Fprintf(&page, "\nOther users hold CPUs %v of this host.\n", r.Others)
	}
	return words.Printable(page.String())
}

func writeJob(w io.Writer, j Job) {
	fmt.Fprintf(w, "job %s: %s, started by %s", j.ID, words.Count(len(j.Ranks), "rank"), j.Launcher)
	if j.Batch != "" {
		fmt.Fprintf(w, ", in batch job %s", j.Batch)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n  RANK\tHOST\tPID\tMAY USE\tIS ON\tTHREADS\tCPU\tMEMORY BY NUMA NODE\tDOING")
	for _, r := range j.Ranks {
		var memory []string
		for _, node := range slices.Sorted(maps.Keys(r.Memory)) {
			memory = append(memory, strconv.Itoa(node)+": "+render.Bytes(r.Memory[node]))
		}
		fmt.Fprintf(table, "  %d\t%s\t%d\t%v\t%v\t%d\t%d%%\t%s\t%s\n", r.Rank, r.Host, r.PID, r.CPUs, r.On, r.Threads, r.Percent,
			strings.Join(memory, ", "), strings.TrimSuffix(r.Command+": "+r.Waits, ": "))
	}
	_ = table.Flush() // it goes to memory
}

// writeProblems names each trouble once for each host, with all the ranks that have it.
func writeProblems(w io.Writer, j Job) {
	type trouble struct{ host, text string }
	var order []trouble
	ranks := map[trouble][]int{}
	for _, r := range j.Ranks {
		for _, text := range r.Problems {
			t := trouble{r.Host, text}
			if ranks[t] == nil {
				order = append(order, t)
			}
			ranks[t] = append(ranks[t], r.Rank)
		}
	}
	for _, t := range order {
		fmt.Fprintf(w, "  ! %s on %s: %s\n", rankList(ranks[t]), t.host, t.text)
	}
}

// rankList words ascending ranks: "rank 3", "ranks 0-7,12".
func rankList(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	var runs []string
	for first := 0; first < len(ranks); {
		last := first
		for last+1 < len(ranks) && ranks[last+1] == ranks[last]+1 {
			last++
		}
		run := strconv.Itoa(ranks[first])
		if last > first {
			run += "-" + strconv.Itoa(ranks[last])
		}
		runs, first = append(runs, run), last+1
	}
	return "ranks " + strings.Join(runs, ",")
}
