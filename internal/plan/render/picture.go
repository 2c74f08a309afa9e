// Package render shows plans and machines to people and to programs. A picture
// is laid out once, then written as text or as SVG.
package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/topo"
)

// Picture is a plan or a machine, laid out.
type Picture struct {
	title  string
	panels []panel
}

// panel is a host, or several that look the same.
type panel struct {
	name, summary string
	notes         []string // before the blocks
	blocks        []block
	footnotes     []string
	cell          int // characters that a core's column needs
}

// block is the cores that share a package and a NUMA node.
type block struct {
	title string
	cores []core
	bars  [][]bar // rows of bars that do not overlap
	idle  bool    // it is part of a plan, and holds no rank
}

type core struct {
	number int
	cpus   cpuset.Set
	held   bool // by another job
}

// bar is some ranks that are bound to the same run of a block's cores.
type bar struct {
	from, to int // columns, both included
	ranks    []int
	suffix   string // the CPUs, if they are only part of a core
}

// label names the bar's ranks in at most width characters, if it can.
func (b bar) label(width int) string {
	if full := Numbers(b.ranks) + b.suffix; len(full) <= width || len(b.ranks) == 1 {
		return full
	} else if short := brief(b.ranks) + b.suffix; len(short) <= width {
		return short
	}
	return fmt.Sprintf("%d+%d", b.ranks[0], len(b.ranks)-1) + b.suffix
}

func (pn *panel) addBlocks(t *topo.Topology, busy cpuset.Set) {
	cores := t.WithCPUs(topo.Core)
	for number, c := range cores {
		var title []string
		// Where each core is a package, as on some POWER machines, packages say nothing.
		if packages := t.Overlapping(topo.Package, c.CPUs); !packages.Empty() && len(t.WithCPUs(topo.Package)) < max(len(cores), 3) {
			title = append(title, "package "+packages.String())
		}
		if nodes := t.NodesNear(c.CPUs); !nodes.Empty() {
			title = append(title, "NUMA node "+nodes.String())
		}
		if kind := t.KindOf(c.CPUs.First()); kind != "" {
			title = append(title, string(kind)+" cores")
		}
		if name := strings.Join(title, ", "); number == 0 || pn.blocks[len(pn.blocks)-1].title != name {
			pn.blocks = append(pn.blocks, block{title: name})
		}
		b := &pn.blocks[len(pn.blocks)-1]
		b.cores = append(b.cores, core{number: number, cpus: c.CPUs})
		pn.cell = max(pn.cell, len(c.CPUs.String())+1, len(strconv.Itoa(number))+1, 3)
		if c.CPUs.Overlaps(busy) {
			b.cores[len(b.cores)-1].held, pn.cell = true, max(pn.cell, 5)
		}
	}
}

// add puts a bar in the first row that has room for it.
func (b *block) add(next bar) {
	for i, row := range b.bars {
		if !slices.ContainsFunc(row, func(other bar) bool { return other.from <= next.to && next.from <= other.to }) {
			b.bars[i] = append(row, next)
			slices.SortFunc(b.bars[i], func(x, y bar) int { return x.from - y.from })
			return
		}
	}
	b.bars = append(b.bars, []bar{next})
}

// wrap cuts a block into pieces of at most so many columns, of even length.
func (b block) wrap(columns int) (pieces []block) {
	count := (len(b.cores) + max(columns, 1) - 1) / max(columns, 1)
	columns = (len(b.cores) + count - 1) / count
	for start := 0; start < len(b.cores); start += columns {
		piece := block{cores: b.cores[start:min(start+columns, len(b.cores))]}
		for _, row := range b.bars {
			for _, x := range row {
				if x.from, x.to = max(x.from-start, 0), min(x.to-start, len(piece.cores)-1); x.from <= x.to {
					piece.add(x)
				}
			}
		}
		pieces = append(pieces, piece)
	}
	return pieces
}

// summary describes a block in one line.
func (b block) summary() string {
	var cpus, held cpuset.Set
	for _, c := range b.cores {
		if cpus = cpus.Union(c.cpus); c.held {
			held = held.Union(c.cpus)
		}
	}
	text := fmt.Sprintf("no rank on cores %v (CPUs %v)", cpuset.Range(b.cores[0].number, b.cores[len(b.cores)-1].number), cpus)
	if !held.Empty() {
		text += fmt.Sprintf("; other jobs hold CPUs %v", held)
	}
	return text
}
