package supervise

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
	"github.com/muster-mpi/muster/internal/run/link"
	"github.com/muster-mpi/muster/internal/run/stacks"
	"github.com/muster-mpi/muster/internal/wireup/stall"
)

const (
	// lastInspection is how long a job that is out of time may take to say how its ranks are.
	lastInspection = 2 * time.Second

	// These keep the report on a screen. Up to maxListed ranks get a line each, if all are asked for.
	maxListed, maxRemarks, maxJobsShown = 16, 6, 3
)

// onTimeout ends the job, after asking what its ranks are doing.
func (r *Run) onTimeout() {
	hosts := slices.DeleteFunc(slices.Clone(r.used), func(host int) bool { return r.hosts[host].alive == 0 })
	if len(hosts) == 0 || r.isEnding() {
		r.endOfTime()
		return
	}
	r.hang.locating, r.hang.overdue = false, true
	r.inspect(hosts, true)
	if r.hang.next = r.now.Add(lastInspection); r.Job.Show.Stacks {
		r.hang.next = r.hang.next.Add(stacks.Limit)
	}
}

func (r *Run) endOfTime() {
	o := r.Limit.Reached()
	if r.hang.overdue {
		o.Message = strings.Join(append([]string{o.Message}, r.lastReport()...), "\n")
	}
	r.hang.next = time.Time{}
	r.end(o, syscall.SIGTERM)
}

// leftover is a rank that is alive at the time limit.
type leftover struct {
	link.Process
	host     string
	pid      int
	answered bool // its host has; if not, Process only names it
	told     bool // what it waits for is in the table of our library's ranks
}

// leftovers returns each job's, by rank.
func (r *Run) leftovers() map[int][]leftover {
	type name struct{ job, rank int }
	known, told := map[name]link.Process{}, map[name]bool{}
	for _, p := range r.hang.processes {
		known[name{p.Job, p.Rank}] = p
	}
	for _, s := range r.hang.states {
		told[name{max(s.Spawn, 1), s.Rank}] = true
	}
	all := map[int][]leftover{}
	for _, j := range r.jobs {
		for _, rank := range slices.Sorted(maps.Keys(j.living)) {
			l := leftover{host: r.hostName(j.living[rank].host), pid: j.living[rank].pid, told: told[name{j.number, rank}]}
			l.Process, l.answered = known[name{j.number, rank}]
			l.Job, l.Rank = j.number, rank
			all[j.number] = append(all[j.number], l)
		}
	}
	return all
}

// lastReport returns the paragraphs that follow the news of the time limit.
func (r *Run) lastReport() (report []string) {
	if len(r.hang.states) > 0 {
		report = append(report, stall.Report(r.hang.states))
	}
	all, shown := r.leftovers(), 0
	for _, number := range slices.Sorted(maps.Keys(all)) {
		j := r.jobs[number-1]
		lines := slices.Concat(r.remarks(j, all[number]), r.stacksOf(all[number]))
		if len(lines) == 0 {
			continue
		} else if shown++; shown > maxJobsShown {
			continue
		}
		indent := ""
		if number > 1 {
			report, indent = append(report, fmt.Sprintf("  in spawned job %d:", number)), "  "
		}
		for _, line := range lines {
			report = append(report, indent+line)
		}
	}
	if shown > maxJobsShown {
		report = append(report, "  and "+words.Count(shown-maxJobsShown, "more spawned job"))
	}
	return report
}

// troubles words what is wrong with a rank of a job, in the same words for all ranks that fare alike.
func (l leftover) troubles(j *job) (all []string) {
	if !l.answered {
		return []string{"not heard of, as its host has not answered"}
	}
	if l.Stopped {
		all = append(all, "stopped, by a signal or a debugger")
	}
	if !l.Joined && j.awaited {
		all = append(all, "not yet at MPI_Init, for which MPI_Comm_spawn waits")
	} else if !l.Joined && j.waiting {
		all = append(all, "not yet at MPI_Init, for which the others wait")
	}
	return all
}

const starved = "starved of CPU: waiting for one a third of the time or more"

// remarks names the ranks that are in trouble, and with --report-state-on-timeout all that have not said what they wait for.
func (r *Run) remarks(j *job, ranks []leftover) (lines []string) {
	var remarks []render.Remark
	for _, l := range ranks {
		remark := func(text string) { remarks = append(remarks, render.Remark{Rank: l.Rank, Host: l.host, Text: text}) }
		troubles := l.troubles(j)
		switch listed := r.Job.Show.StateOnTimeout && !l.told; {
		case listed && len(ranks) <= maxListed:
			lines = append(lines, fmt.Sprintf("  rank %d on %s (pid %d) is %s", l.Rank, l.host, l.pid, l.state(troubles)))
		case listed:
			remark(l.state(troubles))
		case troubles != nil:
			remark(strings.Join(troubles, ", and "))
		}
		if l.Usage.Starved() {
			remark(starved)
		}
	}
	for _, line := range render.Remarks(remarks, maxRemarks) {
		lines = append(lines, "  "+line)
	}
	return lines
}

func (l leftover) state(troubles []string) string {
	if l.answered && !l.Stopped {
		troubles = append([]string{"still running"}, troubles...)
	}
	state := strings.Join(troubles, ", and ")
	if l.Finalized {
		state += ", after MPI_Finalize"
	}
	return state
}

func (r *Run) stacksOf(ranks []leftover) []string {
	if !r.Job.Show.Stacks {
		return nil
	}
	var all []stacks.Rank
	for _, l := range ranks {
		sample := cmp.Or(l.Stacks, &stacks.Sample{Failure: "its host has sent none"})
		all = append(all, stacks.Rank{Rank: l.Rank, Host: l.host, Sample: *sample})
	}
	return strings.Split(strings.TrimSuffix(stacks.Report(all), "\n"), "\n")
}
