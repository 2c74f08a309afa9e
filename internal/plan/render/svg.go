package render

import (
	"fmt"
	"html"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/muster-mpi/muster/internal/plan/words"
)

// Lengths in pixels. The font is monospaced, so text can be measured by counting.
const (
	charWidth = 8
	rowHeight = 20
	padding   = 10
	labelRoom = 5 * charWidth
	svgWidth  = 960
)

// canvas collects shapes. Boxes are sized after their contents, and drawn under them.
type canvas struct {
	boxes, marks []string
	y, right     int
}

func (c *canvas) text(x int, class, text string) {
	text = words.Printable(strings.ToValidUTF8(text, "?"))
	c.marks = append(c.marks, fmt.Sprintf(`<text x="%d" y="%d" class="%s">%s</text>`, x, c.y+14, class,
		html.EscapeString(text)))
	c.right = max(c.right, x+utf8.RuneCountInString(text)*charWidth)
}

func (c *canvas) line(x int, class, text string) {
	c.text(x, class, text)
	c.y += rowHeight
}

func rect(x, y, width, height int, class string) string {
	return fmt.Sprintf(`<rect x="%d" y="%d" width="%d" height="%d" rx="4" class="%s"/>`, x, y, width, height, class)
}

// box draws a frame round whatever draw adds.
func (c *canvas) box(x int, class string, draw func(x int)) {
	top, outer, index := c.y, c.right, len(c.boxes)
	c.boxes, c.y, c.right = append(c.boxes, ""), c.y+padding/2, 0
	draw(x + padding)
	c.y, c.right = c.y+padding/2, c.right+padding
	c.boxes[index] = rect(x, top, c.right-x, c.y-top, class)
	c.y, c.right = c.y+padding/2, max(c.right, outer)
}

// WriteSVG draws the picture as an SVG image.
func (p *Picture) WriteSVG(w io.Writer) error {
	c := &canvas{y: padding}
	c.line(padding, "plain", p.title)
	c.y += padding / 2
	for _, pn := range p.panels {
		c.box(padding, "host", func(x int) {
			c.line(x, "bold", pn.name+": "+pn.summary)
			for _, note := range pn.notes {
				c.line(x, "dim", note)
			}
			for _, b := range pn.blocks {
				c.box(x, "block", func(x int) {
					c.block(x, b, pn.cell)
					c.shelves(x, b.shelves)
				})
			}
			c.shelves(x, pn.shelves)
			for _, note := range pn.footnotes {
				c.line(x, "dim", note)
			}
		})
	}
	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">
<style>
text { font: 13px "DejaVu Sans Mono", Menlo, Consolas, monospace; fill: #1b1f24 }
.bold { font-weight: bold } .dim { fill: #57606a }
.host { fill: #f6f8fa; stroke: #8c959f } .block { fill: #fff; stroke: #d0d7de }
.core { fill: #eaeef2 } .held { fill: #ffd8d3 }
.l3 { fill: #d8e4ee } .device { fill: #fff; stroke: #57606a } .far { stroke: #cf222e; stroke-width: 2 }
.r0 { fill: #9ecbff } .r1 { fill: #ffd58a } .r2 { fill: #a6e3a1 }
.r3 { fill: #dcbdfb } .r4 { fill: #8fe0dc } .r5 { fill: #ffb3c7 }
</style>
<rect width="100%%" height="100%%" fill="#fff"/>
%s
%s
</svg>
`, c.right+padding, c.y+padding/2, strings.Join(c.boxes, "\n"), strings.Join(c.marks, "\n"))
	return err
}

func (c *canvas) block(x int, b block, cell int) {
	if b.idle {
		c.line(x, "dim", strings.TrimPrefix(b.title+": "+b.summary(), ": "))
		return
	}
	c.line(x, "plain", b.title)
	width, left := (cell+1)*charWidth, x+labelRoom
	divided := b.isDivided()
	for _, piece := range b.wrap((svgWidth - left) / width) {
		if divided {
			c.caches(x, piece, width)
		}
		c.text(x, "dim", "core")
		for i, core := range piece.cores {
			class := "core"
			if core.held {
				class = "held"
			}
			c.marks = append(c.marks, rect(left+i*width, c.y, width-3, 2*rowHeight, class))
			c.text(left+i*width+4, "plain", strconv.Itoa(core.number))
		}
		c.y += rowHeight
		for i, core := range piece.cores {
			c.text(left+i*width+4, "dim", core.cpus.String())
		}
		c.line(x, "dim", "CPUs")
		c.y, c.right = c.y+3, max(c.right, left+len(piece.cores)*width)
		for i, row := range piece.bars {
			for _, bar := range row {
				columns := bar.to - bar.from + 1
				class := colourOf(bar.ranks)
				if bar.far {
					class += " far"
				}
				c.marks = append(c.marks, rect(left+bar.from*width, c.y, columns*width-3, rowHeight, class))
				c.text(left+bar.from*width+4, "bold", bar.label(columns*cell-2))
			}
			if i == 0 {
				c.text(x, "dim", "rank")
			}
			c.y += rowHeight + 3
		}
	}
}

func colourOf(ranks []int) string { return "r" + strconv.Itoa(ranks[0]%6) }

// caches draws a band over the cores of each L3 cache.
func (c *canvas) caches(x int, piece block, width int) {
	for _, g := range piece.groups() {
		if left := x + labelRoom + g.from*width; g.l3 >= 0 {
			c.marks = append(c.marks, rect(left, c.y, (g.to-g.from+1)*width-3, rowHeight, "l3"))
			c.text(left+4, "dim", strconv.Itoa(g.l3))
		}
	}
	c.line(x, "dim", "L3")
	c.y += 3
}

// shelves draws devices, each in the colour of the first rank that was given it.
func (c *canvas) shelves(x int, shelves []shelf) {
	for _, s := range shelves {
		c.text(x, "dim", s.kind)
		for _, chips := range s.lines((svgWidth-x-labelRoom)/charWidth, 2) {
			left := x + labelRoom
			for _, chip := range chips {
				class, width := "device", (utf8.RuneCountInString(chip.label())+1)*charWidth
				if chip.ranks != nil {
					class += " " + colourOf(chip.ranks)
				}
				c.marks = append(c.marks, rect(left, c.y, width, rowHeight, class))
				c.text(left+4, "plain", chip.label())
				left += width + charWidth
			}
			c.y += rowHeight + 3
		}
	}
}
