package profile

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/render"
)

// bars is a chart with a stacked bar for each rank. With many ranks a bar stands for several, and shows the one with
// the most of the first series: a mean would hide the one late rank in thousands.
type bars struct {
	*profile
	ranks, marked []*rank
	series        []series
	text          func(time.Duration) string
	floor         time.Duration // the axis goes at least so far
	bytes         bool          // its steps are powers of two
	width, height float64
}

type series struct {
	name string
	of   measure
}

// The margins of a chart, and the least width of a bar.
const chartLeft, chartTop, chartBottom, leastBar = 58.0, 22.0, 22.0, 3.5

// step returns how many ranks a bar stands for.
func (b bars) step() (step int) {
	for step = 1; float64(len(b.ranks))/float64(step)*leastBar > b.width-chartLeft; {
		step *= 2
	}
	return step
}

func (b bars) total(r *rank) (total time.Duration) {
	for _, s := range b.series {
		total += s.of(r)
	}
	return total
}

// gridStep returns a round number that divides the axis into at most five parts.
func (b bars) gridStep(most time.Duration) time.Duration {
	if b.bytes {
		return 1 << int(math.Ceil(math.Log2(max(float64(most)/5, 1))))
	}
	for unit := time.Duration(1); ; unit *= 10 {
		for _, step := range []time.Duration{unit, 2 * unit, 5 * unit} {
			if step >= most/5 {
				return step
			}
		}
	}
}

func (b bars) put(out page) {
	most := max(b.floor, b.total(sortedBy(b.ranks, b.total)[len(b.ranks)-1]), 1)
	y := func(v time.Duration) float64 {
		return b.height - chartBottom - (b.height-chartBottom-chartTop)*float64(v)/float64(most)
	}
	out.put(`<svg viewBox="0 0 %g %g" role="img" aria-label="%s, for each rank">`, b.width, b.height, b.series[0].name)
	for v, step := time.Duration(0), b.gridStep(most); v <= most && v >= 0; v += step {
		label := strings.NewReplacer(".00 ", " ", ".0 ", " ").Replace(b.text(v))
		out.put(`<line x1="%g" x2="%g" y1="%.1f" y2="%.1[3]f"/><text x="%[4]g" y="%.1f" text-anchor="end">%s</text>`,
			chartLeft, b.width, y(v), chartLeft-6, y(v)+4, label)
	}
	groups := slices.Collect(slices.Chunk(b.ranks, b.step()))
	pitch := min((b.width-chartLeft)/float64(len(groups)), 160)
	width, labelEvery := pitch, 1
	if pitch >= 6 {
		width = pitch * 0.8
	}
	for room := 8*len(b.label(b.ranks[len(b.ranks)-1].job, len(b.ranks))) + 14; float64(labelEvery)*pitch < float64(room); {
		labelEvery *= 2
	}
	first, lastMark := b.series[0].of, math.Inf(-1)
	for i, group := range groups {
		sorted := sortedBy(group, first)
		r, x := sorted[len(sorted)-1], chartLeft+pitch*float64(i)+(pitch-width)/2
		name := r.noun() + " " + b.label(r.job, r.number)
		out.put("\n"+`<g class="bar"><title>%s on %s`, name, r.host)
		for _, s := range b.series {
			out.put("\n%s: %s", s.name, b.text(s.of(r)))
		}
		out.put("</title>")
		var below time.Duration
		for colour, s := range b.series {
			top := below + s.of(r)
			out.put(`<rect class="s%d" x="%.2f" y="%.1f" width="%.2f" height="%.1f"/>`, colour, x, y(top), width, y(below)-y(top))
			below = top
		}
		if out.put("</g>"); len(group) > 1 {
			out.put(`<line class="least" x1="%.2f" x2="%.2f" y1="%.1f" y2="%.1[3]f"/>`, x, x+width, y(first(sorted[0])))
		}
		middle := x + width/2
		if i%labelEvery == 0 && middle < b.width-12 {
			out.put(`<text x="%.1f" y="%g" text-anchor="middle">%s</text>`, middle, b.height-6, b.label(group[0].job, group[0].number))
		}
		if slices.Contains(b.marked, r) {
			out.put(`<path class="mark" d="M%.1f %.1fl-4 -6h8z"/>`, middle, y(below)-1)
			if middle-lastMark > 90 {
				lastMark = middle
				out.put(`<text class="mark" x="%.1f" y="%.1f" text-anchor="middle">%s</text>`, min(middle, b.width-36), y(below)-11, name)
			}
		}
	}
	out.put("</svg>\n")
}

// putMatrix draws a job's traffic, with the senders as rows and the bytes on a logarithmic scale.
func (j *job) putMatrix(out page) {
	const left, top, side = 58.0, 40.0, 420.0
	m := j.matrix
	most := max(slices.Max(m.bytes), 1)
	least := max(most/10, 1)
	for _, n := range m.bytes {
		if n > 0 {
			least = min(least, n)
		}
	}
	shade := func(fraction float64) float64 { return 0.15 + 0.85*fraction }
	ranks := func(block int) string {
		if first, last := block*m.step, min((block+1)*m.step, j.size)-1; last > first {
			return fmt.Sprintf("%d-%d", first, last)
		}
		return fmt.Sprint(block * m.step)
	}
	cell := side / float64(m.side)
	out.put(`<svg class="s0" viewBox="0 0 %g %g" role="img" aria-label="The bytes from each rank to each other">`, left+side+8, top+side+44)
	out.put(`<rect class="panel" x="%g" y="%g" width="%g" height="%[3]g"/>`, left, top, side)
	out.put(`<text x="%g" y="14" text-anchor="middle">to rank</text>`, left+side/2)
	out.put(`<text transform="translate(12 %g) rotate(-90)" text-anchor="middle">from rank</text>`, top+side/2)
	every := 1
	for float64(every)*cell < float64(8*len(fmt.Sprint(j.size))+10) {
		every *= 2
	}
	for block := 0; block < m.side; block += every {
		at := (float64(block) + 0.5) * cell
		out.put(`<text x="%.1f" y="%g" text-anchor="middle">%d</text><text x="%g" y="%.1f" text-anchor="end">%[3]d</text>`,
			left+at, top-6, block*m.step, left-6, top+at+4)
	}
	out.put(`<g transform="translate(%g %g) scale(%g)">`, left, top, cell)
	for i, n := range m.bytes {
		if from, to := i/m.side, i%m.side; n > 0 {
			fraction := 1.0
			if most > least {
				fraction = math.Log(float64(n)/float64(least)) / math.Log(float64(most)/float64(least))
			}
			out.put("\n"+`<rect x="%d" y="%d" width="1" height="1" opacity="%.2f"><title>%s to %s: %s</title></rect>`,
				to, from, shade(fraction), ranks(from), ranks(to), render.Bytes(n))
		}
	}
	out.put("</g>")
	const steps, legend = 12, top + side + 14
	for i := range steps {
		out.put(`<rect x="%g" y="%g" width="16" height="12" opacity="%.2f"/>`, left+side/2-8*steps+16*float64(i), legend, shade(float64(i)/(steps-1)))
	}
	out.put(`<text x="%g" y="%g" text-anchor="end">%s</text><text x="%g" y="%[2]g">%[5]s</text></svg>`,
		left+side/2-8*steps-6, legend+10, render.Bytes(least), left+side/2+8*steps+6, render.Bytes(most))
	if m.step > 1 {
		out.put(`<p class="soft">A square sums up %d senders and %[1]d receivers.</p>`, m.step)
	}
}
