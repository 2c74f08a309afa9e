package profile

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/render"
	"github.com/muster-mpi/muster/internal/plan/words"
)

//go:embed page.css
var style string

const (
	openRows    = 16   // of a table; the rest are behind a click
	mostRows    = 8192 // a browser is slow to lay out more
	mostJobs    = 4    // whose matrices are drawn
	namedInBars = 3    // the functions that have a colour of their own
)

// page is HTML in the making. It has no script, and its policy lets it load nothing.
type page struct{ *bufio.Writer }

// put writes markup. Every string that it fills in is text.
func (p page) put(markup string, values ...any) {
	for i, v := range values {
		if text, ok := v.(string); ok {
			values[i] = html.EscapeString(words.Printable(text))
		}
	}
	fmt.Fprintf(p, markup, values...)
}

func (p *profile) writePage(w io.Writer) error {
	out, ranks := page{bufio.NewWriter(w)}, p.ranks()
	out.put(`<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="muster-profile-version" content="%d"><title>Profile of %s</title>`, formatVersion, clip(p.subject(), 80))
	fmt.Fprintf(out, "\n<style>\n%s</style></head><body>\n", style)
	p.putConclusion(out, ranks)
	p.putTimes(out, ranks)
	if p.calls != nil {
		out.put(`<h2>Time in MPI by call and line</h2><p class="soft">Summed over the ranks. The share is of all their time.</p>`)
		t := p.callTable(p.calls[:min(len(p.calls), mostRows)], 200)
		t.rows[0] = append(t.rows[0], "mean", "longest")
		for i, c := range p.calls[:len(t.rows)-1] {
			t.rows[i+1] = append(t.rows[i+1], seconds(c.time/time.Duration(max(int64(c.count), 1))), seconds(c.longest))
		}
		out.table(t, len(p.calls), "call site")
		p.putTraffic(out)
	}
	if len(p.jobs) > 1 {
		t := table{[][]string{{"job", "what", "conclusion", "ranks", "wall"}}, 3}
		for _, j := range p.jobs[:min(len(p.jobs), mostRows)] {
			what := j.title()
			if j.inRun == 1 {
				what += ": " + clip(j.command, 200)
			}
			t.rows = append(t.rows, []string{fmt.Sprint(j.number), what, paragraph(j.verdict.sentences), fmt.Sprint(j.size), seconds(elapsed(j.ranks))})
		}
		out.put(`<h2>Jobs</h2><p class="soft">A rank is named by its job and its number, as 1:0.</p>`)
		out.table(t, len(p.jobs), "job")
	}
	out.put("<h2>Each %s</h2>", ranks[0].noun())
	if len(ranks) > openRows {
		out.rows(p.spreadTable(ranks), 1, mostRows)
	}
	out.table(p.rankTable(ranks[:min(len(ranks), mostRows)], 200), len(ranks), ranks[0].noun())
	out.put("</body></html>\n")
	return out.Flush()
}

func (p *profile) subject() string {
	if p.jobs[0].line > 0 {
		return "an ensemble"
	}
	return p.jobs[0].command
}

func (p *profile) putConclusion(out page, ranks []*rank) {
	hosts := map[string]bool{}
	for _, r := range ranks {
		hosts[r.host] = true
	}
	out.put(`<p class="soft">Profile of <code>%s</code>: %s on %s, %s</p>`+"\n", clip(p.subject(), 400),
		counted(uint64(p.listed), ranks[0].noun()), counted(uint64(len(hosts)), "host"), seconds(elapsed(ranks)))
	sentences := p.conclusion()
	out.put(`<h1>%s</h1><p class="lead">%s</p><p>%s</p>`+"\n", capital(sentences[0]), strings.Join(sentences[1:], " "), strings.Join(p.facts(), " "))
	if p.status != 0 {
		out.put(`<p class="alert">The launch has ended with status %d. %s</p>`, p.status, p.ending)
	}
	for _, sentence := range p.gaps() {
		out.put(`<p class="alert">%s</p>`, sentence)
	}
}

