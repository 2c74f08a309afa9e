package render

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/words"
)

// Terminal describes where text goes.
type Terminal struct {
	Width       int
	Interactive bool // it is a terminal
	Colour      bool
}

func (t Terminal) styled(code, text string) string {
	if !t.Colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// WriteText draws the picture with characters.
func (p *Picture) WriteText(w io.Writer, t Terminal) error {
	var out strings.Builder
	line := func(text string) { out.WriteString(strings.TrimRight(text, " ") + "\n") }
	line(p.title)
	for _, pn := range p.panels {
		line("\n" + t.styled("1", words.Printable(pn.name)) + ": " + pn.summary)
		for _, note := range pn.notes {
			line("  " + words.Printable(note))
		}
		for _, b := range pn.blocks {
			for _, text := range slices.Concat(t.block(b, pn.cell), t.shelves("    ", b.shelves)) {
				line(text)
			}
		}
		for _, text := range t.shelves("  ", pn.shelves) {
			line(text)
		}
		for _, note := range pn.footnotes {
			line("  " + words.Printable(note))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// margin is the width of a row's label, with its indent.
const margin = len("    rank ")

func (t Terminal) block(b block, cell int) (lines []string) {
	if b.idle {
		return []string{"  " + t.styled("2", strings.TrimPrefix(b.title+": "+b.summary(), ": "))}
	}
	lines = []string{"  " + b.title}
	divided := b.isDivided()
	for _, piece := range b.wrap((t.Width - margin) / cell) {
		var numbers, cpus, held string
		for _, c := range piece.cores {
			mark := ""
			if c.held {
				mark = "held"
			}
			numbers += fmt.Sprintf(" %-*d", cell-1, c.number)
			cpus += fmt.Sprintf(" %-*v", cell-1, c.cpus)
			held += fmt.Sprintf(" %-*s", cell-1, mark)
		}
		if divided {
			lines = append(lines, "    L3   "+t.styled("2", caches(piece, cell)))
		}
		lines = append(lines, "    core "+numbers, "    CPUs "+t.styled("2", strings.TrimRight(cpus, " ")))
		label := "    rank "
		for _, row := range piece.bars {
			lines, label = append(lines, label+t.bars(row, cell)), "         "
		}
		if strings.TrimSpace(held) != "" {
			lines = append(lines, "         "+held)
		}
	}
	return lines
}

// caches draws a bracket over the cores of each L3 cache.
func caches(piece block, cell int) (text string) {
	for _, g := range piece.groups() {
		width := (g.to - g.from + 1) * cell
		if g.l3 < 0 {
			text += strings.Repeat(" ", width)
			continue
		}
		number := strconv.Itoa(g.l3)
		text += "<" + number + strings.Repeat("-", max(width-len(number)-2, 0)) + ">"
	}
	return text
}

func (t Terminal) shelves(indent string, shelves []shelf) (lines []string) {
	for _, s := range shelves {
		label := fmt.Sprintf("%s%-4s ", indent, s.kind)
		for _, chips := range s.lines(t.Width-margin, len("() ")) {
			text := label
			for _, c := range chips {
				text += "(" + words.Printable(c.label()) + ") "
			}
			lines, label = append(lines, text), strings.Repeat(" ", len(label))
		}
	}
	return lines
}

func (t Terminal) bars(row []bar, cell int) (text string) {
	column := 0
	for _, b := range row {
		inner := (b.to-b.from+1)*cell - 2
		colour := []string{"36", "33", "32", "35", "34", "31"}[b.ranks[0]%6]
		text += strings.Repeat(" ", (b.from-column)*cell) +
			t.styled(colour+";7", fmt.Sprintf("[%-*s]", inner, b.label(inner)))
		column = b.to + 1
	}
	return text
}
