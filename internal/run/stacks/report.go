package stacks

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// These keep the report of any job on a screen.
const (
	maxLines    = 28
	leastDepth  = 4 // the lines that a stack may have, however many there are
	maxFunction = 64
)

// Rank is a rank's Sample.
type Rank struct {
	Rank int
	Host string
	Sample
}

// group is the ranks that have a thread in one place, or that have failed in one way.
type group struct {
	first   Rank
	ranks   []int
	hosts   []string
	thread  Thread
	other   bool  // it is not their main thread
	lines   []int // of the innermost frame
	failure string
}

// key is equal for threads in the same place. One that computes is at another line of its function at each look.
func (t Thread) key() string {
	var key strings.Builder
	if key.WriteString(string(t.State)); t.State != Computing {
		key.WriteString(t.Call)
	}
	for i, f := range t.Frames {
		if f.Line > 0 {
			f.Binary, f.Offset = "", 0 // the compiler may have made several calls of one
		}
		// Hosts may keep a program in different folders.
		if f.Binary = filepath.Base(f.Binary); i == 0 && t.State == Computing {
			f.File, f.Line, f.Offset = "", 0, 0
		}
		for _, part := range []string{f.Function, f.File, strconv.Itoa(f.Line), f.Binary, strconv.FormatUint(f.Offset, 16)} {
			key.WriteByte(0)
			key.WriteString(part)
		}
	}
	return key.String()
}

// fold returns the groups, the odd ones first: those of few ranks, and among equals those outside MPI.
func fold(ranks []Rank) (groups []*group) {
	type key struct {
		place, failure string
		other          bool
	}
	known := map[key]*group{}
	add := func(r Rank, k key, t Thread) {
		g := known[k]
		if g == nil {
			g = &group{first: r, thread: t, other: k.other, failure: k.failure}
			known[k], groups = g, append(groups, g)
		}
		if len(g.ranks) == 0 || g.ranks[len(g.ranks)-1] != r.Rank {
			g.ranks, g.hosts = append(g.ranks, r.Rank), append(g.hosts, r.Host)
		}
		if len(t.Frames) > 0 && t.Frames[0].File == g.thread.Frames[0].File && !slices.Contains(g.lines, t.Frames[0].Line) {
			g.lines = append(g.lines, t.Frames[0].Line)
		}
		if t.Call != g.thread.Call {
			g.thread.Call = ""
		}
	}
	for _, r := range slices.SortedFunc(slices.Values(ranks), func(a, b Rank) int { return a.Rank - b.Rank }) {
		for i, t := range r.Threads {
			add(r, key{place: t.key(), other: i > 0}, t)
		}
		if r.Failure != "" || len(r.Threads) == 0 {
			add(r, key{failure: cmp.Or(r.Failure, "the debugger found no frames")}, Thread{})
		}
	}
	last := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(last(a.other)-last(b.other), len(a.ranks)-len(b.ranks),
			last(a.thread.State == InMPI)-last(b.thread.State == InMPI))
	})
	return groups
}

// Report returns indented lines that say where the ranks of a job are.
func Report(ranks []Rank) string {
	groups := fold(ranks)
	if len(groups) == 0 {
		return ""
	}
	depth := maxLines
	total := func() (n int) {
		for _, g := range groups {
			n += 1 + min(depth, len(g.thread.Frames))
		}
		return n
	}
	for depth > leastDepth && total() > maxLines {
		depth--
	}
	// However many odd ones there are, they are odd only beside the place of most ranks.
	usual := groups[0]
	for _, g := range groups {
		if !g.other {
			usual = g
		}
	}
	room := maxLines - len(usual.write(depth))
	if total() > maxLines {
		room-- // for the last line
	}
	var lines []string
	var hidden []int
	places := 0
	for _, g := range groups {
		if own := g.write(depth); g == usual {
			lines = append(lines, own...)
		} else if places == 0 && len(own) <= room {
			lines, room = append(lines, own...), room-len(own)
		} else {
			places, hidden = places+1, append(hidden, g.ranks...)
		}
	}
	if slices.Sort(hidden); places > 0 {
		lines = append(lines, fmt.Sprintf("  and %s, of %s; muster ps --stacks --json has all",
			words.Count(places, "more stack"), render.Ranks(slices.Compact(hidden))))
	}
	return words.Printable(strings.Join(lines, "\n") + "\n")
}

// write returns a title and at most depth lines: the innermost frames, and the outermost.
func (g *group) write(depth int) []string {
	lines, frames := []string{"  " + g.title()}, g.thread.Frames
	gap := len(frames) - depth + 1
	if gap > 1 {
		frames = append(slices.Clone(frames[:depth-2]), Frame{}, frames[len(frames)-1])
	}
	width := 0
	for _, f := range frames {
		width = max(width, utf8.RuneCountInString(f.function()))
	}
	for i, f := range frames {
		place := f.place()
		if i == 0 && len(g.lines) > 1 && f.File != "" {
			place = fmt.Sprintf("%s:%d-%d", filepath.Base(f.File), slices.Min(g.lines), slices.Max(g.lines))
		}
		line := fmt.Sprintf("%-*s  %s", width, f.function(), place)
		if gap > 1 && i == depth-2 {
			line = fmt.Sprintf("... %d more frames", gap)
		}
		lines = append(lines, "      "+strings.ReplaceAll(strings.TrimRight(line, " "), "\n", `\n`))
	}
	return lines
}

func (g *group) title() string {
	who := render.RanksOn(g.ranks, g.hosts)
	if len(g.ranks) == 1 && g.first.PID != 0 {
		who += fmt.Sprintf(" (%s, pid %d)", g.first.Command, g.first.PID)
	}
	if g.other {
		who = "another thread of " + who
	}
	switch t := g.thread; {
	case g.failure != "":
		return who + ": no stack, as " + g.failure
	case t.State == InMPI:
		return who + ": in " + t.Call
	case t.Call != "":
		return fmt.Sprintf("%s: %s in %s", who, t.State, clip(t.Call))
	default:
		return who + ": " + string(t.State)
	}
}

func (f Frame) function() string { return clip(cmp.Or(f.Function, "?")) }

func (f Frame) place() string {
	switch {
	case f.File != "" && f.Line > 0:
		return filepath.Base(f.File) + ":" + strconv.Itoa(f.Line)
	case f.File != "":
		return filepath.Base(f.File)
	case f.Binary != "":
		return fmt.Sprintf("%s+%#x", filepath.Base(f.Binary), f.Offset)
	}
	return ""
}

// clip keeps the end of a long name, which tells more than its namespace does.
func clip(name string) string {
	if runes := []rune(name); len(runes) > maxFunction {
		return "..." + string(runes[len(runes)-maxFunction+3:])
	}
	return name
}
