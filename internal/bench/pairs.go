package bench

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/mpi"
)

// pairIterations is few, since the pairs grow with the square of the ranks.
const pairIterations = 2000

// runPairs times each pair of ranks in turn, while the others sleep, and prints a matrix.
func (c call) runPairs(world *mpi.Comm, ranks []location, table io.Writer) (rows []row, err error) {
	for a := range world.Size() {
		for b := a + 1; b < world.Size(); b++ {
			r := row{Size: c.sizes.least, Pair: []int{a, b}}
			if r.Value, err = c.measurePair(world, r.Pair); err != nil {
				return nil, err
			}
			rows = append(rows, r)
		}
	}
	_, err = fmt.Fprintf(table, "# muster MPI %s (%s, %d bytes)\n%s", c.title, c.unit, c.sizes.least, matrix(ranks, rows))
	return rows, err
}

// measurePair returns a pair's figure to all ranks, which wait for it.
func (c call) measurePair(world *mpi.Comm, ranks []int) (float64, error) {
	pair, err := world.Create(ranks, 0)
	if err != nil {
		return 0, err
	}
	var value float64
	if pair != nil {
		if value, err = c.measure(trial{pair, c.sizes.least, cmp.Or(c.iterations, pairIterations)}); err != nil {
			return 0, err
		}
		if err := pair.Close(); err != nil {
			return 0, err
		}
	}
	return mpi.AllreduceValue(world, value, mpi.Max)
}

// matrix has a line and a column for each rank. It names hosts only if there are several.
func matrix(ranks []location, rows []row) string {
	severalHosts := slices.ContainsFunc(ranks, func(l location) bool { return l.Host != ranks[0].Host })
	labels := func(rank, host, cpus string) []string {
		if severalHosts {
			return []string{rank, host, cpus}
		}
		return []string{rank, cpus}
	}
	lines := [][]string{labels("# Rank", "Host", "CPUs")}
	first := len(lines[0]) // the column of rank 0
	for _, l := range ranks {
		lines[0] = append(lines[0], strconv.Itoa(l.Rank))
		lines = append(lines, append(labels(strconv.Itoa(l.Rank), l.Host, l.CPUs), slices.Repeat([]string{"-"}, len(ranks))...))
	}
	for _, r := range rows {
		a, b, figure := r.Pair[0], r.Pair[1], fmt.Sprintf("%.2f", r.Value)
		lines[1+a][first+b], lines[1+b][first+a] = figure, figure
	}
	return align(lines, first)
}

// align sets so many columns of labels flush left, and the figures after them flush right.
func align(lines [][]string, labels int) string {
	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], len(cell))
		}
	}
	figureWidth := slices.Max(widths[labels:])
	var out strings.Builder
	for _, line := range lines {
		for i, label := range line[:labels] {
			fmt.Fprintf(&out, "%-*s  ", widths[i], label)
		}
		for _, figure := range line[labels:] {
			fmt.Fprintf(&out, " %*s", figureWidth, figure)
		}
		out.WriteByte('\n')
	}
	return out.String()
}
