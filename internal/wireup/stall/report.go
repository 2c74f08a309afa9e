package stall

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// These keep the report of a large job on one screen.
const (
	maxRows = 16
	maxRuns = 4 // of consecutive ranks, in one row
)

// name is a rank of one of a run's jobs.
type name struct{ spawn, rank int }

func (n name) String() string { return strconv.Itoa(n.rank) + ofJob(n.spawn) }

func ofJob(spawn int) string {
	if spawn == 0 {
		return ""
	}
	return fmt.Sprintf(" of spawned job %d", spawn)
}

func (s State) name() name { return name{s.Spawn, s.Rank} }

// jobs has each job's State.Spawn, by its State.Job.
type jobs map[uint64]int

// find returns the name of a peer of s. It has none if it is any rank, or outside the run.
func (j jobs) find(s State, job uint64, rank int) (peer name, ok bool) {
	spawn, known := j[job]
	if job == 0 {
		spawn, known = s.Spawn, true
	}
	return name{spawn, rank}, known && rank >= 0
}

// detail is how exactly a report names peers and tags. With less, more ranks share a row.
type detail uint8

const (
	exact    detail = iota
	relative        // a peer is told by its distance, as in a ring or a grid
	vague           // neither is told
)

// wording words the rows of one rank.
type wording struct {
	State
	jobs   jobs
	detail detail
	common map[name]int // how many ranks wait for each; one that several do keeps its name
}

func (w wording) peer(job uint64, rank int) string {
	peer, known := w.jobs.find(w.State, job, rank)
	switch {
	case rank < 0:
		return "any rank"
	case !known:
		return fmt.Sprintf("rank %d of another job", rank)
	case w.detail == exact || w.common[peer] > maxRows:
		if peer.spawn == 0 && w.Spawn != 0 {
			return fmt.Sprintf("rank %d of the first job", rank)
		}
		return "rank " + peer.String()
	case w.detail == relative && job == 0:
		return fmt.Sprintf("its own rank %+d", rank-w.Rank)
	}
	return "another rank"
}

func (w wording) tag(tag int) string {
	if tag < 0 {
		return ", any tag"
	} else if w.detail == vague {
		return ""
	}
	return ", tag " + strconv.Itoa(tag)
}

// What describes a wait, as in "Recv from rank 1, tag 7".
func (w Wait) What() string { return wording{}.what(w) }

func (w wording) what(wait Wait) string {
	switch {
	case wait.Collective != "":
		return wait.Call + " for " + wait.Collective + on(wait.Comm)
	case wait.Kind == Inside:
		return wait.Call + on(wait.Comm)
	case wait.Kind == Send:
		return wait.Call + " to " + w.peer(wait.PeerJob, wait.Peer) + w.tag(wait.Tag) + on(wait.Comm)
	}
	return wait.Call + " from " + w.peer(wait.PeerJob, wait.Peer) + w.tag(wait.Tag) + on(wait.Comm)
}

func on(comm string) string {
	if comm == "" {
		return ""
	}
	return " on " + comm
}

// Where says which line made the call.
func (w Wait) Where() string {
	s := w.Site.String()
	if w.Returned {
		s = "after its function returned"
	} else if w.File == "" && w.Binary == "" && !strings.HasPrefix(w.Call, "MPI") {
		s = "a go statement" // whose line is not on the new goroutine's stack
	} else if w.Panic != "" {
		s += ", deferred, during the panic at " + w.Panic
	}
	if s += w.Origin.after("started", w.Call); w.Failure != "" {
		s += ", though " + w.Failure
	}
	return s
}

func (w wording) waits() (rows []string) {
	for _, wait := range w.Waits {
		if wait.Call != "" {
			rows = append(rows, w.what(wait)+"\t"+wait.Where())
		}
	}
	if rows == nil {
		return []string{"not waiting in MPI\t"}
	}
	return rows
}

// notes returns what else is known of a rank that may be the cause.
func (w wording) notes() (rows []string) {
	for _, m := range w.Unreceived {
		rows = append(rows, "has not received a message from "+w.peer(m.FromJob, m.From)+w.tag(m.Tag)+on(m.Comm)+
			m.Origin.after("sent", ""))
	}
	if w.Timer > 0 {
		rows = append(rows, fmt.Sprintf("has a timer that is due in %v, and may go on then", w.Timer.Round(time.Second)))
	}
	return rows
}

// line is what some ranks of one job have in common.
type line struct {
	spawn int
	text  string
}

type row struct {
	line
	ranks []int
}

// fold returns the rows of all ranks, each once.
func fold(states []State, w wording, of func(wording) []string) (rows []row) {
	index := map[line]int{}
	for _, w.State = range states {
		for _, text := range of(w) {
			l := line{w.Spawn, text}
			i, seen := index[l]
			if !seen {
				i, rows = len(rows), append(rows, row{line: l})
				index[l] = i
			}
			if ranks := rows[i].ranks; len(ranks) == 0 || ranks[len(ranks)-1] != w.Rank {
				rows[i].ranks = append(ranks, w.Rank)
			}
		}
	}
	return rows
}

// fit is fold with as much detail as some rows have room for.
func fit(states []State, w wording, of func(wording) []string, room int) (rows []row) {
	for w.detail = range vague + 1 {
		if rows = fold(states, w, of); len(rows) <= room {
			break
		}
	}
	return rows
}

// Report returns a table of who waits for whom, in which ranks that do the same share a row.
func Report(states []State) string {
	states = slices.SortedFunc(slices.Values(states), compare)
	w := wording{jobs: jobs{}, common: map[name]int{}}
	for _, s := range states {
		w.jobs[s.Job] = s.Spawn
	}
	next := w.jobs.awaited(states)
	for _, peer := range next {
		w.common[peer]++
	}
	notes := fit(states, w, wording.notes, maxRows/2)
	waits := fit(states, w, wording.waits, maxRows-min(len(notes), maxRows/2))
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	shown := min(len(notes), max(maxRows/2, maxRows-len(waits))) // a near miss is often the cause
	for _, r := range slices.Concat(waits[:min(len(waits), maxRows-shown)], notes[:shown]) {
		fmt.Fprintf(table, "  %s%s\t%s\n", Ranks(r.ranks), ofJob(r.spawn), r.text)
	}
	_ = table.Flush() // a Builder cannot fail
	if more := len(waits) + len(notes) - maxRows; more > 0 {
		fmt.Fprintf(&out, "  and %d more rows\n", more)
	}
	if c := cycle(states, next); c != nil {
		if len(c) > 12 {
			c = slices.Concat(c[:8], []string{"..."}, c[len(c)-2:])
		}
		fmt.Fprintf(&out, "  cycle: %s\n", strings.Join(c, " -> "))
	}
	return strings.TrimRight(out.String(), " \n")
}

// Ranks words a list of them, in their order, as in "ranks 0-3,8".
func Ranks(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	var runs []string
	rest := ranks
	for len(rest) > 0 && len(runs) < maxRuns {
		n := 1
		for n < len(rest) && rest[n] == rest[0]+n {
			n++
		}
		run := strconv.Itoa(rest[0])
		if n > 1 {
			run += "-" + strconv.Itoa(rest[n-1])
		}
		runs, rest = append(runs, run), rest[n:]
	}
	if len(rest) > 0 {
		return fmt.Sprintf("ranks %s and %d more", strings.Join(runs, ","), len(rest))
	}
	return "ranks " + strings.Join(runs, ",")
}
