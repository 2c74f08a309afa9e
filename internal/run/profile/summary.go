package profile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-mpi/muster/internal/plan/render"
)

// A screen.
const screenRows, screenColumns = 24, 80

// Up to so many have a row each in the summary.
const listedRanks, listedCalls = 8, 8

// summary fits a screen however many ranks there are. The calls get the rows that are left.
func (p *profile) summary() string {
	ranks := p.ranks()
	head := p.conclusion()
	head = slices.Concat([]string{"profile: " + head[0]}, head[1:], []string{""})
	if len(ranks) <= listedRanks {
		head = append(head, p.rankTable(ranks, 16).lines()...)
	} else {
		head = append(head, p.spreadTable(ranks).lines()...)
	}
	foot := slices.Concat([]string{""}, p.facts(), p.gaps())
	if p.calls == nil {
		return strings.Join(slices.Concat(head, foot), "\n")
	}
	for n := min(len(p.calls), listedCalls); ; n-- {
		// The sites get the columns that the rest leaves.
		rest := len([]rune(p.callTable(p.calls[:n], len("site")).lines()[0])) - len("site")
		calls := p.callTable(p.calls[:n], max(screenColumns-rest, 16)).lines()
		if text := strings.Join(slices.Concat(head, []string{""}, calls, foot), "\n"); n == 1 || rowsOnScreen(text) < screenRows {
			return text
		}
	}
}

func rowsOnScreen(message string) (rows int) {
	for line := range strings.SplitSeq("muster: "+message, "\n") {
		rows += max((len([]rune(line))+screenColumns-1)/screenColumns, 1)
	}
	return rows
}

// column is a figure that each rank has.
type column struct {
	name string
	of   measure
	text func(time.Duration) string
}

func columnsFor(ranks []*rank) []column {
	columns := []column{
		{"wall", wallOf, seconds}, {"CPU", cpuOf, seconds}, {"no core", queuedOf, seconds},
		{"memory", func(r *rank) time.Duration { return time.Duration(r.MaxRSS) }, func(n time.Duration) string { return render.Bytes(uint64(n)) }},
	}
	if slices.ContainsFunc(ranks, isRecorded) {
		columns = append(columns, column{"outside MPI", (*rank).outside, seconds}, column{"in MPI", mpiOf, seconds})
	}
	return columns
}

// processColumns is how many of the columns do not need our library.
const processColumns = 4

func (p *profile) rankTable(ranks []*rank, hostWidth int) table {
	columns := columnsFor(ranks)
	t := table{[][]string{{ranks[0].noun(), "host"}}, 2}
	for _, c := range columns {
		t.rows[0] = append(t.rows[0], c.name)
	}
	for _, r := range ranks {
		row := []string{p.label(r.job, r.number), clip(r.host, hostWidth)}
		for i, c := range columns {
			if i < processColumns || r.recorded {
				row = append(row, c.text(c.of(r)))
			} else {
				row = append(row, "-")
			}
		}
		t.rows = append(t.rows, row)
	}
	return t
}

// spreadTable has the least, the median and the most of each figure.
func (p *profile) spreadTable(ranks []*rank) table {
	noun := ranks[0].noun()
	t := table{[][]string{{counted(uint64(len(ranks)), noun), "least", noun, "median", "most", noun}}, 1}
	for i, c := range columnsFor(ranks) {
		if i == processColumns {
			ranks = where(ranks, isRecorded)
		}
		sorted := sortedBy(ranks, c.of)
		least, most := sorted[0], sorted[len(sorted)-1]
		t.rows = append(t.rows, []string{
			c.name, c.text(c.of(least)), p.label(least.job, least.number), c.text(median(ranks, c.of)),
			c.text(c.of(most)), p.label(most.job, most.number),
		})
	}
	return t
}

func (p *profile) callTable(calls []*call, siteWidth int) table {
	total := sum(p.ranks(), spanOf)
	t := table{[][]string{{"call", "site", "count", "time", "share", "bytes"}}, 2}
	for _, c := range calls {
		t.rows = append(t.rows, []string{
			clip(c.name, 32), c.place(siteWidth), grouped(c.count), seconds(c.time), percent(c.time, total), render.Bytes(c.bytes),
		})
	}
	return t
}

// facts are the sentences on imbalance and traffic.
func (p *profile) facts() (sentences []string) {
	if j := p.focus(); j.comparesRanks() {
		text := fmt.Sprintf("Imbalance outside MPI: %.0f%%.", 100*j.verdict.imbalance)
		if j.verdict.finding == lateRanks {
			text += fmt.Sprintf(" An even share would save up to %s of %s.", seconds(j.verdict.loss), seconds(elapsed(j.ranks)))
		}
		sentences = append(sentences, text)
	}
	if t := p.traffic; len(t.pairs) > 0 {
		most := t.pairs[0]
		sentences = append(sentences, fmt.Sprintf("Traffic: %s in %s; the most, %s, from %s to %s.",
			render.Bytes(t.total.Bytes), counted(t.total.Messages, "message"), render.Bytes(most.Bytes),
			p.peerName(most.job, most.from), p.peerName(most.job, most.to)))
	}
	return sentences
}

func (p *profile) peerName(j *job, rank int32) string {
	if rank == otherJobs {
		return "other jobs"
	}
	return p.label(j, int(rank))
}
