// Package render shows plans and machines to people and to programs. A picture
// is laid out once, then written as text or as SVG.
package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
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
	if full := numbers(b.ranks) + b.suffix; len(full) <= width || len(b.ranks) == 1 {
		return full
	} else if short := brief(b.ranks) + b.suffix; len(short) <= width {
		return short
	}
	return fmt.Sprintf("%d+%d", b.ranks[0], len(b.ranks)-1) + b.suffix
}

// numbers writes rising numbers with runs as ranges.
func numbers(list []int) string {
	var parts []string
	for i := 0; i < len(list); i++ {
		first := list[i]
		for i+1 < len(list) && list[i+1] == list[i]+1 {
			i++
		}
		if parts = append(parts, strconv.Itoa(first)); list[i] != first {
			parts[len(parts)-1] += "-" + strconv.Itoa(list[i])
		}
	}
	return strings.Join(parts, ",")
}

// brief is numbers, with the middle of a long list left out.
func brief(list []int) string {
	parts := strings.Split(numbers(list), ",")
	if len(parts) > 6 {
		parts = slices.Concat(parts[:3], []string{"..."}, parts[len(parts)-1:])
	}
	return strings.Join(parts, ",")
}

func ranksNamed(list []int) string {
	if len(list) == 1 {
		return "rank " + brief(list)
	}
	return "ranks " + brief(list)
}

// OfPlan lays out a plan, with hosts that look the same folded into one.
func OfPlan(p *place.Plan) *Picture {
	groups := alike(p)
	used := 0
	for _, h := range p.Hosts {
		used += min(len(h.Ranks), 1)
	}
	picture := &Picture{title: fmt.Sprintf("%s on %s: --map-by %v --rank-by %v --bind-to %v",
		words.Count(len(p.Ranks), "rank"), words.Count(used, "host"), p.Mapping, p.Ranking, p.Binding)}
	if m := p.Mapping.By; m == place.ByRankfile || m == place.ByLAMA || m == place.ByCPUList || m == place.BySequence {
		picture.title, _, _ = strings.Cut(picture.title, " --rank-by")
	}
	for _, group := range groups {
		picture.panels = append(picture.panels, hostPanel(p, group))
	}
	return picture
}

// alike groups the hosts whose pictures would differ only in rank numbers.
func alike(p *place.Plan) (groups [][]*place.PlacedHost) {
	type key struct {
		topology     *topo.Topology
		slots, ranks int
		busy         cpuset.Set
	}
	candidates := map[key][]int{}
	for i := range p.Hosts {
		h := &p.Hosts[i]
		k := key{h.Topology, h.Slots, len(h.Ranks), h.Busy}
		if len(h.Ranks) == 0 {
			k = key{}
		}
		same := slices.IndexFunc(candidates[k], func(g int) bool {
			return slices.EqualFunc(groups[g][0].Ranks, h.Ranks, func(a, b int) bool {
				return p.Ranks[a].CPUs == p.Ranks[b].CPUs && p.Ranks[a].Program == p.Ranks[b].Program && slices.Equal(p.GPUs[a].IDs, p.GPUs[b].IDs)
			})
		})
		if same < 0 {
			candidates[k], groups = append(candidates[k], len(groups)), append(groups, []*place.PlacedHost{h})
		} else {
			groups[candidates[k][same]] = append(groups[candidates[k][same]], h)
		}
	}
	return groups
}

