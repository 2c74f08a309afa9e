package render

import (
	"fmt"
	"io"
	"slices"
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
	const margin = len("    rank ")
	var out strings.Builder
	line := func(text string) { out.WriteString(strings.TrimRight(text, " ") + "\n") }
	line(p.title)
	for _, pn := range p.panels {
		line("\n" + t.styled("1", words.Printable(pn.name)) + ": " + pn.summary)
		for _, note := range pn.notes {
			line("  " + words.Printable(note))
		}
		for _, b := range pn.blocks {
			if b.idle {
				line("  " + t.styled("2", strings.TrimPrefix(b.title+": "+b.summary(), ": ")))
				continue
			}
			line("  " + b.title)
			for _, piece := range b.wrap((t.Width - margin) / pn.cell) {
				var numbers, cpus, held string
				for _, c := range piece.cores {
					numbers += fmt.Sprintf(" %-*d", pn.cell-1, c.number)
					cpus += fmt.Sprintf(" %-*v", pn.cell-1, c.cpus)
					mark := ""
					if c.held {
						mark = "held"
					}
					held += fmt.Sprintf(" %-*s", pn.cell-1, mark)
				}
				line("    core " + numbers)
				line("    CPUs " + t.styled("2", strings.TrimRight(cpus, " ")))
				label := "    rank "
				for _, row := range piece.bars {
					line(label + t.bars(row, pn.cell))
					label = "         "
				}
				if slices.ContainsFunc(piece.cores, func(c core) bool { return c.held }) {
					line("         " + held)
				}
			}
		}
		for _, note := range pn.footnotes {
			line("  " + words.Printable(note))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (t Terminal) bars(row []bar, cell int) (text string) {
	column := 0
	for _, b := range row {
		inner := (b.to-b.from+1)*cell - 2
		colour := []string{"36", "33", "32", "35", "34", "31"}[b.ranks[0]%6]
		text += strings.Repeat(" ", (b.from-column)*cell) + t.styled(colour+";7", fmt.Sprintf("[%-*s]", inner, b.label(inner)))
		column = b.to + 1
	}
	return text
}
