package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-mpi/muster/internal/plan/alloc"
	"github.com/muster-mpi/muster/internal/plan/cpuset"
	"github.com/muster-mpi/muster/internal/plan/place"
	"github.com/muster-mpi/muster/internal/plan/topo"
	"github.com/muster-mpi/muster/internal/plan/words"
)

// OfPlan lays out a plan, with hosts that look the same folded into one.
func OfPlan(p *place.Plan) *Picture {
	groups := alike(p)
	used := 0
	for _, h := range p.Hosts {
		used += min(len(h.Ranks), 1)
	}
	picture := &Picture{title: fmt.Sprintf("%s on %s: %s",
		words.Count(len(p.Ranks), "rank"), words.Count(used, "host"), policies(p))}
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
				return p.Ranks[a].CPUs == p.Ranks[b].CPUs && p.Ranks[a].Program == p.Ranks[b].Program &&
					slices.Equal(p.GPUs[a].IDs, p.GPUs[b].IDs)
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
	far, farFrom := map[cpuset.Set]bool{}, map[string][]int{}
	for _, rank := range h.Ranks {
		r := p.Ranks[rank]
		if sharers[r.CPUs] == nil && !r.CPUs.Empty() {
			bindings = append(bindings, r.CPUs)
		}
		sharers[r.CPUs], programs[r.Program] = append(sharers[r.CPUs], rank), append(programs[r.Program], rank)
		if names := farDevices(p, rank); names != "" {
			far[r.CPUs], farFrom[names] = true, append(farFrom[names], rank)
		}
		if a, ok := p.GPUs[rank]; ok {
			note := fmt.Sprintf("rank %d: GPU %s", rank, strings.Join(a.IDs, ","))
			if a.NIC != "" {
				note += ", NIC " + a.NIC
			}
			pn.footnotes = append(pn.footnotes, note)
		}
	}
	if several := p.Ranks[len(p.Ranks)-1].Program > 0; several {
		for _, program := range slices.Sorted(maps.Keys(programs)) {
			pn.notes = append(pn.notes, fmt.Sprintf("program %d: %s", program+1, ranksNamed(programs[program])))
		}
	}
	if loose := sharers[cpuset.Set{}]; loose != nil {
		pn.notes = append(pn.notes,
			fmt.Sprintf("not bound, free to use CPUs %v: %s", h.Topology.CPUs(), ranksNamed(loose)))
	}
	if bindings != nil {
		pn.addBlocks(h.Topology, h.Busy)
		pn.addBars(bindings, sharers, far)
		pn.addDevices(h.Topology, usersOf(p, h))
	}
	for _, names := range slices.Sorted(maps.Keys(farFrom)) {
		note := fmt.Sprintf("%s far from %s: %s", farMark, names, ranksNamed(farFrom[names]))
		pn.footnotes = append(pn.footnotes, note)
	}
	return pn
}

func (pn *panel) addBars(bindings []cpuset.Set, sharers map[cpuset.Set][]int, far map[cpuset.Set]bool) {
	type position struct{ block, column int }
	positions := map[int]position{}
	for i, b := range pn.blocks {
		for column, c := range b.cores {
			for cpu := range c.cpus.All() {
				positions[cpu] = position{i, column}
			}
		}
	}
	partial, summed := false, false
	for _, cpus := range bindings {
		var touched []position
		for cpu := range cpus.All() {
			touched = append(touched, positions[cpu])
		}
		slices.SortFunc(touched, func(a, b position) int { return cmp.Or(a.block-b.block, a.column-b.column) })
		done := position{block: -1}
		for _, at := range touched {
			if at.block == done.block && at.column <= done.column {
				continue
			}
			b := &pn.blocks[at.block]
			next := bar{from: at.column, to: at.column, ranks: sharers[cpus], far: far[cpus]}
			if !cpus.Contains(b.cores[at.column].cpus) {
				next.suffix, partial = "@"+cpus.Intersect(b.cores[at.column].cpus).String(), true
			}
			for next.suffix == "" && next.to+1 < len(b.cores) && cpus.Contains(b.cores[next.to+1].cpus) {
				next.to++
			}
			b.add(next)
			columns := next.to - next.from + 1
			label := next.label(max(pn.cell*columns-2, 7))
			summed = summed || strings.Contains(label, "+")
			pn.cell, done = max(pn.cell, (len(label)+1+columns)/columns), position{at.block, next.to}
		}
	}
	for i := range pn.blocks {
		pn.blocks[i].idle = pn.blocks[i].bars == nil
	}
	if partial {
		pn.footnotes = append(pn.footnotes, "R@C is rank R on CPU C alone")
	}
	if summed {
		pn.footnotes = append(pn.footnotes, "R+N is rank R and N more; --display-map lists them")
	}
}

// policies sums up a plan as flags, as far as flags can spell it.
func policies(p *place.Plan) string {
	var each []string
	bound := make([]bool, len(p.Programs))
	for _, r := range p.Ranks {
		bound[r.Program] = bound[r.Program] || !r.CPUs.Empty()
	}
	for i, s := range p.Programs {
		if !bound[i] { // a default binding is dropped where it does not fit
			s.Binding = place.Binding{Level: topo.Machine}
		}
		each = append(each, policyOf(s, p.Widest))
	}
	if !slices.ContainsFunc(each, func(text string) bool { return text != each[0] }) {
		return each[0]
	}
	return strings.Join(each, " : ")
}

func policyOf(s place.Settled, widest place.Width) string {
	hosts := fmt.Sprintf("--map-by %v", s.Mapping)
	if s.Mapping.By == place.ByCycle {
		hosts = "in " + s.Mapping.String() + ","
	}
	lists := []place.Mapper{place.ByRankfile, place.ByLAMA, place.ByCPUList, place.BySequence, place.ByFaultGroup}
	switch {
	case s.ByWidth && widest.Threads > 1:
		return fmt.Sprintf("cores for each rank's threads, from %s=%d", widest.Variable, widest.Threads)
	case s.Pinning != nil && s.PinningMap != nil:
		return fmt.Sprintf("%s -bind-to %.60v -map-by %v", hosts, s.Pinning, s.PinningMap)
	case s.Pinning != nil:
		return fmt.Sprintf("%s -bind-to %.60v", hosts, s.Pinning)
	case s.Mapping.By == place.ByCycle:
		return fmt.Sprintf("%s -bind-to %v", hosts, s.Binding)
	case slices.Contains(lists, s.Mapping.By):
		return hosts
	}
	return fmt.Sprintf("%s --rank-by %v --bind-to %v", hosts, s.Ranking, s.Binding)
}
