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
	shelves       []shelf // the devices that are in no one package
	footnotes     []string
	cell          int // characters that a core's column needs
}

// block is the cores that share a package and a NUMA node.
type block struct {
	title   string
	cores   []core
	bars    [][]bar // rows of bars that do not overlap
	idle    bool    // it is part of a plan, and holds no rank
	shelves []shelf
}

type core struct {
	number int
	cpus   cpuset.Set
	held   bool // by another job
	l3     int  // the logical number of its L3 cache, or -1
}

// bar is some ranks that are bound to the same run of a block's cores.
type bar struct {
	from, to int // columns, both included
	ranks    []int
	suffix   string // the CPUs, if they are only part of a core
	far      bool   // one of the ranks is far from its device
}

// farMark follows the ranks of a bar that is far.
const farMark = "!"

// label names the bar's ranks in at most width characters, if it can.
func (b bar) label(width int) string {
	if b.far {
		b.suffix += farMark
	}
	if full := Numbers(b.ranks) + b.suffix; len(full) <= width || len(b.ranks) == 1 {
		return full
	} else if short := brief(b.ranks) + b.suffix; len(short) <= width {
		return short
	}
	return fmt.Sprintf("%d+%d", b.ranks[0], len(b.ranks)-1) + b.suffix
}

// ownersOf lists, for each CPU, the objects of a level that have it: NUMA nodes by OS number, others by logical.
func ownersOf(t *topo.Topology, l topo.Level) map[int][]int {
	owners := map[int][]int{}
	for number, o := range t.WithCPUs(l) {
		if l == topo.NUMA {
			number = o.OS
		}
		for cpu := range o.CPUs.All() {
			owners[cpu] = append(owners[cpu], number)
		}
	}
	return owners
}

func (pn *panel) addBlocks(t *topo.Topology, busy cpuset.Set) {
	cores := t.WithCPUs(topo.Core)
	packages, nodes, caches := ownersOf(t, topo.Package), ownersOf(t, topo.NUMA), ownersOf(t, topo.L3)
	if len(t.WithCPUs(topo.Package)) >= max(len(cores), 3) {
		packages = nil // where each core is a package, as on some POWER machines, packages say nothing
	}
	if len(t.WithCPUs(topo.L3)) >= len(cores) {
		caches = nil // nor does a cache for each core
	}
	for number, c := range cores {
		var title []string
		cpu := c.CPUs.First()
		if packages[cpu] != nil {
			title = append(title, "package "+Numbers(packages[cpu]))
		}
		if nodes[cpu] != nil {
			title = append(title, "NUMA node "+cpuset.Of(nodes[cpu]...).String())
		}
		if kind := t.KindOf(cpu); kind != "" {
			title = append(title, string(kind)+" cores")
		}
		if name := strings.Join(title, ", "); number == 0 || pn.blocks[len(pn.blocks)-1].title != name {
			pn.blocks = append(pn.blocks, block{title: name})
		}
		next := core{number: number, cpus: c.CPUs, held: c.CPUs.Overlaps(busy), l3: -1}
		if caches[cpu] != nil {
			next.l3 = caches[cpu][0]
		}
		b := &pn.blocks[len(pn.blocks)-1]
		b.cores = append(b.cores, next)
		pn.cell = max(pn.cell, len(c.CPUs.String())+1, len(strconv.Itoa(number))+1, 3)
		if next.held {
			pn.cell = max(pn.cell, 5)
		}
	}
}

// group is the columns of the cores that share an L3 cache, or that have none.
type group struct{ from, to, l3 int }

func (b block) groups() (groups []group) {
	for i, c := range b.cores {
		if i == 0 || c.l3 != b.cores[i-1].l3 {
			groups = append(groups, group{from: i, l3: c.l3})
		}
		groups[len(groups)-1].to = i
	}
	return groups
}

// isDivided reports whether the block has several L3 caches, which are then drawn.
func (b block) isDivided() bool { return len(b.groups()) > 1 }

func (b block) cpus() (cpus cpuset.Set) {
	for _, c := range b.cores {
		cpus = cpus.Union(c.cpus)
	}
	return cpus
}

// add puts a bar in the first row that has room for it.
func (b *block) add(next bar) {
	for i, row := range b.bars {
		if row[len(row)-1].to < next.from { // the usual case, which must not take a search
			b.bars[i] = append(row, next)
			return
		}
		if !slices.ContainsFunc(row, func(other bar) bool { return other.from <= next.to && next.from <= other.to }) {
			b.bars[i] = append(row, next)
			slices.SortFunc(b.bars[i], func(x, y bar) int { return x.from - y.from })
			return
		}
	}
	b.bars = append(b.bars, []bar{next})
}

// wrap cuts a block into pieces of at most so many columns, of even length, and if it can between L3 caches.
func (b block) wrap(columns int) (pieces []block) {
	unit := b.groups()[0].to + 1
	if unit > columns {
		unit = 1
	}
	units, fit := (len(b.cores)+unit-1)/unit, max(columns/unit, 1)
	count := (units + fit - 1) / fit
	columns = (units + count - 1) / count * unit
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
	var held cpuset.Set
	for _, c := range b.cores {
		if c.held {
			held = held.Union(c.cpus)
		}
	}
	numbers := cpuset.Range(b.cores[0].number, b.cores[len(b.cores)-1].number)
	text := fmt.Sprintf("no rank on cores %v (CPUs %v)", numbers, b.cpus())
	if !held.Empty() {
		text += fmt.Sprintf("; other jobs hold CPUs %v", held)
	}
	return text
}