func hostPanel(p *place.Plan, group []*place.PlacedHost) panel {
	h := group[0]
	names := make([]string, len(group))
	for i, other := range group {
		names[i] = other.Name
	}
	pn := panel{name: alloc.Fold(names), summary: "no ranks"}
	if len(pn.name) > 60 {
		pn.name = words.List(names)
	}
	if len(h.Ranks) == 0 {
		return pn
	}
	pn.summary = fmt.Sprintf("%s in %s", words.Count(len(h.Ranks), "rank"), words.Count(h.Slots, "slot"))
	if last := group[len(group)-1]; len(group) > 1 {
		pn.summary = fmt.Sprintf("%d hosts alike, each with %s", len(group), pn.summary)
		note := fmt.Sprintf("drawn for %s; %s has %s", h.Name, group[1].Name, ranksNamed(group[1].Ranks))
		if len(group) > 2 {
			note += fmt.Sprintf("; %s has %s", last.Name, ranksNamed(last.Ranks))
		}
		pn.notes = append(pn.notes, note)
	}
	var bindings []cpuset.Set
	sharers := map[cpuset.Set][]int{}
	programs := map[int][]int{}
	for _, rank := range h.Ranks {
		r := p.Ranks[rank]
		if sharers[r.CPUs] == nil && !r.CPUs.Empty() {
			bindings = append(bindings, r.CPUs)
		}
		sharers[r.CPUs], programs[r.Program] = append(sharers[r.CPUs], rank), append(programs[r.Program], rank)
		if a, ok := p.GPUs[rank]; ok {
			pn.footnotes = append(pn.footnotes, strings.TrimSuffix(fmt.Sprintf("rank %d: GPU %s, NIC %s", rank, strings.Join(a.IDs, ","), a.NIC), ", NIC "))
		}
	}
	for program := range p.Ranks[len(p.Ranks)-1].Program + 1 {
		if ranks := programs[program]; ranks != nil && p.Ranks[len(p.Ranks)-1].Program > 0 {
			pn.notes = append(pn.notes, fmt.Sprintf("program %d: %s", program+1, ranksNamed(ranks)))
		}
	}
	if loose := sharers[cpuset.Set{}]; loose != nil {
		pn.notes = append(pn.notes, fmt.Sprintf("not bound, free to use CPUs %v: %s", h.Topology.CPUs(), ranksNamed(loose)))
	}
	if bindings != nil {
		pn.addBlocks(h.Topology, h.Busy)
		pn.addBars(bindings, sharers)
	}
	return pn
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
		if kind := t.KindName(c.CPUs.First()); kind != "" {
			title = append(title, kind+" cores")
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

func (pn *panel) addBars(bindings []cpuset.Set, sharers map[cpuset.Set][]int) {
	partial, summed := false, false
	for i := range pn.blocks {
		b := &pn.blocks[i]
		for _, cpus := range bindings {
			for column := 0; column < len(b.cores); column++ {
				if !cpus.Overlaps(b.cores[column].cpus) {
					continue
				}
				next := bar{from: column, ranks: sharers[cpus]}
				if cpus.Contains(b.cores[column].cpus) {
					for column+1 < len(b.cores) && cpus.Contains(b.cores[column+1].cpus) {
						column++
					}
				} else {
					next.suffix, partial = "@"+cpus.Intersect(b.cores[column].cpus).String(), true
				}
				next.to = column
				b.add(next)
				label := next.label(max(pn.cell*(next.to-next.from+1)-2, 7))
				summed = summed || strings.Contains(label, "+")
				pn.cell = max(pn.cell, (len(label)+2+next.to-next.from)/(next.to-next.from+1))
			}
		}
		b.idle = b.bars == nil
	}
	if partial {
		pn.footnotes = append(pn.footnotes, "R@C is rank R on CPU C alone")
	}
	if summed {
		pn.footnotes = append(pn.footnotes, "R+N is rank R and N more; --display-map lists them")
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

// OfMachine lays out a topology.
func OfMachine(name string, t *topo.Topology) *Picture {
	var counts []string
	for _, l := range []topo.Level{topo.Package, topo.NUMA, topo.Core, topo.Thread} {
		if n := len(t.Levels[l]); n > 0 {
			counts = append(counts, words.Count(n, l.Noun()))
		}
	}
	pn := panel{name: name, summary: strings.Join(counts, ", ")}
	pn.addBlocks(t, cpuset.Set{})
	for i, node := range t.Levels[topo.NUMA] {
		near := "CPUs " + node.CPUs.String()
		if node.CPUs.Empty() {
			near = "no CPUs"
		}
		pn.footnotes = append(pn.footnotes, fmt.Sprintf("NUMA node %d (logical %d): %s%s", node.OS, i, size(node.Bytes), near))
	}
	for _, l := range []topo.Level{topo.L3, topo.L2, topo.L1} {
		if caches := t.WithCPUs(l); len(caches) > 0 {
			pn.footnotes = append(pn.footnotes, fmt.Sprintf("%s; the first: %sCPUs %v",
				words.Count(len(caches), l.Noun()), size(caches[0].Bytes), caches[0].CPUs))
		}
	}
	for _, kind := range []topo.DeviceKind{topo.GPU, topo.RDMA, topo.Network} {
		for _, d := range t.DevicesOf(kind) {
			pn.footnotes = append(pn.footnotes, fmt.Sprintf("%v %s: near NUMA node %v", kind, d.Name(), t.NodesNear(d.CPUs)))
		}
	}
	return &Picture{title: "Cores have logical numbers, which mpirun's flags take. CPUs have the kernel's, which top shows.", panels: []panel{pn}}
}

// Bytes writes a size in the largest binary unit that it fills.
func Bytes(n uint64) string {
	value, unit := float64(n), 0
	for value >= 1024 && unit < 4 {
		value, unit = value/1024, unit+1
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + " " + []string{"B", "KiB", "MiB", "GiB", "TiB"}[unit]
}

// size is Bytes and a comma, or nothing for an unknown size.
func size(n uint64) string {
	if n == 0 {
		return ""
	}
	return Bytes(n) + ", "
}