func (p *profile) putTimes(out page, ranks []*rank) {
	noun := ranks[0].noun()
	out.put("<h2>The time of each %s</h2>", noun)
	main := bars{profile: p, ranks: ranks, width: 1000, height: 280, text: seconds, series: []series{{"wall time", wallOf}}}
	if p.calls != nil {
		main.series, main.marked = p.timeSeries(), p.focus().verdict.awaited
		out.put(`<p class="key">`)
		for i, s := range main.series {
			out.put(`<span><i class="s%d"></i>%s</span> `, i, s.name)
		}
		out.put("</p>")
	}
	main.put(out)
	if step := main.step(); step > 1 {
		out.put(`<p class="soft">A bar stands for %d %ss, and shows the one with the most in the lowest colour. A dash marks the least.</p>`, step, noun)
	}
	out.put(`<div class="side">`)
	titles := []string{"CPU time", "Waiting for a core", "Peak memory"}
	for i, c := range columnsFor(ranks)[1:processColumns] {
		out.put("<div><h3>%s</h3>", titles[i])
		small := bars{profile: p, ranks: ranks, width: 315, height: 130, text: c.text, series: []series{{titles[i], c.of}}, bytes: i == 2}
		if !small.bytes {
			small.floor = median(ranks, wallOf) // so that little looks little
		}
		small.put(out)
		out.put("</div>")
	}
	out.put("</div>")
}

// timeSeries divides a rank's time. Where threads' calls overlap, they share the rank's time in MPI by their lengths.
func (p *profile) timeSeries() []series {
	totals, names := map[string]time.Duration{}, []string{}
	for _, c := range p.calls {
		if _, known := totals[c.name]; !known {
			names = append(names, c.name)
		}
		totals[c.name] += c.time
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(totals[b], totals[a]) })
	part := func(names []string) measure {
		return func(r *rank) time.Duration {
			var these, all time.Duration
			for _, c := range r.times {
				if all += c.time; slices.Contains(names, c.call.name) {
					these += c.time
				}
			}
			return time.Duration(float64(r.inMPI) * float64(these) / float64(max(all, 1)))
		}
	}
	all := []series{{"outside MPI", (*rank).outside}}
	for i, name := range names[:min(len(names), namedInBars)] {
		all = append(all, series{name, part(names[i : i+1])})
	}
	if len(names) > namedInBars {
		all = append(all, series{"other calls", part(names[namedInBars:])})
	}
	return all
}

func (p *profile) putTraffic(out page) {
	out.put(`<h2>Who sends how much to whom</h2><p class="soft">Messages, accesses to windows, and the parts of gathers, scatters, ` +
		`all-to-alls and neighbourhood collectives. Broadcasts, reductions and allgathers have no pairs, and are among the calls above.</p>`)
	if len(p.traffic.pairs) == 0 {
		out.put("<p>There is no such traffic.</p>")
		return
	}
	out.put(`<div class="side">`)
	drawn := map[*job]bool{}
	for _, pair := range p.traffic.pairs {
		if j := pair.job; !drawn[j] && j.matrix.bytes != nil && len(drawn) < mostJobs {
			drawn[j] = true
			if out.put("<div>"); len(p.jobs) > 1 {
				out.put("<h3>%s</h3>", capital(j.title()))
			}
			j.putMatrix(out)
			out.put("</div>")
		}
	}
	t := table{[][]string{{"from", "to", "messages", "bytes"}}, 2}
	for _, pair := range p.traffic.pairs[:min(len(p.traffic.pairs), 512)] {
		t.rows = append(t.rows, []string{p.peerName(pair.job, pair.from), p.peerName(pair.job, pair.to), grouped(pair.Messages), render.Bytes(pair.Bytes)})
	}
	out.put("<div><h3>The heaviest pairs</h3>")
	out.table(t, len(p.traffic.pairs), "pair")
	out.put("</div></div>")
}

// table writes the first rows, and the rest behind a click. There are so many things in all.
func (p page) table(t table, total int, noun string) {
	rows := len(t.rows) - 1
	if p.rows(t, 1, openRows+1); rows > openRows {
		p.put("<details><summary>%s</summary>", counted(uint64(rows-openRows), "more "+noun))
		p.rows(t, openRows+1, len(t.rows))
		p.put("</details>")
	}
	if total > rows {
		p.put(`<p class="soft">The JSON form of the profile has %s more.</p>`, grouped(uint64(total-rows)))
	}
}

func (p page) rows(t table, from, to int) {
	p.put(`<div class="scroll"><table>`)
	cell, text := "<th>%s", `<th class="text">%s`
	for _, row := range slices.Concat(t.rows[:1], t.rows[from:min(to, len(t.rows))]) {
		p.put("\n<tr>")
		for i, value := range row {
			if i < t.words {
				p.put(text, value)
			} else {
				p.put(cell, value)
			}
		}
		cell, text = "<td>%s", `<td class="text">%s`
	}
	p.put("</table></div>\n")
}
