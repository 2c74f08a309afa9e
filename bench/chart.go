package main

import (
	"bytes"
	"fmt"
	"math"

	"github.com/muster-mpi/muster/internal/plan/render"
)

// chart draws time against message size, both on logarithmic axes. Row i is for 2^i bytes.
func chart(contenders []contender, rows []row) []byte {
	const left, top, width, height, lowest, decades = 70, 40, 640, 360, -1, 6
	x := func(i int) int { return left + i*width/(len(rows)-1) }
	y := func(us float64) float64 { return top + height*(1-(math.Log10(us)-lowest)/decades) }
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="750" height="440" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="24" font-weight="bold">Time of one message between two ranks, through shared memory</text>`+"\n", left)
	for i, label := range []string{"0.1 µs", "1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms"} {
		at := y(math.Pow10(lowest + i))
		fmt.Fprintf(&svg, `<path d="M%d %.0fh%d" stroke="#ddd"/><text x="%d" y="%.0f" text-anchor="end">%s</text>`+"\n", left, at, width, left-8, at+4, label)
	}
	for i := 0; i < len(rows); i += 2 {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="middle" font-size="11">%s</text>`+"\n", x(i), top+height+20, render.Bytes(1<<i))
	}
	colours := []string{"#d1242f", "#8250df", "#0969da", "#54aeff", "#1a7f37", "#9a6700"}
	for c := len(contenders) - 1; c >= 0; c-- { // ours last, on top
		if rows[0].cells[c].failed {
			continue
		}
		points, thickness := "", 1.5
		if contenders[c].own {
			thickness = 3
		}
		for i, r := range rows {
			points += fmt.Sprintf("%d,%.1f ", x(i), y(r.cells[c].median()))
		}
		fmt.Fprintf(&svg, `<polyline points="%s" fill="none" stroke="%s" stroke-width="%g"/>`+"\n", points, colours[c], thickness)
		fmt.Fprintf(&svg, `<text x="%d" y="%d" fill="%s">%s</text>`+"\n", left+14, top+22+18*c, colours[c], contenders[c].name)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
