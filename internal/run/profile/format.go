package profile

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// seconds writes a time with about three digits.
func seconds(d time.Duration) string {
	value, unit := d.Seconds(), "s"
	switch {
	case d == 0:
		return "0 s"
	case d < time.Microsecond:
		return fmt.Sprintf("%d ns", d)
	case d < time.Millisecond:
		value, unit = value*1e6, "us"
	case d < time.Second:
		value, unit = value*1e3, "ms"
	}
	decimals := 2
	if value >= 99.95 {
		decimals = 0
	} else if value >= 9.995 {
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, value, unit)
}

func percent(part, whole time.Duration) string {
	share := 100 * float64(part) / float64(max(whole, 1))
	if share < 9.95 {
		return fmt.Sprintf("%.1f%%", share)
	}
	return fmt.Sprintf("%.0f%%", share)
}

// grouped writes a number with commas.
func grouped(n uint64) string {
	text := strconv.FormatUint(n, 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func counted(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

// clip keeps a user's text short, and on one line.
func clip(text string, width int) string {
	runes := []rune(strings.NewReplacer("\n", `\n`, "\t", " ").Replace(words.Printable(text)))
	if len(runes) > width {
		return string(runes[:width/2-1]) + "..." + string(runes[len(runes)-(width-width/2-2):])
	}
	return string(runes)
}

func capital(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }

// named lists some ranks of a job in few words, with their host if they have one.
func named(ranks []*rank) string {
	var numbers []int
	host := " on " + clip(ranks[0].host, 30)
	for _, r := range ranks {
		if numbers = append(numbers, r.number); r.host != ranks[0].host {
			host = ""
		}
	}
	list := strings.Split(render.Numbers(numbers), ",")
	switch noun := ranks[0].noun(); {
	case len(ranks) == 1:
		return fmt.Sprintf("%s %s%s", noun, list[0], host)
	case len(list) > 4:
		return fmt.Sprintf("%s (%s,...)%s", counted(uint64(len(ranks)), noun), strings.Join(list[:3], ","), host)
	default:
		return fmt.Sprintf("%ss %s%s", noun, strings.Join(list, ","), host)
	}
}

// table is rows of text under a heading. The summary and the page lay it out in their own ways.
type table struct {
	rows  [][]string // the first is the heading
	words int        // so many columns hold text, and the others figures
}

// lines lays a table out for a terminal.
func (t table) lines() (lines []string) {
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	for _, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			if i < t.words {
				fmt.Fprintf(&line, "  %-*s", widths[i], cell)
			} else {
				fmt.Fprintf(&line, "  %*s", widths[i], cell)
			}
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}
