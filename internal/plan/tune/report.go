package tune

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/muster-mpi/muster/internal/plan/cmdline"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// Report is the candidates of a job, and how they did.
type Report struct {
	Candidates []Candidate
	Options    cmdline.Tune
	Verdict
	Stopped bool // something other than the race has ended it
}

// Untried returns the report on candidates that are only listed.
func Untried(candidates []Candidate) *Report {
	return &Report{Candidates: candidates, Verdict: NewRace(len(candidates), cmdline.Tune{}, nil).Verdict()}
}

// WriteJSON writes the report for programs. A candidate that has failed has no times, and if all have, none is best.
func (r *Report) WriteJSON(w io.Writer) error {
	type best struct {
		Args []string `json:"args"`
	}
	type candidate struct {
		Args    []string  `json:"args"`
		Seconds []float64 `json:"seconds"`
	}
	var out struct {
		Best       *best       `json:"best"`
		Candidates []candidate `json:"candidates"`
	}
	for i, c := range r.Candidates {
		out.Candidates = append(out.Candidates, candidate{append([]string{}, c.Flags...), r.Standings[i].Seconds})
	}
	if r.Best >= 0 {
		out.Best = &best{out.Candidates[r.Best].Args}
	}
	return json.NewEncoder(w).Encode(out)
}

// WriteList writes the candidates' names and flags.
func (r *Report) WriteList(w io.Writer) error {
	var rows []string
	for _, c := range r.Candidates {
		rows = append(rows, c.Name+"\t"+words.Shell(c.Flags...))
	}
	_, err := io.WriteString(w, table(rows))
	return err
}

// WriteText writes a table, the best first, then the conclusion, and last the command to use.
func (r *Report) WriteText(w io.Writer) error {
	rows := []string{"\tcandidate\truns\tmedian\tspread\tchange\tflags"}
	for _, i := range r.order() {
		rows = append(rows, r.row(i))
	}
	text := table(rows) + "\n" + r.conclusion() + "\n"
	if r.Best >= 0 {
		text += "\n" + words.Shell(slices.Concat([]string{"muster", "run"}, r.Candidates[r.Best].Command)...) + "\n"
	}
	_, err := io.WriteString(w, words.Printable(text))
	return err
}

func table(rows []string) (text string) {
	var padded strings.Builder
	w := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(rows, "\n"))
	_ = w.Flush() // into memory
	for line := range strings.Lines(padded.String()) {
		text += strings.TrimRight(line, " \n") + "\n"
	}
	return text
}

// order lists those that nothing has beaten, then the beaten, then those without times.
func (r *Report) order() []int {
	var beaten, rest []int
	for i, s := range r.Standings {
		if s.Beaten {
			beaten = append(beaten, i)
		} else if !slices.Contains(r.Contested, i) {
			rest = append(rest, i)
		}
	}
	slices.SortStableFunc(beaten, func(a, b int) int {
		if r.Options.Maximize {
			a, b = b, a
		}
		return cmp.Compare(r.Standings[a].Median, r.Standings[b].Median)
	})
	return slices.Concat(r.Contested, beaten, rest)
}

func (r *Report) row(i int) string {
	s, mark, change := r.Standings[i], "", ""
	if slices.Contains(r.Contested, i) && r.Finding >= Undecided {
		if mark = "="; r.Finding == Winner {
			mark = "*"
		}
	}
	if i > 0 && !math.IsNaN(s.Change) {
		change = fmt.Sprintf("%+.1f%%", 100*s.Change)
	}
	cells := fmt.Sprintf("%d\t%s\t%.1f%%\t%s", len(s.Seconds), r.value(s.Median), 100*s.Spread, change)
	switch {
	case s.Failure != "":
		cells = "\tfailed\t\t"
	case len(s.Seconds) == 0:
		cells = "0\t\t\t"
	case len(s.Seconds) == 1:
		cells = "1\t" + r.value(s.Median) + "\t\t" + change
	}
	return strings.Join([]string{mark, r.Candidates[i].Name, cells, words.Shell(r.Candidates[i].Flags...)}, "\t")
}

func (r *Report) value(v float64) string {
	if r.Options.Figure != nil {
		return strconv.FormatFloat(v, 'g', 6, 64)
	}
	return strconv.FormatFloat(v, 'f', 3, 64) + " s"
}

func (r *Report) conclusion() string {
	var names []string
	for _, i := range r.Contested {
		names = append(names, strconv.Quote(r.Candidates[i].Name))
	}
	tied := "the " + strconv.Itoa(len(names)) + " candidates marked ="
	if len(names) == 2 {
		tied = strings.Join(names, " and ")
	}
	switch r.Finding {
	case Nothing:
		return "No candidate has run to its end."
	case Alone:
		if len(r.Candidates) == 1 {
			return "The hosts and the command's own flags leave only one placement, so there is nothing to compare."
		}
		return "Only " + names[0] + " works."
	case TooFew:
		return "No winner: there were too few runs to tell a difference from noise." + r.remedy() + r.choice()
	case Undecided:
		return "A tie: the difference between " + tied + " is within the noise." + r.remedy() + r.choice()
	case Tie:
		return "A tie: " + tied + " differ by too little to matter." + r.choice()
	}
	if r.Best == 0 {
		return "The winner is the command as given."
	}
	return "The winner is " + names[0] + r.gain() + "."
}

// remedy says how to get more runs.
func (r *Report) remedy() string {
	switch {
	case r.Stopped:
		return ""
	case r.Capped:
		return "\nMore --rounds, or a quieter machine, may show a smaller difference."
	case r.Needs > 0:
		return fmt.Sprintf("\nGive the program less to do, or tune more time, such as --budget %s.", Length(r.Needs))
	}
	return "\nA larger --budget, or a quieter machine, may show a smaller difference."
}

// choice says why the command that follows is the one to use, where there is no winner.
func (r *Report) choice() string {
	switch {
	case r.Best == 0:
		return "\nKeep the command as it is."
	case r.Standings[0].Beaten:
		return "\nThe command as given is worse, so use " + strconv.Quote(r.Candidates[r.Best].Name) + r.gain() + "."
	}
	return "\nThe command as given did not work, so use " + strconv.Quote(r.Candidates[r.Best].Name) + "."
}

func (r *Report) gain() string {
	switch change := 100 * r.Standings[r.Best].Change; {
	case math.IsNaN(change):
		return ""
	case r.Options.Figure == nil:
		return fmt.Sprintf(", which takes %.0f%% less time", -change)
	case r.Options.Maximize:
		return fmt.Sprintf(", whose figure is %.0f%% higher", change)
	default:
		return fmt.Sprintf(", whose figure is %.0f%% lower", -change)
	}
}

// Length writes a time as --budget takes it, rounded up to what is worth saying.
func Length(d time.Duration) string {
	for _, unit := range []time.Duration{time.Minute, time.Second, 100 * time.Millisecond, time.Millisecond} {
		if d >= 10*unit {
			d = (d + unit - 1).Truncate(unit)
			break
		}
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
