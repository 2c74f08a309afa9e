package stall

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// These keep the report of a large job readable.
const (
	maxRows = 40
	maxRuns = 8 // of consecutive ranks, in one row
)

// What describes a wait, as in "Recv from rank 1, tag 7".
func (w Wait) What() string {
	switch {
	case w.Collective != "":
		return w.Call + " for " + w.Collective + on(w.Comm)
	case w.Kind == Inside:
		return w.Call + on(w.Comm)
	}
	peer, tag := "rank "+strconv.Itoa(w.Peer), "tag "+strconv.Itoa(w.Tag)
	if w.Peer < 0 {
		peer = "any rank"
	}
	if w.Tag < 0 {
		tag = "any tag"
	}
	direction := "from"
	if w.Kind == Send {
		direction = "to"
	}
	return fmt.Sprintf("%s %s %s, %s%s", w.Call, direction, peer, tag, on(w.Comm))
}

func on(comm string) string {
	if comm == "" {
		return ""
	}
	return " on " + comm
}

func where(file string, line int) string { return filepath.Base(file) + ":" + strconv.Itoa(line) }

// Where says which line made the call.
func (w Wait) Where() string {
	s := where(w.File, w.Line)
	if w.Returned {
		s = "after its function returned"
	} else if w.File == "" {
		s = "a go statement" // whose line is not on the new goroutine's stack
	} else if w.Panic != "" {
		s += ", deferred, during the panic at " + w.Panic
	}
	if w.Failure != "" {
		s += ", though " + w.Failure
	}
	return s
}

// notes returns what else is known of a rank that may be the cause.
func (s State) notes() (notes []string) {
	for _, m := range s.Unreceived {
		note := fmt.Sprintf("has not received a message from rank %d, tag %d%s", m.From, m.Tag, on(m.Comm))
		notes = append(notes, note)
	}
	if s.Timer > 0 {
		due := s.Timer.Round(time.Second)
		notes = append(notes, fmt.Sprintf("has a timer that is due in %v, and may go on then", due))
	}
	return notes
}

// Report returns a table of who waits for whom, in which ranks that do the same share a row.
func Report(states []State) string {
	states = slices.SortedFunc(slices.Values(states), func(a, b State) int { return a.Rank - b.Rank })
	var rows []string
	ranks := map[string][]int{}
	add := func(rank int, row string) {
		if ranks[row] == nil {
			rows = append(rows, row)
		}
		ranks[row] = slices.Compact(append(ranks[row], rank))
	}
	for _, s := range states {
		waits := slices.DeleteFunc(slices.Clone(s.Waits), func(w Wait) bool { return w.Call == "" })
		for _, w := range waits {
			add(s.Rank, w.What()+"\t"+w.Where())
		}
		if len(waits) == 0 {
			add(s.Rank, "is not waiting in MPI\t")
		}
	}
	for _, s := range states {
		for _, note := range s.notes() {
			add(s.Rank, note)
		}
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows[:min(len(rows), maxRows)] {
		fmt.Fprintf(table, "  %s\t%s\n", named(ranks[row]), row)
	}
	_ = table.Flush() // a Builder cannot fail
	if len(rows) > maxRows {
		fmt.Fprintf(&out, "  and %d more rows\n", len(rows)-maxRows)
	}
	if c := cycle(states); c != nil {
		if len(c) > 12 {
			c = slices.Concat(c[:8], []string{"..."}, c[len(c)-2:])
		}
		fmt.Fprintf(&out, "  cycle: %s\n", strings.Join(c, " -> "))
	}
	return strings.TrimRight(out.String(), " \n")
}

func named(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	var runs []string
	for len(ranks) > 0 && len(runs) < maxRuns {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		run := strconv.Itoa(ranks[0])
		if n > 1 {
			run += "-" + strconv.Itoa(ranks[n-1])
		}
		runs, ranks = append(runs, run), ranks[n:]
	}
	if len(ranks) > 0 {
		runs = append(runs, "...")
	}
	return "ranks " + strings.Join(runs, ",")
}

// namesWhom reports whether Peer is the rank that must act. A lock is waited for at its target, but any may hold it.
func (w Wait) namesWhom() bool {
	return w.Peer >= 0 && w.Call != "Lock" && w.Call != "RLock" && w.Call != "LockAll"
}

// cycle follows each rank's first named peer until it comes round.
func cycle(states []State) []string {
	next := map[int]int{}
	for _, s := range states {
		if i := slices.IndexFunc(s.Waits, Wait.namesWhom); i >= 0 {
			next[s.Rank] = s.Waits[i].Peer
		}
	}
	walk := map[int]int{} // on which walk each rank was met
	for i, s := range states {
		rank, ok := s.Rank, true
		for ok && walk[rank] == 0 {
			walk[rank] = i + 1
			rank, ok = next[rank]
		}
		if ok && walk[rank] == i+1 {
			names := []string{strconv.Itoa(rank)}
			for r := next[rank]; r != rank; r = next[r] {
				names = append(names, strconv.Itoa(r))
			}
			return append(names, names[0])
		}
	}
	return nil
}
